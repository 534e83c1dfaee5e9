"""Where to look from next, and the closed loop in a simulated home."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import fuse, labelled, thing
from visiting import motion, moved

from nopa_ros import NopaError, SceneGraph, load_config
from nopa_ros.core.look import Look
from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.finding import spots
from nopa_ros.finding.outlooks import way_lengths_m
from nopa_ros.finding.search import SETTLE_S, Ended, LookFrom, Search, Waiting
from nopa_ros.finding.wanted import ANYTHING, leads, tells_of_looks, urgencies, wanted_term, while_searching
from nopa_ros.simulation.errands import errands

TERM = default_vocabulary().term


@pytest.fixture(scope="module")
def graph(laps):
    return fuse(laps[0]).graph()


def at(graph, pose):
    """The graph once the camera has come to a pose of the base, and has seen nothing there."""
    forward, left, up = Rotation.from_quat(pose.orientation).as_matrix().T
    camera = np.eye(4)
    camera[:3] = np.column_stack([-left, -up, forward, pose.position + 1.3 * up])
    poses, bounds, images = graph.sketches
    seen = graph.sketches._make([np.r_[poses, [camera]], np.r_[bounds, bounds[-1:]], [*images, bytes(len(images[0]))]])
    return replace(graph, sketches=seen)


def test_a_match_in_the_map_ends_the_search_unless_it_must_be_seen(graph):
    (backpack,) = matches = labelled(graph, "backpack")
    ended = Search(graph, TERM("backpack"), 0.25, reach_m=1.0).step(graph, matches, 0)
    assert ended.item is backpack and ended.stand.distance_m <= 1.0
    search = Search(graph, TERM("backpack"), must_see=True)
    look = search.step(graph, matches, 0)
    assert look.reason == "sighting" and look.message.startswith(f"the backpack #{backpack.id} in the ")
    assert search.step(graph, matches, 1) is look
    assert search.step(graph, [replace(backpack, last_seen_ns=1)], 2).item.id == backpack.id


@pytest.mark.parametrize("world", [np.eye(4), motion((90, 0, 20), (300, -5, 2))], ids=["z up", "y up"])
def test_a_doubtful_sighting_comes_first_and_is_faced_from_close_by(laps, world):
    graph = fuse(moved(laps[0], world)).graph()
    (laptop,) = labelled(graph, "laptop")
    doubtful, search = [replace(laptop, confirmed=False)], Search(graph, TERM("cup"))
    assert search.step(graph, [], 0).reason != "sighting"
    look = search.step(graph, doubtful, 1)
    ahead = Rotation.from_quat(look.pose.orientation).inv().apply(np.subtract(laptop.box.center, look.pose.position))
    assert look.reason == "sighting" and 0.5 < ahead[0] < 1.8 and ahead[1:] == pytest.approx((0, 0.85), abs=0.1)
    for now_s in range(2, 40):
        if (look := search.step(graph := at(graph, look.pose), doubtful, now_s)).reason != "sighting":
            break
    assert look.reason != "sighting" and search.searched[0].startswith(f"the doubtful sighting #{laptop.id}")


def test_a_search_in_vain_ends_and_says_what_was_searched(graph):
    """The robot never moves, so each pose is given up."""
    search, poses = Search(graph, TERM("couch"), patience_s=5), []
    for now_s in range(0, 2000, 6):
        if isinstance(step := search.step(graph, [], now_s), Ended):
            break
        poses.append(step.pose)
    assert step == (None, None, "it was not found: nothing is left to look at that the robot can drive to")
    assert len(set(poses)) > 3 and any("which the robot did not get to" in place for place in search.searched)


def test_a_thing_beyond_reach_is_found_without_a_goal(graph):
    (cup, *_), search = labelled(graph, "cup"), Search(graph, TERM("cup"), reach_m=0.1, patience_s=SETTLE_S)
    steps = [search.step(graph, [cup], now_s) for now_s in range(0, 15, 3)]
    assert isinstance(steps[0], LookFrom) and steps[-1][:2] == (cup, None) and "beyond a reach" in steps[-1].message


def test_what_was_seldom_detected_is_a_lead_gets_a_look_and_is_found_once_that_bears_it_out(laps):
    mapper = fuse(laps[0], {"fusion.min_sightings": 80})
    graph, term = mapper.with_all_unconfirmed(mapper.graph()), TERM("backpack")
    lead, *_ = leads(graph, term)
    assert mapper.graph().lookup(lead.id) is None and graph.lookup(lead.id) is lead and not lead.confirmed
    assert all(map(graph.lookup, mapper.map.objects.rows["id"][mapper.map.objects.alive].tolist()))
    assert lead.id not in [request.object_id for request in mapper.wanted_looks()]
    assert mapper.wanted_looks(1, urgent={lead.id: 1})[0].object_id == lead.id
    assert lead.id not in [request.object_id for request in mapper.wanted_looks()]
    assert Search(graph, term).step(graph, [], 0).reason == "sighting"
    borne_out = replace(lead, embedding=np.ones(1), score=0.7)
    assert Search(graph, term).step(graph, [borne_out], 0).item is borne_out


def replacing(graph, old, new):
    rest = [item for item in graph.objects if item is not old]
    return replace(graph, objects=rest + [new] * new.confirmed, unconfirmed=[new] * (not new.confirmed))


def test_a_thing_known_only_by_its_kind_is_looked_at_but_never_found(graph):
    (backpack,) = labelled(graph, "backpack")
    graph = replacing(graph, backpack, bag := replace(backpack, label="bag", embedding=np.ones(1)))
    look = (search := Search(graph, TERM("backpack"))).step(graph, [], 0)
    assert look.message.startswith(f"the bag #{bag.id}") and search.candidates == [bag]
    graph = at(replacing(graph, bag, replace(bag, last_seen_ns=1)), look.pose)
    assert all(isinstance(search.step(graph, [], now_s), LookFrom) for now_s in (1, 4, 5))


@pytest.mark.parametrize("is_seen_again", [True, False])
def test_a_match_that_stays_unconfirmed_is_found_once_it_is_seen_again_from_close_by(graph, is_seen_again):
    (backpack,) = labelled(graph, "backpack")
    graph = replacing(graph, backpack, faint := replace(backpack, score=0.2, confirmed=False, embedding=np.ones(1)))
    look = (search := Search(graph, TERM("backpack"))).step(graph, [faint], 0)
    again = replace(faint, last_seen_ns=faint.last_seen_ns + is_seen_again)
    graph = at(replacing(graph, faint, again), look.pose)
    assert search.step(graph, [again], 1) is look
    assert isinstance(search.step(graph, [again], 1 + SETTLE_S), Ended) == is_seen_again


def test_a_name_alone_does_not_end_the_search_for_a_red_one(graph):
    (backpack,), words = labelled(graph, "backpack"), default_vocabulary()
    assert tells_of_looks("my red backpack", words) and not tells_of_looks("the backpack on the couch", words)
    search = Search(graph, TERM("backpack"), needs_look=True)
    assert search.step(graph, [backpack], 0).reason == "sighting"
    assert search.step(graph, [replace(backpack, embedding=np.ones(1))], 1).item.id == backpack.id


def test_it_waits_for_a_camera_and_then_for_a_while_for_a_floor(graph):
    search = Search(empty := SceneGraph("map", [], []), ANYTHING)
    assert search.step(empty, [], 1000) == Waiting("no frame has been mapped yet")
    floorless = replace(graph, floors=(), why_no_rooms="too little floor has been seen")
    assert [type(search.step(floorless, [], now_s)) for now_s in (1001, 1020, 1040)] == [Waiting, Waiting, Ended]


@pytest.mark.parametrize("wrong", [{"radius_m": -1}, {"reach_m": np.nan}, {"patience_s": np.nan}, {"patience_s": 0.1}])
def test_refusals(graph, wrong):
    with pytest.raises(NopaError, match=next(iter(wrong))[:-2]):
        Search(graph, ANYTHING, **wrong)


def test_spots_lie_over_the_furniture_and_are_counted_only_where_they_were_in_view(graph):
    (plan,), (table,) = graph.floors, labelled(graph, "table")
    raised = spots.on_furniture(plan, graph.sketches)
    over_table = raised[np.linalg.norm((raised - table.box.center)[:, :2], axis=1) < 0.45]
    assert len(over_table) >= 8 and np.median(over_table[:, 2]) == pytest.approx(0.83, abs=0.03)
    points = np.array([over_table[0], over_table[0], (0, 4, 1)])
    assert (spots.count_views(graph.sketches, points, np.array([3, 0.3, 5])) > 0).tolist() == [True, False, False]
    assert spots.close_range_m(TERM("cup")) < spots.close_range_m(ANYTHING) < spots.close_range_m(TERM("backpack"))


def test_a_way_leads_round_a_wall():
    is_open = np.ones((5, 5), bool)
    is_open[:4, 2] = False
    lengths_m, _ = way_lengths_m(is_open, np.array([0, 0]), 0.5)
    assert lengths_m[0, 4] == pytest.approx(2 + 2 * np.sqrt(2)) and lengths_m[0, 2] == np.inf


def test_a_robot_that_goes_where_it_is_told_finds_what_was_hidden_and_what_was_moved():
    done = list(errands(load_config({"device": "cpu"}), seed=5, each=1))
    assert [(errand.was_moved, errand.is_found) for errand in done] == [(False, True), (True, True)]
    assert all(errand.path_m < errand.sweep_m for errand in done)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Where is my red rucksack?", "backpack"),
        ("the mugs on the table nearest the window", "cup"),
        ("bring me the Moog theremin, please", "moog theremin"),
        ("something to sit on", ""),
        ("default", ""),
        ("furniture", ""),
        ("x" * 200, ""),
    ],
)
def test_the_name_in_a_text(text, name):
    assert wanted_term(text, default_vocabulary()).name == name


def test_a_search_adds_only_plain_new_names():
    config = load_config({"detector.names": "chair"})
    searching = while_searching(config, ["cup", "names.txt", "/etc/names", "a | flat", "default", "theremin"])
    assert [term.name for term in searching.detector.vocabulary.terms if not term.background] == [
        "chair",
        "cup",
        "theremin",
    ]
    assert (
        searching.look.time_share > config.look.time_share
        and while_searching(config, ["chairs"]).detector is config.detector
    )
    assert while_searching(load_config(), ["theremin"]).detector.vocabulary.find("couch")


def test_matches_and_things_of_the_kind_are_the_most_urgent_and_other_sizes_not_at_all():
    pillow = replace(thing(1, "pillow", (0, 0, 0)), score=0.6, embedding=np.ones(1))
    couch = replace(pillow, id=2, box=pillow.box._replace(size=(2, 1, 1)))
    match, bag, faint = replace(couch, id=3), replace(pillow, id=4, label="handbag"), replace(pillow, id=5, score=0.01)
    urgent = urgencies(SceneGraph("map", [pillow, couch, match, bag, faint], []), [match], TERM("backpack"))
    assert urgent[3] == urgent[4] > urgent[1] > urgent[5] > 0 and 2 not in urgent


def test_a_close_view_of_what_was_looked_at_from_afar_comes_before_other_looks(laps):
    mapper = fuse(laps[0])
    key, appearances = labelled(mapper.graph(), "backpack")[0].id, mapper.map.looks.of

    def first(**urgent):
        return mapper.wanted_looks(1, final=True, **urgent)[0]

    best = first(urgent={key: 1})
    assert first().object_id != key == best.object_id
    urgent = {item.id: 1 if item.id == key else 0.3 for item in mapper.graph().objects}
    mapper.add_looks([Look(best, names={"backpack": 1.0})], "")
    assert first(urgent=urgent).object_id != key  # Another view would say little more.
    appearances[key].glances[0] = appearances[key].glances[0]._replace(quality=0.1)
    assert first().object_id != key == first(urgent=urgent).object_id
