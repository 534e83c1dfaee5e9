import copy
from dataclasses import replace

import numpy as np
import pytest
from support import content, fuse, labelled
from visiting import lap, motion, moved, nearest, resumed

from nopa_ros import Mapper, NopaError, SceneGraph2D, diff, load_config
from nopa_ros.cli.main import main
from nopa_ros.core.look import Look
from nopa_ros.graph.likeness import Thing, clear_pairs
from nopa_ros.map.sketch_table import SketchTable
from nopa_ros.simulation.room import Room
from nopa_ros.simulation.sensor import Sensor
from nopa_ros.visits.registration import transformed

ORIGINS = {
    "half a metre": motion(shift=(0.3, 0.4, 0)),
    "higher": motion(shift=(0, 0, 0.4)),
    "turned": motion((0, 0, 12)),
    "another up": motion((80, 10, 40), (1, 2, 0)),
}
FAR_AWAY = motion((0, 0, 140), (60, -20, 0))


def gaps_m(before, after, new_T_old=None):
    new_T_old = np.eye(4) if new_T_old is None else new_T_old
    kept = [item for item in before.objects if item.id in after.by_id]
    assert len(kept) > 0.9 * len(before.objects) and len(after.objects) <= len(before.objects) + 2
    return [np.linalg.norm(transformed(new_T_old, np.array(o.box.center)) - after.by_id[o.id].box.center) for o in kept]


@pytest.mark.parametrize("name", ORIGINS)
def test_poses_with_another_origin_are_aligned(laps, mapper, tmp_path, name):
    after = resumed(mapper, moved(laps[1], ORIGINS[name]), tmp_path)
    np.testing.assert_allclose(after.saved_T_world @ ORIGINS[name], np.eye(4), atol=0.04)
    assert np.median(gaps_m(mapper.graph(), after.graph())) < 0.04
    assert after.frames == 180 and "aligned by" in after.notes.messages["aligned"]


def test_a_visit_on_trial_stands_its_objects_on_its_own_floor(mapper, tmp_path):
    visit = resumed(mapper, moved(lap(Room(1), frames=40), motion(shift=(12, 0, 0.6))), tmp_path)
    boxes = [item.box for item in visit.graph().objects if item.box.center[0] > 6]
    assert min(box.center[2] - box.size[2] / 2 for box in boxes) == pytest.approx(0.6, abs=0.1)


def test_a_far_origin_is_aligned_when_the_user_says_that_it_has_changed(laps, mapper, tmp_path):
    after = resumed(mapper, moved(laps[1], FAR_AWAY), tmp_path, config=load_config({"map.origin": "changed"}))
    np.testing.assert_allclose(after.saved_T_world @ FAR_AWAY, np.eye(4), atol=0.04)
    assert np.median(gaps_m(mapper.graph(), after.graph())) < 0.04
    after.save(tmp_path / "before.nopa")
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("place", [FAR_AWAY, motion(shift=(8, 0, 0))], ids=["far away", "next door"])
def test_a_room_that_looks_just_the_same_elsewhere_is_another_room(laps, mapper, tmp_path, place):
    after, before = resumed(mapper, moved(laps[1], place), tmp_path), mapper.graph()
    after.check_origin()
    assert after.saved_T_world is None and "map.origin=changed" in after.notes.messages["alike"]
    assert max(gaps_m(before, replace(after.graph(), objects=after.graph().objects[: len(before.objects)]))) == 0
    assert len(labelled(after.graph(), "couch")) == 2


def test_poses_are_believed_when_the_user_says_that_the_origin_is_the_same(mapper, tmp_path):
    after = resumed(mapper, lap(Room(1)), tmp_path, config=load_config({"map.origin": "same"}))
    after.check_origin()
    assert after.saved_T_world is None and after.frames == 180


