"""Graphs made from the scenes' true boxes, and the questions that were written about them."""

import json
import math
from dataclasses import replace

import numpy as np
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
