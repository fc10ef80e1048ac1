"""Opening files: errors that name them, optional libraries, and writes that are all or nothing."""

import gzip
import io
import os
import re
import shutil
import threading
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any, cast

from graphinv.errors import InputError, LimitError

PathLike = str | os.PathLike[str]

# Matrices that take more than this stay in their file and are read in chunks.
IN_MEMORY_BYTES = 128 << 20

SHARD = re.compile(r"-\d+-of-(\d+)\.safetensors$")
HEAD_BYTES = 4096
_SIGNATURES = {
    rb"\x93NUMPY": ".npy",
    rb"PK\x03\x04|PK\x05\x06": ".npz",
    rb"\x89HDF": ".h5",
    rb"MATLAB (5\.0|7\.\d) MAT": ".mat",
    rb"(?i)%%MatrixMarket": ".mtx",
}
_UNREAD = {
    rb"(?s)PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/|mimetype)|\xd0\xcf\x11": "a "
    "spreadsheet's workbook, which is not read; save the sheet as CSV",
    rb"(?s)PK\x03\x04.{26}[ -~]*\.pkl|\x80[\x02-\x05](?!.{6}\{)": "a pickle, which is never "
    "loaded; save arrays as .npz or safetensors, and gensim's vectors with save_word2vec_format",
    rb"# Created by Octave": "Octave's text format, which is not read; in Octave, use save -v7",
    rb"CDF[\x01\x02\x05]": "classic netCDF, which is not read; save it as netCDF-4",
    rb"PAR1\x15": "Parquet, from which only result tables are read; save it as CSV",
    rb"\x1f\x8b": "packed with gzip; unpack it, or end its name in .gz if it holds text",
    rb"RD[AX][23]\n|X\n\0\0\0": "R's own format, which is not read; in R, use write.csv",
    rb"\xba\x16\x4f\x2f": "a fastText model; expected its vectors, as in the .vec file",
}


class FileError(InputError):
    """A fault whose message already names its file."""


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Turn whatever goes wrong in this block into an error that names the file, if it is one."""
    if not isinstance(path, str | os.PathLike):
        yield
        return
    try:
        yield
    except (FileError, MemoryError, LimitError):
        raise
    except InputError as error:
        joint = ", " if re.match(r"lines? \d", str(error)) else ": "
        raise FileError(f"{path}{joint}{error}") from None
    except UnicodeDecodeError as error:
        around = error.object[max(error.start - 20, 0) : error.end + 20]
        raise FileError(f"{path}: not UTF-8 text at {around!r}; save it as UTF-8") from None
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise FileError(f"{path}: {os.strerror(error.errno or 2).lower()}") from None
    except Exception as error:  # each format's library has exceptions of its own
        raise FileError(f"{path}: truncated, damaged or another kind of file ({error})") from error


def is_gzipped(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def open_bytes(path: PathLike) -> io.BufferedReader:
    """Open a file for reading, through gzip if its name ends in .gz."""
    return cast(io.BufferedReader, gzip.open(path) if is_gzipped(path) else open(path, "rb"))


def require_file(path: PathLike) -> None:
    if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
        raise InputError("this is read more than once, so it must be a file and not a pipe")


def format_of(head: bytes) -> str | None:
    """The suffix of the format that a file's first bytes announce, if it is one that we read."""
    if unread := [what for mark, what in _UNREAD.items() if re.match(mark, head)]:
        raise InputError(f"this is {unread[0]}")
    return next((suffix for mark, suffix in _SIGNATURES.items() if re.match(mark, head)), None)


def open_text(path: PathLike, errors: str = "strict") -> IO[str]:
    """Open UTF-8 text, with its line ends as they are. A file in another format is refused."""
    with ExitStack() as on_error:
        file = on_error.enter_context(open_bytes(path))
        if format := format_of(file.peek(HEAD_BYTES)):
            raise InputError(f"this is a {format} file; expected text")
        on_error.pop_all()
    return io.TextIOWrapper(file, "utf-8-sig", errors, newline="")


def suffix_of(path: PathLike) -> str:
    """The suffix that names a file's format, in lower case and without .gz."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def composed(labels: list[str]) -> list[str]:
    """Labels with accents composed (NFC), but for those that would then equal another."""
    if unicodedata.is_normalized("NFC", "\n".join(labels)):
        return labels
    taken = set(labels)
    normal = (unicodedata.normalize("NFC", label) for label in labels)
    return [old if new in taken else new for old, new in zip(labels, normal, strict=True)]


class Handle(threading.local):
    """An open file or archive that pickles as the way to open it, and is each thread's own."""

    def __init__(self, opener: Callable[..., Any], *arguments: Any) -> None:
        self.opener, self.arguments, self.process = opener, arguments, 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Handle, (self.opener, *self.arguments)

    def get(self) -> Any:
        if self.process != os.getpid():
            self.opened, self.process = self.opener(*self.arguments), os.getpid()
        return self.opened


def require(module: str, extra: str, purpose: str) -> Any:
    """Import an optional library, or say how to get it."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{purpose} needs {module}, which is not installed; "
            f"in graphinv's folder, run: pip install '.[{extra}]'"
        ) from None


def is_stream(path: PathLike) -> bool:
    """Whether this is a pipe, a device, or a name such as /dev/stdout for what a shell opened."""
    is_descriptor = re.fullmatch(r"/dev/std\w+|/(dev|proc/\w+)/fd/\d+", os.path.abspath(path))
    return bool(is_descriptor) or (os.path.exists(path) and not os.path.isfile(path))


@contextmanager
def atomic_write(path: PathLike) -> Iterator[IO[bytes]]:
    """Give a binary file that replaces `path` only when the block ends without an error."""
    if is_stream(path):
        with open(path, "ab") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        with open(draft, "x+b") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing(path: PathLike) -> Iterator[IO[bytes]]:
    """`atomic_write`, through gzip if the name ends in .gz."""
    with atomic_write(path) as file:
        if not is_gzipped(path):
            yield file
            return
        with gzip.GzipFile("", "wb", 1, file, mtime=0) as packed:
            yield cast(IO[bytes], packed)
