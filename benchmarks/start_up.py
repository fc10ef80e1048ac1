"""The cost of importing, of asking for help, and of the first evaluation."""

import os
import tempfile
from collections.abc import Iterator
from unittest.mock import patch

from benchmarks.harness import Row, cold_time, duration


def run() -> Iterator[Row]:
    numpy = cold_time("-c", "import numpy")
    for script in ("import graphinv, wick", "import graphinv as gi, wick; gi.Plan; wick.fit"):
        ours = cold_time("-c", script)
        detail = f"{duration(ours)} against {duration(numpy)}"
        yield Row(f"`{script}` over `import numpy`", ours / numpy, "x", None, 2, detail)
    for command in ("graphinv", "wick"):
        yield Row(f"`{command} --help`", cold_time("-m", command, "--help"), "s")

    script = "import graphinv; graphinv.evaluate('ij,jk,ki', [[1, 2], [3, 4]])"
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        yield Row("first evaluation after installing", cold_time("-c", script), "s", at_most=15)
        yield Row("first evaluation in a later process", cold_time("-c", script), "s")
