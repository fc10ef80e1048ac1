"""The ``wick`` command."""

from graphinv.cli import App
from wick.cli.formulas import expect
from wick.cli.gaussianity import demo, gaussianity
from wick.cli.models import distance, fit, sample
from wick.cli.two_sample import two_sample

app = App("wick", "Permutation invariant Gaussian matrix models: formulas, fits and tests.")
for command in (expect, fit, gaussianity, two_sample, sample, distance, demo):
    app.command()(command)


def main() -> None:
    """Run the ``wick`` command."""
    app.main()
