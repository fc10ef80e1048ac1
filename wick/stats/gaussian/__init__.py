"""The tests of the Gaussian model. `examination` runs them on one group, and `judgement` words it.

Each row of the table:  `rows` measures it, `departures` gives its z, and `null` its p.
The whole model:        `whitening` takes out the fit, and `whole_model` tests the `probes` on that.
Why it fails:           `diagnosis`.

All of them work on a `hypothesis`, in the `passes` over the matrices.
"""
