"""Simulated rooms written as a data set in the ReplicaSSG layout."""

import json
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from plyfile import PlyData, PlyElement

from nopa_ros.core.camera import Camera
from nopa_ros.core.errors import NopaError
from nopa_ros.evaluation.dataset import Truth
from nopa_ros.perception.detectors.recorded import detections_line
from nopa_ros.simulation.room import FURNITURE, PREDICATES, THINGS, Place, Room
from nopa_ros.simulation.sensor import NO_JITTER, Jitter, Sensor


def room_truth(room: Place) -> Truth:
    labels = {key: item.label for key, item in room.items.items() if item.label in THINGS}
    surfaces = {key: np.vstack([solid.surface(0.025) for solid in room.items[key].solids]) for key in labels}
    ids = np.concatenate([np.full(len(points), key) for key, points in surfaces.items()])
    relations = [relation for relation in room.relations if labels.keys() >= set(relation[:2])]
    return Truth(labels, relations, np.vstack(list(surfaces.values())), ids)


def _info(camera: Camera) -> str:
    intrinsics = np.eye(4)
    intrinsics[:3, :3] = camera.matrix
    lines = ["m_depthShift = 1000"]
    for kind in ("color", "depth"):
        lines += [f"m_{kind}Width = {camera.width}", f"m_{kind}Height = {camera.height}"]
        lines += [f"m_calibration{kind.title()}Intrinsic = {' '.join(map(str, intrinsics.ravel().tolist()))}"]
    return "\n".join(lines) + "\n"


def _write_scan(folder: Path, sensor: Sensor, frames: int) -> Truth:
    sequence = folder / "sequence"
    sequence.mkdir(parents=True)
    (sequence / "_info.txt").write_text(_info(sensor.camera))
    with (
        (folder / "detections.noisy.jsonl").open("wb") as noisy,
        (folder / "detections.exact.jsonl").open("wb") as exact,
    ):
        for index in range(frames):
            pose, stem = sensor.room.pose(index / frames), sequence / f"frame-{index:06d}"
            depth, ids = sensor.render(pose)
            frame = sensor.sense(index, pose, depth, ids)
            assert frame.color is not None
            color, millimetres = frame.color[..., ::-1], np.rint(frame.depth_m * 1000).astype(np.uint16)
            for suffix, pixels in ((".color.jpg", color), (".depth.pgm", millimetres)):
                stem.with_suffix(suffix).write_bytes(cv2.imencode(suffix[-4:], pixels)[1].tobytes())
            np.savetxt(stem.with_suffix(".pose.txt"), frame.world_T_camera, "%.9f")
            for stream in (noisy, exact):
                stream.write(detections_line(index, frame.stamp_ns, sensor.detect(ids, stream is noisy)))
    truth = room_truth(sensor.room)
    columns = [*truth.points.T.astype(np.float32), truth.point_ids.astype(np.uint16)]
    vertices = PlyElement.describe(np.rec.fromarrays(columns, names="x,y,z,objectId"), "vertex")  # type: ignore[call-overload]
    PlyData([vertices]).write(folder / "labels.instances.annotated.v2.ply")
    return truth


def write_dataset(
    root: Path, seeds: Sequence[int], frames: int, camera: Camera | None = None, jitter: Jitter = NO_JITTER
) -> list[Path]:
    """One scan, `room_SEED`, for each seed, with exact and noisy detections. Returns the scans' folders."""
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise NopaError(f"{root} exists; choose a new or empty folder")
    folders = {seed: root / "data" / f"room_{seed}" for seed in seeds}
    truths = {
        folder.name: _write_scan(folder, Sensor(Room(seed), camera, seed=seed, jitter=jitter), frames)
        for seed, folder in folders.items()
    }
    objects = [
        {"scan": scan, "objects": [{"id": str(key), "label": label} for key, label in truth.labels.items()]}
        for scan, truth in truths.items()
    ]
    relations = [
        {"scan": scan, "relationships": [[s, o, PREDICATES.index(p), p] for s, o, p in truth.relations]}
        for scan, truth in truths.items()
    ]
    names = {"Replica2VisualGenome": {label: label for label in FURNITURE}}
    names |= {"VisualGenome_list": list(FURNITURE), "VisualGenome_rel": PREDICATES}  # type: ignore[dict-item]
    meta = root / "ReplicaSSG"
    meta.mkdir()
    (meta / "objects.json").write_text(json.dumps({"scans": objects}))
    (meta / "relationships.json").write_text(json.dumps({"scans": relations}))
    (meta / "replica_to_visual_genome.json").write_text(json.dumps(names))
    (meta / "test_scans.txt").write_text("\n".join(truths) + "\n")
    return list(folders.values())
