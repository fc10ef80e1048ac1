"""Pictures of observables: one sketch of each, shown by Matplotlib or written as light SVG."""

from typing import TYPE_CHECKING

from graphinv.lazy import lazy_exports

if TYPE_CHECKING:
    from graphinv.drawing.figure import draw as draw
    from graphinv.drawing.svg import to_svg as to_svg

__getattr__, __dir__, __all__ = lazy_exports(__name__, {".figure": ["draw"], ".svg": ["to_svg"]})
