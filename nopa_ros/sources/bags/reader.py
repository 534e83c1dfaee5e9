"""Deserialised messages from a ROS 1 or ROS 2 bag, whole or damaged."""

import os
import re
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from nopa_ros.core.errors import FrameError, NopaError
from nopa_ros.core.files import read_text
from nopa_ros.core.tally import Tally
from nopa_ros.sources.bags.salvage import Record, salvage
from nopa_ros.sources.topics import TF
from nopa_ros.sources.zstd import ZSTD_MAGIC, decompress, decompress_file

DATASET_KEY = "nopa_dataset"  #: in a converted scan's custom data
URI_CHARACTERS = "[?#%]"  #: rosbags puts a database's path in a URI unescaped, so a path with these goes by a link
_ROS2_SUFFIXES, _ROS1_SUFFIXES = (".mcap", ".db3"), (".bag", ".active")

Wanted = Callable[[str, str], bool]  #: by topic and message type


def _storage_name(file: Path) -> Path:
    return Path(file.name.removesuffix(".zstd"))


def bag_files(path: Path) -> list[Path]:
    """The storage files of the bag at `path`, in order; none if it is not a bag."""
    files = {
        file
        for file in (path.iterdir() if path.is_dir() else [path])
        if _storage_name(file).suffix in _ROS2_SUFFIXES + _ROS1_SUFFIXES and not file.name.startswith("._")
    }
    # rosbag2 leaves both forms of a file when it plays a compressed bag, or is killed while it compresses one.
    files -= {file.with_name(f"{file.name}.zstd") for file in files}
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))


def _standard_names(topic: str, kind: str) -> tuple[str, str]:
    return "/" + topic.lstrip("/"), TF if kind == "tf/msg/tfMessage" else kind


