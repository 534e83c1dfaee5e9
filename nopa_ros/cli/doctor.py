"""Examine the installation and a recording, or the live ROS graph, and print the command that will work."""

import argparse
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from nopa_ros.checks import Finding, check_install, ros_is_sourced
from nopa_ros.cli.options import add_settings, read_config
from nopa_ros.core.errors import NopaError

if TYPE_CHECKING:
    from nopa_ros.config import Config
    from nopa_ros.core.frame import Frame
    from nopa_ros.core.tally import Tally
    from nopa_ros.sources.topics import CameraTopics

_SAMPLE = 20
_WRONG_MAP = ("body_frame", "no_odometry")  # notes that let frames through, but misplace them


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", type=Path, nargs="?", help="a recording; without one, the live graph if ROS is sourced"
    )
    parser.add_argument("--seconds", type=float, default=5.0, help="how long to listen to the live graph (default: 5)")
    add_settings(parser, "")


def _launch_line(topics: "CameraTopics", world_frame: str, config: "Config", sim_time: bool) -> str:
    given = {"camera.color_topic": topics.color, "camera.depth_topic": topics.depth}
    given |= {"camera.camera_info_topic": topics.color_info, "world_frame": world_frame}
    words = [f"{name.removeprefix('camera.')}:={value}" for name, value in given.items()]
    for name, value in config.flat(given_only=True).items():
        if name not in given:
            words.append(f"{name}:={','.join(map(str, value)) if isinstance(value, tuple) else value}")
    return shlex.join(["ros2", "launch", "nopa_ros", "nopa.launch.py", *words, *["use_sim_time:=true"] * sim_time])


def _frame_findings(frames: "list[Frame]", drops: "Tally", notes: "Tally", config: "Config") -> Iterator[Finding]:
    from nopa_ros.core.frame import depth_out_of_range

    for cause, message in drops.messages.items():
        yield Finding(drops.counts[cause] < len(frames), f"{drops.counts[cause]} frames dropped ({cause}): {message}")
    yield from (Finding(cause not in _WRONG_MAP, message) for cause, message in notes.messages.items())
    if not frames:
        yield Finding(False, "no frame can be used")
        return
    color, depth = frames[0].camera, frames[0].depth_camera
    yield Finding(
        True, f"{len(frames)} frames read: colour {color.width}x{color.height}, depth {depth.width}x{depth.height}"
    )
    faults = [depth_out_of_range(frame, config.fusion.min_depth_m, config.fusion.max_depth_m) for frame in frames]
    if all(faults):
        yield Finding(False, faults[0])


def _recording(path: Path, config: "Config", commands: list[str]) -> Iterator[Finding]:
    from nopa_ros.sources.bag import BagSource
    from nopa_ros.sources.inputs import open_source

    source = open_source(path, config)
    frames = list(source.frames(limit=_SAMPLE))
    yield Finding(True, f"{path}: {source.length} colour images, in the frame {source.frame_id!r}")
    yield from _frame_findings(frames, source.drops, source.notes, config)
    settings = [word for name, value in config.flat(given_only=True).items() for word in ("--set", f"{name}={value}")]
    commands.append(shlex.join(["nopa", "run", str(path), "-o", "graph.json", *settings]))
    if isinstance(source, BagSource) and not source.bag.ros1:
        commands.append(_launch_line(source.topics, source.frame_id, config, sim_time=True))
        commands.append(shlex.join(["ros2", "bag", "play", "--clock", "100", str(path)]))
    else:
        commands.append(shlex.join(["ros2", "launch", "nopa_ros", "demo.launch.py", f"input:={path}"]))


def _live(config: "Config", seconds: float, commands: list[str]) -> Iterator[Finding]:
    from nopa_ros.ros.probe import probe

    result = probe(config, seconds)
    yield Finding(True, f"live: {result.topics.color} and {result.topics.depth}, in the frame {result.world_frame!r}")
    if not result.frames:
        yield Finding(False, result.stall)
    yield from _frame_findings(result.frames, result.drops, result.notes, config)
    commands.append(_launch_line(result.topics, result.world_frame, config, result.sim_time))


def main(args: argparse.Namespace) -> int:
    import logging

    logging.getLogger("nopa").setLevel(logging.ERROR)  # the findings repeat every warning
    config, commands, faults = read_config(args), list[str](), 0

    def findings() -> Iterator[Finding]:
        yield from check_install()
        try:
            if args.input:
                yield from _recording(args.input, config, commands)
            elif ros_is_sourced():
                yield from _live(config, args.seconds, commands)
        except NopaError as error:
            yield Finding(False, str(error))

    for finding in findings():
        faults += not finding.ok
        print(f"{'ok  ' if finding.ok else 'FAIL'} {finding.text}", flush=True)
    if commands:
        print("\nOnce that is mended, run:" if faults else "\nRun:", *commands, sep="\n  ")
    return int(faults > 0)
