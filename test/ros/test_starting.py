"""What a node says before it runs."""

import os
import time
from contextlib import closing

from live import PREFIX

from diagnostic_msgs.msg import DiagnosticArray

from nopa_ros.core.activity import activity
from nopa_ros.core.files import locked
from nopa_ros.fusion.compiled import loops_folder
from nopa_ros.ros import starting


def test_a_node_that_waits_for_the_compiler_says_so_under_its_own_name(robot, tmp_path):
    (folder := tmp_path / loops_folder().name).mkdir()
    heard = robot.listen(DiagnosticArray, "/r2/health")
    rules = ["-r", "__ns:=/r2/nopa", "-r", "__node:=mapper", "-r", "/diagnostics:=/r2/health"]
    with locked(folder):  # As another process would, while it compiles.
        node = robot.start(
            *(PREFIX / "lib/nopa_ros/fusion_node", "--ros-args", *rules, "-p", f"map.folder:={tmp_path}"),
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        )
        robot.until(lambda: heard and "starting: compiling fusion; this happens once" in heard[-1].status[0].message)
        assert {report.status[0].name for report in heard} == {"/r2/nopa/mapper"}
        assert node.log.index("importing the libraries") < node.log.index("compiling fusion") and node.stop() == 0


def test_a_node_inside_a_long_step_is_spoken_for(robot, monkeypatch):
    def message():
        return robot.status("subject")["message"]

    monkeypatch.setattr(starting, "reported_at_s", {})  # Other tests have a node of this name.
    with closing(starting.StandIn(["subject"])):
        robot.until(lambda: message() == "starting")
        monkeypatch.setitem(starting.reported_at_s, "/nopa/subject", time.monotonic() - 30)
        robot.until(lambda: message().startswith("busy: one step has taken"))
        with activity("exporting"):
            robot.until(lambda: message() == "starting: exporting")
            starting.reported_at_s["/nopa/subject"] = time.monotonic() + 60
            robot.spin(0.6)
            robot.health.clear()
            robot.spin(0.6)
            assert not message()
