"""Which files an output must not replace."""

import mmap
import os
import re
from collections.abc import Iterator
from enum import Enum
from pathlib import Path

from nopa_ros.core.errors import NopaError

_JSON_START = rb"(\xef\xbb\xbf)?\s*"


class Kind(Enum):
    """What to call a kind of file, how it begins, and how its name usually ends. The first that fits counts."""

    MAP = "a saved map", rb"PK\x03\x04.{26}header\.npy", ".nopa"
    ZIP = "a zip archive, such as a map, a scan or a model", rb"PK\x03\x04"
    BAG = "part of a bag", rb"\x89MCAP|SQLite format 3\0|#ROSBAG V|\x28\xb5\x2f\xfd|.{0,99}rosbag2_bagfile_info"
    VIDEO = "a video", rb".{4}ftyp"
    DETECTIONS = "recorded detections", rb'\{"frame": ?\d+, ?"stamp_ns"', ".jsonl"
    GRAPH = "a scene graph", _JSON_START + rb'\{.*?"format"\s*:\s*"nopa-scene-graph"', ".json"
    WEIGHTS = "fitted weights", rb'\{\s*("format": "nopa-weights"|.{0,300}"log_odds")', ".json"
    JSON = "other JSON data", _JSON_START + rb'[\[{]\s*["\[{\d-]', ".json"
    PAGE = "a web page", rb"(?i)\s*<(!doctype )?html", ".html", ".htm"
    PHOTO = "a photo", rb"\xff\xd8", ".jpg", ".jpeg"
    POINTS = "a point cloud", rb"ply\r?\n", ".ply"
    GRAPHML = "a GraphML file", rb".{0,99}<graphml", ".graphml"
    # No name stands for this kind, since a .txt file is more often someone's notes, or the poses of a recording.
    TEXT = "a graph in words", rb"\d+ objects?( and \d+ rooms?)? in the frame |Left out to fit: "
    UNKNOWN = "a file of another kind", b""

    def __init__(self, description: str, start: bytes, *suffixes: str) -> None:
        self.description, self.start, self.suffixes = description, start, suffixes


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def kind_of(path: Path) -> Kind:
    """By its content, whatever it is called."""
    if not has_content(path):
        return Kind.UNKNOWN
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return next(kind for kind in Kind if re.match(kind.start, content, re.DOTALL))


def check_replaceable(path: Path, kind: Kind) -> None:
    """An output replaces only a file of its own kind. One of no known kind, such as a damaged one, goes by its name."""
    if not has_content(path):
        return
    old = kind_of(path)
    if old is not kind and not (old is Kind.UNKNOWN and path.resolve().suffix.lower() in kind.suffixes):
        raise NopaError(f"the output {path} would replace {old.description}; choose another name")
    if not os.access(path, os.W_OK):
        raise NopaError(f"the output {path} is write-protected; choose another name")


def _files_under(folder: Path) -> Iterator[Path]:
    """Links are followed, to each folder once."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
        else:
            seen.add(real)
            yield from (Path(parent, name) for name in files)


def same_file(a: Path, b: Path) -> bool:
    """Through any links, and whether or not the file exists yet."""
    if os.path.exists(a) and os.path.exists(b):
        return a.samefile(b)
    return os.path.realpath(a) == os.path.realpath(b)


def check_output(path: Path, *inputs: Path, kind: Kind | None = None) -> None:
    """Fail before the work, not after it, when `path` cannot or must not be written.

    A file anywhere in a folder among the `inputs` belongs to that input, unless it is an earlier output of this
    `kind`. Without a `kind`, only the write itself finds out whether it would replace a file of another.
    """
    if path.is_dir():
        raise NopaError(f"the output {path} is a folder; name a file")
    if any(same_file(path, given) for given in inputs):
        raise NopaError(f"the output {path} is also an input; choose another name")
    if path.exists() and not path.is_file():  # /dev/stdout, a pipe
        return
    if has_content(path) and kind_of(path) is not kind:
        for folder in inputs:
            if any(same_file(path, file) for file in _files_under(folder)):
                raise NopaError(f"the output {path} is part of the input {folder}; choose another name")
    if kind:
        check_replaceable(path, kind)
    parent = next(folder for folder in Path(os.path.realpath(path)).parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise NopaError(f"cannot write {path}: {parent} is not a writable folder")
