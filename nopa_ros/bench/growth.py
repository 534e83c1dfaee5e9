"""How a frame's cost grows with the map, the number of detections, and the size of the depth image."""

from dataclasses import replace

import cv2
import numpy as np
import torch

from nopa_ros.bench.common import Figures, Sample, looped, milliseconds, one_thread, room_walk
from nopa_ros.config import Config
from nopa_ros.core.frame import Frame
from nopa_ros.core.graph2d import SceneGraph2D
from nopa_ros.core.pacer import GRAPH_SHARE, Pacer
from nopa_ros.fusion.scene_map import SceneMap
from nopa_ros.mapper import Mapper
from nopa_ros.simulation.sensor import lens

_ROOM_SPACING_M = 30


@torch.inference_mode()
def large_map(config: Config, objects: int) -> Mapper:
    """The simulated room's map, with copies of its objects and relations in other rooms, up to `objects`."""
    mapper = Mapper(config)
    for sample in room_walk():
        mapper.add(*sample)
    assert isinstance(mapper.map, SceneMap)
    store, votes = mapper.map.store, mapper.map.votes
    slots = (store.alive & np.isin(store.rows["id"], list(mapper.graph().by_id))).nonzero()[0]
    ballots = dict(votes.ballots)
    for room, start in enumerate(range(len(slots), objects, len(slots)), 1):
        originals, shift = slots[: objects - start], np.array([room % 20, room // 20, 0], np.float32) * _ROOM_SPACING_M
        copies = store.spawn(len(originals), 0)
        new_ids = dict(zip(store.rows["id"][originals].tolist(), store.rows["id"][copies].tolist(), strict=True))
        store.rows[copies], store.votes[copies] = store.rows[originals], store.votes[originals]
        store.rows["id"][copies] = list(new_ids.values())
        store.spheres[:, copies] = store.spheres[:, originals] + np.r_[shift, 0, 0][:, None]
        particles = store.read(originals)
        store.write(copies, particles + particles.new_tensor(shift)[:, None])
        for (subject, target), ballot in ballots.items():
            for predicate, count in ballot.items() if subject in new_ids and target in new_ids else ():
                votes.add(new_ids[subject], new_ids[target], predicate, count)
    return mapper


def _with_snapshots(mapper: Mapper, frames: int) -> tuple[float, float, float]:
    """Milliseconds a frame for fusion alone and with the fusion node's paced snapshots, and seconds between those."""
    mapper.graph()
    pacer, fusing, snapshots = Pacer(GRAPH_SHARE), 0.0, []
    for index, sample in enumerate(looped(room_walk(), frames, mapper.frames)):
        fusing += milliseconds(mapper.add, [sample])[0]
        if pacer.due(now := index / 10, mapper.config.live.publish_rate_hz):
            with pacer.turn(now):
                snapshots.append(milliseconds(mapper.graph, [()])[0])
    return fusing / frames, (fusing + sum(snapshots)) / frames, frames / 10 / len(snapshots)


def _wall_of_boxes(count: int) -> list[Sample]:
    camera, depth_m = lens(640, 480), np.full((480, 640), 3, np.float32)
    boxes = [(x * 64 + 12, y * 48 + 9, x * 64 + 52, y * 48 + 39) for y in range(10) for x in range(10)][:count]
    for x1, y1, x2, y2 in boxes:
        depth_m[y1:y2, x1:x2] = 2.7
    graph = SceneGraph2D.of([f"class {i % 7}" for i in range(count)], [0.9] * count, boxes)
    return [(Frame(0, 1, None, depth_m, camera, camera, np.eye(4)), graph)] * 100


def _resized(samples: list[Sample], width: int, height: int) -> list[Sample]:
    """Depth of another size over the same field of view."""
    camera = samples[0][0].depth_camera
    sx, sy = width / camera.width, height / camera.height
    camera = replace(
        camera,
        width=width,
        height=height,
        fx=camera.fx * sx,
        fy=camera.fy * sy,
        cx=(width - 1) / 2,
        cy=(height - 1) / 2,
    )
    resized = [cv2.resize(frame.depth_m, (width, height), interpolation=cv2.INTER_NEAREST) for frame, _ in samples]
    return [
        (replace(f, depth_m=depth, depth_camera=camera), graph)
        for (f, graph), depth in zip(samples, resized, strict=True)
    ]


def measure(config: Config, full: bool) -> Figures:
    every_frame = config.changed({"fusion.keyframes": False})

    def cost(samples: list[Sample]) -> float:
        return min(float(milliseconds(Mapper(every_frame).add, samples).mean()) for _ in range(3))

    with one_thread():
        small, large = (_with_snapshots(large_map(config, size), 3200 if full else 640) for size in (100, 10_000))
        few, many = cost(_wall_of_boxes(10)), cost(_wall_of_boxes(100))
        vga, full_hd = cost(room_walk()[:60]), cost(_resized(room_walk()[:60], 1920, 1080))
    return {
        "10,000 over 100 objects, fusion": large[0] / small[0],
        "10,000 over 100 objects, with snapshots at 10 Hz input": large[1] / small[1],
        "seconds between snapshots, 100 objects": small[2],
        "seconds between snapshots, 10,000 objects": large[2],
        "100 over 10 detections": many / few,
        "1920x1080 over 640x480 depth": full_hd / vga,
    }
