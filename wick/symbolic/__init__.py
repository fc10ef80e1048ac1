"""Closed forms: their bases, their expansions at large D, and how they are written out."""
