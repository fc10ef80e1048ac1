"""The options ``--format`` and ``-o``, and the writing of a command's result."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Any, ClassVar

from typer import Option

from graphinv.cli.display import note
from graphinv.errors import InputError
from graphinv.io.files import atomic_write
from graphinv.io.render import printable, text_table
from graphinv.io.results import BINARY, SUFFIXES, dump_table, plain_data, table_text

_FORMATS = "text, csv, tsv, json, latex, npz or parquet. By default the suffix of -o decides."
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

    format: Annotated[str, Option("--format", metavar="FORMAT", help=_FORMATS)] = ""
    path: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the result to this file.")
    ] = None

    def __post_init__(self) -> None:
        if self.path in (Path("-"), Path("/dev/stdout")):
            self.path = None
        if self.path:
            require_writable(self.path)
        suffix = self.path.suffix.lower() if self.path else ""
        self.format = self.format.lower() or self.suffixes.get(suffix or ".txt", "")
        if not self.format:
            raise InputError(
                f"cannot tell a format from the name {self.path}; "
                f"end it in {', '.join(self.suffixes)}, or give --format"
            )
        if self.format not in (formats := self.suffixes.values()):
            raise InputError(f"got --format {self.format}; expected one of {', '.join(formats)}")
        if self.format in BINARY.values() and self.on_terminal:
            raise InputError(f"{self.format} is a binary format; give -o FILE")

    @property
    def on_terminal(self) -> bool:
        return self.path is None and sys.stdout.isatty()

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        """Standard output, or a file that appears only once it is complete."""
        if self.path is None:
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
        result = custom[self.format]() if self.format in custom else table
        if result is None:
            raise InputError(f"this result has no {self.format} form; use {', '.join(custom)}")
        if isinstance(result, str):
            self.write_text([result.removesuffix("\n"), "\n"])
        elif self.format == "json" and "json" in custom:
            self.write_text([json.dumps(plain_data(result), indent=2, ensure_ascii=False), "\n"])
        elif self.format == "text" and self.on_terminal:
            width = shutil.get_terminal_size().columns
            self.write_text([text_table(result, rows=_TERMINAL_ROWS, width=width)])
        elif self.format == "text":
            self.write_text([text_table(result)])
        elif self.format in BINARY.values():
            with self._opened() as file:
                dump_table(result, file, self.format)
        else:
            self.write_text(table_text(result, self.format))

    def write_text(self, pieces: Iterable[str]) -> None:
        """Write text as it comes. Control characters are spelt out where people will read them."""
        if self.format == "text" or self.on_terminal:
            pieces = map(printable, pieces)
        with self._opened() as file:
            file.writelines(map(str.encode, pieces))
