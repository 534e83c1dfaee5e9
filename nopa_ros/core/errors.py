"""Errors that are meant for users, and the limits beyond which input is refused."""

from collections.abc import Iterator
from contextlib import contextmanager

from nopa_ros.core.printing import printable_lines

MAX_IMAGE_SIDE = 8192
MAX_DETECTIONS = 1000
MAX_RELATIONS = 10_000
MAX_LABELS = 4096
MAX_OBJECTS = 100_000
MAX_SETTINGS_BYTES = 1 << 20
MAX_FILE_BYTES = 1 << 30


class NopaError(Exception):
    """Bad input or set-up. The message says what arrived and what to change."""

    def __str__(self) -> str:
        return printable_lines(super().__str__())


class Contradiction(NopaError):
    """The parts of an input do not belong together, so that any map made from it would be wrong."""


class FrameError(NopaError):
    """One frame cannot be used; the stream goes on. `cause` is the short name under which it is counted."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


@contextmanager
def blaming(subject: object, *kinds: type[Exception], cause: str = "") -> Iterator[None]:
    """Errors of these `kinds` become `subject: reason`. One that has a `cause`, or is given one, costs only a frame."""
    try:
        yield
    except kinds as error:
        message = f"{subject}: {getattr(error, 'strerror', None) or error}"
        cause = cause or (error.cause if isinstance(error, FrameError) else "")
        raise (FrameError(cause, message) if cause else NopaError(message)) from error


def first_line(error: BaseException) -> str:
    """Of another library's message, which may go on with advice that does not suit our users."""
    return str(error).strip().partition("\n")[0]