def test_an_alignment_that_was_not_asked_for_keeps_the_earlier_file(laps, mapper, tmp_path):
    after, path = resumed(mapper, moved(laps[1], ORIGINS["half a metre"]), tmp_path), tmp_path / "before.nopa"
    earlier = path.read_bytes()
    after.save(path)
    after.save(path)
    assert [file.read_bytes() for file in tmp_path.glob("before.replaced-*.nopa")] == [earlier]


def test_rooms_that_were_mapped_before_the_known_one_are_aligned_with_it_and_stay_whole(laps, mapper, tmp_path):
    error, detour = ORIGINS["half a metre"], []
    for seed in (1, 2, 3):
        detour += moved(lap(Room(seed)), motion(shift=(12 * seed, 0, 0)))
    samples = [(replace(f, stamp_ns=2 * 10**18 + i * 2 * 10**8), g) for i, (f, g) in enumerate(detour + laps[1])]
    visit = resumed(mapper, moved(samples[: len(detour)], error), tmp_path)
    elsewhere = {item.id: item.box.center for item in visit.graph().objects if item.box.center[0] > 6}
    after = fuse(moved(samples[len(detour) :], error), mapper=visit).graph()
    np.testing.assert_allclose(visit.saved_T_world @ error, np.eye(4), atol=0.04)
    assert len(elsewhere) > 60 and len(labelled(after, "couch")) == 4
    for key, centre in elsewhere.items():
        assert after.by_id[key].box.center == pytest.approx(np.subtract(centre, error[:3, 3]), abs=0.25)


def test_saves_during_a_visit_do_not_forestall_its_verdict(laps, mapper, tmp_path):
    error, path = ORIGINS["half a metre"], tmp_path / "a.nopa"
    detour, known = moved(lap(Room(1), frames=40), error @ motion(shift=(12, 0, 0))), moved(laps[1], error)
    unsaved, visit = resumed(mapper, detour + known, tmp_path), resumed(mapper, detour, tmp_path)
    visit.save(path)
    assert Mapper.load(path).graph().by_id.keys() == visit.graph().by_id.keys() > mapper.graph().by_id.keys()
    with pytest.raises(NopaError, match="do not fit"):
        fuse(known[:4], mapper=visit).save(path)
    (aside,) = tmp_path.glob("a.refused-*.nopa")
    assert Mapper.load(aside).frames == 44
    assert content(fuse(known[4:], mapper=visit).graph())["objects"] == content(unsaved.graph())["objects"]


@pytest.fixture
def thinning(monkeypatch):
    """Keyframes are thinned out after a few dozen, as they are in any long run."""
    monkeypatch.setattr("nopa_ros.map.keyframes._FIRST_CAPACITY", 16)
    monkeypatch.setattr("nopa_ros.map.keyframes._ALWAYS_KEPT", 4)


def long_detour(error):
    """Laps of another room, which is cleared after the first."""
    room = Room(1)
    samples = lap(room, frames=40, noisy=False)
    detected = {label for _, graph in samples for label in graph.labels}
    room.items = {key: item for key, item in room.items.items() if item.label not in detected}
    samples = moved(samples + 4 * lap(room, frames=40, noisy=False), error @ motion(shift=(12, 0, 0)))
    return [(replace(f, stamp_ns=2 * 10**18 + i * 2 * 10**8), g) for i, (f, g) in enumerate(samples)]


def test_an_alignment_brings_back_nothing_that_a_long_visit_saw_leave(laps, mapper, tmp_path, thinning):
    error = ORIGINS["half a metre"]
    visit = resumed(mapper, long_detour(error), tmp_path)
    left, makers = visit.graph().by_id, [lost.item.particles["keyframe"] for lost in visit.map.lost]
    assert makers and np.isin(makers, visit.map.keyframes.rows["number"]).all()
    after = fuse(moved(laps[1], error), mapper=visit).graph()
    assert visit.saved_T_world is not None
    assert not [item.label for item in after.objects if item.box.center[0] > 6 and item.id not in left]


