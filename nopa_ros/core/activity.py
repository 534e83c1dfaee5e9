"""The slow steps of a start. Each is logged as it begins, and another thread can ask which one is under way."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_ROOM_BYTES = 500 << 20  # The largest thing that is kept, an exported network, takes a little less.
_under_way: list[str] = []


def current_activity() -> str:
    """The newest that has not ended, or nothing."""
    return "".join(_under_way[-1:])


def can_keep(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return shutil.disk_usage(folder).free > _ROOM_BYTES
    except OSError:
        return False


@contextmanager
def activity(what: str, kept_in: Path | None = None) -> Iterator[None]:
    """`kept_in` is the folder from which later starts will take the result."""
    if kept_in and can_keep(kept_in):
        what += f"; this happens once, into {kept_in}"
    elif kept_in:
        what += f"; {kept_in} cannot be written or is nearly full, so every start may do this"
    logging.getLogger("nopa").info("%s", what)
    _under_way.append(what)
    try:
        yield
    finally:
        _under_way.remove(what)
