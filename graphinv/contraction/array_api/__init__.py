"""The back end for PyTorch, JAX, CuPy and exact entries, through the array API."""

from graphinv.contraction.array_api.entrance import accepts, evaluate

__all__ = ["accepts", "evaluate"]
