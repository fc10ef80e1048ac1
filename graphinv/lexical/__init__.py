"""Words as matrices and vectors: making them, and testing what they capture.

Import from the submodules, such as ``graphinv.lexical.relations``.
"""
