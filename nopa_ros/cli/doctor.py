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
    from nopa_ros.core.tally import Tally
    from nopa_ros.sources.topics import CameraTopics

_MAX_FRAMES = 3000
_WRONG_MAP = ("body_frame", "no_odometry")  # notes of frames that are misplaced, unless their views agree


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", type=Path, nargs="?", help="a recording; without one, the live graph if ROS is sourced"
    )
    parser.add_argument("--seconds", type=float, default=5.0, help="how long to listen to the live graph (default: 5)")
    add_settings(parser, "detections", "every")


def _given(config: "Config") -> dict[str, str]:
    """The settings that the user gave, as a command line takes them."""
    given = config.flat(given_only=True)
    return {
        name: ",".join(map(str, value)) if isinstance(value, tuple) else str(value) for name, value in given.items()
    }


def _launch_line(topics: "CameraTopics", world_frame: str, config: "Config", sim_time: bool) -> str:
    given = {"camera.color_topic": topics.color, "camera.depth_topic": topics.depth}
    given |= {"camera.camera_info_topic": topics.color_info, "world_frame": world_frame}
    words = [f"{name.removeprefix('camera.')}:={value}" for name, value in given.items()]
    words += [f"{name}:={value}" for name, value in _given(config).items() if name not in given]
    return shlex.join(["ros2", "launch", "nopa_ros", "nopa.launch.py", *words, *["use_sim_time:=true"] * sim_time])


def _note_findings(notes: "Tally", views_agree: bool) -> Iterator[Finding]:
    return (Finding(views_agree or cause not in _WRONG_MAP, message) for cause, message in notes.messages.items())


def _recording(path: Path, config: "Config", commands: list[str]) -> Iterator[Finding]:
    from nopa_ros.cli.sample import Sample
    from nopa_ros.perception.detectors.recorded import RecordedDetector
    from nopa_ros.slam.preview import preview
    from nopa_ros.sources.bags.source import BagSource
    from nopa_ros.sources.inputs import open_source

    source = open_source(path, config)
    yield Finding(True, f"{path}: {source.length} colour images, in the frame {source.frame_id!r}")
    recorded = RecordedDetector.from_file(Path(config.detections).expanduser()) if config.detections else None
    preview(source, config)
    sample = Sample(config, source.drops, recorded, source.pose_advice)
    for frame in source.frames(limit=_MAX_FRAMES):
        if sample.add(frame):
            break
    yield from sample.findings(source.length)
    yield from _note_findings(source.notes, sample.confirmed)
    settings = [word for name, value in _given(config).items() for word in ("--set", f"{name}={value}")]
    commands.append(shlex.join(["nopa", "run", str(path), "-o", "graph.json", *settings]))
    if isinstance(source, BagSource) and not source.bag.ros1:
        launch = _launch_line(source.topics, source.frame_id, config, sim_time=False)
        commands.append(f"{launch} {shlex.quote(f'bag:={path}')}")
    else:
        commands.append(shlex.join(["ros2", "launch", "nopa_ros", "demo.launch.py", f"input:={path}"]))


def _live(config: "Config", seconds: float, commands: list[str]) -> Iterator[Finding]:
    from nopa_ros.cli.sample import Sample
    from nopa_ros.core.tally import Tally
    from nopa_ros.ros.sync.probe import probe

    sample = Sample(config, Tally())
    result = probe(config, seconds, sample.drops, sample.add)
    yield Finding(True, f"live: {result.topics.color} and {result.topics.depth}, in the frame {result.world_frame!r}")
    if not sample.count:
        yield Finding(False, result.stall)
    yield from sample.findings()
    yield from _note_findings(result.notes, sample.confirmed)
    commands.append(_launch_line(result.topics, result.world_frame, config, result.sim_time))


def main(args: argparse.Namespace) -> int:
    import logging

    from nopa_ros.core.weights import weights_of_setting

    logging.getLogger("nopa").setLevel(logging.ERROR)  # the findings repeat every warning
    config, commands, faults = read_config(args), list[str](), 0

    def findings() -> Iterator[Finding]:
        yield from check_install()
        try:
            weights_of_setting(config.weights)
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
