"""Which TF topics are those of the camera's robot, in a bag that may hold several robots with the same frame names."""

from collections import defaultdict
from contextlib import suppress
from itertools import groupby
from os.path import commonpath
from pathlib import PurePosixPath

from nopa_ros.core.errors import FrameError
from nopa_ros.core.tally import Tally
from nopa_ros.sources.assemble import transform_parts
from nopa_ros.sources.bags.reader import BagReader
from nopa_ros.sources.topics import TF

#: By child frame: the parent and the pose of a static transform, or None for one that moves.
_Links = dict[str, tuple[str, tuple[float, ...]] | None]


def _namespace(topic: str) -> PurePosixPath:
    return PurePosixPath(topic).parent


def _links_by_namespace(bag: BagReader) -> dict[PurePosixPath, _Links]:
    links = defaultdict[PurePosixPath, _Links](dict)
    for record in bag.records(lambda _, kind: kind == TF):
        with suppress(FrameError):
            for item in bag.deserialize(record).transforms:
                value = item.header.frame_id.lstrip("/"), transform_parts(item.transform)
                is_static = record[0].endswith("tf_static")
                links[_namespace(record[0])][item.child_frame_id.lstrip("/")] = value if is_static else None
    return links


def _are_rivals(a: _Links, b: _Links) -> bool:
    return any(a[child] is None or a[child] != b[child] for child in a.keys() & b.keys())


def own_tf_topics(bag: BagReader, camera_topic: str, notes: Tally) -> set[str]:
    """All but those of a namespace that places a frame which a namespace nearer to the camera places too."""
    topics = {topic for topic, kind in bag.topics.items() if kind == TF}
    if len(set(map(_namespace, topics))) < 2:
        return topics

    def nearness(namespace: PurePosixPath) -> tuple[int, bool]:
        shared = PurePosixPath(commonpath([namespace, camera_topic]))
        return len(shared.parts), shared == namespace

    links, own = _links_by_namespace(bag), list[PurePosixPath]()
    for _, equally_near in groupby(sorted(links, key=nearness, reverse=True), nearness):
        added = [name for name in equally_near if not any(_are_rivals(links[name], links[other]) for other in own)]
        if rivals := sorted(str(a) for a in added if any(_are_rivals(links[a], links[b]) for b in added if b != a)):
            notes.add(
                "several_robots",
                f"the TF under {' and under '.join(rivals)} has the same frames, and {camera_topic} is under none of "
                "them; if it is on one of those robots, remove the others' TF from the bag (ros2 bag convert)",
            )
        own += added
    return {topic for topic in topics if _namespace(topic) in own}
