"""Core types to and from messages. Every number is made a Python one here, and arrays cross as whole buffers."""

from array import array
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, Vector3
from sensor_msgs.msg import CompressedImage, Image, PointCloud2, PointField

from nopa_ros import msg
from nopa_ros.core.blobs import unit_embeddings
from nopa_ros.core.errors import FrameError
from nopa_ros.core.floor_plan import Goal, Room
from nopa_ros.core.frame import Frame, SlamPath
from nopa_ros.core.graph import Relation, SceneGraph, SceneObject
from nopa_ros.core.graph2d import USUAL_MIN_SCORE, Relation2D, SceneGraph2D
from nopa_ros.core.look import Look, LookRequest
from nopa_ros.core.tally import Tally
from nopa_ros.outputs.drawing import colored_points
from nopa_ros.sources import playback
from nopa_ros.sources.assemble import stamp_ns, transform_matrix
from nopa_ros.sources.calibration import camera_from_info
from nopa_ros.sources.images import depth_from_message


@cache
def message_class(kind: str) -> Any:
    package, _, name = kind.split("/")
    return getattr(import_module(f"{package}.msg"), name)


def _bytes(data: np.ndarray) -> "array[int]":
    """rclpy checks every element of any other sequence, which takes a second for a large image."""
    result = array("B")
    result.frombytes(data.data)
    return result


def make(kind: str, /, **fields: Any) -> Any:
    for name, value in fields.items():
        if isinstance(value, np.ndarray):
            fields[name] = _bytes(value) if name == "data" else value.tolist() if name == "d" else value
    return message_class(kind)(**fields)


def frame_key(header: Any) -> tuple[str, int, int]:
    """What ties an image, its depth and its detections together."""
    return header.frame_id, header.stamp.sec, header.stamp.nanosec


def frame_to_message(frame: Frame, header: Any, world_frame: str, depth: Any) -> Any:
    message = msg.Frame(
        header=header,
        index=frame.index,
        world_frame=world_frame,
        world_t_camera=playback.transform(make, frame.world_T_camera),
        camera=playback.camera_info(make, header, frame.camera),
        depth_camera=playback.camera_info(make, header, frame.depth_camera),
        depth=depth,
        quarter_turns=frame.quarter_turns,
        corrections=frame.corrections,
    )
    if frame.world_T_odom is not None:
        message.odom_frame, message.world_t_odom = frame.odom_frame, playback.transform(make, frame.world_T_odom)
    if path := frame.path:
        message.path_stamps_ns = array("q", path.stamps_ns.astype(np.int64).tobytes())
        message.path_poses = array("d", np.array([path.world_T_camera, path.odom_T_camera], float).tobytes())
    return message


def frame_from_message(message: Any, notes: Tally) -> Frame:
    depth_m, info = depth_from_message(message.depth, compressed=False), message.camera
    camera = camera_from_info(info, (info.height, info.width), False, notes)
    depth_camera = camera_from_info(message.depth_camera, depth_m.shape, False, notes)
    pose, camera_name = transform_matrix(message.world_t_camera), message.header.frame_id
    extras: dict[str, Any] = {"quarter_turns": message.quarter_turns % 4, "corrections": message.corrections}
    if message.odom_frame:
        extras |= {"odom_frame": message.odom_frame, "world_T_odom": transform_matrix(message.world_t_odom)}
    if len(message.path_stamps_ns):
        extras["path"] = SlamPath(np.array(message.path_stamps_ns), *np.reshape(message.path_poses, (2, -1, 4, 4)))
    return Frame(message.index, stamp_ns(message), None, depth_m, camera, depth_camera, pose, camera_name, **extras)


def _mask_and_embedding_fields(mask: np.ndarray | None, embedding: np.ndarray | None) -> dict[str, Any]:
    fields: dict[str, Any] = {} if embedding is None else {"embedding": array("f", embedding.tolist())}
    if mask is not None:
        fields |= {"mask_height": mask.shape[0], "mask_width": mask.shape[1], "mask": array("B", mask.tobytes())}
    return fields


