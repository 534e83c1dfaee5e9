"""Relations from geometry, on shapes with a known answer."""

import numpy as np
import pytest

from nopa_ros.graph.geometric import GeometricRelations
from nopa_ros.graph.spatial import SOLID, Solids


def cloud(*parts):
    """256 particles from (count, low corner, high corner) blocks."""
    rng = np.random.default_rng(0)
    return np.vstack([rng.uniform(low, high, (count, 3)) for count, low, high in parts])


def block(low, high):
    return cloud((256, low, high))


def relations(**clouds):
    particles, labels = np.array(list(clouds.values()), np.float32), list(clouds)
    low, high, boxes = particles.min(1), particles.max(1), np.zeros(len(labels), SOLID)
    boxes["id"] = boxes["kind"] = range(len(labels))
    boxes["centre"], boxes["half_size"], boxes["on_floor"] = (low + high) / 2, (high - low) / 2, low[:, 2] < 0.05
    boxes["radius"] = np.linalg.norm(boxes["half_size"], axis=1)
    boxes["doubt"] = [0.5 * label.startswith("doubtful") for label in labels]
    boxes["hangs"] = [label == "window" for label in labels]
    found = GeometricRelations().update(Solids(boxes, particles.__getitem__), np.ones(len(labels), bool)).facts
    return {(labels[edge.subject], edge.predicate, labels[edge.object]) for edge in found}


TOP, CLUTTER = ((-1, -0.5, 0.74), (1, 0.5, 0.76)), (16, (0.7, 0.3, 0.76), (0.9, 0.5, 0.9))
TABLE = cloud((216, *TOP), (40, (0.9, 0.4, 0), (1, 0.5, 0.74)))
BOWL = block((-0.1, -0.1, 0.76), (0.1, 0.1, 0.84))


@pytest.mark.parametrize("legs", [0, 40])
def test_a_bowl_is_on_a_table_whose_box_holds_clutter(legs):
    table = cloud((240 - legs, *TOP), CLUTTER, (legs, (0.9, 0.4, 0), (1, 0.5, 0.74)))
    assert relations(table=table, bowl=BOWL) == {("bowl", "on", "table")}


def test_what_is_fixed_to_a_wall_is_not_on_the_thing_below_it():
    pane = block((-0.3, 0.4, 0.76), (0.3, 0.45, 1.4))
    assert relations(table=TABLE, picture=pane) == {("picture", "on", "table")}
    assert ("window", "on", "table") not in relations(table=TABLE, window=pane)


def test_the_surface_under_a_thing_beats_a_box_that_reaches_under_it():
    chair = cloud((128, (-0.5, -0.9, 0), (0.6, -0.6, 0.76)), (128, (-0.5, 0.6, 0), (0.6, 0.9, 0.76)))
    assert ("bowl", "on", "table") in relations(chair=chair, table=cloud((240, *TOP), CLUTTER), bowl=BOWL)


def test_of_two_supports_in_one_place_the_surer_has_it():
    wider = cloud((256, (-1.5, -1, 0.74), (1.5, 1, 0.76)))
    assert ("bowl", "on", "table") in relations(doubtful_counter=wider, table=TABLE, bowl=BOWL)


@pytest.mark.parametrize("x", [0.19, 0.23, 0.3])
def test_a_cup_beside_a_keyboard_on_an_unknown_desk_is_on_nothing(x):
    keyboard, cup = block((-0.22, -0.08, 0.76), (0.22, 0.08, 0.79)), block((x, -0.04, 0.76), (x + 0.08, 0.04, 0.86))
    assert not relations(keyboard=keyboard, cup=cup)


def test_a_sink_beside_an_oven_in_an_unknown_counter_is_on_nothing():
    assert not relations(oven=block((0, 0, 0), (0.6, 0.6, 0.87)), sink=block((0.5, 0.1, 0.8), (1.0, 0.5, 0.9)))


def test_a_chair_is_near_its_table_and_a_far_one_is_near_nothing():
    chair, stool = block((0, 0.3, 0), (0.45, 0.75, 0.85)), block((0, -1.2, 0), (0.4, -0.8, 0.45))
    assert relations(table=TABLE, chair=chair, stool=stool) == {("chair", "near", "table")}


@pytest.mark.parametrize(("back", "predicate"), [(0, "on"), (136, "in")])
def test_a_book_is_on_an_open_rack_and_in_a_bookcase(back, predicate):
    boards = [((256 - back) // 4, (0, 0, z), (0.9, 0.3, z + 0.02)) for z in (0, 0.55, 1.1, 1.65)]
    shelf = cloud(*boards, (back, (0, 0.28, 0), (0.9, 0.3, 1.65)))
    assert relations(shelf=shelf, book=block((0.4, 0.05, 0.57), (0.55, 0.25, 0.82))) == {("book", predicate, "shelf")}
