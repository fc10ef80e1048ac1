"""From matrices to a fitted model, and to tests.

`fitting`, `tables` and `two_sample` are the entrances, and `gaussian` has the tests behind
`tables`. They share the rest: `labelling` and `grouping` divide the matrices, `series` follows them
in order, and `verdict` is what a test returns.
"""
