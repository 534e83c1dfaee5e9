"""Each kind of correction must give the map that true poses give."""

import copy
import time
from dataclasses import replace

import numpy as np
import pytest
from support import fuse, triplets
from walks import FRAMES, LAP, MISTAKEN, frames_of, mapped, misplaced, path_error_m, samples

from nopa_ros import Mapper, NopaError, SlamPath
from nopa_ros.core.look import Look
from nopa_ros.core.pose import blended
from nopa_ros.map.scene_map import MapChange
from nopa_ros.simulation.drift import Odometry, planar, with_slam
from nopa_ros.slam import stations

END = FRAMES - 4
DRIFT = Odometry(0.03, 20)
CASES = {
    "a closure": (DRIFT, [END]),
    "a closure at the last frame": (DRIFT, [FRAMES - 1]),
    "other errors": (Odometry(-0.04, -15, wander_degrees=0.5, climb_m=0.2), [END]),
    "two closures": (DRIFT, [LAP + 4, END]),
    "a localiser over poor odometry": (Odometry(0.06, 60, 1), range(0, FRAMES, 3), (0.015, 0.3)),
    "a first localisation": (Odometry(start=planar(3, -2, 70)), [25]),
    "a jump of 1 m": (Odometry(start=planar(1)), [LAP + 20]),
    "a jump of 0.3 m": (Odometry(start=planar(0, 0.3)), [LAP + 20]),
}


def assert_right(mapper, true, path_m=0.08, spare=1):
    graph = mapper.graph()
    assert len(misplaced(graph, fuse(true).graph())) <= spare and path_error_m(graph, true) < path_m


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("name", CASES)
def test_tf_alone_gives_the_true_map(name, seed):
    true = samples(seed=seed)
    assert_right(mapped(with_slam(frames_of(true), *CASES[name]), true), true)


def test_without_following_the_same_drift_ruins_the_map():
    true = samples()
    graph = mapped(with_slam(frames_of(true), DRIFT, [END]), true, {"slam.follow": False}).graph()
    assert len(misplaced(graph, fuse(true).graph())) > 8


def test_doubles_are_joined_under_the_older_id_with_their_relations():
    true = samples([*range(LAP), *range(40)])
    frames = with_slam(frames_of(true), Odometry(0.02, 25), [len(true) - 1])
    mapper = mapped(frames[:LAP], true)
    first_lap = {item.id: item.label for item in mapper.graph().objects}
    reference = fuse(true).graph()
    assert len(mapped(frames[LAP:-1], true[LAP:], mapper=mapper).graph().objects) > len(reference.objects)
    graph = mapped(frames[-1:], true[-1:], mapper=mapper).graph()
    assert not misplaced(graph, reference) and triplets(graph) == triplets(reference)
    assert max(graph.by_id) <= max(first_lap) and len(first_lap.keys() - graph.by_id.keys()) <= 1 and graph.merged


@pytest.mark.parametrize("lost_for", [0, 20])
@pytest.mark.parametrize("tracking", [False, True])
def test_a_kidnapping_leaves_the_old_map_where_it_was(lost_for, tracking):
    true, carried = samples([*range(LAP + 10), *range(45, LAP)]), LAP + 10
    found = carried + lost_for
    corrections = [*range(0, carried, 3), *range(found, len(true), 3)] if tracking else [found]
    frames = with_slam(frames_of(true), Odometry(0.02 * tracking, 10 * tracking, unnoticed=[carried]), corrections)
    mapper = mapped(frames[:carried], true)
    before = mapper.graph()
    after = mapped(frames[carried:], true[carried:], mapper=mapper).graph()
    assert_right(mapper, true)
    kept = {item.id for item in after.objects} | after.merged.keys()
    assert {item.id for item in before.objects} <= kept
    assert len(triplets(before) - triplets(after)) <= bool(lost_for)  # A misplaced box may take over an object.


def test_a_closure_that_is_taken_back_leaves_no_trace():
    true = samples()
    wrong = [planar(0.8, 0.4, 10) if 100 <= frame.index < 106 else np.eye(4) for frame in frames_of(true)]
    frames = [
        replace(f, world_T_camera=c @ f.world_T_camera, world_T_odom=c) for (f, _), c in zip(true, wrong, strict=True)
    ]
    assert_right(mapped(frames, true), true, path_m=0.02)


