"""Which frames reach the detector, and that the map still learns what it must."""

import json
from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
from rig import PERIOD_NS, START_NS, VGA, Rig, assert_crate, write_bag
from support import content, fuse, labelled

from nopa_ros import Frame, SlamPath, load_config, open_source, run
from nopa_ros.cli.main import main
from nopa_ros.perception.detectors.recorded import RecordedDetector
from nopa_ros.pipeline import Pipeline
from nopa_ros.simulation.room import Room
from nopa_ros.simulation.sensor import Jitter, Sensor, lens
from nopa_ros.simulation.solids import yaw_matrix
from nopa_ros.simulation.still import standing, with_noise
from nopa_ros.sources import assemble
from nopa_ros.sources.selection import ByNovelty, Undecoded, make_selector
from nopa_ros.sources.thumbnail import Thumbnail, compare

RATE_HZ, _SIN, _COS = 30, np.sin(0.35), np.cos(0.35)
AT_DESK = np.array([[0, -_SIN, _COS, -0.3], [-1, 0, 0, 0], [0, -_COS, -_SIN, 1.4], [0, 0, 0, 1]])
FIRST_VIEW = 8  # frames: the first, six more for its objects, and one that lets a passer-by be forgotten


def offer(selector, frame):
    return selector.take(Undecoded(frame.stamp_ns, frame.world_T_camera, lambda _: frame, frame.path), True)


