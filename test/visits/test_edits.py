import numpy as np
import pytest
from support import content, fuse, labelled, nopa
from visiting import lap, motion, moved, nearest, resumed

from nopa_ros import Mapper, NopaError, SceneGraph2D, diff, load_config
from nopa_ros.cli.main import main
from nopa_ros.core.files import locked
from nopa_ros.core.look import Look
from nopa_ros.simulation.room import Room
from nopa_ros.visits.trial import Trial


def near(graph, item, within_m=0.3):
    gaps_m = {other: np.linalg.norm(np.subtract(other.box.center, item.box.center)) for other in graph.objects}
    return [other for other, gap_m in gaps_m.items() if gap_m < within_m and other.label == item.label]


def relabelled(samples, old, new):
    return [
        (frame, SceneGraph2D.of([new if label == old else label for label in g.labels], g.scores, g.boxes))
        for frame, g in samples
    ]


def test_no_deleted_object_comes_back(laps, mapper, tmp_path):
    before = mapper.graph()
    doomed = before.objects[::2]
    mapper.edit(delete=[item.id for item in doomed])
    assert {end for relation in mapper.graph().relations for end in relation[:2]} <= mapper.graph().by_id.keys()
    after = resumed(mapper, laps[1] + laps[0], tmp_path).graph()
    assert not [item.label for item in doomed if near(after, item)]
    assert all(near(after, item) for item in before.objects[1::2] if item.score > 0.5)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_deleted_object_stays_away_though_it_is_taken_out_and_put_back(preset):
    room = Room(1)
    samples, key = lap(room, frames=40, noisy=False), room.find("plant")
    mapper = fuse(samples, {"preset": preset})
    plant = nearest(mapper.graph(), room.items.pop(key).position)
    mapper.edit(delete=[plant.id])
    assert not near(fuse(lap(room, frames=40, noisy=False) + samples, mapper=mapper).graph(), plant)
    mapper.edit(restore=[plant.id])
    assert plant.id in mapper.graph().by_id


@pytest.mark.parametrize("on_trial", [False, True], ids=["in one run", "in visits that are on trial throughout"])
@pytest.mark.parametrize(("label", "is_shown"), [("suitcase", True), ("crate", True), ("box", False)])
def test_only_another_thing_may_take_the_place_of_a_deleted_one_that_has_gone(on_trial, label, is_shown):
    room = Room(1)
    key, mapper = room.find("bin"), Mapper()

    def visit(number, name):
        """A lap in which the bin has this name. Returns the objects that have it afterwards."""
        trial = on_trial and number and Trial(mapper)
        fuse(relabelled(lap(room, number, frames=40, noisy=False), "bin", name), mapper=mapper)
        if trial:
            trial.accept()
        return labelled(mapper.graph(), name)

    (box,) = visit(0, "box")
    mapper.edit(delete=[box.id])
    item = room.items.pop(key)
    visit(1, "box")
    room.items[key] = item
    assert len(visit(2, label)) == is_shown


def answer_looks(mapper, **answer):
    mapper.add_looks([Look(request, **answer) for request in mapper.wanted_looks(final=True)], "")


def test_a_mask_does_not_undo_a_merge(mapper):
    kept, absorbed = (labelled(mapper.graph(), label)[0] for label in ("cabinet", "tv"))
    mapper.edit(merge=[(kept.id, absorbed.id)])
    before, corner = mapper.graph(), np.pad(np.ones((10, 10), bool), (0, 6))
    answer_looks(mapper, mask=corner)
    reshaped = {item.id for item in mapper.graph().objects if item.box != before.by_id[item.id].box}
    assert reshaped and kept.id not in reshaped


@pytest.mark.parametrize("edit", ["delete", "erase_photos"])
def test_an_erased_photo_is_not_taken_again(mapper, tmp_path, edit):
    (couch,), photo = labelled(mapper.graph(), "couch"), b"\xff\xd8 the couch"
    requests = [request for request in mapper.wanted_looks(final=True) if request.object_id == couch.id]
    mapper.add_looks([Look(requests[0], photo=photo)], "")
    assert mapper.graph().by_id[couch.id].photo == photo
    mapper.edit(**{edit: [couch.id]})
    mapper.add_looks([Look(requests[0], photo=photo)], "")
    mapper.save(tmp_path / "a.nopa")
    assert photo not in (tmp_path / "a.nopa").read_bytes()


def test_a_deleted_poster_of_a_person_outlasts_the_timeout(laps):
    samples, mapper = relabelled(laps[0], "picture", "person"), Mapper()
    while not (people := [item for item in labelled(mapper.graph(), "person") if item.sightings > 3]):
        mapper.add(*samples[mapper.frames])
    mapper.edit(delete=[people[0].id])
    for sample in relabelled(laps[1], "picture", "person"):
        assert not near(fuse([sample], mapper=mapper).graph(), people[0])


