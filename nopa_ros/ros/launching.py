"""What the launch files share. `ros2 launch` runs under the system's Python, so this imports no pip dependency."""

import os
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from nopa_ros.ros.process import SETUP_ERROR


def share(*parts: str) -> Path:
    return Path(get_package_share_directory("nopa_ros")).joinpath(*parts)


def transport_environment() -> dict[str, str]:
    """Our Fast DDS profile, unless the user has one. Other middlewares ignore it."""
    names = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
    if any(map(os.environ.get, names)) or Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        return {}
    return dict.fromkeys(names, str(share("config", "fastdds.xml")))


def declare(arguments: dict[str, tuple[str, str]]) -> list[Any]:
    """From name to (default, description)."""
    return [
        DeclareLaunchArgument(name, default_value=value, description=text) for name, (value, text) in arguments.items()
    ]


def switch(context: Any, name: str) -> bool:
    if (value := context.launch_configurations[name].lower()) not in ("true", "false", "1", "0"):
        raise ValueError(f"{name}:= takes true or false, not {value!r}")
    return value in ("true", "1")


def _stop_if_misconfigured(event: Any, context: Any) -> Any:
    if event.returncode == SETUP_ERROR and not context.is_shutdown:
        # Raising, unlike a Shutdown action, makes `ros2 launch` exit with an error.
        raise RuntimeError(f"{event.process_name} cannot run; the reason is above")
    return None


def node(context: Any, executable: str, name: str | None, settings: dict[str, str], respawn: bool = True) -> Any:
    """Settings go as text, which the node parses: launch would read `1e3` or `on` as something else."""
    values: dict[Any, Any] = {key: ParameterValue(value, value_type=str) for key, value in settings.items() if value}
    sim_time = "use_sim_time" in context.launch_configurations and switch(context, "use_sim_time")
    return Node(
        package="nopa_ros",
        executable=executable,
        name=name,
        namespace=f"{context.launch_configurations['namespace'].rstrip('/')}/nopa".lstrip("/"),
        parameters=[{**values, "use_sim_time": sim_time}],
        additional_env=transport_environment(),
        output="screen",
        respawn=respawn,
        respawn_delay=1.0,
        sigterm_timeout="30",  # time to save a large map
        on_exit=_stop_if_misconfigured,
    )


def rviz(context: Any, fixed_frame: str) -> list[Any]:
    if not switch(context, "rviz"):
        return []
    sim_time = "use_sim_time" in context.launch_configurations and switch(context, "use_sim_time")
    return [
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=context.launch_configurations["namespace"],
            arguments=["-d", str(share("rviz", "nopa.rviz")), "-f", fixed_frame.lstrip("/") or "map"],
            parameters=[{"use_sim_time": sim_time}],
        )
    ]


def rviz_default() -> str:
    """On where there is both a screen and RViz."""
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    installed = any((Path(prefix) / "lib" / "rviz2").is_dir() for prefix in prefixes)
    return str(installed and bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))).lower()
