"""The ``graphinv`` command, and the plumbing that it shares with ``wick``."""

from graphinv.cli.app import App
from graphinv.cli.data import Data, Matrices, Reading, Seed, Workers, matrix_names
from graphinv.cli.display import note, text_table
from graphinv.cli.output import Output, require_writable
from graphinv.cli.selection import Degrees, Selection

__all__ = [
    "App",
    "Data",
    "Degrees",
    "Matrices",
    "Output",
    "Reading",
    "Seed",
    "Selection",
    "Workers",
    "main",
    "matrix_names",
    "note",
    "require_writable",
    "text_table",
]


def main() -> None:
    """Run the ``graphinv`` command."""
    from graphinv.cli.commands import app

    app.main()
