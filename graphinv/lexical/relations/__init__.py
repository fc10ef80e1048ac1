"""Lexical relations from the geometry of word matrices: sections 5 to 7 of arXiv:2202.06829."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
