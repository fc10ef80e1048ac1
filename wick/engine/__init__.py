"""Wick's theorem on graphs, for any ring of coefficients."""
