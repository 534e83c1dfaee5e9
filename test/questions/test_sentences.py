"""Questions in words about a made-up flat, whose answers are known. None of them needs a model."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation
from true_graphs import FLAT, WORDS, boxed

from nopa_ros import NopaError, Relation, SceneGraph, find, save_graph
from nopa_ros.cli.main import main
from nopa_ros.core.graph import Box
from nopa_ros.core.pose import rigid
from nopa_ros.core.vocabulary import default_vocabulary
from nopa_ros.questions.examples import read_picture
from nopa_ros.questions.grammar.meaning import say_question
from nopa_ros.questions.grammar.parser import parse
from nopa_ros.questions.grammar.tokens import Tokenizer
from nopa_ros.questions.search import ask
from nopa_ros.questions.space.layout import layout_of

ANSWERS = {
    "what is on the dining table?": {4, 5},
    "the cup on the table": {5},
    "WHATS ON THE COUCH": {11},
    "the cup on the counter": {6},
    "what is under the dining table": {8},
    "the heater below the window": {16},
    "the lamp above a table": {7},
    "what hangs over the sofa?": {14},
    "chairs around the dining table": {2, 3},
    "the lamp beside the couch": {18},
    "what is between the armchair and the radiator": {12, 13},
    "the table in front of the couch": {12},
    "the lamp to the right of the couch": {18},
    "the lamp to the left of the couch": set(),
    "the tv opposite the couch": {20},
    "the book on the table nearest the window": {13},
    "the cup on the table nearest the window": set(),
    "the chair at the dining table nearest the fridge": {3},
    "the cup on the plate on the table under the light in the kitchen": {5},
    "the chair farthest from the window": {2},
    "which of the chairs is closest to the tv": {17},
    "the second nearest chair to the tv": {3},
    "the nearest chair": {17},
    "the closest seat to the kitchen that is not in the kitchen": {19},
    "the two tallest things": {9, 18},
    "the big cup": {6},
    "which is taller, the fridge or the floor lamp?": {9},
    "anything taller than the floor lamp": {9},
    "things between 150 and 170 cm tall": {18},
    "what is more than 2 m above the floor": {7},
    "chairs within half a metre of the ball": {2, 3},
    "chairs more than 3 m from the dining table": {17},
    "kitchen chairs": {2, 3},
    "the hall's furniture": {19},
    "chairs that aren't in the kitchen": {17},
    "lamps that are neither in the hall nor on the floor": {7},
    "everything on the dining table except the plate": {5},
    "the table without a book on it": {1},
    "the table with the most chairs": {1},
    "an empty couch": set(),
    "what's on the living room's wall": {14, 15, 16, 20},
    "what is on the ceiling": {7},
    "the appliance in the corner": {9},
    "tables, couches and lamps in the living room": {10, 12, 18},
    "the cup on the plate and the book on the table": {5, 13},
    "cups on the plate or on the counter": {5, 6},
    "the chair in the same room as the tv": {17},
    "what is the cup on the dining table standing on?": {4},
    "the table the cup is on": {1},
    "On which table does the book lie?": {12},
    "Find the backpack. What is it on?": {10},
    "Could you please bring me the bag, the one that's on the sofa? Thanks!": {11},
    "the chiar neerest the wnidow": {17},
    "the taller of the two cups": {6},
    "get the book off the table": {13},
    "Which is the lowest of the lamps?": {18},
    "Of the three chairs, get the one nearest the tv": {17},
    "In the kitchen, find the chair closest to the tv": {3},
    "all chairs apart from those in the kitchen": {17},
    "what has been left on the same table as the plate": {4, 5},
    "which cup's on the plate": {5},
    "the table with no cup or plate": {12},
    "Do you know what the book is on?": {12},
    "There's a cup on a plate. Go there.": {5},
    "what is on #12": {13},
    "the chair in the attic": set(),
    "lamps no taller than 1 m": {7},
    "chairs no closer than 2 m to the tv": {2, 3},
    "what is on or under the dining table": {4, 5, 8},
    "which lamp is lower, the ceiling light or the floor lamp?": {18},
    "Hello, can you": set(),
    "Robot, go grab my backpack off the sofa please": {11},
    "hey robot where'd I leave the book": {13},
    "I need you to go and find the couch that's got a bag on it": {10},
    "what's lying around on the couch": {11},
    "isn't there a cup on the table?": {5},
    "what else is on the dining table besides the plate": {5},
    "the chair next to the other chair": {2, 3},
    "chairs next to each other": {2, 3},
    "the table with a book on the top": {12},
    "the cup on the top table": {5},
    "tables over 1 m": {1},
    "lamps above 2 m": {7},
    "bring the chair next to the dining table": {2, 3},
}


def ids(graph, **question):
    return {item.id for item in find(graph, **question)}


@pytest.mark.parametrize("text", ANSWERS)
def test_a_question_is_understood_and_answered(text):
    answer = ask(FLAT, text=text)
    assert ({item.id for item in answer.objects}, answer.not_understood) == (ANSWERS[text], [])


@pytest.mark.parametrize("degrees", [(90, 0, 0), (180, 0, 0), (30, 20, 70)])
def test_the_answers_are_the_same_whatever_is_up(degrees):
    turn, shift = Rotation.from_euler("xyz", degrees, degrees=True), np.array([4000, -300, 70])

    def moved(item):
        centre = tuple(turn.apply(item.centroid) + shift)
        return replace(item, centroid=centre, box=Box(centre, item.box.size, tuple(turn.as_quat())))

    graph = replace(
        FLAT,
        objects=list(map(moved, FLAT.objects)),
        up=tuple(turn.apply([0, 0, 1])),
        camera_path=turn.apply(FLAT.camera_path) + shift,
        floors=[replace(FLAT.floors[0], world_T_grid=rigid(turn.as_matrix(), shift))],
        rooms=[replace(room, polygon=turn.apply(room.polygon) + shift) for room in FLAT.rooms],
    )
    assert {text: ids(graph, text=text) for text in ANSWERS} == ANSWERS


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("how many chairs are there?", "3: 2 chairs and 1 armchair, with 2 in the kitchen"),
        ("how many cups does the hall have", "0."),
        ("which room is the backpack in?", "The living room (room 2)"),
        ("which room has the most chairs", "The kitchen (room 0)."),
        ("which room is smaller, the living room or the hall", "The hall (room 1)."),
        ("which room is bigger, the hall or the living room", "The living room (room 2)."),
        ("which rooms have a stool or a couch", "The hall (room 1) and the living room (room 2)"),
        ("where am I?", "The living room (room 2)."),
        ("how many rooms are there", "3: the kitchen"),
        ("where is the book", "The book (13) is on the table (12), in the living room"),
        ("what is the large cup on?", "The cup (6) is on a surface that was not detected, 0.9 m above the floor"),
        ("what does the tv stand on", "The tv (20) is on a wall"),
        ("is the backpack on the couch?", "Yes"),
        ("is the backpack on the floor?", "No"),
        ("are there more than 2 cups", "No"),
        ("are all the chairs in the kitchen?", "No: the armchair (17)"),
        ("is there a red cup", "Perhaps"),
        ("how tall is the fridge", "The refrigerator (9) is 0.70 m long, 0.70 m wide and 1.80 m tall."),
        ("how far is the armchair from the book", "The armchair (17) is 0.90 m from the book."),
    ],
)
def test_a_reply(text, words):
    assert ask(FLAT, text=text).reply.startswith(words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("the backpack on the table", "no backpack is on the table; the backpack (11) is on the couch (10)"),
        ("the couch in the kitchen", "in the living room (room 2)"),
        ("the book on the bed", "the book (13) is on the table (12)"),
        ("the cup on the table nearest the window", "which is the table (12); the cup (5) is on the plate (4)"),
    ],
)
def test_a_false_premise_says_where_the_thing_is(text, words):
    answer = ask(FLAT, text=text)
    assert not answer.objects and words in answer.why_empty


@pytest.mark.parametrize(
    ("graph", "text", "words", "found"),
    [
        (FLAT, "the leftmost cup", ["leftmost"], 2),
        (FLAT, "the cup beyond the couch", ["beyond", "the", "couch"], 2),
        (FLAT, "the cup I left yesterday on the plate", ["yesterday"], 1),
        (FLAT, "a cup that is not red", ["not", "red"], 2),
        (FLAT, "Anna's backpack", ["anna's"], 1),
        (FLAT, "the book on the coffee table", ["coffee"], 1),
        (FLAT, "polish the cup on the plate", ["polish"], 1),
        (FLAT, "put the book on the couch", ["put", "on", "the", "couch"], 1),
        (FLAT, "bring the book to the kitchen", ["to", "the", "kitchen"], 1),
        (FLAT, "turn off the lamp in the kitchen", ["turn", "off"], 1),
        (FLAT, "close the window", ["close"], 1),
        (FLAT, "don't bring cups", ["do", "not", "bring", "cups"], 0),
        (FLAT, "the cup on the other table", ["other"], 1),
        (FLAT, "how many kinds of cups", ["kinds", "of"], 2),
        (FLAT, "the book on the edge of the table", ["edge", "of"], 1),
        (FLAT, "cup near (1,2)", ["near", "1.2"], 2),
        (FLAT, "what is it on?", ["it"], 0),
        (replace(FLAT, rooms=[]), "chairs that are not in the kitchen", ["kitchen"], 0),
        (replace(FLAT, floors=[]), "the couch against the wall", ["next", "to", "a", "wall"], 0),
        (replace(FLAT, camera_path=np.zeros((0, 3))), "the nearest chair", ["nearest"], 0),
    ],
)
def test_what_is_not_understood_is_named(graph, text, words, found, caplog):
    assert ask(graph, text=text).not_understood == words
    assert len(find(graph, text=text)) == found and " ".join(words) in caplog.text


@given(st.lists(st.sampled_from(WORDS), max_size=10), st.integers(0, 10))
def test_no_strange_word_is_dropped(words, place):
    words.insert(place, "zorp")
    question = parse(" ".join(words), Tokenizer(["cup", "chair"], ["kitchen"], []))
    assert "zorp" in say_question(question) + " ".join(question.not_understood)


def test_the_reading_shows_which_noun_a_condition_went_to():
    assert (
        ask(FLAT, text="the book on the table nearest the window").understood
        == "Find the book that is on the table that is nearest to the window."
    )
    assert (
        ask(FLAT, text="the chair at the dining table nearest the fridge").understood
        == "Find the chair that is at the dining table, and is nearest to the fridge."
    )


def test_between_takes_its_two_ends_from_one_room_where_it_can():
    places = [("can", 3, 0), ("box", 3.2, 0), ("mug", 3.4, 0), ("kettle", 3.7, 0), ("can", 4.5, 1)]
    things = [boxed(key, name, (x, 1, 1), (0.1,) * 3, room=room) for key, (name, x, room) in enumerate(places)]
    assert ids(replace(FLAT, objects=things), text="what is between the can and the mug") == {1}


def test_the_reading_says_what_it_had_to_assume():
    assert "No counter was detected" in ask(FLAT, text="the cup on the counter").understood
    assert "Nothing fits the description 'piano'." in ask(FLAT, text="chairs not near the piano").understood
    assert "The nearest is 1.5 m away." in ask(FLAT, text="the table near the window").understood


def test_the_other_conditions_come_before_a_superlative_or_say_what_it_is():
    assert ids(FLAT, text="the largest chair", room="kitchen", near=(0, 0), within=2) == {2}
    assert ids(FLAT, text="the nearest chair", near=(3, 1.5)) == {3}
    assert ids(FLAT, text="what is it on?", id=11) == {10}


@pytest.mark.parametrize("text", ["x" * 1001, " ", "the cup " + "near the cup " * 30])
def test_a_text_past_the_limits_is_refused(text):
    with pytest.raises(NopaError):
        ask(FLAT, text=text)


@pytest.mark.parametrize(
    ("question", "found"),
    [
        ({"relation": "on", "to": "table"}, {4, 5, 13}),
        ({"relation": "near", "to": "dining table", "label": "chair"}, {2, 3}),
        ({"relation": "beside", "to": 10, "label": "lamp"}, {18}),
        ({"relation": "under", "to": "window"}, {16}),
        ({"relation": "on", "of": "cup"}, {4}),
        ({"relation": "on", "to": "counter"}, {6}),
        ({"relation": "on", "to": "floor", "room": "hall"}, {19}),
        ({"label": "lamp"}, {7, 18}),
        ({"label": "furniture", "room": "kitchen"}, {1, 2, 3}),
    ],
)
def test_conditions_use_the_same_relations_and_names(question, found):
    assert ids(FLAT, **question) == found


def test_every_kind_finds_all_of_its_sorts_whatever_else_is_there():
    terms = default_vocabulary().terms
    graph = SceneGraph("map", [boxed(key, term.name, (key, 0, 0), (1, 1, 1)) for key, term in enumerate(terms)], [])
    for kind in {term.kind for term in terms if term.kind != term.name}:
        assert {item.label for item in find(graph, kind)} >= {term.name for term in terms if term.kind == kind}
    assert [item.label for item in find(FLAT, "chair")][-1] == "stool"
    assert (ids(FLAT, text="chairs"), ids(FLAT, text="bags")) == ({2, 3, 17}, {11})


def test_an_edge_of_the_graph_wins_over_the_boxes_and_may_have_any_predicate():
    edges = [Relation(11, 12, "lying on", 0.9, "observed"), Relation(18, 20, "plugged into", 0.9, "observed")]
    graph = replace(FLAT, relations=edges)
    assert (ids(graph, text="the backpack on the table"), ids(graph, text="the bag on the couch")) == ({11}, set())
    assert ids(graph, text="what is plugged into the tv") == {18}


def test_what_is_unconfirmed_is_not_counted_or_listed_but_has_its_id():
    doubtful = boxed(30, "cup", (8.3, 2.1, 0.45), (0.1, 0.1, 0.1), room=2, confirmed=False)
    graph = replace(FLAT, unconfirmed=[doubtful])
    assert ids(graph, text="how many cups are there") == ids(graph, label="cup") == {5, 6}
    assert ids(graph, text="what is on #12") == {13}
    assert find(graph, id=30) == [doubtful] and ids(graph, text="what is it on", id=30) == {12}


@given(st.lists(st.floats(0.05, 3), min_size=10, max_size=10))
def test_a_gap_is_the_least_distance_between_two_outlines(numbers):
    x, y, yaw_a, yaw_b, *sides = numbers
    pair = [boxed(0, "box", (0, 0, 0), (*sides[:2], 1), yaw_a), boxed(1, "box", (x + 4, y, 0), (*sides[2:4], 1), yaw_b)]
    square = np.interp(np.linspace(0, 4, 401), range(5), [1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j, 1 + 1j]) / 2
    a, b = (
        complex(*item.centroid[:2]) + (square.real * item.box.size[0] + 1j * square.imag * item.box.size[1]) * turn
        for item, turn in zip(pair, np.exp(1j * np.array([yaw_a, yaw_b])), strict=True)
    )
    (gap_m,) = layout_of(SceneGraph("map", pair, [])).gaps_m(np.array([0]), np.array([1]))
    assert gap_m == pytest.approx(np.abs(a[:, None] - b).min(), abs=0.02)


def test_the_command_says_what_it_understood(tmp_path, capsys):
    def query(*options):
        assert main(["query", str(tmp_path / "graph.json"), *options]) == 0
        return capsys.readouterr()

    save_graph(FLAT, tmp_path / "graph.json")
    lines = query("--text", "how many red cups are in the corner or on the plate").out.splitlines()
    assert [line.partition(":")[0] for line in lines[:3]] == ["Understood", "Not understood", "Answer"]
    listed = query("--text", "the red backpack", "--json")
    assert [(item["id"], item["confirmed"], item["not_understood"]) for item in json.loads(listed.out)] == [
        (11, True, ["red"])
    ]
    assert "Not understood: red" in listed.err
    explained = json.loads(query("--text", "is the backpack on the table", "--explain").out)
    assert (explained["objects"], explained["reply"]) == ([], "No.") and "on the couch" in explained["why_empty"]


@pytest.mark.parametrize(("content", "words"), [(b"", "corrupt"), (b"P6 1 1 255 abc", "the graph has none")])
def test_a_search_by_picture_that_cannot_be_made(tmp_path, capsys, content, words):
    save_graph(FLAT, tmp_path / "graph.json")
    (tmp_path / "cup.ppm").write_bytes(content)
    assert main(["query", str(tmp_path / "graph.json"), "--image", str(tmp_path / "cup.ppm")]) == 1
    assert words in capsys.readouterr().err
    with pytest.raises(NopaError, match="uint8 RGB"):
        find(FLAT, image=np.zeros((4, 4)))


def test_a_picture_is_read_as_a_viewer_shows_it(tmp_path):
    cut_out, on_its_side = Image.fromarray(np.uint8([[(200, 0, 0, 255), (0, 0, 0, 0)]])), Image.Exif()
    cut_out.save(tmp_path / "cut-out.png")
    assert read_picture(tmp_path / "cut-out.png").tolist() == [[[200, 0, 0], [255, 255, 255]]]
    on_its_side[274] = 6
    cut_out.convert("RGB").save(tmp_path / "photo.jpg", exif=on_its_side)
    assert read_picture(tmp_path / "photo.jpg").shape == (2, 1, 3)


def test_a_question_about_the_given_object_is_said_plainly():
    assert ask(FLAT, id=11, text="what is it on?").understood == "Find anything that it is on."
