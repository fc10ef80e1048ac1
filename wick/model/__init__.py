"""Gaussian models: their families, irreducible blocks, couplings and samples."""