def test_votes_do_not_undo_a_name_and_still_find_the_object(laps, mapper, tmp_path):
    (couch,) = labelled(mapper.graph(), "couch")
    mapper.edit(rename={couch.id: "  Großmutters   Diwan "})
    after = resumed(mapper, laps[1] + laps[0], tmp_path).graph()
    assert after.by_id[couch.id].label == "Großmutters Diwan" and after.by_id[couch.id].sightings > 2 * couch.sightings
    assert not labelled(after, "couch")


@pytest.mark.parametrize(("first", "second"), [("shelf", "shelf"), ("cabinet", "tv"), ("plant", "plant")])
def test_merged_objects_stay_one_though_the_detector_sees_two(laps, mapper, tmp_path, first, second):
    before = mapper.graph()
    kept, absorbed = labelled(before, first)[0], labelled(before, second)[-1]
    mapper.edit(merge=[(kept.id, absorbed.id)])
    box = mapper.graph().by_id[kept.id].box
    after = resumed(mapper, laps[1] + laps[0], tmp_path).graph()
    assert after.merged[absorbed.id] == kept.id and not near(after, absorbed)
    assert len(labelled(after, second)) == len(labelled(before, second)) - 1
    assert after.by_id[kept.id].box.size == pytest.approx(box.size, abs=0.15)
    if second == "tv":
        assert box.size[2] == pytest.approx(0.6 + 0.62, abs=0.1)


def test_an_edit_outlasts_the_alignment_of_a_second_visit(laps, mapper, tmp_path):
    (couch,), samples = labelled(mapper.graph(), "couch"), moved(laps[1], motion(shift=(0.5, 0, 0)))
    mapper = resumed(mapper, samples[:2], tmp_path)
    mapper.edit(rename={couch.id: "divan"})
    assert fuse(samples[2:], mapper=mapper).graph().by_id[couch.id].label == "divan"
    assert mapper.saved_T_world is not None


def test_work_on_trial_is_not_merged_with_the_saved_map_by_hand(laps, mapper, tmp_path):
    saved = mapper.graph().by_id
    visit = resumed(mapper, moved(laps[1][:6], motion(shift=(1, 0, 0))), tmp_path)
    with pytest.raises(NopaError, match="not yet known to agree"):
        visit.edit(merge=[(min(saved), max(visit.graph().by_id.keys() - saved.keys()))])


def test_a_deletion_during_a_refused_visit_holds_from_the_next_keyframe_on(laps, mapper, tmp_path):
    (couch,), changed = labelled(mapper.graph(), "couch"), load_config({"map.origin": "changed"})
    visit = resumed(mapper, moved(lap(Room(1), frames=20), motion(shift=(12, 0, 0))), tmp_path, config=changed)
    visit.edit(delete=[couch.id])
    with pytest.raises(NopaError, match="do not fit"):
        visit.check_origin()
    assert couch.id not in visit.graph().by_id
    assert visit.map.objects.rows["edited_at"].max() == mapper.map.keyframes.count


def test_a_bad_edit_changes_nothing(mapper):
    a, b, c, gone, part = list(mapper.graph().by_id)[:5]
    mapper.edit(delete=[gone], merge=[(c, part)])
    before = content(mapper.graph())
    for edit, words in [
        ({"delete": [a, 10**6]}, "no object 1000000"),
        ({"delete": [gone]}, "has been deleted"),
        ({"delete": [part]}, f"part of object {c}"),
        ({"delete": [a], "rename": {a: "x"}}, "cannot be deleted and also"),
        ({"delete": [b], "rename": {a: " "}}, "a label is"),
        ({"rename": {a: "\x1b[2J"}}, "a label is"),
        ({"merge": [(a,)]}, "at least two"),
        ({"merge": [(a, a)]}, "twice"),
        ({"restore": [a]}, "no deleted object"),
        ({}, "names no object"),
    ]:
        with pytest.raises(NopaError, match=words):
            mapper.edit(**edit)
        assert content(mapper.graph()) == before


def test_the_command_edits_in_place(mapper, tmp_path, capsys):
    before, path = mapper.graph(), tmp_path / "room.nopa"
    a, b, c, d, e = list(before.by_id)[:5]
    mapper.save(path)
    saved = path.read_bytes()
    assert main(["edit", str(path), "--delete", f"{a},99999"]) == 1
    with locked(path):
        assert main(["edit", str(path), "--delete", str(a)]) == 1
    assert path.read_bytes() == saved and "another command" in capsys.readouterr().err
    result = nopa("edit", path, "--delete", f"{a}, {b}", "--rename", f"{d}=a = b", "--merge", f"{c},{d}")
    assert result.returncode == 0, result.stderr
    after = Mapper.load(path, load_config()).graph()
    assert after.by_id.keys() == before.by_id.keys() - {a, b, d} and after.by_id[c].label == "a = b"
    assert after.by_id[e].box == before.by_id[e].box and list(tmp_path.iterdir()) == [path]
    assert [item.id for item in diff(before, after).removed] == [a, b]
