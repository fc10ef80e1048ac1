"""Words as matrices and vectors: making them, and testing what they capture.

The lexical tasks on word matrices are in ``graphinv.lexical.relations``.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