def test_an_object_that_a_correction_brings_back_has_its_photo_and_embedding():
    true, wrong = [(replace(f, world_T_odom=np.eye(4)), g) for f, g in samples()], planar(1.0, 0.6, 10)
    mapper, embedding = fuse(true[:LAP]), np.eye(4, dtype=np.float32)[0]
    mapper.add_looks([Look(request, embedding, photo=b"photo") for request in mapper.wanted_looks(final=True)], "own")
    known = {item.id for item in mapper.graph().objects if item.photo}
    for frame, graph in true[LAP : LAP + 30]:  # The wheels slip, which no correction tells of yet.
        mapper.add(replace(frame, world_T_camera=wrong @ frame.world_T_camera), graph)
    lost = {key for key in known if mapper.map.slot_of(key) is None}
    after = fuse(
        [(replace(f, world_T_odom=np.linalg.inv(wrong)), g) for f, g in true[LAP + 30 :]], mapper=mapper
    ).graph()
    returned = [after.by_id[key] for key in lost if key in after.by_id]
    assert returned and all(item.photo == b"photo" and item.embedding[0] == 1 for item in returned)


def test_a_setting_that_changes_on_the_way_reaches_the_corrections():
    true = samples()
    frames = with_slam(frames_of(true), DRIFT, [END])
    mapper = mapped(frames[:END], true)
    mapper.configure(mapper.config.changed({"slam.follow": False}))
    assert "closures" not in mapped(frames[END:], true[END:], mapper=mapper).stats()


def test_a_closure_that_is_eased_in():
    true = samples()
    frames = with_slam(frames_of(true), DRIFT, [FRAMES - 14])
    for step, frame in enumerate(frames[-14:-4], 1):
        odom_T_camera = np.linalg.inv(frame.world_T_odom) @ frame.world_T_camera
        (pose,) = blended(odom_T_camera[None], frame.world_T_camera[None], np.array([step / 10]))
        frames[frame.index] = replace(frame, world_T_camera=pose, world_T_odom=pose @ np.linalg.inv(odom_T_camera))
    assert_right(mapped(frames, true), true, path_m=0.12, spare=2)


def test_a_closure_reaches_back_past_the_small_corrections_of_scan_matching():
    true = samples()
    matched, wheels = with_slam(frames_of(true), DRIFT, [END]), with_slam(frames_of(true), Odometry(-0.04, -25), [])
    frames = []
    for by_scans, by_wheels in zip(matched, wheels, strict=True):
        if by_scans.index % 4 == 0:
            world_T_odom = by_scans.world_T_camera @ np.linalg.inv(by_wheels.world_T_camera)
        pose = world_T_odom @ by_wheels.world_T_camera
        frames.append(replace(by_scans, world_T_camera=pose, world_T_odom=world_T_odom))
    assert_right(mapped(frames, true), true, path_m=0.1, spare=2)


def test_a_new_run_does_not_bend_the_map_that_it_resumes(tmp_path):
    fuse(samples(range(LAP))).save(tmp_path / "map")
    mapper, true = Mapper.load(tmp_path / "map"), samples(range(LAP, FRAMES))
    before = mapper.graph()
    nothing = true[0][1].of([], [], [])
    frames = with_slam(frames_of(true), Odometry(0.01, 10), [LAP - 2])
    after = fuse(((frame, nothing) for frame in frames), mapper=mapper).graph()
    assert after.stats["closures"] == 1 and path_error_m(after, samples()) < 0.05
    boxes = {item.id: item.box for item in after.objects}
    assert [boxes.get(item.id) for item in before.objects] == [item.box for item in before.objects]


def test_a_second_camera_whose_frames_lag_does_not_undo_a_closure():
    true = samples()
    frames = with_slam(frames_of(true), DRIFT, [END - 2])
    order = [i for pair in zip(range(2, FRAMES, 2), range(1, FRAMES, 2), strict=False) for i in pair]
    mapper = fuse((replace(frames[i], camera_name=f"camera {i % 2}"), true[i][1]) for i in order)
    assert mapper.stats()["closures"] == 1
    assert_right(mapper, true, spare=2)


