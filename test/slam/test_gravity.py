from dataclasses import replace

import numpy as np
import pytest
from support import ROOT, content, fuse, triplets, without_relations
from visiting import motion, moved, resumed

from nopa_ros import Mapper, NopaError, SceneGraph2D, load_config, load_graph, open_source, save_graph
from nopa_ros.core.pose import BODY_T_OPTICAL
from nopa_ros.simulation.room import Room
from nopa_ros.simulation.sensor import Sensor, lens
from nopa_ros.sources.upright import turned_for_good

Z, NOTHING = (0, 0, 1), SceneGraph2D.of([], [], [])
WORLDS = {"y up": (-90, 0, 0), "y down": (90, 0, 0), "z down": (180, 0, 0), "x up": (0, 90, 0)}
TILTS = {"25 degrees": (25, 0, 30), "5 degrees": (0, 5, 0), "anyhow": (130, 40, 10)}


def degrees_off(graph, world):
    return np.degrees(np.arccos(min(world[:3, 2] @ graph.up, 1)))


def blank(frames, quarter_turns=0):
    return [(turned_for_good(frame, quarter_turns), NOTHING) for frame in frames]


@pytest.mark.parametrize("name", WORLDS | TILTS)
def test_any_world_gives_the_relations_of_a_level_one(laps, name, tmp_path):
    samples, world = without_relations(laps[0]), motion((WORLDS | TILTS)[name], (3, -2, 1))
    level, graph = triplets(fuse(samples).graph()), fuse(moved(samples, world)).graph()
    assert degrees_off(graph, world) < (1e-5 if name in WORLDS else 1.5)
    assert len(level) > 10 and len(level & triplets(graph)) >= 0.8 * len(level | triplets(graph))
    save_graph(graph, tmp_path / "graph.json")
    assert load_graph(tmp_path / "graph.json").up == pytest.approx(graph.up, abs=1e-5)


def test_a_level_world_gives_exactly_what_a_fixed_z_gives(laps, mapper):
    assert content(mapper.graph()) == content(fuse(laps[0], {"up_axis": "z"}).graph())
    assert mapper.graph().up == Z and mapper.map.bearings is None


@pytest.mark.parametrize("quarter_turns", range(4))
def test_a_level_world_stays_so_however_the_camera_is_mounted(laps, quarter_turns):
    samples = blank((frame for frame, _ in laps[0]), quarter_turns)
    assert {fuse([sample]).graph().up for sample in samples[::3]} == {Z}
    assert fuse(samples).graph().up == Z


@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize(("dip", "heading"), [(0, 0), (0, 20), (90, 0), (70, 35)])
def test_a_bare_wall_or_desk_changes_nothing(dip, heading, quarter_turns):
    room = Room(0)
    room.items = {key: item for key, item in room.items.items() if item.label in ("wall", "floor")}
    at = (room.half_size[0] - 0.8, 0, 1.3) if dip == 0 else (0, 0, 0.8)
    poses = [motion((0, dip, heading), np.add(at, (0, 0.1 * i, 0))) @ BODY_T_OPTICAL for i in range(10)]
    frames = [Sensor(room, lens(160, 120)).capture(i, pose)[0] for i, pose in enumerate(poses)]
    assert fuse(blank(frames, quarter_turns)).graph().up == Z


def test_a_sideways_camera_in_a_tilted_world(laps):
    world = motion(TILTS["anyhow"])
    assert degrees_off(fuse(moved(blank((frame for frame, _ in laps[0]), 1), world)).graph(), world) < 1.5


def test_objects_stay_in_place_and_stand_up_when_the_answer_comes_late():
    """The first frames show a picture on a wall, and nothing else."""
    room, world = Room(0), motion(TILTS["25 degrees"])
    picture, sensor = room.items[room.find("picture")], Sensor(room, lens(256, 192), noisy=False)
    before_it = motion((0, 0, np.degrees(picture.yaw)), picture.position) @ motion((0, 0, 90), (0, -0.95, 0.4))
    close = [sensor.capture(i, before_it @ BODY_T_OPTICAL, 10**9 * (i + 1)) for i in range(4)]
    mapper = fuse(moved(close, world))
    (early,) = mapper.graph().objects
    assert mapper.graph().up == Z
    elsewhere = blank(replace(sensor.capture(i, room.pose(i / 60))[0], stamp_ns=10**9 * (i + 9)) for i in range(12))
    late = fuse(moved(elsewhere, world), mapper=mapper).graph()
    assert degrees_off(late, world) < 1.5
    np.testing.assert_allclose(late.by_id[early.id].particles, early.particles, atol=1e-4)
    assert sorted(late.by_id[early.id].box.size) == pytest.approx((0.02, 0.55, 0.9), abs=0.07)


@pytest.mark.parametrize("stop", [1, 4, 40])
def test_saving_before_up_is_sure_changes_nothing(laps, stop, tmp_path):
    samples = moved(laps[0], motion(TILTS["25 degrees"]))
    assert content(resumed(fuse(samples[:stop]), samples[stop:], tmp_path).graph()) == content(fuse(samples).graph())


def test_a_saved_map_keeps_its_up(laps, tmp_path):
    samples, path = moved(laps[0][:20], motion(WORLDS["y up"])), tmp_path / "a.nopa"
    fuse(samples, {"up_axis": "-x"}).save(path)
    assert fuse(samples, mapper=Mapper.load(path, load_config())).graph().up == (-1, 0, 0)
    assert Mapper.load(ROOT / "test/data/version-1.nopa", load_config({"fusion.particles": 32})).graph().up == Z
    fuse(samples).save(path := tmp_path / "b.nopa")
    assert Mapper.load(path, load_config({"up_axis": "y"})).graph().up == (0, 1, 0)
    with pytest.raises(NopaError, match="up_axis=y"):
        Mapper.load(path, load_config({"up_axis": "z"}))


@pytest.mark.parametrize("scene", ["office-lounge", "house", "flat", "rgbd_dataset_freiburg1_rpy"])
def test_recorded_scenes(data, scene):
    samples = blank(open_source(data / scene, load_config()).frames(False, limit=60))
    assert fuse(samples).graph().up == Z
    for degrees in (WORLDS["y up"], WORLDS["y down"], TILTS["25 degrees"]):
        world = motion(degrees)
        # TUM's depth is itself about three degrees off its motion capture.
        assert degrees_off(fuse(moved(samples, world)).graph(), world) < (3.5 if "freiburg" in scene else 1.5)
