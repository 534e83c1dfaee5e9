"""Frames and their 2D scene graphs in, a scene graph out. The fusion node and `nopa run` are both shells round this."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np

from nopa_ros.config import DEFAULT_WORLD_FRAME, Config, load_config
from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.frame import Frame, depth_out_of_range
from nopa_ros.core.graph import SceneGraph
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.tally import Tally
from nopa_ros.fusion.gaussian import GaussianMap
from nopa_ros.fusion.scene_map import SceneMap
from nopa_ros.fusion.snapshot import Snapshots
from nopa_ros.fusion.state import export_state, import_state
from nopa_ros.outputs.map_file import MapState, read_map, write_map

_PATH_STEP_M, _PATH_POINTS = 0.1, 4000
_JUMP_M, _JUMP_WINDOW_S = 0.35, 0.5
_DEPTH_CHECK_EVERY = 32  # frames
#: A map cannot go on under other values of these.
_SHAPE = ("up_axis", "fusion.particles")


class Mapper:
    def __init__(self, config: Config | None = None, frame_id: str = "") -> None:
        self.config = config = config or load_config()
        self.frame_id = frame_id or config.world_frame or DEFAULT_WORLD_FRAME
        self.notes = Tally()  #: things that look wrong, but do not stop a frame
        self.frames = 0
        self.map = GaussianMap(config) if config.fusion.model == "gaussian" else SceneMap(config)
        self._snapshots = Snapshots(self.map) if isinstance(self.map, SceneMap) else self.map
        self.device = str(self.map.device) if isinstance(self.map, SceneMap) else "cpu"
        self._seconds = 0.0
        self._path: list[list[float]] = []
        self._motion: dict[str, tuple[int, np.ndarray, np.ndarray | None]] = {}  # by camera: stamp, position, velocity

    def configure(self, config: Config) -> None:
        """Change thresholds on the way."""
        self.config, self.map.config = config, config.fusion

    def add(self, frame: Frame, detections: SceneGraph2D) -> None:
        """Fuse every one of `detections`, whatever its score."""
        start = time.perf_counter()
        self.map.update(frame, detections)
        self._follow(frame)
        limits = self.config.fusion.min_depth_m, self.config.fusion.max_depth_m
        if self.frames % _DEPTH_CHECK_EVERY == 0 and (fault := depth_out_of_range(frame, *limits)):
            self.notes.add("depth_range", fault)
        self.frames += 1
        self._seconds += time.perf_counter() - start

    def _follow(self, frame: Frame) -> None:
        position, velocity = frame.world_T_camera[:3, 3], None
        if not self._path or math.dist(self._path[-1], position) > _PATH_STEP_M:
            self._path = self._path if len(self._path) < _PATH_POINTS else self._path[::2]
            self._path.append(position.tolist())
        if frame.camera_name in self._motion:
            stamp_ns, before, previous = self._motion[frame.camera_name]
            if 0 < (elapsed := (frame.stamp_ns - stamp_ns) / 1e9) <= _JUMP_WINDOW_S:
                velocity = (position - before) / elapsed
                if previous is not None and (jump := math.dist(velocity, previous) * elapsed) > _JUMP_M:
                    velocity = None
                    self.notes.add(
                        "pose_jump",
                        f"the camera jumped {jump:.2f} m in {self.frame_id!r}, as after a loop closure; objects stay "
                        "where they are until depth shows them gone or a detection moves them",
                    )
        self._motion[frame.camera_name] = frame.stamp_ns, position.copy(), velocity

    def stats(self) -> dict[str, Any]:
        stats = {"frames_fused": self.frames, "fusion_ms_mean": 1000 * self._seconds / max(self.frames, 1)}
        if isinstance(self.map, SceneMap):
            stats |= {"keyframes": self.map.keyframe, "detections_without_depth": self.map.without_depth}
        return stats

    def graph(self) -> SceneGraph:
        objects, relations, merged = self._snapshots.take()
        return SceneGraph(self.frame_id, objects, relations, merged, np.array(self._path).reshape(-1, 3), self.stats())

    def state(self) -> MapState:
        if not isinstance(self.map, SceneMap):
            raise NopaError("the Gaussian baseline cannot be saved as a map")
        values, arrays = export_state(self.map)
        values |= {"frame_id": self.frame_id, "frames": self.frames, "seconds": self._seconds}
        values["settings"] = {
            name: value for name, value in self.config.flat().items() if name.startswith(("fusion.", *_SHAPE))
        }
        return MapState(values, arrays | {"camera_path": np.array(self._path).reshape(-1, 3)})

    def save(self, path: Path | str) -> None:
        write_map(self.state(), Path(path))

    @staticmethod
    def load(path: Path | str, config: Config | None = None, frame_id: str = "") -> "Mapper":
        """Carry on from a saved map. Without a `config`, with the settings and in the frame that it was saved with."""
        values, arrays = read_map(Path(path))
        try:
            saved = load_config({**values["settings"], "world_frame": values["frame_id"]})
            mapper = Mapper(config or saved, frame_id)
            if mapper.frame_id != saved.world_frame:
                raise NopaError(
                    f"{path} is in the frame {saved.world_frame!r}, not {mapper.frame_id!r}; set world_frame"
                )
            for name in (*_SHAPE, "fusion.model"):
                if (was := saved.flat()[name]) != mapper.config.flat()[name]:
                    raise NopaError(f"{path} was made with {name}={was}; set the same to carry on from it")
            if not isinstance(mapper.map, SceneMap):
                raise ValueError("it holds no particles")
            import_state(mapper.map, values, arrays)
            mapper.frames, mapper._seconds = int(values["frames"]), float(values["seconds"])
            mapper._path = arrays["camera_path"].reshape(-1, 3).tolist()
        except (LookupError, TypeError, ValueError, OverflowError, FrameError) as error:
            raise NopaError(f"{path} is not a saved map, or is damaged: {error}") from error
        return mapper
