"""Nav2's map, recorded with the frames."""

import numpy as np
import pytest
from rig import Rig, write_bag
from small_home import floor

from nopa_ros import NopaError, load_config, run
from nopa_ros.core.floor_plan import UNKNOWN
from nopa_ros.sources import playback


class MapServer:
    """Its first map is blank, as a SLAM system's is."""

    def __init__(self, frame="map"):
        self._frame, self._cells = frame, np.full_like(floor().cells, UNKNOWN)

    def messages(self, make, stamp_ns):
        head, (cells, self._cells) = playback.header(make, stamp_ns, self._frame), (self._cells, floor().cells)
        position = make("geometry_msgs/msg/Point", x=-2.0, y=-1.0, z=0.0)
        turn = make("geometry_msgs/msg/Quaternion", x=0.0, y=0.0, z=0.0, w=1.0)
        origin = make("geometry_msgs/msg/Pose", position=position, orientation=turn)
        size = {"resolution": 0.1, "width": cells.shape[1], "height": cells.shape[0]}
        info = make("nav_msgs/msg/MapMetaData", map_load_time=head.stamp, origin=origin, **size)
        return {"/map": make("nav_msgs/msg/OccupancyGrid", header=head, info=info, data=cells.ravel())}


def graph_of(path, topic, tmp_path):
    (detections := tmp_path / "none.jsonl").write_text("".join(f'{{"frame": {n}, "objects": []}}\n' for n in range(4)))
    return run(path, load_config({"floor.map_topic": topic, "detections": str(detections), "device": "cpu"}))


def test_the_last_map_of_a_bag_is_the_floor(tmp_path):
    graph = graph_of(write_bag(tmp_path / "bag", [Rig(), MapServer()]), "map", tmp_path)
    (plan,) = graph.floors
    assert np.array_equal(plan.cells, floor().cells) and plan.world_T_grid[:2, 3] == pytest.approx((-2, -1))
    assert sorted(len(room.neighbors) for room in graph.rooms) == [1, 1, 2]


@pytest.mark.parametrize(
    ("frame", "topic", "words"),
    [("odom", "/map", "is in the frame 'odom', and the graph in 'map'"), ("map", "/plan", "on /plan; it has /map")],
)
def test_a_map_that_is_not_there_or_in_another_frame_is_refused(tmp_path, frame, topic, words):
    with pytest.raises(NopaError, match=words):
        graph_of(write_bag(tmp_path / "bag", [Rig(), MapServer(frame)]), topic, tmp_path)


def test_a_folder_has_no_topics(scan, tmp_path):
    with pytest.raises(NopaError, match="only a bag has topics"):
        graph_of(scan, "/map", tmp_path)
