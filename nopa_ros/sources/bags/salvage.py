"""Messages from a bag file whose index is missing or damaged, read from its start for as far as it goes."""

import io
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from mcap.records import Channel, Chunk, Message, Schema
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags.rosbag1.reader import Header, RecordType, decompressors, read_uint32
from rosbags.typesys.msg import normalize_msgtype

from nopa_ros.core.errors import MAX_FILE_BYTES

Record = tuple[str, str, bytes]  #: topic, message type, serialised message
log = logging.getLogger("nopa")


def _mcap(path: Path) -> Iterator[Record]:
    schemas: dict[int, str] = {}
    channels: dict[int, Channel] = {}
    with path.open("rb") as stream:
        for outer in StreamReader(stream, emit_chunks=True, record_size_limit=MAX_FILE_BYTES).records:
            try:
                records = breakup_chunk(outer, validate_crc=True) if isinstance(outer, Chunk) else [outer]
            except Exception as error:  # each compression library has its own
                log.debug("%s: skipped a chunk: %s", path, error)
                continue
            for record in records:
                if isinstance(record, Schema):
                    schemas[record.id] = record.name
                elif isinstance(record, Channel):
                    channels[record.id] = record
                elif isinstance(record, Message) and (channel := channels.get(record.channel_id)):
                    yield channel.topic, schemas.get(channel.schema_id, ""), record.data


def _sqlite(path: Path) -> Iterator[Record]:
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as database:
        database.execute("PRAGMA writable_schema=ON")  # lets SQLite read a file that is shorter than its header says
        topics = {key: (name, kind) for key, name, kind in database.execute("SELECT id, name, type FROM topics")}
        for key, data in database.execute("SELECT topic_id, data FROM messages ORDER BY id"):
            yield *topics[key], data


def _ros1_records(stream: BinaryIO, topics: dict[int, tuple[str, str]]) -> Iterator[Record]:
    while stream.read(1):
        stream.seek(-1, io.SEEK_CUR)
        header, size = Header.read(stream), read_uint32(stream)
        data, kind = stream.read(min(size, MAX_FILE_BYTES)), header.get_uint8("op")
        if kind == RecordType.CHUNK:  # one that was still open has size 0, and its records follow it
            if data:
                yield from _ros1_records(io.BytesIO(decompressors[header.get_string("compression")](data)), topics)
        elif kind == RecordType.CONNECTION:
            message_type = Header.read(io.BytesIO(size.to_bytes(4, "little") + data)).get_string("type")
            topics[header.get_uint32("conn")] = header.get_string("topic"), normalize_msgtype(message_type)
        elif kind == RecordType.MSGDATA and len(data) == size:
            yield *topics[header.get_uint32("conn")], data


def _ros1(path: Path) -> Iterator[Record]:
    with path.open("rb") as stream:
        if stream.readline(20).startswith(b"#ROSBAG V2.0"):
            yield from _ros1_records(stream, {})


def salvage(path: Path) -> Iterator[Record]:
    try:
        yield from {".mcap": _mcap, ".db3": _sqlite}.get(path.suffix, _ros1)(path)
    except Exception as error:  # the file ends here, in whatever way its parser says so
        log.debug("%s ends early: %r", path, error)
