"""The services that only read the graph: query, describe, photo and goal."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup

from nopa_ros import srv
from nopa_ros.core.graph import SceneGraph, SceneObject
from nopa_ros.questions.goals import stands
from nopa_ros.questions.query import photo_of
from nopa_ros.questions.search import ask
from nopa_ros.questions.text import describe
from nopa_ros.questions.ways import DEFAULT_RADIUS_M
from nopa_ros.ros import messages
from nopa_ros.ros.awaiting import MODEL_THREAD, explained, in_background
from nopa_ros.ros.feed import Current
from nopa_ros.ros.node import NopaNode
from nopa_ros.sources.images import color_from_message

#: Takes the graph, its header and a request, and gives the fields of the response.
_Work = Callable[[SceneGraph, Any, Any], dict[str, Any]]


def _xyz(point: Any) -> tuple[float, float, float]:
    return point.x, point.y, point.z


def _describe(graph: SceneGraph, _: Any, request: Any) -> dict[str, Any]:
    return {"text": describe(graph, request.max_chars or None, request.room or None)}


def _photo(graph: SceneGraph, head: Any, request: Any) -> dict[str, Any]:
    return {"photo": messages.jpeg_message(photo_of(graph, request.id), head)}


def _goal(graph: SceneGraph, _: Any, request: Any) -> dict[str, Any]:
    start = _xyz(request.start) if request.use_start else None
    best, *others = stands(graph, request.id, request.radius or DEFAULT_RADIUS_M, start, request.reach or None)
    item = graph.lookup(request.id)
    return {
        "message": "" if item and item.confirmed else f"object {request.id} is in doubt, and may not be there",
        "pose": messages.goal_to_message(best.pose, graph.frame_id),
        "distance": best.distance_m,
        "others": [messages.goal_to_message(other.pose, graph.frame_id) for other in others],
        "other_distances": [other.distance_m for other in others],
    }


class Questions:
    def __init__(
        self, node: NopaNode, current: Current, convert: Callable[[SceneObject], Any], fuller: Callable[[], SceneGraph]
    ) -> None:
        """`convert` gives an object's message, and `fuller` the graph for an id that the current one lacks."""
        self._fuller = fuller
        self._node, self._current, self._convert = node, current, convert
        # A search by description may have to load a model, which no other question waits for.
        self._searcher, self._worker = MODEL_THREAD, ThreadPoolExecutor(1, "questions")
        services: list[tuple[Any, str, _Work]] = [
            (srv.Query, "query", self._query),
            (srv.Describe, "describe", _describe),
            (srv.Photo, "photo", _photo),
            (srv.Goal, "goal", _goal),
        ]
        for kind, name, work in services:
            # In the node's own group, a question that awaits its answer would hold up every other callback.
            node.create_service(kind, name, self._callback(work), callback_group=ReentrantCallbackGroup())

    def _callback(self, work: _Work) -> Callable[[Any, Any], Any]:
        async def respond(request: Any, response: Any) -> Any:
            graph, head = self._current()
            is_search = isinstance(request, srv.Query.Request) and (request.text or request.image.data)
            pool = self._searcher if is_search else self._worker
            if getattr(request, "use_id", hasattr(request, "id")) and graph.lookup(request.id) is None:
                graph = self._fuller()
            try:
                fields = await in_background(self._node, pool, partial(work, graph, head, request))
            except Exception as error:
                response.message = explained(error)
                return response
            return type(response)(success=True, **fields)

        return respond

    def _query(self, graph: SceneGraph, head: Any, request: Any) -> dict[str, Any]:
        names = ("text", "room", "within", "relation", "to", "of", "limit")
        conditions = {name: getattr(request, name) or None for name in names}
        conditions["near"] = _xyz(request.near) if request.use_near else None
        conditions["id"] = request.id if request.use_id else None
        conditions["image"] = color_from_message(request.image, compressed=True) if request.image.data else None
        answer = ask(graph, request.label, embedder=self._node.config.look.embedder, **conditions)
        rooms = {item.room for item in (*answer.objects, *answer.related)}
        return {
            "header": head,
            "message": answer.why_empty,
            "understood": answer.understood,
            "not_understood": list(answer.not_understood),
            "reply": answer.reply,
            "objects": list(map(self._convert, answer.objects)),
            "related": list(map(self._convert, answer.related)),
            "relations": list(map(messages.relation_to_message, answer.relations)),
            "rooms": [messages.room_to_message(room) for room in graph.rooms if room.id in rooms],
        }
