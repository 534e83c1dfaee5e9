"""Publishes a saved map or a graph.json, and answers queries about it, with no camera."""

from dataclasses import replace
from pathlib import Path

from nopa_ros.core.pose import level_frame
from nopa_ros.graphs import load_graph
from nopa_ros.ros.node import NopaNode
from nopa_ros.ros.offers.outlet import GraphOutlet
from nopa_ros.ros.rviz.rviz_config import write_config
from nopa_ros.ros.rviz.view import centroids_of, fit_view
from nopa_ros.storage.map_folder import LATEST, MapFolder


class ShowNode(NopaNode):
    """With the parameter `rviz_config`, it writes to that path a configuration of RViz that suits the graph."""

    uses = ("map.folder", "up_axis", "world_frame")

    def __init__(self) -> None:
        super().__init__("show", {"graph": LATEST, "rviz_config": ""})
        name = self.own["graph"]
        path = Path(name).expanduser()
        graph = load_graph(path if "/" in name or path.is_file() else MapFolder(self.config.map.folder).existing(name))
        if self.config.up_axis != "auto":  # Not every graph.json says which way is up.
            graph = replace(graph, up=tuple(level_frame(self.config.up_axis)[:, 2]))
        if rviz_config := self.own["rviz_config"]:
            view, view_frame = fit_view(graph, centroids_of(graph)), self.own["view_frame"]
            fixed_frame = self.config.world_frame or (graph.frame_id if view.suits_world else view_frame)
            write_config(Path(rviz_config), fixed_frame, view_frame, view.distance_m, detections=False)
        self.get_logger().info(f"showing {len(graph.objects)} objects in the frame {graph.frame_id!r}")
        self._outlet = GraphOutlet(self, lambda: graph)
