"""From matrices to a fitted model, and to a test of it."""
