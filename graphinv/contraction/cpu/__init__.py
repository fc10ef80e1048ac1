"""The back end for dense NumPy arrays: steps become a tape, which compiled kernels run."""