def _mask_of(message: Any) -> np.ndarray | None:
    if len(message.mask) != message.mask_height * message.mask_width:
        raise FrameError("bad_detections", "a mask must have mask_height times mask_width values")
    return np.array(message.mask, bool).reshape(message.mask_height, -1) if len(message.mask) else None


def _object_2d_to_message(graph: SceneGraph2D, row: int) -> Any:
    mask = None if graph.masks is None else graph.masks[row]
    extras = _mask_and_embedding_fields(mask, None if graph.embeddings is None else graph.embeddings[row])
    return msg.Object2D(label=graph.labels[row], score=float(graph.scores[row]), box=graph.boxes[row], **extras)


def graph_2d_to_message(graph: SceneGraph2D, header: Any) -> Any:
    return msg.SceneGraph2D(
        header=header,
        objects=[_object_2d_to_message(graph, row) for row in range(len(graph.labels))],
        relations=[msg.Relation2D(**relation._asdict()) for relation in graph.relations or ()],
        has_relations=graph.relations is not None,
        selected=True,
        usual_min_score=graph.usual_min_score,
        embedding_model=graph.embedding_model,
    )


def graph_2d_from_message(message: Any) -> SceneGraph2D:
    objects = message.objects
    relations = [Relation2D(r.subject, r.object, r.predicate, r.score) for r in message.relations]
    labels, scores, boxes = ([getattr(item, name) for item in objects] for name in ("label", "score", "box"))
    return SceneGraph2D.of(
        labels,
        scores,
        boxes,
        relations if relations or message.has_relations else None,
        masks=list(map(_mask_of, objects)),
        embeddings=[item.embedding for item in objects if len(item.embedding)] or None,
        embedding_model=message.embedding_model,
        usual_min_score=message.usual_min_score or USUAL_MIN_SCORE,
    )


def look_request_to_message(request: LookRequest) -> Any:
    head = playback.header(make, request.stamp_ns, request.camera_name)
    return msg.LookRequest(
        header=head, object_id=request.object_id, keyframe=request.keyframe, box=np.array(request.box, np.float64)
    )


def look_request_from_message(message: Any) -> LookRequest:
    x1, y1, x2, y2 = map(float, message.box)
    return LookRequest(
        message.object_id, message.keyframe, message.header.frame_id, stamp_ns(message), (x1, y1, x2, y2)
    )


def look_to_message(look: Look) -> Any:
    names = look.names or {}
    return msg.Look(
        request=look_request_to_message(look.request),
        names=list(names),
        probabilities=list(names.values()),
        photo=array("B", look.photo or b""),
        **_mask_and_embedding_fields(look.mask, look.embedding),
    )


def look_from_message(message: Any) -> Look:
    if len(message.names) != len(message.probabilities) or not all(0 <= p <= 1 for p in message.probabilities):
        raise FrameError("bad_look", "each name of a look needs a probability from 0 to 1")
    try:
        embedding = unit_embeddings([message.embedding])[0] if len(message.embedding) else None
    except ValueError as error:
        raise FrameError("bad_look", str(error)) from error
    names = dict(zip(message.names, message.probabilities, strict=True))
    request = look_request_from_message(message.request)
    return Look(request, embedding, names or None, _mask_of(message), bytes(message.photo) or None)


def from_vision_msgs(message: Any) -> Any:
    """A vision_msgs/Detection2DArray as a SceneGraph2D message. Each box takes its best hypothesis."""
    objects = []
    for detection in message.detections:
        if detection.results:
            best = max((result.hypothesis for result in detection.results), key=lambda hypothesis: hypothesis.score)
            centre = np.array([detection.bbox.center.position.x, detection.bbox.center.position.y])
            half = np.array([detection.bbox.size_x, detection.bbox.size_y]) / 2
            box = np.r_[centre - half, centre + half].astype(np.float32)
            objects.append(msg.Object2D(label=best.class_id, score=min(max(best.score, 0.0), 1.0), box=box))
    return msg.SceneGraph2D(header=message.header, objects=objects)


