"""Frames written as an ordinary ROS 2 bag."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from nopa_ros.core.errors import NopaError
from nopa_ros.core.files import partial_beside
from nopa_ros.core.frame import Frame
from nopa_ros.sources.bags.reader import DATASET_KEY, URI_CHARACTERS
from nopa_ros.sources.base import Source
from nopa_ros.sources.playback import driver_messages


def _qos(latched: bool) -> Qos:
    durability, unset = QosDurability.TRANSIENT_LOCAL if latched else QosDurability.VOLATILE, QosTime(0, 0)
    reliable, automatic = QosReliability.RELIABLE, QosLiveliness.AUTOMATIC
    return Qos(QosHistory.KEEP_LAST, 10, reliable, durability, unset, unset, automatic, unset, False)


def write_bag(path: Path, source: Source, frames: Iterable[Frame], storage: str = "sqlite3") -> int:
    """Write `frames` of `source` to a new bag, which appears only once it is complete. Returns their count."""
    if path.exists() or path.is_symlink():
        raise NopaError(f"{path} exists; choose a new name for the bag")
    types = get_typestore(Stores.ROS2_JAZZY)

    def make(kind: str, /, **fields: Any) -> Any:
        return types.types[kind](**fields)

    name = re.sub(URI_CHARACTERS, "_", path.name)
    with partial_beside(path.absolute(), folder=True) as folder, tempfile.TemporaryDirectory() as links:
        (plain_folder := Path(links, "partial")).symlink_to(folder)
        # Version 8 writes QoS in the form that Humble reads too.
        writer = Writer(plain_folder / name, version=8, storage_plugin=StoragePlugin[storage.upper()])
        if storage == "mcap":
            writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        if source.dataset:
            writer.set_custom_data(DATASET_KEY, source.dataset)
        connections: dict[str, Connection] = {}
        count, path_sent = 0, None
        with writer:
            for count, frame in enumerate(frames, 1):
                for topic, message in driver_messages(make, frame, source.frame_id, count == 1, path_sent).items():
                    kind = message.__msgtype__
                    if topic not in connections:
                        qos = [_qos(latched=topic == "/tf_static")]
                        connections[topic] = writer.add_connection(
                            topic, kind, typestore=types, offered_qos_profiles=qos
                        )
                    writer.write(connections[topic], frame.stamp_ns, types.serialize_cdr(message, kind))
                path_sent = frame.path
        if not count:
            raise NopaError(f"no frame could be read: {source.drops.commonest()}")
        (folder / name).rename(path)
    return count
