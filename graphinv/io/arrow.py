"""PyArrow's arrays from Python's and back. Its own conversions import pandas, which is slow."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def strings(data: bytes, offsets: np.ndarray) -> pa.Array:
    """The texts between consecutive offsets."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def from_texts(texts: Sequence[str]) -> pa.Array:
    encoded = list(map(str.encode, texts))
    return strings(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))


def from_numbers(values: np.ndarray) -> pa.Array:
    flat = np.ascontiguousarray(values).ravel()
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(flat.dtype), flat.size, [None, pa.py_buffer(flat)]
    )


def view(array: pa.Array) -> np.ndarray:
    """Numbers or flags, none of them null, as a read-only NumPy array."""
    if array.type == pa.bool_():
        return view(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def matching(cells: pa.Array, pattern: str) -> np.ndarray:
    """Which cells match a regular expression from end to end, in any letter case."""
    return view(pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True))


def format_rows(values: np.ndarray, separator: str) -> list[str]:
    """Each row as text, in the fewest digits that give the same numbers back."""
    offsets = from_numbers(np.arange(0, values.size + 1, values.shape[1], dtype=np.int64))
    rows = pa.LargeListArray.from_arrays(offsets, from_numbers(values).cast(pa.large_string()))
    return pc.binary_join(rows, from_texts([separator])[0]).to_pylist()
