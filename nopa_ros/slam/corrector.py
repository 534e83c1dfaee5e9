"""Reads what each frame says of the SLAM system's corrections, and moves the map's past to match."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from nopa_ros.config import Config
from nopa_ros.core.frame import REWIND_NS, Frame, SlamPath
from nopa_ros.core.pose import JUMP_M, check_pose, separations_m
from nopa_ros.core.tally import Tally
from nopa_ros.fusion.sketching import sketch
from nopa_ros.map.scene_map import SceneMap
from nopa_ros.map.trail import Trail
from nopa_ros.map.trials import Scope
from nopa_ros.slam.explain import Revision
from nopa_ros.slam.mover import Mover
from nopa_ros.slam.stations import FIXED, STATION, Course, Stations, make_station
from nopa_ros.slam.track import NOTICED_M, Track

log = logging.getLogger("nopa")
_SAVED = ("keyframe", "camera", "world_T_camera", "bounds", "image")


def _is_new(path: SlamPath, known: SlamPath | None) -> bool:
    return path is not known and (known is None or not np.array_equal(path.world_T_camera, known.world_T_camera))


class Corrector:
    """Call `follow` before a frame is fused, and `record` after."""

    def __init__(self, config: Config, scene: SceneMap, notes: Tally) -> None:
        self._config, self._scene, self._notes = config, scene, notes
        self.trail, self._stations, self.mover = Trail(), Stations(), Mover(config, scene)
        self._tracks: dict[str, Track] = {}  # By odometry frame. Frames that have none are on the track "".
        self._tracks_begun = self._recorded = 0
        self.closures = 0  #: corrections so far that were too large to be routine
        self._must_record = False  # The next keyframe is the first after a correction.

    def configure(self, config: Config) -> None:
        self._config = config
        self.mover.configure(config)

    def warm_up(self) -> None:
        self.mover.warm_up()

    def stats(self) -> dict[str, Any]:
        return {"closures": self.closures} if self.closures else {}

    def finish(self) -> None:
        """Do now what a large correction has left for later frames."""
        self.mover.finish()

    @property
    def stations(self) -> np.ndarray:
        return self._stations.rows

    def end_tracks(self) -> None:
        """The odometry has begun again, so later corrections say nothing of what it placed before."""
        self._stations.rows["track"], self._tracks = FIXED, {}

    def move_poses(self, since_keyframe: int, new_T_old: np.ndarray) -> None:
        """The poses from this keyframe on, and those that are still to come, are in another frame."""
        stations = self._stations.rows[self._stations.rows["keyframe"].searchsorted(since_keyframe) :]
        stations["world_T_camera"] = new_T_old @ stations["world_T_camera"]
        self.trail.move(since_keyframe, lambda numbers: np.tile(new_T_old, (len(numbers), 1, 1)))
        for name, track in self._tracks.items():
            if name:
                self._tracks[name] = Track(track.number, new_T_old @ track.world_T_odom, track.stamp_ns)
            else:  # The poses stand in for the odometry.
                own = stations["track"] == track.number
                stations["odom_T_camera"][own] = new_T_old @ stations["odom_T_camera"][own]

    def keyframes_on(self, scope: Scope) -> np.ndarray:
        """The numbers of a trial's keyframes, with those that the map has thinned out but that are still known here."""
        scene, stations = self._scene, self._stations.rows
        if scope.camera is None:
            return np.arange(scope.since, scene.keyframes.count + 1)
        of_stations = stations["keyframe"][scope.covers(stations["keyframe"], stations["camera"])]
        return np.union1d(scene.keyframes.rows["number"][scene.keyframes_on(scope)], of_stations)

    def forget(self, keyframes: np.ndarray) -> None:
        """The keyframes with these numbers have left the map."""
        self.trail.forget(keyframes)
        self._stations = Stations(self._stations.rows[~np.isin(self._stations.rows["keyframe"], keyframes)])
        in_use = self._stations.rows["track"]
        self._tracks = {name: track for name, track in self._tracks.items() if track.number in in_use}
        self._recorded = self._scene.keyframes.count

    def _track_of(self, frame: Frame) -> Track:
        name = "" if frame.world_T_odom is None else frame.odom_frame
        track = self._tracks.get(name)
        if track and frame.stamp_ns < track.stamp_ns - REWIND_NS:  # A recording starts over, and its odometry too.
            tracks = self._stations.rows["track"]
            tracks[tracks == track.number] = FIXED
            track = None
        if track is None:
            world_T_odom = np.eye(4) if frame.world_T_odom is None else frame.world_T_odom
            track = self._tracks[name] = Track(self._tracks_begun, world_T_odom.copy(), frame.stamp_ns)
            self._tracks_begun += 1
        return track

    def follow(self, frame: Frame) -> Frame:
        """Correct the map. Returns the frame, with a newer correction if its own is out of date."""
        if not self._config.slam.follow:
            return frame
        track, given = self._track_of(frame), frame.world_T_odom
        odom_T_camera = _odometry(frame)
        late = frame.stamp_ns < track.stamp_ns  # Another camera of the robot has already brought later news.
        if not late:
            track.stamp_ns = frame.stamp_ns
            self._take_news(track, frame, odom_T_camera)
        self.mover.work(self._scene.map_T_world @ frame.world_T_camera)
        if given is not None and (late or track.outdated is not None):
            return replace(frame, world_T_camera=track.world_T_odom @ odom_T_camera, world_T_odom=track.world_T_odom)
        return frame

    def _take_news(self, track: Track, frame: Frame, odom_T_camera: np.ndarray) -> None:
        scene, given = self._scene, frame.world_T_odom
        if frame.path is not None and _is_new(frame.path, track.path):
            track.path = frame.path
            if revision := track.take_path(frame.path, given, self._course(track, frame, odom_T_camera)):
                self._revise(track, revision)
                return
        if given is None:
            return
        change_m = separations_m(track.world_T_odom @ odom_T_camera, frame.world_T_camera)
        if track.outdated is not None:
            if change_m > JUMP_M > separations_m(track.outdated @ odom_T_camera, frame.world_T_camera):
                return
            track.outdated = None
        if change_m > NOTICED_M:
            self._revise(track, track.correct(given.copy(), self._course(track, frame, odom_T_camera)))
        elif track.is_due(scene.keyframes.count + 1) and (
            revision := track.review(self._course(track, frame, odom_T_camera))
        ):
            self._revise(track, revision)

    def _station(self, track: Track, frame: Frame, odom_T_camera: np.ndarray, keyframe: int) -> tuple[np.ndarray, bool]:
        """The frame as a station, and whether it shows anything new."""
        limits_m = self._config.fusion.min_depth_m, self._config.fusion.max_depth_m
        taken = self._scene.sketches.newest_of(keyframe) or sketch(frame.depth_m, frame.depth_camera, *limits_m)
        station = make_station(frame, odom_T_camera, *taken)
        station["keyframe"] = keyframe
        camera = self._scene.keyframes.camera_index(frame.camera_name)
        return station, self._stations.place(station, track.number, camera)

    def _course(self, track: Track, frame: Frame, odom_T_camera: np.ndarray) -> Course:
        station, _ = self._station(track, frame, odom_T_camera, self._scene.keyframes.count + 1)
        return Course(self._stations.followed_by(station), track.number, self._scene.map_T_world)

    def _revise(self, track: Track, revision: Revision) -> None:
        if revision.cause:
            self.closures += 1
            log.info("%s", revision.cause)
        self._must_record = True
        stations, scene = self._stations.rows, self._scene
        own = np.flatnonzero(stations["track"] == track.number)
        old, new = stations["world_T_camera"][own], revision.poses[:-1]
        if not (moved := separations_m(old, new) > NOTICED_M / 2).any():
            return
        motions = np.tile(np.eye(4), (len(stations) + 1, 1, 1))  # The last is for what follows no station.
        motions[own[moved]] = new[moved] @ np.linalg.inv(old[moved])
        stations["world_T_camera"][own[moved]] = new[moved]
        since = int(stations["keyframe"][own[moved][0]])
        self.trail.move(since, lambda numbers: motions[stations["keyframe"].searchsorted(numbers, "right") - 1])
        keyframes = scene.keyframes.rows[scene.keyframes.rows["number"].searchsorted(since) :]
        in_world = motions[self._stations.leading(keyframes["number"], keyframes["camera"])]
        self.mover.move(keyframes, scene.map_T_world @ in_world @ np.linalg.inv(scene.map_T_world))

    def record(self, frame: Frame) -> None:
        """`frame` is what `follow` returned."""
        keyframe = self._scene.keyframes.count
        jump_m = self.trail.follow(frame, keyframe)
        if jump_m and frame.world_T_odom is None and not self._config.slam.path_topic and frame.path is None:
            self._notes.add(
                "uncorrected_jump",
                f"the camera jumped {jump_m:.2f} m, and with no odometry frame between it and the world the map cannot "
                "follow; have the SLAM system publish map -> odom, or set slam.path_topic",
            )
        if keyframe > self._recorded and self._config.slam.follow:
            self._recorded = keyframe
            station, is_new = self._station(self._track_of(frame), frame, _odometry(frame), keyframe)
            if is_new or self._must_record:
                self._stations.append(station)
                self._must_record = False

    def arrays(self, keyframes: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """What a saved map keeps, of all keyframes or of those with these numbers.

        A later run tests its corrections against these stations, but does not move them.
        """
        stations = self._stations.rows
        stations = stations if keyframes is None else stations[np.isin(stations["keyframe"], keyframes)]
        arrays = {f"stations.{name}": stations[name].copy() for name in _SAVED}
        return arrays | {"camera_path": self.trail.points(keyframes)}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """Raises LookupError, ValueError or FrameError for arrays that are not whole."""
        self.trail, self._recorded = Trail(arrays["camera_path"]), self._scene.keyframes.count
        if count := len(arrays.get("stations.keyframe", ())):
            rows = np.zeros(count, STATION)
            for name in _SAVED:
                rows[name] = arrays[f"stations.{name}"]
            check_pose(rows["world_T_camera"], count)
            rows["track"], rows["odom_T_camera"] = FIXED, np.eye(4)
            self._stations = Stations(rows)


def _odometry(frame: Frame) -> np.ndarray:
    """odom_T_camera; or the pose as it is, for a frame with no odometry."""
    if frame.world_T_odom is None:
        return frame.world_T_camera
    return np.asarray(np.linalg.inv(frame.world_T_odom) @ frame.world_T_camera)
