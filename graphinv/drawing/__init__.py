"""Pictures of observables: one sketch of each, shown by Matplotlib or written as light SVG."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
