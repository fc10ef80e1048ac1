"""Packing the components of a graph into rows. A size is width + height * 1j."""

from collections.abc import Sequence
from itertools import accumulate

_GAP = 0.3 + 0.27j


def pack(sizes: Sequence[complex], aspect: float) -> tuple[list[complex], complex]:
    """The lower left corner of each box, and the size of the whole, which is near `aspect`."""
    widths = [size.real + _GAP.real for size in sizes]
    limits = [max(limit, *widths) for limit in accumulate(widths)] + list(accumulate(widths[::-1]))
    packings = (_in_rows(sizes, limit) for limit in sorted(set(limits), reverse=True))
    return min(packings, key=lambda packing: max(packing[1].real / aspect, packing[1].imag))


def _in_rows(sizes: Sequence[complex], limit: float) -> tuple[list[complex], complex]:
    rows: list[list[complex]] = []
    free = 0.0
    for size in [size + _GAP for size in sizes]:
        if size.real > free + 1e-6:
            rows.append([])
            free = limit
        rows[-1].append(size)
        free -= size.real
    extents = [complex(sum(s.real for s in row), max(s.imag for s in row)) for row in rows]
    whole = complex(max(e.real for e in extents), sum(e.imag for e in extents))
    corners, top = [], whole.imag
    for row, extent in zip(rows, extents, strict=True):
        left = (whole.real - extent.real) / 2
        for size in row:
            corners.append(complex(left, top - (extent.imag + size.imag) / 2))
            left += size.real
        top -= extent.imag
    return corners, whole - _GAP
