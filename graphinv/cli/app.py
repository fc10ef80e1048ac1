"""The frame of a command line tool: shared option groups, progress, and one-line errors."""

import dataclasses
import functools
import inspect
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any, NoReturn, get_type_hints

import typer

from graphinv import __version__
from graphinv._support.progress import log, shown_by
from graphinv.cli.data import Reading
from graphinv.cli.display import note, progress_bars
from graphinv.errors import InputError
from graphinv.io.files import is_stream

USAGE_ERROR = 2


class App(typer.Typer):
    """A Typer application whose commands may take dataclasses of options.

    A parameter annotated with a dataclass stands for all of that class's fields, so an option is
    declared once and means the same in every command.
    """

    def __init__(self, name: str, help: str) -> None:
        super().__init__(
            name=name,
            help=help,
            no_args_is_help=True,
            add_completion=False,
            pretty_exceptions_enable=False,
            rich_markup_mode=None,
            context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        )
        self.name = name

    def command(self, *arguments: Any, **settings: Any) -> Callable[[Any], Any]:
        register = super().command(*arguments, **settings)

        def decorate(function: Callable[..., None]) -> Callable[..., None]:
            register(_with_groups_expanded(function))
            return function

        return decorate

    def run(self, arguments: Sequence[object] | None = None) -> int:
        """Run one command line, by default this process's, and give its exit status."""
        if self.registered_callback is None:
            self.callback()(_version_option)
        words = sys.argv[1:] if arguments is None else [str(word) for word in arguments]
        try:
            with _reporting():
                status = self(words or ["--help"], prog_name=self.name, standalone_mode=False)
                sys.stdout.flush()
        except typer.TyperException as error:
            return self._fail(error.format_message())
        except InputError as error:
            return self._fail(str(error))
        except MemoryError as error:
            return self._fail(f"out of memory. {error}")
        except (BrokenPipeError, ReaderGone):
            # Python flushes standard output once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            return self._fail(f"{place}{error.strerror or error}")
        except (KeyboardInterrupt, typer.Abort):
            return 128 + signal.SIGINT
        return status or 0

    def main(self) -> NoReturn:
        """The entry point of the installed command."""
        # Unwinding, unlike dying at once, removes a half-written file.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        sys.exit(self.run())

    def _fail(self, message: str) -> int:
        note(f"{self.name}: error: {' '.join(line.strip() for line in message.splitlines())}")
        return USAGE_ERROR


class ReaderGone(Exception):
    """The program that read standard output has ended, as ``head`` does."""


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


def _version_option(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def _reporting() -> Iterator[None]:
    """Send the library's notes and progress to standard error."""
    with ExitStack() as stack:
        log.addHandler(handler := _Notes())
        stack.callback(log.removeHandler, handler)
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.INFO)
        if sys.stderr.isatty():
            stack.enter_context(shown_by(stack.enter_context(progress_bars())))
        yield


def _parameters(target: Callable[..., Any]) -> list[inspect.Parameter]:
    hints = get_type_hints(target, include_extras=True)
    return [
        parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=hints[name])
        for name, parameter in inspect.signature(target).parameters.items()
    ]


def _is_output_option(parameter: inspect.Parameter) -> bool:
    # In an annotation, Typer keeps an option's first spelling as its default.
    options = getattr(parameter.annotation, "__metadata__", ())
    return any("-o" in (each.default, *(each.param_decls or ())) for each in options)


def _refuse_to_overwrite_input(values: dict[str, Any], option: str | None) -> None:
    """Refuse an -o that names a file of another argument, which may be a folder or a glob."""
    output = values.get(option or "")
    if output is None or not os.path.isfile(output) or is_stream(output):
        return
    from graphinv.io.ensembles import files_of

    for name, value in values.items():
        for word in value if isinstance(value, list) else [value]:
            if name != option and isinstance(word, str | os.PathLike):
                names = {os.fspath(word), os.fspath(word).partition("=")[2]}
                paths = {path for each in names for path in files_of(each)}
                if any(os.path.exists(path) and os.path.samefile(path, output) for path in paths):
                    raise InputError(f"{output} is also an input; write to another file")


def _with_groups_expanded(function: Callable[..., None]) -> Callable[..., None]:
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for parameter in _parameters(function):
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            flat += _parameters(groups[parameter.name])
        else:
            flat.append(parameter)

    output = next(filter(_is_output_option, flat), None)

    @functools.wraps(function)
    def command(**values: Any) -> None:
        _refuse_to_overwrite_input(values, output.name if output else None)
        with ExitStack() as stack:
            built = {}
            for name, group in groups.items():
                fields = dataclasses.fields(group)
                built[name] = group(**{field.name: values.pop(field.name) for field in fields})
                if issubclass(group, Reading):
                    built[name].workers = values.get("workers")
                    stack.enter_context(built[name])
            try:
                function(**values, **built)
                sys.stdout.flush()
            except BrokenPipeError:  # Typer would turn it into a failure
                raise ReaderGone from None

    command.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return command
