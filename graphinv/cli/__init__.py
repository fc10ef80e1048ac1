"""The ``graphinv`` command, and the plumbing that it shares with ``wick``."""

from graphinv.cli.app import App
from graphinv.cli.data import Data, Matrices, Reading, Seed, Workers, matrix_names
from graphinv.cli.display import note
from graphinv.cli.output import Output, require_writable
from graphinv.cli.selection import DeclaredSpaces, Degrees, Selection
from graphinv.io.render import text_table

__all__ = [
    "App",
    "Data",
    "DeclaredSpaces",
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
