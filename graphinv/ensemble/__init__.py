"""Matrices and vectors with their labels, where they live, and the one checked entrance."""
