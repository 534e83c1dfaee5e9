"""The nodes with a camera that stands still."""

from itertools import count

from live import need_full_ros, summary

import pytest
from rig import PERIOD_NS, START_NS, VGA, Rig, write_bag

need_full_ros()
from std_srvs.srv import Trigger  # noqa: E402

from nopa_ros import load_config, run  # noqa: E402
from nopa_ros.perception.detectors.recorded import detections_line  # noqa: E402
from nopa_ros.ros.messages import make  # noqa: E402
from nopa_ros.ros.node import LATCHED  # noqa: E402

SMALL = Rig(camera=VGA.fitted_to(160, 120))
FRAME_NS = 50_000_000


def test_the_nodes_rest_without_a_complaint_and_wake_for_a_reset(robot):
    indices = count()

    def step():
        for topic, message in SMALL.messages(make, START_NS + next(indices) * FRAME_NS).items():
            robot.publisher(type(message), topic, LATCHED if "static" in topic else 10).publish(message)
        robot.spin(FRAME_NS / 1e9)

    def until(condition):
        return robot.until(condition, 90, step)

    def counted(name):
        return int(robot.status("sync").get(name, 0))

    def rests():
        sent, passed_over = counted("sent"), counted("passed_over")
        until(lambda: counted("passed_over") > passed_over + 100)  # For longer than it takes to be called stalled.
        return counted("sent") == sent and all(
            robot.status(name)["message"] == "ok" for name in ("sync", "detector", "fusion")
        )

    launch = robot.launch("nopa.launch.py", {"detections": SMALL.write_detections(robot.folder / "d", 9000, FRAME_NS)})
    until(lambda: robot.graphs and robot.graphs[-1].objects)
    until(rests)
    assert robot.graphs[-1].frames_fused > counted("sent") + 50

    sent = counted("sent")
    assert robot.call(Trigger, "/nopa/reset").success
    until(lambda: counted("sent") > sent + 3 and robot.graphs[-1].objects)
    until(rests)
    robot.until(lambda: "no images on" in robot.status("sync")["message"])
    assert launch.stop() == 0


@pytest.mark.parametrize("recorded_by_a_run", [False, True])
def test_a_replay_passes_over_the_same_frames_as_a_run(robot, recorded_by_a_run):
    bag, lines = write_bag(robot.folder / "bag", [SMALL], 30), robot.folder / "d.jsonl"
    if recorded_by_a_run:
        stamps = [START_NS + index * PERIOD_NS for index in range(30)]
        lines.write_bytes(
            b"".join(detections_line(i, stamps[i], SMALL.detections, stamps[i + 5]) for i in range(0, 30, 6))
        )
    else:
        SMALL.write_detections(lines, 30)
    settings = {"detections": str(lines), "camera.select": "auto" if recorded_by_a_run else "on"}
    offline = run(bag, load_config(settings))
    assert offline.stats["frames_passed_over"] == (25 if recorded_by_a_run else 22)
    launch = robot.launch("demo.launch.py", {"input": bag, "rate": 9, **settings})
    assert summary(robot.graph(30)) == summary(offline)
    robot.until(lambda: "finished after 30 frames" in launch.log)
    assert launch.stop() == 0 and "dropped" not in launch.log
