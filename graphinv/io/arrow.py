"""Numbers as text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def format_rows(values: np.ndarray, separator: str) -> list[str]:
    """Each row as text, in the fewest digits that give the same numbers back."""
    texts = pa.array(values.ravel()).cast(pa.string())
    rows = pa.ListArray.from_arrays(np.arange(0, values.size + 1, values.shape[1]), texts)
    return pc.binary_join(rows, separator).to_pylist()
