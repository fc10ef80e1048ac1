"""The ``wick`` command."""

from graphinv.cli import App
from wick.cli.formulas import expect
from wick.cli.hypotheses import demo, gaussianity, two_sample
from wick.cli.models import distance, fit, sample

app = App("wick", "Permutation invariant Gaussian matrix models: formulas, fits and tests.")
for command in (expect, fit, gaussianity, two_sample, sample, distance, demo):
    app.command()(command)


def main() -> None:
    """Run the ``wick`` command."""
    app.main()