def test_the_world_may_be_far_off_and_have_y_down():
    true, world = samples(), np.array([[1, 0, 0, 4e5], [0, 0, -1, 30], [0, 1, 0, 5e6], [0, 0, 0, 1.0]])

    def turned(frame):
        odom = None if frame.world_T_odom is None else world @ frame.world_T_odom
        return replace(frame, world_T_camera=world @ frame.world_T_camera, world_T_odom=odom)

    graph = mapped(map(turned, with_slam(frames_of(true), DRIFT, [END])), true, {"up_axis": "-y"}).graph()
    assert len(misplaced(graph, mapped(map(turned, frames_of(true)), true, {"up_axis": "-y"}).graph())) <= 1


def test_a_long_run_thins_its_stations_and_still_closes(monkeypatch):
    monkeypatch.setattr(stations, "_MAX_STATIONS", 100)
    true = samples()
    mapper = mapped(with_slam(frames_of(true), DRIFT, [END]), true)
    assert len(mapper.state().arrays["stations.keyframe"]) <= 100
    assert_right(copy.deepcopy(mapper), true, path_m=0.12, spare=2)


@pytest.mark.parametrize("lead", [-3, 0, 3])
def test_a_path_gives_the_true_poses_whether_it_or_tf_comes_first(lead):
    true, odometry = samples(), Odometry(0.04, -20, wander_degrees=2)
    by_tf = with_slam(frames_of(true), odometry, range(END - 4, FRAMES))
    by_path = with_slam(frames_of(true), odometry, [END - 4 - max(lead, 0)], path_every=3)
    frames = [
        replace(f, path=p.path if f.index >= END - 4 - lead else None) for f, p in zip(by_tf, by_path, strict=True)
    ]
    assert_right(mapped(frames, true), true, path_m=0.06)


def test_a_path_needs_no_odometry_frame():
    true = samples()
    frames = [replace(frame, world_T_odom=None) for frame in with_slam(frames_of(true), DRIFT, [END - 2])]
    stamps_ns = np.array([frame.stamp_ns for frame in frames[::4]])
    path = SlamPath(stamps_ns, *(np.array([f.world_T_camera for f in part[::4]]) for part in (frames_of(true), frames)))
    assert_right(mapped([*frames[:-1], replace(frames[-1], path=path)], true), true, path_m=0.03, spare=MISTAKEN)


@pytest.mark.parametrize(
    ("stamps", "poses", "words"),
    [
        ([2, 1], [np.eye(4)] * 2, "rising"),
        ([1, 2], [np.eye(4)], "2 stamps, but 1"),
        ([1], [np.eye(4) * np.nan], "finite"),
    ],
)
def test_a_bad_path_is_refused(stamps, poses, words):
    with pytest.raises(NopaError, match=words):
        SlamPath(np.array(stamps), np.array(poses), np.array(poses))


def crowd(mapper, count):
    """Add copies of the map's objects, side by side."""
    table = mapper.map.objects
    objects = table.take(np.resize(np.flatnonzero(table.alive), count))
    x, y = 20 + 3 * np.array(np.divmod(np.arange(count), 100), np.float32)
    offsets = np.c_[x, y, 0 * x] - objects.rows["centre"] * (1, 1, 0)
    objects.rows["id"], objects.rows["centre"] = mapper.map.next_id + np.arange(count), objects.rows["centre"] + offsets
    objects.views["origin"] += offsets[:, None]
    for axis, name in enumerate("xy"):
        objects.particles[name] += offsets[:, axis, None]
    mapper.map.apply(MapChange(objects=objects._replace(slots=table.free_slots(count))))


def test_a_correction_of_ten_thousand_objects_does_not_stall_frames():
    true = samples()
    frames = with_slam(frames_of(true), DRIFT, [END])
    crowd(mapper := mapped(frames[:END], true), 10_000)
    before, seconds = mapper.map.objects.rows["centre"].copy(), []
    for frame, (_, graph) in zip(frames[END:], true[END:], strict=True):
        start = time.thread_time()
        mapper.add(frame, graph)
        seconds.append(time.thread_time() - start)
    assert (np.abs(mapper.map.objects.rows["centre"][: len(before)] - before).max(1) > 0.1).sum() > 9000
    assert seconds[0] < 0.6 and max(seconds[1:]) < 0.2
