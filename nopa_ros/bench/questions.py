"""Questions about a map of 100 objects and one of 10,000, with photos and embeddings: by command, Python and ROS."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

from huggingface_hub import try_to_load_from_cache

import nopa_ros
from nopa_ros.bench.common import Figures, Sample, fused, fusion_ms, has_ros, looped, room_walk, titled, wall_ms
from nopa_ros.bench.large_maps import add_random_looks, build_on
from nopa_ros.config import DEFAULT_EMBEDDER, Config
from nopa_ros.core.errors import NopaError
from nopa_ros.core.graph import SceneGraph
from nopa_ros.mapper import Mapper
from nopa_ros.perception.language.sentences import SENTENCE_MODEL
from nopa_ros.questions.looks import encode_text
from nopa_ros.simulation.drift import Odometry, with_slam

_SIZES = (100, 10_000)
_LABEL = "chair"
#: The first search loads the models. Each later one has a text of its own, so that none is answered from memory.
_TEXTS = ("a blue chair", "a red backpack", "a wooden table", "a green bottle", "a black laptop", "a white cup")
#: Their nouns are plain names that must all be in the map. The last asks about every object.
_SENTENCES = (
    "the cup on the table nearest the couch",
    "how many chairs are around a table?",
    "the tallest thing that is not on the floor",
    "what is near a chair?",
)
_REVISIT_FRAMES, _TRIES = 30, 20


def _ms(action: Callable[[], object], repeats: int = 1) -> float:
    """The least, since other programs only ever add to a time."""
    return min(wall_ms(action) for _ in range(repeats))


def _has_search_models() -> bool:
    return all(
        isinstance(try_to_load_from_cache(name, "config.json"), str) for name in (DEFAULT_EMBEDDER, SENTENCE_MODEL)
    )


def _object_with_a_goal(graph: SceneGraph) -> int:
    for item in graph.objects[:_TRIES]:
        with suppress(NopaError):
            nopa_ros.photo_of(graph, item.id), nopa_ros.goal(graph, item.id)
            return item.id
    raise NopaError("no object of the generated map has a photo and a goal")


def _sentences_ms(graph: SceneGraph) -> Figures:
    """The slowest, without encoding. The first question about a graph also works out what rests on what."""
    for text in _SENTENCES:
        nopa_ros.find(graph, text=text)  # This leaves the encodings of their names in memory.

    def first_ms(text: str) -> float:
        return min(_ms(partial(nopa_ros.find, replace(graph), text=text)) for _ in range(3))

    return {
        "slowest sentence, as a graph's first": max(map(first_ms, _SENTENCES)),
        "slowest sentence, later": max(_ms(partial(nopa_ros.find, graph, text=text), 3) for text in _SENTENCES),
    }


def _in_python(graph: SceneGraph, later: SceneGraph, key: int, texts: tuple[str, ...]) -> Figures:
    figures = {
        "query by label": _ms(lambda: nopa_ros.find(graph, _LABEL), 3),
        "goal": _ms(lambda: nopa_ros.goal(graph, key), 2),
        "diff": _ms(lambda: nopa_ros.diff(graph, later)),
    }
    if texts:
        nopa_ros.find(graph, text=texts[0])
        figures["later searches"] = fmean(_ms(partial(nopa_ros.find, graph, text=text)) for text in texts[1:])
        figures["encoding their texts"] = fmean(wall_ms(encode_text, text, graph.embedding_model) for text in texts[1:])
        figures |= _sentences_ms(graph)
    return figures


def _by_command(path: Path, later: Path, key: int, texts: tuple[str, ...], repeats: int) -> Figures:
    def command_ms(repeats: int, *words: object) -> float:
        command = [sys.executable, "-m", "nopa_ros", *map(str, words)]
        return _ms(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True), repeats)

    figures = {
        "query --label": command_ms(3, "query", path, "--label", _LABEL),
        "photo": command_ms(repeats, "photo", path, key, "-o", path.with_suffix(".jpg")),
        "rooms": command_ms(repeats, "rooms", path),
        "goal": command_ms(repeats, "goal", path, key),
        "diff": command_ms(1, "diff", path, later),
    }
    return figures | {"query --text": command_ms(1, "query", path, "--text", texts[0])} if texts else figures


def _time_questions(mapper: Mapper, revisit: list[Sample], closing: Sample, repeats: int) -> Figures:
    """In milliseconds. `revisit` changes a part of the map, and the frame `closing` then corrects all of its poses."""
    texts, snapshot = _TEXTS if _has_search_models() else (), partial(mapper.graph, update_floor=False)
    snapshot()
    python = {"floor and rooms": _ms(mapper.graph)}
    graph, figures = mapper.graph(), Figures()
    key = _object_with_a_goal(graph)
    with tempfile.TemporaryDirectory() as folder:
        nopa_ros.save_graph(graph, graph_path := Path(folder, "graph.json"))
        mapper.save(map_path := Path(folder, "map.nopa"))
        if has_ros():
            from nopa_ros.bench.services import time_services

            figures |= titled("ROS", time_services(mapper, revisit, _LABEL, key, texts))
        else:
            fusion_ms(mapper, revisit)
        nopa_ros.save_graph(later := mapper.graph(), later_path := Path(folder, "later.json"))
        python |= _in_python(graph, later, key, texts)
        for path in (graph_path, map_path):
            figures |= titled(f"nopa on {path.name}", _by_command(path, later_path, key, texts, repeats))
    python |= {"loop correction": wall_ms(mapper.add, *closing), "the snapshot after it": _ms(snapshot)}
    return figures | titled("Python", python)


def _with_a_closure(samples: list[Sample]) -> tuple[list[Sample], list[Sample], Sample]:
    """The walk, its start once more, and a last frame, with odometry whose drift that frame corrects."""
    frames, graphs = zip(*looped(samples, len(samples) + _REVISIT_FRAMES + 1), strict=True)
    drifting = with_slam(frames, Odometry(climb_m=0.03, scale=0.02), {len(frames) - 1})
    *walk, closing = zip(drifting, graphs, strict=True)
    return walk[: len(samples)], walk[len(samples) :], closing


def measure(config: Config, full: bool) -> Figures:
    (walk, revisit, closing), figures = _with_a_closure(room_walk()), Figures()
    for size in _SIZES:
        mapper = fused(config, walk)
        mapper.graph()  # This compiles what the floor needs.
        add_random_looks(mapper, DEFAULT_EMBEDDER)
        build_on(mapper, size)
        figures |= titled(f"{size:,} objects, ms", _time_questions(mapper, revisit, closing, 3 if full else 1))
    return figures
