"""Containers for a table's ``attrs``, which pandas deep-copies for every row and every result.

These are plain data to JSON and pickle, but a copy of one is itself, so do not change them.
"""

from typing import Any, Self


class SharedDict(dict[str, Any]):
    def __deepcopy__(self, memo: object) -> Self:
        return self


class SharedList(list[Any]):
    def __deepcopy__(self, memo: object) -> Self:
        return self


def shared(attrs: dict[str, Any]) -> dict[str, Any]:
    """The same attrs, with values that cost nothing to copy."""
    kinds: dict[type, type] = {dict: SharedDict, list: SharedList}
    return {key: kinds[type(v)](v) if type(v) in kinds else v for key, v in attrs.items()}