def point(xyz: Any) -> Any:
    return Point(x=xyz[0], y=xyz[1], z=xyz[2])


def pose(position: Sequence[float], orientation: Sequence[float]) -> Any:
    x, y, z, w = map(float, orientation)
    return Pose(position=point(list(map(float, position))), orientation=Quaternion(x=x, y=y, z=z, w=w))


def goal_to_message(goal: Goal, frame_id: str) -> Any:
    """With a stamp of 0, since the last frame's may be older than what Nav2's TF buffer still holds."""
    return PoseStamped(header=playback.header(make, 0, frame_id), pose=pose(*goal))


def box_pose(item: SceneObject) -> Any:
    return pose(item.box.center, item.box.orientation)


def box_size(item: SceneObject) -> Any:
    return Vector3(x=item.box.size[0], y=item.box.size[1], z=item.box.size[2])


def _time(nanoseconds: int) -> Any:
    return Time(sec=nanoseconds // 10**9, nanosec=nanoseconds % 10**9)


def object_to_message(item: SceneObject) -> Any:
    return msg.SceneObject(
        id=item.id,
        label=item.label,
        score=item.score,
        centroid=point(item.centroid),
        pose=box_pose(item),
        size=box_size(item),
        sightings=item.sightings,
        first_seen=_time(item.first_seen_ns),
        last_seen=_time(item.last_seen_ns),
        has_photo=item.photo is not None,
        room=msg.SceneObject.NO_ROOM if item.room is None else int(item.room),
        mount=item.mount,
        confirmed=item.confirmed,
    )


def room_to_message(room: Room) -> Any:
    return msg.Room(
        id=int(room.id),
        label=room.label,
        polygon=list(map(point, room.polygon.astype(float).tolist())),
        storey=int(room.storey),
        neighbors=list(map(int, room.neighbors)),
    )


def jpeg_message(jpeg: bytes, header: Any) -> Any:
    return CompressedImage(header=header, format="bgr8; jpeg compressed bgr8", data=array("B", jpeg))


def relation_to_message(relation: Relation) -> Any:
    return msg.Relation(**relation._asdict())


def _cloud(table: np.ndarray, kinds: dict[str, int], header: Any) -> Any:
    """Each row of the table is a point, with four bytes for each of its fields."""
    fields = [
        PointField(name=name, offset=4 * i, datatype=kind, count=1) for i, (name, kind) in enumerate(kinds.items())
    ]
    layout = {"height": 1, "width": len(table), "point_step": 4 * len(kinds), "row_step": table.nbytes}
    return PointCloud2(
        header=header, fields=fields, data=_bytes(table.reshape(-1).view(np.uint8)), is_dense=True, **layout
    )


def point_cloud(points: np.ndarray, header: Any) -> Any:
    return _cloud(points.astype("<f4"), dict.fromkeys("xyz", PointField.FLOAT32), header)


def particle_cloud(graph: SceneGraph, header: Any) -> Any:
    """x, y, z, rgb and the object's id for every particle."""
    points, colors, ids = colored_points(graph.objects)
    table = np.empty((len(points), 5), "<u4")
    table[:, :3], table[:, 4] = points.astype("<f4").view("<u4"), ids
    table[:, 3] = colors @ np.array([1 << 16, 1 << 8, 1], np.uint32)
    return _cloud(table, dict.fromkeys(("x", "y", "z", "rgb"), PointField.FLOAT32) | {"id": PointField.UINT32}, header)


def mask_image(mask: np.ndarray, header: Any) -> Any:
    height, width = mask.shape
    data = _bytes(mask.ravel() * np.uint8(255))
    return Image(header=header, height=height, width=width, step=width, encoding="mono8", data=data)
