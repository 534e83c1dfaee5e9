"""The ids that a running node may have announced since its last save, noted in a small file beside its map."""

from contextlib import suppress
from pathlib import Path

from nopa_ros.core.errors import NopaError
from nopa_ros.core.files import atomic_write
from nopa_ros.map.scene_map import SceneMap

_OBJECTS_AHEAD, _ROOMS_AHEAD = 1000, 100  # So many are noted at once, so that the file is seldom written.


class IdReserve:
    def __init__(self, map_path: Path) -> None:
        self._path, self._noted = map_path.with_name(f".{map_path.stem}.ids"), (0, 0)

    def skip_noted(self, scene: SceneMap) -> None:
        """Let a map go on after the ids that a node may have given out before it was killed."""
        with suppress(OSError, ValueError):  # A node that ended well has left no note.
            objects, rooms = map(int, self._path.read_text().split())
            scene.next_id = max(scene.next_id, objects)
            scene.rooms = scene.rooms._replace(next_id=max(scene.rooms.next_id, rooms))

    def note(self, scene: SceneMap) -> None:
        """Call it before anything of the map is announced."""
        if scene.next_id > self._noted[0] or scene.rooms.next_id > self._noted[1]:
            ahead = scene.next_id + _OBJECTS_AHEAD, scene.rooms.next_id + _ROOMS_AHEAD
            noted = max(ahead[0], self._noted[0]), max(ahead[1], self._noted[1])
            # A folder that cannot be written is reported by the saves.
            with suppress(NopaError), atomic_write(self._path) as stream:
                stream.write(b"%d %d\n" % noted)
            self._noted = noted

    def release(self) -> None:
        """The saved map itself says which ids are used."""
        with suppress(OSError):
            self._path.unlink()
