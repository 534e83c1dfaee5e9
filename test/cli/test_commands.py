import json
import os
import signal
import subprocess
import sys
import time
import zipfile

import pytest
from rig import Rig, write_bag
from support import NOPA, ROOT, content, nopa

import nopa_ros
from nopa_ros.cli.main import main


def call(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture(scope="module")
def graph_file(scan, tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "graph.json"
    assert call("run", scan, "--detections", scan / "detections.noisy.jsonl", "-o", path) == 0
    return path


def test_the_demo_says_that_it_is_simulated_and_ends_with_a_page(tmp_path, capsys):
    assert call("demo", "-o", tmp_path) == 0
    out = capsys.readouterr().out
    assert (
        "No model runs" in out
        and out.strip().endswith("graph.html")
        and (tmp_path / "graph.html").stat().st_size > 10**6
    )
    assert len(content(tmp_path / "graph.json")["objects"]) > 20


def test_saved_detections_and_maps(scan, graph_file, tmp_path, capsys):
    saved, mapped = tmp_path / "d.jsonl", tmp_path / "m.nopa"
    assert (
        call(
            "run",
            scan,
            "--detections",
            scan / "detections.noisy.jsonl",
            "-o",
            tmp_path / "a.json",
            "--save-detections",
            saved,
            "--save-map",
            mapped,
        )
        == 0
    )
    assert call("run", scan, "--detections", saved, "-o", tmp_path / "b.json") == 0
    assert content(tmp_path / "b.json") == content(graph_file)
    assert (
        call("run", scan, "--detections", saved, "-o", tmp_path / "c.json", "--resume", mapped, "--max-frames", 5) == 0
    )
    assert "85 frames fused" in capsys.readouterr().out
    assert call("export", mapped) == 0 and "couch #" in capsys.readouterr().out


def test_query(graph_file, capsys):
    assert call("query", graph_file, "--label", "chair", "--near", 0, -1, "--json") == 0
    chairs = json.loads(capsys.readouterr().out)
    assert {chair["label"] for chair in chairs} == {"chair"} and chairs == sorted(
        chairs, key=lambda chair: chair["distance"]
    )
    assert call("query", graph_file, "--relation", "on", "--to", "couch") == 0 and "backpack" in capsys.readouterr().out


def test_help_and_query_do_not_import_torch(graph_file):
    for arguments in (["--help"], ["query", str(graph_file)]):
        imported = subprocess.run(
            [sys.executable, "-X", "importtime", *NOPA[1:], *arguments],
            cwd=ROOT,
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        assert "nopa_ros.cli" in imported and "torch" not in imported


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["{tmp}/nothing"], "does not exist"),
        (["{tmp}"], "is not a ROS bag"),
        (["{tmp}/junk/a.mcap"], "not a readable bag"),
        (["{scan}", "--detections", "{tmp}/nothing"], "cannot read"),
        (["{scan}", "--detections", "{tmp}/old.json"], "also an input"),
        (["{scan}", "--model", "{tmp}/nothing"], "does not exist"),
        (["{scan}", "--set", "fusion.particle=5"], "did you mean fusion.particles"),
        (["{scan}", "--set", "fusion.particles=5"], "greater than or equal to 16"),
        (["{scan}", "--preset", "best"], "'default', 'paper' or 'gaussian'"),
        (["{scan}", "--device", "cuda:99"], "CUDA device"),
        (["{scan}", "--config", "{tmp}/junk/a.mcap"], "name: value"),
        (["{scan}", "--resume", "{tmp}/junk/a.mcap"], "not a saved map"),
        (["{scan}", "--save-detections", "{tmp}/old.json/x"], "not a writable folder"),
    ],
)
def test_bad_input_is_named_and_leaves_the_output_alone(scan, tmp_path, capsys, arguments, words):
    (tmp_path / "old.json").write_text("precious")
    (tmp_path / "junk").mkdir()
    (tmp_path / "junk/a.mcap").write_text("junk")
    assert call("run", *(word.format(tmp=tmp_path, scan=scan) for word in arguments), "-o", tmp_path / "old.json") == 1
    assert words in capsys.readouterr().err and (tmp_path / "old.json").read_text() == "precious"


def test_a_model_that_cannot_be_downloaded(scan, tmp_path):
    result = nopa(
        "run", scan, "-o", tmp_path / "g.json", env=os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    )
    assert result.returncode == 1 and "cannot load the detector 'google/owlvit-base-patch32'" in result.stderr
    assert "nopa fetch" in result.stderr
    assert "Traceback" not in result.stderr and not (tmp_path / "g.json").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_what_was_fused(scan, tmp_path, number):
    arguments = [
        "run",
        scan,
        "--detections",
        scan / "detections.noisy.jsonl",
        "-o",
        tmp_path / "g.json",
        "--save-detections",
        tmp_path / "d",
    ]
    slow = ["--preset", "paper", "--set", "fusion.particles=2048"]
    with subprocess.Popen([*NOPA, *arguments, *slow], cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        while not list(tmp_path.glob("*.partial")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    fused = json.loads((tmp_path / "g.json").read_text())["stats"]["frames_fused"]
    assert process.returncode == 130 and 0 < fused < 80 and len((tmp_path / "d").read_text().splitlines()) == fused


def test_doctor_on_bags(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    assert call("doctor", write_bag(tmp_path / "my $bag", [Rig(root="odom", depth="16UC1; compressedDepth")])) == 0
    out = capsys.readouterr().out
    assert (
        "depth_topic:=/cam/depth/image_raw/compressedDepth" in out and "world_frame:=odom" in out and "my $bag'" in out
    )
    assert call("doctor", write_bag(tmp_path / "bad", [Rig(depth="rgb8")])) == 1
    assert "FAIL 4 frames dropped (bad_depth)" in capsys.readouterr().out


def test_doctor_reports_weights_that_cannot_be_read(tmp_path, capsys):
    assert call("doctor", write_bag(tmp_path / "bag", [Rig()]), "--set", f"weights={tmp_path / 'lost.json'}") == 1
    out = capsys.readouterr().out
    assert "lost.json" in out.partition("FAIL")[2] and "nopa run" not in out


def test_the_benchmark_reports_stages_and_the_ratio(capsys):
    assert call("bench", "--only", "fusion", "--json") == 0
    figures = json.loads(capsys.readouterr().out)["fusion"]
    assert (
        figures["default preset, times faster than the loop"]
        == figures["plain NumPy loop of the paper, ms a frame"] / figures["default preset, ms a frame"]
    )
    assert figures["association, MMD, ms a frame"] > 0


def test_every_public_name_loads():
    assert all(getattr(nopa_ros, name).__name__ == name for name in nopa_ros.__all__)


def test_the_wheel_holds_the_command_and_its_page(tmp_path):
    source = tmp_path / "source"
    subprocess.run(
        f"mkdir {source} && cp -r nopa_ros setup.* pyproject.toml README.md LICENSE {source}",
        shell=True,
        cwd=ROOT,
        check=True,
    )
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, source], check=True)
    web_files = [str(path.relative_to(ROOT)) for path in (ROOT / "nopa_ros/outputs/page/web").iterdir()]
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {"nopa_ros/py.typed", *web_files} <= set(wheel.namelist())
        assert b"nopa = nopa_ros.cli.main:main" in wheel.read(
            f"nopa_ros-{nopa_ros.__version__}.dist-info/entry_points.txt"
        )
    assert f"<version>{nopa_ros.__version__}</version>" in (ROOT / "package.xml").read_text()
