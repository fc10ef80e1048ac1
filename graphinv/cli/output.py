"""The options ``--format`` and ``-o``, and the writing of a command's result."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO, Annotated, Any, ClassVar

import typer

from graphinv.cli.display import note
from graphinv.errors import InputError
from graphinv.io.files import atomic_write
from graphinv.io.render import printable, text_table
from graphinv.io.results import SUFFIXES, dump_table, json_text, write_arrays

_TERMINAL_ROWS = 60


def require_writable(path: Path) -> None:
    """Refuse an output path now, before the work whose result would be lost."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; expected the name of a file to write")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")


@dataclass
class Output:
    """Where a result goes, and in which format. A subclass may offer more `suffixes`."""

    suffixes: ClassVar[dict[str, str]] = {".txt": "text", **SUFFIXES}

    format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="text, csv, tsv, json, latex, npz or parquet. By default the suffix of -o "
            "decides, or else it is text.",
        ),
    ] = None
    path: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the result to this file."),
    ] = None

    def __post_init__(self) -> None:
        formats = dict.fromkeys(self.suffixes.values())
        if self.path in (Path("-"), Path("/dev/stdout")):
            self.path = None
        if self.path is not None:
            require_writable(self.path)
        if self.format is None and self.path is not None and self.path.suffix:
            self.format = self.suffixes.get(self.path.suffix.lower())
            if self.format is None:
                raise InputError(
                    f"cannot tell a format from the name {self.path}; "
                    f"end it in {', '.join(self.suffixes)}, or give --format"
                )
        self.format = (self.format or "text").lower()
        if self.format not in formats:
            raise InputError(f"got --format {self.format}; expected one of {', '.join(formats)}")
        if self.format in ("npz", "parquet") and self.on_terminal:
            raise InputError(f"{self.format} is a binary format; give -o FILE")

    @property
    def on_terminal(self) -> bool:
        return self.path is None and sys.stdout.isatty()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Standard output, or a file that appears only once it is complete."""
        if self.path is None:
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        else:
            with atomic_write(self.path) as file:
                yield file
            note(f"Wrote {self.path}")

    def write(self, table: Any = None, **custom: Callable[[], Any]) -> None:
        """Write a table in the chosen format.

        A keyword named after a format replaces the table in that format. Its function gives
        the text, or else data for ``json``, named arrays for ``npz``, or another table.
        """
        format = self.format or "text"
        result = custom[format]() if format in custom else table
        if result is None:
            raise InputError(f"this result has no {format} form; use {', '.join(custom)}")
        if not isinstance(result, str):
            if format == "json" and format in custom:
                result = json_text(result)
            elif format == "text" and self.on_terminal:
                width = shutil.get_terminal_size().columns
                result = text_table(result, rows=_TERMINAL_ROWS, width=width)
            elif format == "text":
                result = text_table(result)
            elif self.on_terminal:
                dump_table(result, buffer := BytesIO(), format)
                result = buffer.getvalue().decode()
        if isinstance(result, str) and (format == "text" or self.on_terminal):
            result = "\t".join(map(printable, result.split("\t")))
        with self.open() as file:
            if isinstance(result, str):
                file.write((result if result.endswith("\n") else result + "\n").encode())
            elif format == "npz" and format in custom:
                write_arrays(result, file)
            else:
                dump_table(result, file, format)
