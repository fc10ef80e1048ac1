"""The tests of the Gaussian model. `examination` runs them on one group, and `judgement` words it.

Each row of the table:  `expansion` gives what the model expects, and `rows` its z and p.
The whole model:        `whole_model` takes out the fit, and tests the `probes` on what is left.
Why it fails:           `diagnosis`.

They read the matrices in `coordinates`, and simulate a `hypothesis` to find its `null`.
"""
