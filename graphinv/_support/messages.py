"""Pieces of messages to users."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any


def listing(items: Iterable[Any], most: int = 5, show: Callable[[Any], str] = repr) -> str:
    """The first few items, quoted, for a message."""
    shown = list(map(show, items))
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def size_text(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape)) or "one value"


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