class Stage:
    """A desk 1.9 m ahead of a noisy camera at 30 Hz."""

    def __init__(self, jitter=Jitter(0.003, 0.2)):  # noqa: B008
        self.room = room = Room(0)
        room.items, room.relations = {1: room.items[1]}, []
        room.place("desk", (1.6, 0, 0), np.pi / 2)
        self.sensor, self.mapper = Sensor(room, noisy=False, jitter=jitter), fuse([])
        self.selector, self.frames, self.taken = ByNovelty(self.mapper.config), 0, []

    def watch(self, seconds, pose=AT_DESK, edit=lambda frame: frame):
        count = round(seconds * RATE_HZ)
        samples = cycle(standing(self.sensor, pose, min(count, 7), self.frames))
        for _ in range(count):
            (frame, found), self.frames = next(samples), self.frames + 1
            frame = edit(replace(frame, stamp_ns=START_NS + self.frames * 10**9 // RATE_HZ))
            if offer(self.selector, frame):
                self.taken.append(frame)
                self.mapper.add(frame, found)
        return self.mapper.graph(update_floor=False)


@pytest.mark.parametrize("jitter", [Jitter(0.003, 0.2), Jitter(0.01, 1.0)])
def test_a_still_camera_maps_its_first_view_and_then_rests(jitter):
    stage = Stage(jitter)
    assert labelled(stage.watch(1), "desk")
    stage.watch(30)
    assert len(stage.taken) == FIRST_VIEW == stage.mapper.map.keyframes.count and stage.selector.is_resting


@pytest.mark.parametrize("rested_s", [4, 4.1, 4.2, 4.3])
def test_a_cup_is_noticed_when_it_comes_and_when_it_goes(rested_s):
    stage = Stage()
    stage.watch(rested_s)
    cup = stage.room.place("cup", (1.5, 0.35, 0.73))
    assert labelled(stage.watch(1), "cup")
    stage.watch(4)
    del stage.room.items[cup]
    assert [item.label for item in stage.watch(1).objects] == ["desk"]


@pytest.mark.parametrize(("progress", "offset"), [(0.75, (0.2, 0.1, 0.75)), (0.65, (-0.15, -0.1, 0.75))])
def test_a_cup_is_missed_though_the_table_is_close_behind_its_place(progress, offset):
    stage, room = Stage(), Room(0)
    stage.sensor = Sensor(room, lens(640, 480), noisy=False, jitter=Jitter(0.003, 0.2))
    cup, pose = room.place("cup", room.items[room.find("table")].position + offset), room.pose(progress)
    cups = len(labelled(stage.watch(4, pose), "cup"))
    del room.items[cup]
    assert len(labelled(stage.watch(1.5, pose), "cup")) == cups - 1


def test_a_person_is_followed_and_forgotten():
    stage = Stage()
    stage.watch(4)
    person, seen = stage.room.place("person", (2.6, -2, 0)), set()
    for y in np.arange(-1.8, 1.3, 0.2):
        stage.room.move(person, (2.6, y, 0))
        people = labelled(stage.watch(0.2), "person")
        if y > -1:
            assert len(people) == 1 and abs(people[0].centroid[1] - y) < 0.25
            seen.add(people[0].id)
    del stage.room.items[person]
    assert len(seen) == 1 and not labelled(stage.watch(2.8), "person")


def test_a_person_who_has_stood_still_stays_the_same_one():
    stage = Stage()
    stage.room.place("person", (2.6, 0, 0))
    (before,) = labelled(stage.watch(10), "person")
    stage.room.place("cup", (1.5, 0.35, 0.73))
    assert [item.id for item in labelled(stage.watch(1), "person")] == [before.id]


def _jumped(frame):
    return replace(frame, world_T_camera=frame.world_T_camera + np.outer([0.4, 0, 0, 0], [0, 0, 0, 1]))


_PATH = SlamPath(np.array([START_NS]), np.eye(4)[None], np.eye(4)[None])
NEWS = {
    "a loop closure": _jumped,
    "a corrected path": lambda frame: replace(frame, path=_PATH),
    "a rewind": lambda frame: replace(frame, stamp_ns=frame.stamp_ns - 3 * 10**9),
    "the light": lambda frame: replace(frame, color=frame.color // 2),
    "a covered depth sensor": lambda frame: replace(frame, depth_m=0 * frame.depth_m),
    "depth alone": lambda frame: replace(frame, depth_m=frame.depth_m / 2),
    "another size": lambda frame: replace(frame, color=frame.color[:100], camera=replace(frame.camera, height=100)),
}


@pytest.mark.parametrize("name", NEWS)
def test_what_ends_a_rest(name):
    stage = Stage()
    stage.watch(4)
    stage.watch(0.4, edit=NEWS[name])
    assert len(stage.taken) > FIRST_VIEW


@pytest.mark.parametrize(("degrees_per_s", "taken_hz"), [(8, 5 / 3), (18, 2.5), (40, 5), (140, 7.5)])
def test_a_turning_camera_is_taken_by_its_speed(degrees_per_s, taken_hz):
    selector, camera, taken = ByNovelty(load_config()), lens(320, 240), []
    wall = np.random.default_rng(0).integers(0, 255, (12, 120, 3), np.uint8).repeat(20, 0).repeat(20, 1)
    depth_m = np.full((240, 320), 2, np.float32)
    for index in range(6 * RATE_HZ):
        turn_rad, pose = np.radians(degrees_per_s) * index / RATE_HZ, np.eye(4)
        pose[:3, :3] = yaw_matrix(turn_rad)
        color = np.roll(wall, round(turn_rad * camera.fx), 1)[:, :320]
        frame = Frame(index, START_NS + index * 10**9 // RATE_HZ, color, depth_m, camera, camera, pose)
        taken += [frame] if offer(selector, frame) else []
    assert len(taken) == 6 * taken_hz


def test_real_images_differ_by_a_small_thing_and_not_by_noise(data):
    rng = np.random.default_rng(0)
    for frame in open_source(data / "rgbd_dataset_freiburg1_rpy", load_config({"camera.every": 5})).frames():
        marked = frame.color.copy()
        marked[200:220, 300:316] = 128 + frame.color[200:220, 300:316].mean((0, 1)).astype(np.uint8)
        first, same, other = (
            Thumbnail.of(replace(frame, color=with_noise(color, rng))) for color in (frame.color, frame.color, marked)
        )
        assert not compare(first, same).exists and compare(first, other) == (True, False)


def test_a_patch_of_depth_counts_only_with_a_trace_in_the_colour():
    wall = Frame(0, 1, np.full((480, 640, 3), 200, np.uint8), np.full((480, 640), 2, np.float32), VGA, VGA, np.eye(4))
    color, depth_m = wall.color.copy(), wall.depth_m.copy()
    color[200:230, 300:325], depth_m[200:230, 300:325] = 192, 1.8
    changes = [{"color": color}, {"depth_m": depth_m}, {"color": color, "depth_m": depth_m}]
    differs = [compare(Thumbnail.of(wall), Thumbnail.of(replace(wall, **change))).exists for change in changes]
    assert differs == [False, False, True]


class Model:
    needs_color, description = True, "a model"

    def __init__(self):
        self.frames = []

    def detect(self, picture, config):
        self.frames.append(picture.frame)
        return SMALL.detections


SMALL = Rig(camera=VGA.fitted_to(160, 120))
STILL_FRAMES, TAKEN = 30, [0, 1, 2, 3, 4, 5, 6, 11]


@pytest.fixture(scope="module")
def still_bag(tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("still") / "bag", [SMALL], STILL_FRAMES)


@pytest.mark.parametrize(
    ("settings", "taken"),
    [({}, TAKEN), ({"camera.select": "off"}, range(STILL_FRAMES)), ({"preset": "paper"}, range(STILL_FRAMES))],
)
def test_a_run_counts_what_it_passes_over_and_drops_nothing(still_bag, settings, taken):
    config, model, shown = load_config(settings), Model(), []
    pipeline = Pipeline(open_source(still_bag, config), config, model)
    list(pipeline.steps(progress=lambda frames: (shown.append(frame) or frame for frame in frames)))
    stats = pipeline.graph().stats
    assert model.frames == list(taken) and len(shown) == stats["frames_fused"] == STILL_FRAMES
    assert stats["frames_passed_over"] == STILL_FRAMES - len(taken) and not stats["frames_dropped"]
    assert_crate(pipeline.graph(), 0.04)


def test_a_recording_replays_to_the_same_graph_without_decoding_the_rest(still_bag, tmp_path, monkeypatch, capsys):
    first, lines = tmp_path / "first.json", tmp_path / "found.jsonl"
    with monkeypatch.context() as patch:
        patch.setattr("nopa_ros.pipeline.load_detector", lambda _: Model())
        assert main(["run", str(still_bag), "-o", str(first), "--save-detections", str(lines)]) == 0
    assert "30 frames fused, of which 22 brought nothing new" in capsys.readouterr().out
    assert [json.loads(line)["frame"] for line in lines.read_text().splitlines()] == TAKEN

    decoded, decode = [], assemble.depth_from_message
    monkeypatch.setattr(assemble, "depth_from_message", lambda *given: decoded.append(1) or decode(*given))
    again = run(still_bag, load_config({"detections": str(lines)}))
    assert content(again) == content(first) and len(decoded) == len(TAKEN)
    assert (again.stats["frames_fused"], again.stats["frames_dropped"]) == (STILL_FRAMES, 0)

    lines.write_text("\n".join(lines.read_text().splitlines()[:-1]))  # What a cut file lacks is still missed.
    assert run(still_bag, load_config({"detections": str(lines)})).stats["drops"] == {"no_detections": 19}


@pytest.mark.parametrize(("select", "passed_over"), [("auto", 0), ("on", STILL_FRAMES - len(TAKEN))])
def test_detections_of_every_frame_are_all_used_unless_asked(still_bag, tmp_path, select, passed_over):
    lines = SMALL.write_detections(tmp_path / "found.jsonl", STILL_FRAMES, PERIOD_NS)
    stats = run(still_bag, load_config({"detections": str(lines), "camera.select": select})).stats
    assert (stats["frames_passed_over"], stats["frames_dropped"]) == (passed_over, 0)


def test_live_with_recorded_detections_every_frame_is_taken_until_the_view_rests():
    stage = Stage()
    stage.selector = make_selector(load_config(), RecordedDetector({}, "none"), is_live=True)
    stage.watch(1)
    assert len(stage.taken) == RATE_HZ
    stage.watch(3)
    before = len(stage.taken)
    stage.watch(5)
    assert len(stage.taken) == before