class BagReader:
    """Topics and counts come from the storage files themselves, since metadata.yaml often disagrees with them."""

    def __init__(self, path: Path, notes: Tally) -> None:
        self._notes = notes
        self.path = path.parent if path.name == "metadata.yaml" else path
        self.damage = ""
        self.dataset = ""
        self._files = self._files_in_metadata() or self._files_in_folder()
        self.ros1 = any(file.suffix in _ROS1_SUFFIXES for file in self._files)
        # The standard definitions, not the bag's own: a custom type that does not parse must not get in the way.
        self._types = get_typestore(Stores.ROS1_NOETIC if self.ros1 else Stores.ROS2_JAZZY)
        if TF not in self._types.types:
            self._types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
        self._counts: dict[Path, Counter[tuple[str, str]]] = {}  # for each file, by topic and message type
        self._damaged: set[Path] = set()
        self._stand_ins: dict[Path, Path] = {}

    def _files_in_metadata(self) -> list[Path]:
        if not (file := self.path / "metadata.yaml").exists():
            return []
        try:
            about = yaml.safe_load(read_text(file))["rosbag2_bagfile_information"]
            files = [self.path / Path(name).name for name in about["relative_file_paths"]]
            self.dataset = (about.get("custom_data") or {}).get(DATASET_KEY, "")
        except (NopaError, yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError):
            self.damage = "its metadata.yaml cannot be read"
            return []
        if missing := [file.name for file in files if not file.exists()]:
            self.damage = f"it lacks {', '.join(missing)}"
            return []
        return files

    def _files_in_folder(self) -> list[Path]:
        files = bag_files(self.path)
        if len({re.sub(r"_\d+$", "", file.name.partition(".")[0]) for file in files}) > 1:
            names = ", ".join(file.name for file in files)
            raise NopaError(f"{self.path} holds several recordings; name one of: {names}")
        if self.path.is_dir() and not any(file.suffix in _ROS1_SUFFIXES for file in files):
            self.damage = self.damage or "it has no metadata.yaml"
        return files

    @property
    def topics(self) -> dict[str, str]:
        """Topic to message type, once `records` has been through the bag."""
        return {topic: kind for counts in self._counts.values() for topic, kind in counts}

    def list_topics(self) -> dict[str, str]:
        """Go through the bag for its `topics`."""
        deque(self.records(lambda *_: False))
        return self.topics

    def count(self, topic: str) -> int:
        return sum(count for counts in self._counts.values() for (name, _), count in counts.items() if name == topic)

    def topic_named(self, name: str, kind: str, setting: str, fallback: str) -> str:
        """The topic of this message type that a setting names. Left empty, the setting goes by `fallback`."""
        topic, others = "/" + name.strip("/"), [topic for topic, its_kind in self.topics.items() if its_kind == kind]
        if topic not in others:
            has = ", ".join(others) or f"none; leave the setting empty to go by {fallback}"
            raise NopaError(f"{setting}: {self.path} has no {kind.replace('/msg', '')} on {topic}; it has {has}")
        return topic

    @cached_property
    def _scratch(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory(prefix="nopa-bag-")

    def _readable(self, file: Path) -> Path:
        """The file, or a stand-in for it that the storage libraries can open."""
        if file.suffix != ".zstd" and not (file.suffix == ".db3" and re.search(URI_CHARACTERS, str(file))):
            return file
        if file not in self._stand_ins:
            stand_in = Path(self._scratch.name, f"{len(self._stand_ins)}{_storage_name(file).suffix}")
            if file.suffix == ".zstd":
                decompress_file(file, stand_in)
            else:
                stand_in.symlink_to(file.absolute())
            self._stand_ins[file] = stand_in
        return self._stand_ins[file]

    def _indexed(self, file: Path, wanted: Wanted) -> Iterator[Record]:
        with rosbag1.Reader(file) if self.ros1 else rosbag2.Reader(file) as reader:
            connections = [connection for connection in reader.connections if connection.msgcount]
            names = {c.id: _standard_names(c.topic, c.msgtype) for c in connections}
            self._counts[file] = sum((Counter({names[c.id]: c.msgcount}) for c in connections), Counter())
            if connections := [c for c in connections if wanted(*names[c.id])]:
                for connection, _, data in reader.messages(connections):
                    yield *names[connection.id], data

    def _salvaged(self, file: Path, wanted: Wanted) -> Iterator[Record]:
        counts: Counter[tuple[str, str]] = Counter()
        for topic, kind, data in salvage(file):
            counts[names := _standard_names(topic, kind)] += 1
            if wanted(*names):
                yield *names, data
        self._counts[file] = counts

    def _file_records(self, file: Path, wanted: Wanted) -> Iterator[Record]:
        """By the file's index for as long as that works, and then by reading it from the start."""
        given: Counter[str] = Counter()
        if file not in self._damaged:
            try:
                for record in self._indexed(file, wanted):
                    given[record[0]] += 1
                    yield record
                return
            except Exception as error:  # a damaged file can fail anywhere inside the parser
                self._damaged.add(file)
                self.damage = str(error).rstrip(".") or type(error).__name__
        for record in self._salvaged(file, wanted):
            given[record[0]] -= 1
            if given[record[0]] < 0:
                yield record

    def records(self, wanted: Wanted) -> Iterator[Record]:
        """The messages whose topic and type are `wanted`."""
        for file in self._files:
            if not os.access(file, os.R_OK):
                raise NopaError(f"cannot read {file}: it is missing, or permission is denied")
            yield from self._file_records(self._readable(file), wanted)
        if self.damage and not self.topics:
            raise NopaError(f"{self.path} is not a readable bag: {self.damage}")
        if self.damage:
            self._notes.add("damaged", f"{self.path} is damaged or incomplete ({self.damage}); using what can be read")

    def deserialize(self, record: Record) -> Any:
        topic, kind, data = record
        with suppress(Exception):  # corrupt bytes can fail anywhere inside the generated code
            if self.ros1:
                return self._types.deserialize_ros1(data, kind)
            return self._types.deserialize_cdr(decompress(data) if data[:4] == ZSTD_MAGIC else data, kind)
        raise FrameError("bad_message", f"a message on {topic} is corrupt")
