"""The errors that a user can cause and correct."""


class InputError(ValueError):
    """Input that cannot be used. The message says what came and what was expected."""


class LimitError(InputError):
    """A job past a stated limit on time or memory, refused before it starts."""
