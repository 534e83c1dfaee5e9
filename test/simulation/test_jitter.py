"""The simulator's error of pose."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from nopa_ros.cli.main import main
from nopa_ros.simulation.room import Room
from nopa_ros.simulation.sensor import Jitter, lens, walk


def test_jitter_changes_only_the_reported_poses_and_by_as_much_as_asked():
    exact, shaken = (walk(1, 120, lens(32, 24), jitter=jitter) for jitter in (Jitter(), Jitter(0.02, 1)))
    errors, room = [], Room(1)
    for (frame, graph), (shaken_frame, shaken_graph) in zip(exact, shaken, strict=True):
        assert np.array_equal(frame.world_T_camera, room.pose(frame.index / 120))
        assert np.array_equal(frame.depth_m, shaken_frame.depth_m) and np.array_equal(graph.boxes, shaken_graph.boxes)
        errors.append(np.linalg.inv(frame.world_T_camera) @ shaken_frame.world_T_camera)
    errors = np.array(errors)
    assert errors[:, :3, 3].std(0) == pytest.approx([0.02] * 3, rel=0.2)
    assert Rotation.from_matrix(errors[:, :3, :3]).as_rotvec(degrees=True).std(0) == pytest.approx([1] * 3, rel=0.2)


def test_simulate_writes_the_reported_poses(tmp_path):
    assert main(["simulate", "-o", str(tmp_path), "--frames", "1", "--jitter-m", "0.02", "--jitter-deg", "1"]) == 0
    written = np.loadtxt(tmp_path / "data/room_0/sequence/frame-000000.pose.txt")
    ((frame, _),) = walk(0, 1, lens(32, 24), jitter=Jitter(0.02, 1))
    assert written == pytest.approx(frame.world_T_camera, abs=1e-8) and written != pytest.approx(Room(0).pose(0))


@pytest.mark.parametrize("value", ["-1", "nan", "inf", "2cm"])
def test_a_deviation_that_is_none(value, tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["simulate", "-o", str(tmp_path), f"--jitter-m={value}"])
    assert value in capsys.readouterr().err
