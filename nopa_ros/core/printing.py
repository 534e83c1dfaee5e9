"""Text from files, bags and peers may hold control codes, which a terminal would obey. They are taken out here.

The package's log, its errors and the commands' standard output all pass through `printable_lines`.
"""

import logging
import sys
import traceback
from typing import Any, TextIO


def printable(text: str) -> str:
    """One line with no control characters, for a terminal or a prompt."""
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def make_record_printable(record: logging.LogRecord) -> bool:
    """A filter for a logger, so that it holds for whichever handlers a program has."""
    record.msg, record.args = printable_lines(record.getMessage()), ()
    if record.exc_info:
        record.exc_text = printable_lines(logging.Formatter().formatException(record.exc_info))
    return True


def _print_uncaught(_: object, error: BaseException, __: object) -> None:
    sys.stderr.write(printable_lines("".join(traceback.format_exception(error))))


def log_to(handler: logging.Handler) -> None:
    """For a program of our own: the package's log goes to `handler` alone, and a crash prints no codes either."""
    sys.excepthook = _print_uncaught
    log = logging.getLogger("nopa")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


class PrintableStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(printable_lines(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
