"""Bounded reads and atomic writes."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from nopa_ros.core.errors import MAX_FILE_BYTES, NopaError


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    try:
        if path.stat().st_size > limit:
            raise NopaError(f"{path} is larger than the limit of {limit >> 20} MB for this kind of file")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise NopaError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise NopaError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def content_lines(text: str) -> Iterator[tuple[int, str]]:
    """Numbered, stripped lines, without the blank ones and those that start with `#` or `//`."""
    for number, line in enumerate(text.split("\n"), 1):
        if (line := line.strip()) and not line.startswith(("#", "//")):
            yield number, line


def check_output(path: Path, *inputs: Path | str) -> None:
    """Fail before the work, not after it, when `path` cannot or must not be written."""
    if path.is_dir():
        raise NopaError(f"the output {path} is a folder; name a file")
    if any(given and Path(given).resolve() == path.resolve() for given in inputs):
        raise NopaError(f"the output {path} is also an input; choose another name")
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise NopaError(f"cannot write {path}: {parent} is not a writable folder")


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` only once it is complete and on the disk."""
    try:
        if path.exists() and not path.is_file():  # /dev/stdout, a pipe: there is nothing to replace
            with path.open("wb") as stream:
                yield stream
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
        try:
            with partial.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise NopaError(f"cannot write {path}: {error.strerror or error}") from error


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as stream:
        stream.write(text.encode())
