"""The error that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class RailDetError(Exception):
    """A fault that the user can mend. The message names the file and the cause in a line or two."""


@contextmanager
def about(source: object) -> Iterator[None]:
    """Put a file's name in front of the errors of code that does not know it."""
    try:
        yield
    except RailDetError as error:
        raise RailDetError(f"{source}: {error}") from error


def one_line(error: BaseException) -> str:
    """A library's message, fit to be quoted."""
    return " ".join(str(error).split())[:240].rstrip(".") or type(error).__name__


@contextmanager
def needs_training_stack(what: str) -> Iterator[None]:
    """Explain an import that fails in the small environment."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise RailDetError(
            f"{what} needs the training stack, and {error.name} is not installed. "
            "Run it with ./run in a checkout of rail-det, which installs requirements/full.yml."
        ) from error