def test_a_long_visit_that_is_refused_takes_all_of_its_path_along(mapper, tmp_path, thinning):
    visit = resumed(mapper, long_detour(np.eye(4)), tmp_path, config=load_config({"map.origin": "changed"}))
    path, before = visit.graph().camera_path, mapper.graph().camera_path
    with pytest.raises(NopaError, match="do not fit"):
        visit.check_origin()
    (aside,) = tmp_path.glob("before.refused-*.nopa")
    np.testing.assert_array_equal(visit.graph().camera_path, before)
    np.testing.assert_array_equal(Mapper.load(aside).graph().camera_path, path[len(before) :])


def test_a_map_can_follow_the_new_origin_instead(laps, mapper, tmp_path):
    world = ORIGINS["turned"] @ ORIGINS["half a metre"]
    after = resumed(mapper, moved(laps[1], world), tmp_path, follow_world=True).graph()
    assert np.median(gaps_m(mapper.graph(), after, world)) < 0.04 and after.up == (0, 0, 1)
    np.testing.assert_allclose(after.camera_path[0], transformed(world, mapper.graph().camera_path[0]), atol=0.05)
    assert diff(mapper.graph(), after)[1:] == ([], [])


def test_a_map_without_sketches_is_aligned_by_its_objects(laps, mapper, tmp_path):
    mapper.map.sketches = SketchTable()
    assert resumed(copy.deepcopy(mapper), laps[1], tmp_path).saved_T_world is None
    after = resumed(mapper, moved(laps[1], ORIGINS["half a metre"]), tmp_path)
    np.testing.assert_allclose(after.saved_T_world @ ORIGINS["half a metre"], np.eye(4), atol=0.06)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_another_room_is_refused_in_this_one_s_place_and_welcome_beside_it(mapper, tmp_path, seed):
    """The simulator's rooms all have the same groups of furniture."""
    other, before = lap(Room(seed)), content(mapper.graph())
    mapper.save(tmp_path / "a.nopa")
    visit = Mapper.load(tmp_path / "a.nopa")
    with pytest.raises(NopaError, match=r"do not fit .*a\.nopa"):
        fuse(other, mapper=visit).save(tmp_path / "a.nopa")
    with pytest.raises(NopaError, match="do not fit"):
        visit.check_origin()
    with pytest.raises(NopaError, match="do not fit"):
        visit.add(*other[0])
    assert content(visit.graph()) == before == content(Mapper.load(tmp_path / "a.nopa").graph())
    beside = fuse(moved(other, motion(shift=(9, 0, 0))), mapper=Mapper.load(tmp_path / "a.nopa"))
    beside.check_origin()
    assert beside.saved_T_world is None and len(beside.graph().objects) > 1.7 * len(before["objects"])


def test_a_table_that_was_moved_with_its_chairs_does_not_move_the_map(mapper, tmp_path):
    room = Room(0)
    for key, item in room.items.items():
        if key >= room.find("table"):
            room.move(key, item.position + np.array([0.5, 0, 0]))
    samples = lap(room)
    after = resumed(mapper, samples[55:] + samples[:55], tmp_path)  # The walk starts facing the table.
    after.check_origin()
    assert after.saved_T_world is None


def test_the_command_refuses_and_sets_its_work_aside(dataset, tmp_path, capsys):
    def run(room, *options):
        scan = dataset / "data" / room
        return main(["run", *map(str, (scan, "--detections", scan / "detections.noisy.jsonl", *options))])

    path = tmp_path / "a.nopa"
    assert run("room_0", "-o", tmp_path / "a.json", "--save-map", path) == 0
    saved = path.read_bytes()
    assert run("room_1", "-o", tmp_path / "b.json", "--resume", path, "--save-map", path, "--max-frames", 40) == 1
    (aside,), message = tmp_path.glob("a.refused-*.nopa"), capsys.readouterr().err
    assert "do not fit" in message and str(aside) in message and path.read_bytes() == saved
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.json", "a.nopa", aside.name]
    assert Mapper.load(aside).frames == 40 and len(Mapper.load(aside).graph().objects) > 10


