"""The sync, detector and fusion nodes. Any setting is an argument too, by its dotted name: fusion.max_depth_m:=6"""

from typing import Any

import yaml
from launch import LaunchDescription
from launch.actions import OpaqueFunction

from nopa_ros.ros import launching
from nopa_ros.ros.rviz.rviz_config import write_config
from nopa_ros.storage.map_folder import new_run_name

#: argument: (the setting that it sets, description). Empty leaves the setting to params_file, or at its default.
SETTINGS = {
    "color_topic": (
        "camera.color_topic",
        "Colour images; a /compressed suffix picks that transport. Empty finds them.",
    ),
    "depth_topic": ("camera.depth_topic", "Depth images; a /compressedDepth suffix picks that transport."),
    "camera_info_topic": ("camera.camera_info_topic", "The colour calibration. Empty takes the one beside the images."),
    "world_frame": ("world_frame", "The TF frame that the graph is built in. Empty is map."),
    "up_axis": ("up_axis", "The world frame's axis that points up, or auto."),
    "model": ("model", "A Hugging Face detector, or an RT-DETR-EGTR checkpoint."),
    "detections": ("detections", "A file of recorded detections, in place of the model."),
    "device": ("device", "auto, cpu or cuda."),
    "effort": ("effort", "auto, usual or high."),
    "weights": ("weights", "A file of `nopa fit`."),
    "preset": ("preset", "default or paper."),
    "seed": ("seed", "The seed of fusion's sampling."),
    "resume": ("map.resume", "A saved map to carry on from: its name, its path, or latest."),
    "drop_frames": ("live.drop_frames", "false keeps every frame for a slow detector. It is false with bag."),
    "params_file": ("params_file", "A YAML file of settings; config/nopa.yaml lists them all."),
}
OTHERS = {
    "bag": ("", "A ROS 2 bag to play, as fast as the nodes take it and no faster than rate."),
    "rate": ("1", "Speed of the bag."),
    "camera": ("", "A driver's usual topics: realsense, zed, oak or gazebo."),
    "cameras": ("", "Several cameras for one map, by their topics' namespaces: /front,/rear"),
    "nodes": ("sync,detector,fusion", "The nodes to run on this machine."),
    "one_process": ("false", "Run the three nodes in one process: a few ms less latency, but they fail together."),
    "namespace": ("", "Put everything under /NAMESPACE/nopa."),
    "use_sim_time": ("false", "Use /clock. It is true with bag."),
    "rviz": ("false", "Also start RViz."),
}


def _listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _camera_preset(name: str) -> dict[str, str]:
    presets = {path.stem: path for path in launching.share("config", "cameras").glob("*.yaml")}
    if name and name not in presets:
        raise ValueError(f"camera:= takes one of {', '.join(sorted(presets))}, not {name!r}")
    return yaml.safe_load(presets[name].read_text()) if name else {}


def _rviz(context: Any, fusion_is_here: bool) -> Any:
    """On a robot the fixed frame is the world frame, if that is known to have z up. A recording's may lie any way."""
    given, config = context.launch_configurations, launching.scratch_folder() / "nopa.rviz"
    world_frame, view_frame = given["world_frame"] or "map", launching.view_frame(context)
    replayed = "replayed" in given  # demo.launch.py sets it.
    world_is_known = given["world_frame"] or not given["params_file"]
    world_suits = world_is_known and given["up_axis"] in ("", "auto", "z") and not (given["bag"] or replayed)
    if fusion_is_here:
        write_config(config, world_frame if world_suits else view_frame, view_frame)
    else:  # Nothing places the view frame.
        write_config(config, world_frame, world_frame)
    return launching.rviz(context, config, launching.end_with_rviz if replayed else None)


def _nodes(context: Any) -> list[Any]:
    given = context.launch_configurations
    roles, cameras = _listed(given["nodes"]), _listed(given["cameras"])
    if not roles or set(roles) - {"sync", "detector", "fusion"}:
        raise ValueError(f"nodes:= takes some of sync, detector and fusion, not {given['nodes']!r}")
    settings = _camera_preset(given["camera"]) | {name: value for name, value in given.items() if "." in name}
    settings |= {setting: given[name] for name, (setting, _) in SETTINGS.items() if given[name]}
    if cameras and any(name.startswith("camera.") and name.endswith("_topic") for name in settings):
        raise ValueError("cameras:= finds each camera's topics itself; leave out camera:= and the topic arguments")
    # The name outlives the process, so a respawned fusion node finds its own last save.
    settings["run_name"] = new_run_name()
    syncs = {f"sync_{number}": {"camera.namespace": camera} for number, camera in enumerate(cameras, 1)} or {"sync": {}}
    actions = []
    if given["bag"]:
        given["use_sim_time"] = "true"
        settings.setdefault("live.drop_frames", "false")
        own = {"bag": given["bag"], "rate": given["rate"], "sync_nodes": ",".join(syncs)}
        actions.append(launching.node(context, "player_node", "player", own, respawn=False))
    if launching.switch(context, "rviz"):
        settings["view_frame"] = launching.view_frame(context)
        actions.append(_rviz(context, "fusion" in roles))
    if launching.switch(context, "one_process"):
        if cameras or len(set(roles)) < 3:
            raise ValueError("one_process:= runs all three nodes for one camera; leave out nodes:= and cameras:=")
        return [*actions, launching.node(context, "all_nodes", None, settings)]
    if "sync" in roles:
        actions += [launching.node(context, "sync_node", name, settings | own) for name, own in syncs.items()]
    if "detector" in roles:
        actions.append(launching.node(context, "detector_node", "detector", settings))
    if "fusion" in roles:
        actions.append(launching.node(context, "fusion_node", "fusion", settings))
    return actions


def generate_launch_description() -> LaunchDescription:
    arguments = {name: ("", text) for name, (_, text) in SETTINGS.items()} | OTHERS
    return LaunchDescription([*launching.declare(arguments), OpaqueFunction(function=_nodes)])
