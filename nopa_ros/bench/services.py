"""A map behind the fusion node's topics and services, with a client in the same process."""

import time
from functools import partial
from statistics import fmean
from typing import Any

from nopa_ros import srv
from nopa_ros.bench.common import Figures, Sample, wall_ms
from nopa_ros.bench.ros import Spinner, private_ros
from nopa_ros.core.errors import NopaError
from nopa_ros.mapper import Mapper
from nopa_ros.ros.follower import GraphFollower
from nopa_ros.ros.node import NopaNode
from nopa_ros.ros.offers.outlet import GraphOutlet

_INPUT_HZ = 10


def _calls_ms(spinner: Spinner, kind: Any, name: str, requests: list[dict[str, Any]]) -> float:
    """The mean time of all but the first."""
    client = spinner.node.create_client(kind, name)
    spinner.wait_for(client.service_is_ready)

    def call(fields: dict[str, Any]) -> None:
        spinner.wait_for((answer := client.call_async(kind.Request(**fields))).done)
        if not answer.result().success:
            raise NopaError(answer.result().message)

    return fmean([wall_ms(call, fields) for fields in requests][1:])


def _between_updates_ms(spinner: Spinner, outlet: GraphOutlet, mapper: Mapper, samples: list[Sample]) -> float:
    follower = GraphFollower(spinner.node)
    spinner.wait_for(lambda: follower.header)
    start_s, first = time.monotonic(), follower.sequence
    for number, (frame, graph) in enumerate(samples, 1):
        mapper.add(frame, graph)
        outlet.changed(frame.stamp_ns)
        outlet.publish()
        spinner.spin(start_s + number / _INPUT_HZ)
    elapsed_s = time.monotonic() - start_s
    spinner.wait_for(lambda: follower.frames_fused == mapper.frames)
    return 1000 * elapsed_s / (follower.sequence - first)


@private_ros()
def time_services(mapper: Mapper, samples: list[Sample], label: str, key: int, texts: tuple[str, ...]) -> Figures:
    """Then it fuses `samples`. `key` is the id of an object that has a photo and a goal."""
    spinner = Spinner(node := NopaNode("bench", config=mapper.config))
    outlet = GraphOutlet(node, partial(mapper.graph, update_floor=False))
    outlet.publish()
    figures = {
        "query by label": _calls_ms(spinner, srv.Query, "query", [{"label": label}] * 3),
        "photo": _calls_ms(spinner, srv.Photo, "photo", [{"id": key}] * 3),
        "goal": _calls_ms(spinner, srv.Goal, "goal", [{"id": key}] * 3),
    }
    if texts:
        requests = [{"text": text, "limit": 10} for text in texts]
        figures["later searches, for the best ten"] = _calls_ms(spinner, srv.Query, "query", requests)
    return figures | {"between a follower's updates": _between_updates_ms(spinner, outlet, mapper, samples)}
