"""Evaluating observables on matrices. Nothing here knows about files.

`planning` turns graphs into steps, and a back end runs them: `cpu` on NumPy arrays, `dask_arrays`
on a cluster, `array_api` on other libraries' arrays and `sparse` on graphs. `plan` picks one.
"""
