"""A saved map or a graph.json in RViz, with no camera."""

from typing import Any

from launch import LaunchDescription
from launch.actions import OpaqueFunction, RegisterEventHandler
from launch.event_handlers import OnProcessIO

from nopa_ros.ros import launching

ARGUMENTS = {
    "graph": ("latest", "A graph.json, or a saved map: its path, its name, or latest."),
    "world_frame": ("", "RViz's fixed frame. Empty takes the graph's own, turned upright if need be."),
    "namespace": ("", "Put everything under /NAMESPACE/nopa."),
    "rviz": (launching.rviz_default(), "Start RViz. Closing it ends the launch."),
}


def _nodes(context: Any) -> list[Any]:
    given = context.launch_configurations
    names = ("graph", "map.folder", "up_axis", "world_frame", "live.moveit_topic", "look.embedder")
    settings = {name: given.get(name, "") for name in names}
    if not launching.switch(context, "rviz"):
        return [launching.node(context, "show_node", "show", settings, respawn=False)]

    # Only the node can read the graph, so it writes RViz's configuration, and then logs a line.
    config = launching.scratch_folder() / "nopa.rviz"
    settings |= {"rviz_config": str(config), "view_frame": launching.view_frame(context)}
    show = launching.node(context, "show_node", "show", settings, respawn=False)
    waiting = [launching.rviz(context, config, launching.end_with_rviz)]

    def start_rviz(_: Any) -> Any:
        return waiting.pop() if waiting and config.exists() else None

    return [RegisterEventHandler(OnProcessIO(target_action=show, on_stdout=start_rviz, on_stderr=start_rviz)), show]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*launching.declare(ARGUMENTS), OpaqueFunction(function=_nodes)])
