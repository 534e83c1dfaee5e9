"""Bounded reads and atomic writes."""

import fcntl
import mmap
import os
import re
import shutil
import stat
import uuid
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nopa_ros.core.errors import MAX_FILE_BYTES, NopaError, blaming
from nopa_ros.core.overwriting import check_replaceable, kind_of

_PARTIAL_NAME = re.compile(r"\..+\.[0-9a-f]{8}\.partial", re.DOTALL)


def read_content(path: Path, limit: int = MAX_FILE_BYTES) -> memoryview:
    """Without a byte-order mark."""
    with blaming(f"cannot read {path}", OSError), path.open("rb") as stream:
        try:  # Copying a large graph into memory would take as long as parsing its outline.
            content = memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))
        except (OSError, ValueError):  # It is a pipe, or empty.
            content = memoryview(stream.read(limit + 1))
    if len(content) > limit:
        raise NopaError(f"{path} is larger than the limit of {limit >> 20} MB for this kind of file")
    return content[len(BOM_UTF8) :] if content[: len(BOM_UTF8)] == BOM_UTF8 else content


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """Every line of it ends as on Unix."""
    try:
        return str(read_content(path, limit), "utf-8").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise NopaError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def content_lines(text: str) -> Iterator[tuple[int, str]]:
    """Numbered, stripped lines, without the blank ones and those that start with `#` or `//`."""
    for number, line in enumerate(text.split("\n"), 1):
        if (line := line.strip()) and not line.startswith(("#", "//")):
            yield number, line


def file_version(path: Path) -> tuple[int, ...]:
    """Changes whenever the file is written, since each save makes a new file."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def locked(path: Path, wait: bool = True, shared: bool = False) -> Iterator[bool]:
    """Lock a file or folder until the block or the process ends. Yields False if another holds it and `wait` is off."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        held = True
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        except OSError as error:  # Some network file systems have no locks, and must still be usable.
            held = not isinstance(error, BlockingIOError)
        yield held
    finally:
        os.close(descriptor)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _remove_abandoned(folder: Path) -> None:
    """Remove the partial outputs of writers that were killed. A living writer holds a lock on its own."""
    for path in folder.glob(".*.partial"):
        with suppress(OSError):
            if _PARTIAL_NAME.fullmatch(path.name):
                descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(path)
                finally:
                    os.close(descriptor)


@contextmanager
def partial_beside(target: Path, folder: bool = False) -> Iterator[Path]:
    """Yield a new hidden file or folder in which to prepare `target`. What is left of it is removed afterwards."""
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(target.parent)
    while True:
        partial = target.with_name(f".{target.name[:50]}.{uuid.uuid4().hex[:8]}.partial")
        with ExitStack() as held:
            if folder:
                partial.mkdir()
            else:
                partial.touch(0o600 if target.exists() else 0o666, exist_ok=False)
            held.callback(_remove, partial)
            with suppress(FileNotFoundError):
                held.enter_context(locked(partial))
            if partial.exists():  # Another writer may have taken it for abandoned just before it was locked.
                yield partial
                return


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):  # Only root may give a file away.
            os.chown(new, owner, group)
    with suppress(PermissionError):  # FAT has no modes.
        new.chmod(stat.S_IMODE(status.st_mode))


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path`, and takes its permissions, only once it is complete and on the disk."""
    with blaming(f"cannot write {path}", OSError):
        if path.exists() and not path.is_file():  # /dev/stdout, a pipe: there is nothing to replace
            with path.open("wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        with partial_beside(target) as partial:
            with partial.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                check_replaceable(path, kind_of(partial))
                _copy_permissions(target, partial)
            partial.replace(target)


def write_file(path: Path, content: bytes | str) -> None:
    with atomic_write(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
