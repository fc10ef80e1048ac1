"""The frame of a command line tool: shared option groups, and one-line errors."""

import functools
import inspect
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import fields, is_dataclass
from typing import Annotated, Any, NoReturn, get_type_hints

import typer

from graphinv import __version__
from graphinv.cli.data import on_cluster
from graphinv.cli.display import note, reporting
from graphinv.errors import InputError
from graphinv.io.files import is_stream


class App(typer.Typer):
    """A Typer application whose commands may take dataclasses of options.

    A parameter annotated with a dataclass stands for all of that class's fields, so an option is
    declared once and means the same in every command.
    """

    def __init__(self, name: str, help: str) -> None:
        super().__init__(
            name=name,
            help=help,
            add_completion=False,
            rich_markup_mode=None,
            pretty_exceptions_enable=False,
            context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        )

    def command(self, *arguments: Any, **settings: Any) -> Callable[[Any], Any]:
        register = super().command(*arguments, **settings)
        return lambda function: register(_with_groups_expanded(function))

    def run(self, arguments: Sequence[object] | None = None) -> int:
        """Run one command line, by default this process's, and give its exit status."""
        self.callback(invoke_without_command=True)(_version_option)
        words = sys.argv[1:] if arguments is None else list(map(str, arguments))
        try:
            with reporting():
                return self(words or ["-h"], prog_name=self.info.name, standalone_mode=False) or 0
        except typer.TyperException as error:
            message = error.format_message()
        except InputError as error:
            message = str(error)
        except MemoryError as error:
            message = f"out of memory. {error}"
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            message = f"{place}{error.strerror or error}"
        except (KeyboardInterrupt, typer.Abort):
            return 128 + signal.SIGINT
        note(f"{self.info.name}: error: {' '.join(map(str.strip, message.splitlines()))}")
        return 2

    def main(self) -> NoReturn:
        """The entry point of the installed command."""
        # Unwinding, unlike dying at once, removes a half-written file.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        sys.exit(self.run())


def _version_option(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    if version:
        print(__version__)
        raise typer.Exit


def _parameters(target: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    hints = get_type_hints(target, include_extras=True)
    return {
        name: parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=hints[name])
        for name, parameter in inspect.signature(target).parameters.items()
    }


def _is_output_option(parameter: inspect.Parameter) -> bool:
    # In an annotation, Typer keeps an option's first spelling as its default.
    options = getattr(parameter.annotation, "__metadata__", ())
    return any(o.writable or "-o" in (o.default, *(o.param_decls or ())) for o in options)


def _refuse_to_overwrite(output: str | None, inputs: list[object]) -> None:
    """Refuse an output that names a file of another argument, which may be a folder or a glob."""
    if output is None or not os.path.isfile(output) or is_stream(output):
        return
    from graphinv.io.ensembles import files_of

    words = [word for value in inputs for word in (value if isinstance(value, list) else [value])]
    places = [str(word) for word in words if isinstance(word, str | os.PathLike)]
    for place in {*places, *(place.partition("=")[2] for place in places)}:
        if any(os.path.exists(path) and os.path.samefile(path, output) for path in files_of(place)):
            raise InputError(f"{output} is also an input; write to another file")


def _with_groups_expanded(function: Callable[..., None]) -> Callable[..., None]:
    own, flat = _parameters(function), dict[str, inspect.Parameter]()
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    for name, parameter in own.items():
        flat |= _parameters(groups[name]) if name in groups else {name: parameter}

    def argument(name: str, values: dict[str, Any]) -> Any:
        if name not in groups:
            return values[name]
        return groups[name](**{field.name: values[field.name] for field in fields(groups[name])})

    @functools.wraps(function)
    def command(**values: Any) -> None:
        for name in (name for name in flat if _is_output_option(flat[name])):
            _refuse_to_overwrite(values[name], [values[other] for other in flat if other != name])
        arguments = {name: argument(name, values) for name in own}
        try:
            with on_cluster(values["scheduler"]) if values.get("scheduler") else nullcontext():
                function(**arguments)
        except BrokenPipeError:
            # The reader has left, as `head` does. Python would flush once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    command.__signature__ = inspect.Signature(list(flat.values()))  # type: ignore[attr-defined]
    command.__annotations__ = {name: parameter.annotation for name, parameter in flat.items()}
    return command
