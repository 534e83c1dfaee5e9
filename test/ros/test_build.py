import os
import subprocess

from live import PREFIX

import pytest
from support import ROOT

CHECK = "import nopa_ros.msg, nopa_ros.ros.messages; print(nopa_ros.Relation.__name__, nopa_ros.__file__)"


@pytest.mark.parametrize("flags", [[], ["--symlink-install"]])
def test_a_clean_build_gives_messages_nodes_and_the_command(tmp_path, flags):
    """Also from inside the source folder, whose nopa_ros must not hide the generated messages."""
    env = {
        name: ":".join(part for part in value.split(":") if not part.startswith(str(PREFIX.parent)))
        if "PATH" in name
        else value
        for name, value in os.environ.items()
    }
    build = subprocess.run(
        ["colcon", "build", "--base-paths", ROOT, *flags], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert build.returncode == 0, build.stdout[-3000:] + build.stderr[-3000:]
    script = (
        f'. install/local_setup.bash && python3 -c "{CHECK}" && nopa --version && cd {ROOT} && python3 -c "{CHECK}"'
    )
    result = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    installed, version, source = result.stdout.splitlines() or pytest.fail(result.stderr)
    assert (
        installed.startswith(f"Relation {tmp_path}/install")
        and version.startswith("nopa ")
        and source.startswith("Relation")
    )
    for name in ("sync_node", "detector_node", "fusion_node"):
        launcher = tmp_path / "install/nopa_ros/lib/nopa_ros" / name
        assert os.access(launcher, os.X_OK) and launcher.read_text().startswith("#!/usr/bin/env python3")
