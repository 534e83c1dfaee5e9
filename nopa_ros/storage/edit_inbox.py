"""How an edit of a map's file reaches the node that keeps that map, whose next save would otherwise undo it.

The node holds a lock on a hidden folder beside the map. An edit is left there as a file, and so is its answer.
Whoever removes an edit's file has it: the node to make it, or its sender to take it back. The sender holds a lock on
that file, so that the edit of one who was killed is thrown away, and not made at some later time.
"""

import os
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from nopa_ros.core.errors import NopaError, blaming
from nopa_ros.core.files import locked, partial_beside, write_file
from nopa_ros.map.edits import Edit

PATIENCE_S = 30.0  #: for a node to take an edit; one that is only busy takes it within a second or two
_POLL_S = 0.05
_FOLDER_MODE = 0o755  # Anyone may see that a node is there, but only its own user may have it change the map.


class _Answer(msgspec.Struct):
    is_made: bool
    message: str


def _folder_beside(map_path: Path) -> Path:
    real = Path(os.path.realpath(map_path))
    return real.with_name(f".{real.stem}.edits")


def _take(request: Path) -> bool:
    with suppress(FileNotFoundError):
        request.unlink()
        return True
    return False


class EditInbox:
    def __init__(self, map_path: Path) -> None:
        """Make it before the map is read. It waits for a command that is changing the file."""
        self._folder, self._lock = _folder_beside(map_path), ExitStack()
        # A folder that cannot be written is reported by the saves.
        with suppress(OSError), ExitStack() as sole_use:
            if map_path.exists():
                sole_use.enter_context(locked(map_path))
            self._folder.mkdir(_FOLDER_MODE, parents=True, exist_ok=True)
            self._lock.enter_context(locked(self._folder, shared=True))

    def answer(self, make: Callable[[Edit], str]) -> None:
        """`make` saves the map with each edit that waits, and returns a message or raises one."""
        for request in self._folder.glob("*.edit"):
            try:
                with locked(request, wait=False) as is_abandoned:
                    content = request.read_bytes()
                    request.unlink()
            except OSError:  # It has been taken back, or will be.
                continue
            if is_abandoned:
                continue
            try:
                answer = _Answer(True, make(msgspec.json.decode(content, type=Edit)))
            except (NopaError, msgspec.DecodeError) as error:
                answer = _Answer(False, str(error))
            with suppress(NopaError):  # A full disk must not end the node.
                write_file(request.with_suffix(".answer"), msgspec.json.encode(answer))

    def close(self) -> None:
        """After the last save."""
        with suppress(OSError):
            self._folder.rmdir()
        self._lock.close()


def is_kept_by_node(map_path: Path) -> bool:
    with (
        blaming(f"cannot tell whether a node keeps {map_path}", OSError),
        suppress(FileNotFoundError),
        locked(_folder_beside(map_path), wait=False) as is_free,
    ):
        return not is_free
    return False


def _await_answer(map_path: Path, request: Path, reply: Path) -> None:
    start_s = time.monotonic()
    while not reply.exists() and is_kept_by_node(map_path):
        # An edit that the node has taken gets as long again to be saved.
        if time.monotonic() - start_s > (PATIENCE_S if request.exists() else 2 * PATIENCE_S):
            return
        time.sleep(_POLL_S)


def send_to_node(map_path: Path, edit: Edit) -> str:
    """The node's message, once it has saved the map with the edit. Otherwise raises NopaError."""
    request = _folder_beside(map_path) / f"{uuid.uuid4().hex}.edit"
    reply = request.with_suffix(".answer")
    with blaming("a label is not UTF-8 text", UnicodeEncodeError):
        content = msgspec.json.encode(edit)
    with blaming(f"cannot hand the edit to the node that keeps {map_path}", OSError), partial_beside(request) as draft:
        draft.write_bytes(content)
        try:
            draft.rename(request)  # Its lock goes with it.
            _await_answer(map_path, request, reply)
        finally:
            is_taken_back = _take(request)
    if is_taken_back:
        raise NopaError(f"the node that keeps {map_path} did not take the edit, so nothing has changed; try again")
    if not reply.exists():
        raise NopaError(f"the node that keeps {map_path} took the edit, but did not answer; see if the map has it")
    answer = msgspec.json.decode(reply.read_bytes(), type=_Answer)
    reply.unlink()
    if not answer.is_made:
        raise NopaError(answer.message)
    return answer.message
