"""Evaluating observables on matrices. Nothing here knows about files.

`planner` turns graphs into `steps`. For NumPy, `schedule` orders those into instructions, `tape`
gives their values a place, and `runner` feeds matrices to the compiled `interpreter`. `array_api`
runs the same steps on other libraries' arrays.
"""
