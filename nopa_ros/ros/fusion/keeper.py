"""The fusion node's map and its safe keeping: automatic saves, and the save, load and reset services."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from std_srvs.srv import Trigger

from nopa_ros import srv
from nopa_ros.core.errors import NopaError
from nopa_ros.core.graph import SceneGraph
from nopa_ros.mapper import Mapper
from nopa_ros.ros.node import NopaNode
from nopa_ros.storage.edit_inbox import EditInbox
from nopa_ros.storage.id_reserve import IdReserve
from nopa_ros.storage.map_folder import LATEST, MapFolder, new_run_name
from nopa_ros.storage.map_saver import MapSaver

log = logging.getLogger("nopa")


def answer(action: Callable[[Any], str], request: Any, response: Any) -> Any:
    """A service callback whose `action` returns a message, or raises one."""
    try:
        response.message, response.success = action(request), True
    except (NopaError, OSError) as error:
        response.message = str(error)
    return response


class MapKeeper:
    """Each run saves to a file of its own. A respawned node has the same `run_name`, and takes that file up."""

    def __init__(self, node: NopaNode, run_name: str, on_replace: Callable[[], None]) -> None:
        self._node, self._on_replace, config = node, on_replace, node.config
        if config.fusion.model != "particles":
            raise NopaError(f"the {config.fusion.model} baseline cannot be saved, so it runs offline only")
        self._folder = MapFolder(config.map.folder)
        self.path = self._folder.file(run_name or new_run_name())
        self.inbox = EditInbox(self.path)
        self.error = ""  #: of the last automatic save
        # A file that someone else has saved to meanwhile is set aside. The mapper's own saver does so for named files.
        self._run_saver, self._ids = MapSaver(self.path), IdReserve(self.path)
        resume = config.map.resume
        if self.path.exists() or resume:
            start = Path(resume).expanduser() if "/" in resume else None
            start = self.path if self.path.exists() else start or self._folder.existing(resume)
            self.mapper = self._open(start)
            node.get_logger().info(f"carrying on from {start}")
        else:
            self.mapper = self._empty()
        self._ids.skip_noted(self.mapper.map)
        self.mapper.warm_up()
        node.get_logger().info(f"this run's map is saved as {self.path}")
        self._saved_frames, self._changed = self.mapper.frames, False
        self._floor_is_unsaved = False
        self._writer, self._writing = ThreadPoolExecutor(1), Future[None]()
        self._writing.set_result(None)
        node.create_service(srv.SaveMap, "save_map", partial(answer, self._save_as))
        node.create_service(srv.LoadMap, "load_map", partial(answer, self._load))
        node.create_service(Trigger, "reset", partial(answer, lambda _: self.reset()))
        if config.map.save_period_s:
            node.every(config.map.save_period_s, self._save_in_background)

    def _empty(self) -> Mapper:
        mapper = Mapper(self._node.config, self._node.world_frame)
        mapper.visit.follow_world, mapper.visit.aside_beside = True, self.path
        return mapper

    def _open(self, path: Path) -> Mapper:
        mapper = Mapper.load(path, self._node.config, self._node.world_frame, follow_world=True)
        mapper.visit.aside_beside = self.path
        IdReserve(path).skip_noted(mapper.map)
        mapper.warm_up()
        mapper.graph()  # Until its floor is worked out, the map would seem to have no rooms and no goals.
        return mapper

    def graph(self) -> SceneGraph:
        """The graph to announce. Its ids are not given out again, even if the node is killed before it saves."""
        self._ids.note(self.mapper.map)
        return self.mapper.graph(update_floor=False)

    def graph_with_all_unconfirmed(self) -> SceneGraph:
        """For a search, and for a question about one id, which may have fallen into doubt."""
        return self.mapper.with_all_unconfirmed(self.graph())

    @property
    def is_clashing(self) -> bool:
        return self.mapper.visit.is_clashing

    def changed(self) -> None:
        """The map has changed without a new frame."""
        self._changed = True

    def floor_changed(self) -> None:
        """The floor follows from the map, so by itself it is saved only at the end, and over no one else's file."""
        self._floor_is_unsaved = True

    def _is_unsaved(self) -> bool:
        return self._changed or self.mapper.frames != self._saved_frames or bool(self.error)

    def _state(self) -> Any:
        self._changed = self._floor_is_unsaved = False
        return self.mapper.state(update_floor=False)

    def _write(self, state: Any) -> None:
        try:
            self._run_saver.save(state, self.path)
            self.error, self._saved_frames = "", state.values["frames"]
        except NopaError as error:
            self.error = f"the map is not being saved: {error}"
        except Exception as error:  # Left in the writer's thread, it would show only at exit and stop the last save.
            log.exception("the map could not be saved")
            self.error = f"the map is not being saved: {type(error).__name__}: {error}"

    def _save_in_background(self) -> None:
        if self._writing.done() and self._is_unsaved() and not self.is_clashing:
            self._writing = self._writer.submit(self._write, self._state())

    def save(self, even_if_unchanged: bool = False) -> bool:
        self._writing.result()
        if even_if_unchanged or self._is_unsaved():
            self._write(self._state())
        return not self.error

    def save_what_is_left(self) -> None:
        """Work has been set aside, and must leave this run's file too."""
        if self.save(even_if_unchanged=True) and not self.mapper.frames:
            self.path.unlink()  # An empty map must not become the latest.

    def save_at_end(self) -> bool:
        """The floor may take a while, so the map is made safe before it is saved with its graph."""
        if self.save() and self._run_saver.owns(self.path) and (self._floor_is_unsaved or self.mapper.floor_is_stale):
            self._write(self.mapper.state())
        if not self.error:
            self._ids.release()
        self.inbox.close()
        return not self.error

    def _save_as(self, request: Any) -> str:
        path = self._folder.file(request.name) if request.name else self.path
        if self.is_clashing:
            raise NopaError("the views do not fit the map so far; move on until it is aligned or refused")
        if path == self.path:
            if not self.save(even_if_unchanged=True):
                raise NopaError(self.error)
            return f"saved {self.path}"
        if path.stem == LATEST:
            raise NopaError(f"the name {LATEST!r} stands for the map that was saved last; choose another")
        if path.exists() and not request.overwrite:
            raise NopaError(f"{path} exists; choose another name, or set overwrite")
        self.mapper.saver.save(self.mapper.state(update_floor=False), path)
        return f"saved {path}"

    def _replace(self, mapper: Mapper, keep: bool = True) -> str:
        """The map that is given up goes to a file of its own first."""
        kept = ""
        if keep and self.mapper.frames:
            aside = self._folder.file(new_run_name("replaced"))
            MapSaver().save(self.mapper.state(update_floor=False), aside)
            kept = f"; the map before is in {aside}"
        self.mapper = mapper
        self.save(even_if_unchanged=True)
        self._on_replace()
        return kept

    def _load(self, request: Any) -> str:
        path = self._folder.existing(request.name)
        return f"loaded {path}{self._replace(self._open(path))}"

    def reset(self, keep: bool = True) -> str:
        return f"the map is empty{self._replace(self._empty(), keep)}"
