"""Pieces of messages to users."""

from collections.abc import Iterable


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, quoted, for a message."""
    shown = [repr(item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
