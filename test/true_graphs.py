"""Graphs made from the scenes' true boxes, the questions that were written about them, and a made-up flat."""

import json
import math
from dataclasses import replace

import numpy as np
from small_home import floor, room
from support import ROOT, thing

from nopa_ros import Relation, Room, SceneGraph
from nopa_ros.core.graph import Box

QUESTIONS = json.loads((ROOT / "test/data/questions.json").read_text())
TRUTH_FILES = {name: f"{name}/objects.json" for name in ("house", "flat", "office")}
TRUTH_FILES |= {"lounge": "office-lounge.objects.json", "arkit": "arkit/first/objects.json"}


def boxed(key, label, center, size, yaw=0.0, **fields):
    box = Box(tuple(center), tuple(size), (0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)))
    return replace(thing(key, label, center), box=box, **fields)


def true_graph(data, scene, with_edges=False):
    """The required objects under their first names. Without edges, every relation must come from the boxes."""
    truth = [item for item in json.loads((data / TRUTH_FILES[scene]).read_text())["objects"] if item["required"]]
    bounds = QUESTIONS["rooms"].get(scene, {})
    rooms = [
        Room(key, label, np.array([(x0, y0, 0), (x1, y0, 0), (x1, y1, 0), (x0, y1, 0)], float))
        for key, (label, (x0, x1, y0, y1)) in enumerate(bounds.items())
    ]

    def room_at(x, y, _):
        return next((key for key, (x0, x1, y0, y1) in enumerate(bounds.values()) if x0 < x < x1 and y0 < y < y1), None)

    objects = [
        boxed(item["id"], item["names"][0], item["center"], item["size"], item["yaw"], room=room_at(*item["center"]))
        for item in truth
    ]
    ids = {item.id for item in objects} if with_edges else set()
    edges = [Relation(item["id"], item["on"], "on", 0.9, "geometric") for item in truth if item.get("on") in ids]
    return SceneGraph("map", objects, edges, rooms=rooms)


def is_right(question, answer):
    found = {item.id for item in answer.objects}
    return (
        found - set(question.get("may", ())) == set(question["ids"])
        and question.get("says", "") in f"{answer.reply} {answer.why_empty}"
        and not answer.not_understood
    )


def _flat():
    """The rooms of `small_home`. The kitchen's counter was not detected."""
    things = {
        1: ("dining table", (1.5, 1.5, 0.375), (1.2, 0.8, 0.75)),
        2: ("chair", (1.5, 0.9, 0.45), (0.45, 0.45, 0.9)),
        3: ("chair", (2.4, 1.5, 0.45), (0.45, 0.45, 0.9)),
        4: ("plate", (1.2, 1.5, 0.76), (0.25, 0.25, 0.02)),
        5: ("cup", (1.2, 1.5, 0.82), (0.1, 0.1, 0.1)),
        6: ("cup", (0.4, 3.0, 0.97), (0.12, 0.12, 0.14)),
        7: ("ceiling light", (1.5, 1.5, 2.4), (0.4, 0.4, 0.1)),
        8: ("ball", (1.6, 1.5, 0.1), (0.2, 0.2, 0.2)),
        9: ("refrigerator", (3.55, 3.5, 0.9), (0.7, 0.7, 1.8)),
        10: ("couch", (8, 3.4, 0.4), (2, 0.9, 0.8)),
        11: ("backpack", (8.5, 3.3, 0.6), (0.3, 0.25, 0.4)),
        12: ("table", (8, 2.1, 0.2), (0.9, 0.5, 0.4)),
        13: ("book", (8.1, 2.1, 0.42), (0.2, 0.15, 0.04)),
        14: ("picture", (8, 3.88, 1.6), (0.8, 0.04, 0.6)),
        15: ("window", (9.9, 2, 1.6), (0.1, 1.2, 1.2)),
        16: ("radiator", (9.8, 2, 0.5), (0.12, 1, 0.6)),
        17: ("armchair", (6.7, 2.1, 0.45), (0.8, 0.8, 0.9)),
        18: ("floor lamp", (9.3, 3.5, 0.8), (0.3, 0.3, 1.6)),
        19: ("stool", (5, 0.5, 0.25), (0.35, 0.35, 0.5)),
        20: ("tv", (8, 0.15, 1.3), (1.2, 0.08, 0.7)),
    }
    objects = [boxed(key, *thing, room=int(np.digitize(thing[1][0], (4, 6)))) for key, thing in things.items()]
    walls = floor().cells > 0
    walls[6:14, 6:14] = False
    return SceneGraph(
        "map",
        objects,
        [],
        camera_path=np.array([[2.0, 3, 1], [5, 2, 1], [8, 1, 1]]),
        floors=[replace(floor(), walls=walls)],
        rooms=[room(0, "kitchen", 0, 4, (1,)), room(1, "hall", 4, 6, (0, 2)), room(2, "living room", 6, 10, (1,))],
    )


FLAT = _flat()
#: For random sentences.
WORDS = [
    "the",
    "a",
    "no",
    "that",
    "which",
    "what",
    "is",
    "are",
    "not",
    "and",
    "or",
    "but",
    "with",
    "without",
    "it",
    "one",
    "things",
    "2",
    "2 m",
    "cup",
    "chairs",
    "table",
    "couch",
    "kitchen",
    "room",
    "floor",
    "wall",
    "me",
    "on",
    "in",
    "near",
    "under",
    "between",
    "behind",
    "around",
    "nearest",
    "largest",
    "taller",
    "than",
    "most",
    "more than",
    "second",
    "to",
    "from",
    "of",
    "for",
    "red",
    "'s",
    ".",
    "how many",
    "where",
    "is there",
    "how far is",
    "except",
    "standing",
    "tall",
    "empty",
    "upstairs",
    "#3",
    "left",
    "away",
    "corner",
    "are all",
]
