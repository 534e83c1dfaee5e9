"""Where things that take long to make, and can be made again, are kept. Each file has its checksum beside it."""

import logging
import os
import zlib
from contextlib import suppress
from pathlib import Path

from nopa_ros.core.files import partial_beside

log = logging.getLogger("nopa")

_CHUNK_BYTES = 1 << 20  # Small enough to stay in the processor's cache.


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nopa"


def _checksum(path: Path) -> bytes:
    checksum = 0
    with path.open("rb") as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            checksum = zlib.crc32(chunk, checksum)
        return f"{checksum:08x} {stream.tell()}\n".encode()


def is_intact(path: Path) -> bool:
    """Whether the file is there, and is still what `cache_move` put there."""
    with suppress(OSError):
        if Path(f"{path}.crc").read_bytes() == _checksum(path):
            return True
        log.warning("%s is damaged, and will be made again", path)
    return False


def cache_read(path: Path) -> bytes | None:
    """What `cache_write` was given, or None if the file is missing or damaged."""
    with suppress(OSError):
        if is_intact(path):
            return path.read_bytes()
    return None


def cache_move(finished: Path, path: Path) -> None:
    """Put a file that was made beside `path` in its place."""
    with partial_beside(checksum := Path(f"{path}.crc")) as partial:
        partial.write_bytes(_checksum(finished))
        finished.replace(path)
        partial.replace(checksum)


def cache_write(path: Path, content: bytes) -> None:
    """Replace the file whole. A cache that cannot be written costs only time, so that is no error."""
    with suppress(OSError), partial_beside(path) as partial:
        partial.write_bytes(content)
        cache_move(partial, path)