def test_the_only_thing_of_its_kind_keeps_its_id_and_its_edits(mapper, tmp_path):
    room, (before,) = Room(0), labelled(mapper.graph(), "bin")
    mapper.edit(rename={before.id: "paper basket"}, erase_photos=[before.id])
    room.move(room.find("bin"), (1.3, 1.2, 0))
    visit = resumed(mapper, lap(room, 1), tmp_path)
    visit.add_looks([Look(request, photo=b"photo") for request in visit.wanted_looks(final=True)], "")
    after = visit.graph().by_id[before.id]
    assert after.photo is None and any(item.photo for item in visit.graph().objects)
    assert after.box.center[:2] == pytest.approx((1.3, 1.2), abs=0.1)
    assert (after.label, after.first_seen_ns) == ("paper basket", before.first_seen_ns)


def with_embeddings(room, samples, looks):
    """Each detection gets the embedding of the item at the middle of its box."""
    sensor, rng, result = Sensor(room, samples[0][0].camera), np.random.default_rng(0), []
    for frame, graph in samples:
        ids = sensor.render(frame.world_T_camera)[1]
        keys = [ids[int((y1 + y2) / 2), int((x1 + x2) / 2)] for x1, y1, x2, y2 in graph.boxes]
        vectors = np.eye(64)[[looks.get(key, key) for key in keys]] + rng.normal(0, 0.04, (len(keys), 64))
        result.append((frame, SceneGraph2D.of(graph.labels, graph.scores, graph.boxes, embeddings=vectors)))
    return result


@pytest.mark.parametrize("looks", ["the same", "another", "unknown"])
def test_one_of_two_plants_keeps_its_id_only_by_its_looks(tmp_path, looks):
    room = Room(0)
    key = room.find("plant")

    def walk(number, changed):
        samples = lap(room, number, noisy=False)
        return samples if looks == "unknown" else with_embeddings(room, samples, changed)

    mapper = fuse(walk(0, {}))
    before = nearest(mapper.graph(), room.items[key].position)
    room.move(key, (1.2, -1.3, 0))
    after = resumed(mapper, walk(1, {key: 63} if looks == "another" else {}), tmp_path).graph()
    assert len(labelled(after, "plant")) == 2
    assert (nearest(after, (1.2, -1.3, 0)).id == before.id) == (looks == "the same")


def test_two_things_that_look_alike_are_not_told_apart():
    cup = Thing("cup", (0.1, 0.1, 0.1), np.array([1.0, 0]))
    twin, unlike = cup._replace(embedding=np.array([0.99, 0.14])), cup._replace(embedding=np.array([0.6, 0.8]))
    assert clear_pairs([cup], [unlike, twin], []) == [(0, 1)]
    assert clear_pairs([cup], [twin, twin._replace()], []) == []
    assert clear_pairs([cup], [twin._replace(size_m=(0.5, 0.5, 0.5))], []) == []


@pytest.mark.parametrize("follow_world", [False, True])
@pytest.mark.parametrize("found_at", [8, 70], ids=["before the alignment", "after it"])
def test_a_localiser_that_finds_itself_late_leaves_the_map_in_its_saved_frame(
    laps, mapper, tmp_path, follow_world, found_at
):
    wrong = motion((0, 0, 20), (0.8, 0.4, 0))
    reported = []
    for index, (frame, graph) in enumerate(moved(laps[1], wrong)):
        correction = np.eye(4) if index < found_at else np.linalg.inv(wrong)
        reported.append(
            (replace(frame, world_T_camera=correction @ frame.world_T_camera, world_T_odom=correction), graph)
        )
    after = resumed(mapper, reported, tmp_path, follow_world=follow_world)
    assert ("aligned" in after.notes.messages) == (found_at == 70) and after.saved_T_world is None
    assert np.median(gaps_m(mapper.graph(), after.graph())) < 0.04
