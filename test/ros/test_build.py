import os
import shutil
import subprocess

from live import PREFIX

import pytest
from support import ROOT

CHECK = "import nopa_ros.ros.messages; nopa_ros.msg.Relation2D(); print(nopa_ros.Relation.__name__, nopa_ros.__file__)"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The package with one message. Each takes seconds to compile, and the build that the tests run on has all."""
    copy = tmp_path_factory.mktemp("source") / "nopa_ros"
    shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".*", "*.action", "*.msg", "*.srv", "build", "install", "log")
    )
    shutil.copy(ROOT / "msg/Relation2D.msg", copy / "msg")
    return copy


@pytest.mark.parametrize("flags", [[], ["--symlink-install"]])
def test_a_clean_build_gives_messages_nodes_and_the_command(source, tmp_path, flags):
    """Also from inside the source folder, whose nopa_ros must not hide the generated messages."""
    env = {
        name: ":".join(part for part in value.split(":") if not part.startswith(str(PREFIX.parent)))
        if "PATH" in name
        else value
        for name, value in os.environ.items()
    }
    build = subprocess.run(
        ["colcon", "build", "--base-paths", source, *flags], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert build.returncode == 0, build.stdout[-3000:] + build.stderr[-3000:]
    script = (
        f'. install/local_setup.bash && python3 -c "{CHECK}" && nopa --version && cd {ROOT} && python3 -c "{CHECK}"'
    )
    result = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    installed, version, from_source = result.stdout.splitlines() or pytest.fail(result.stderr)
    assert (
        installed.startswith(f"Relation {tmp_path}/install")
        and version.startswith("nopa ")
        and from_source.startswith("Relation")
    )
    for name in ("sync_node", "detector_node", "fusion_node"):
        launcher = tmp_path / "install/nopa_ros/lib/nopa_ros" / name
        assert os.access(launcher, os.X_OK) and launcher.read_text().startswith("#!/usr/bin/env python3")
