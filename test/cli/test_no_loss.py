"""No command destroys an input or a map, and work that was done is saved whatever ends the run."""

import base64
import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from rig import Rig, write_bag
from support import NOPA, ROOT, content

from nopa_ros import Mapper, NopaError, load_graph, save_graph
from nopa_ros.cli.graph_link import save_with_link
from nopa_ros.cli.main import main
from nopa_ros.core.files import atomic_write, locked, write_file
from nopa_ros.pipeline import Pipeline
from nopa_ros.storage.map_saver import MapSaver

RUN = ["run", "bag", "--detections", "d.jsonl"]
EXPORTS = ("json", "graphml", "ply", "txt")


def call(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    bag, detections = write_bag(folder / "bag", [Rig()]), Rig().write_detections(folder / "d.jsonl")
    outputs = ["-o", folder / "g.json", "--save-map", folder / "room.nopa"]
    assert call("run", bag, "--detections", detections, *outputs) == 0
    return folder


@pytest.fixture
def here(originals, tmp_path, monkeypatch):
    """The working folder, with a bag of 4 frames, its detections, and its graph and map."""
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def frames_in_maps(folder):
    return sorted(Mapper.load(path).frames for path in folder.glob("*.nopa"))


@pytest.mark.parametrize(
    "arguments",
    [
        [*RUN, "-o", "bag/bag.mcap"],
        [*RUN, "-o", "bag/../bag/metadata.yaml"],
        [*RUN, "-o", "bag/notes.txt"],
        [*RUN, "-o", "soft.json"],
        [*RUN, "-o", "hard.json"],
        [*RUN, "-o", "elsewhere/calibration.txt"],
        [*RUN, "-o", "room.nopa"],
        [*RUN, "-o", "map.backup"],
        [*RUN, "-o", "damaged.nopa"],
        [*RUN, "-o", "hard.jsonl"],
        [*RUN, "-o", "model/config.json", "--model", "model"],
        [*RUN, "-o", "s.html", "--config", "s.html"],
        [*RUN, "-o", "new.json", "--save-detections", "./new.json"],
        [*RUN, "--save-detections", "map.backup"],
        [*RUN, "--save-detections", "bag/bag.mcap"],
        [*RUN, "--save-map", "link.nopa"],
        ["run", "bag/bag.mcap", "--detections", "d.jsonl", "-o", "bag/metadata.yaml"],
        ["run", "bag", "--detections", "~/d.jsonl", "-o", "d.jsonl"],
        ["view", "g.json", "-o", "room.nopa"],
        ["view", "g.json", "-o", "bag/bag.mcap"],
        ["view", "room.nopa", "-o", "g.json"],
        ["view", "room.nopa", "-o", "sorted.json"],
        ["view", "g.json", "-o", "d.jsonl"],
        ["view", "g.json", "-o", "bag/notes.txt"],
        [*RUN, "-o", "page.json"],
        [*RUN, "-o", "model/settings.json"],
        [*RUN, "--save-detections", "g.json"],
        ["export", "room.nopa", "-o", "page.json"],
        ["export", "g.json", "-o", "map.txt"],
        ["export", "g.json", "-o", "bag/notes.txt"],
        ["export", "g.json", "-o", "list.json"],
        ["demo", "-o", "map.json"],
        ["demo", "-o", "s.json", "--config", "s.html"],
        ["convert", "bag", "-o", "room.nopa"],
        ["experiment", "bag", "-o", "model", "--config", "model/settings.json"],
    ],
    ids=" ".join,
)
def test_an_output_that_would_destroy_something_is_refused(here, arguments, capsys, monkeypatch):
    monkeypatch.setenv("HOME", str(here))
    for name in ("bag/notes.txt", "elsewhere/calibration.txt", "model/config.json", "damaged.nopa"):
        (here / name).parent.mkdir(exist_ok=True)
        (here / name).write_text("precious")
    for name in ("s.html", "model/settings.json"):
        (here / name).write_text('{"seed": 1}')
    for name in ("map.backup", "map.txt", "map.json"):
        shutil.copy("room.nopa", name)
    (here / "list.json").write_text("[1, 2]")
    (here / "page.json").write_text("<!DOCTYPE html>")
    (here / "sorted.json").write_text(json.dumps(json.loads((here / "g.json").read_text()), indent=1, sort_keys=True))
    os.symlink("bag/notes.txt", "soft.json")
    os.symlink("bag/bag.mcap", "link.nopa")
    os.symlink("../elsewhere", "bag/linked")
    os.symlink(".", "bag/loop")
    os.link("bag/notes.txt", "hard.json")
    os.link("d.jsonl", "hard.jsonl")
    before = files(here)
    assert call(*arguments) == 1
    assert "choose a" in capsys.readouterr().err and files(here) == before


def test_the_python_api_does_not_write_over_a_map_or_a_bag(here):
    before, graph, mapper = files(here), load_graph("g.json"), Mapper.load("room.nopa")
    for name in ("room.nopa", "bag/bag.mcap", "bag/metadata.yaml"):
        with pytest.raises(NopaError, match="would replace"):
            save_graph(graph, name)
    with pytest.raises(NopaError, match="would replace part of a bag"):
        mapper.save("bag/bag.mcap")
    assert files(here) == before


@pytest.mark.parametrize(
    "arguments", [["view", "g.json", "-o", "page"], *(["export", "room.nopa", "-o", f"x.{end}"] for end in EXPORTS)]
)
def test_an_output_replaces_one_of_its_own_kind(here, arguments):
    assert call(*arguments) == 0
    first = os.stat(arguments[-1]).st_ino
    assert call(*arguments) == 0 and os.stat(arguments[-1]).st_ino != first


def test_a_text_of_any_length_can_be_written_again(here):
    for limit in (40, 120, 10_000, 40):
        assert call("export", "g.json", "-o", "g.txt", "--max-chars", limit) == 0


def test_a_programs_own_note_can_be_written_again(tmp_path):
    for text in ("1", "2"):
        write_file(tmp_path / ".note", text)
    assert (tmp_path / ".note").read_text() == "2"


def test_load_graph_opens_either_kind_whatever_it_is_called(here):
    for name in ("room.nopa", shutil.copy("room.nopa", "map.json"), shutil.copy("g.json", "graph.nopa")):
        assert content(load_graph(name)) == content(load_graph("g.json"))


def test_an_edit_reaches_the_graph_that_was_written_with_the_map(here, capsys):
    assert call(*RUN, "-o", "graphs/g.json", "--save-map", "m.nopa") == 0
    before = load_graph(shutil.copy("graphs/g.json", "before.json"))
    key, others = before.objects[0].id, files(here)
    assert call("edit", shutil.copy("m.nopa", "copy.nopa"), "--delete", key) == 0
    assert others.items() <= files(here).items()
    for edit in ("--delete", "--restore"):
        assert call("edit", "m.nopa", edit, key) == 0
        after = load_graph("graphs/g.json")
        assert (key in after.by_id) == (edit == "--restore") and after.stats == before.stats
        assert content(after) == content(load_graph("m.nopa"))
    warnings = capsys.readouterr().err
    assert "before.json still shows" in warnings and "g.json" not in warnings and key in load_graph("before.json").by_id


@pytest.mark.parametrize("edit", ["--delete", "--erase-photo"])
def test_a_photo_leaves_both_the_map_and_its_graph(tmp_path, edit):
    mapper, paths = Mapper.load(ROOT / "test/data/version-2.nopa"), (tmp_path / "m.nopa", tmp_path / "g.json")
    save_graph(graph := mapper.graph(), paths[1])
    save_with_link(MapSaver(), mapper, *paths)
    gone, kept, *_ = (item for item in graph.objects if item.photo)
    assert call("edit", paths[0], edit, gone.id) == 0
    for path, form in zip(paths, (bytes, base64.b64encode), strict=True):
        assert form(kept.photo) in path.read_bytes() and form(gone.photo) not in path.read_bytes()
        assert (gone.id in load_graph(path).by_id) == (edit == "--erase-photo")


def test_an_edit_leaves_a_graph_that_another_run_has_written_since(here):
    assert call(*RUN, "-o", "g.json") == 0
    before = (here / "g.json").read_bytes()
    assert call("edit", "room.nopa", "--delete", load_graph("g.json").objects[0].id) == 0
    assert (here / "g.json").read_bytes() == before


def test_earlier_outputs_in_the_inputs_folder_can_be_written_again(here):
    outputs = ["-o", "bag/g.json", "--save-detections", "bag/d.jsonl", "--save-map", "bag/m.nopa"]
    assert call(*RUN, *outputs) == 0 and call(*RUN, *outputs, "--resume", "bag/m.nopa") == 0
    assert frames_in_maps(here / "bag") == [8]


def test_a_map_that_was_not_resumed_is_set_aside(here, capsys):
    old = (here / "room.nopa").read_bytes()
    assert call(*RUN, "--save-map", "room.nopa", "--max-frames", 3) == 0
    (aside,) = here.glob("room.replaced-*.nopa")
    assert aside.read_bytes() == old and aside.name in capsys.readouterr().err and Mapper.load("room.nopa").frames == 3


def test_a_second_run_on_one_map_is_refused_before_it_works(here, capsys):
    with locked(here / "room.nopa"):
        assert call(*RUN, "--resume", "room.nopa", "--save-map", "./room.nopa") == 1
        assert "another run" in capsys.readouterr().err
        assert call(*RUN, "--resume", "room.nopa", "--save-map", "branch.nopa") == 0
    assert frames_in_maps(here) == [4, 8]


def test_savers_that_race_for_one_map_lose_nothing(here):
    path = here / "room.nopa"
    state, savers = Mapper.load(path).state(), [MapSaver(path) for _ in range(6)]

    def save(number):
        savers[number].save(state._replace(values=state.values | {"frames": 10 + number}), path)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(save, range(6)))
    assert frames_in_maps(here) == [10, 11, 12, 13, 14, 15]


def during_frame(monkeypatch, index, action):
    add = Mapper.add

    def add_after_action(self, frame, detections):
        if frame.index == index:
            action()
        add(self, frame, detections)

    monkeypatch.setattr(Mapper, "add", add_after_action)


@pytest.mark.parametrize("blocked", ["a/g.json", "b/d.jsonl", "c/m.nopa"])
def test_one_output_that_cannot_be_written_costs_no_other(here, monkeypatch, capsys, blocked):
    during_frame(monkeypatch, 1, lambda: (here / blocked).mkdir(parents=True))
    assert call(*RUN, "-o", "a/g.json", "--save-detections", "b/d.jsonl", "--save-map", "c/m.nopa") == 1
    assert f"cannot write {blocked}" in capsys.readouterr().err
    assert blocked == "a/g.json" or load_graph("a/g.json").stats["frames_fused"] == 4
    assert blocked == "b/d.jsonl" or len((here / "b/d.jsonl").read_text().splitlines()) == 4
    assert blocked == "c/m.nopa" or Mapper.load("c/m.nopa").frames == 4


def test_a_bug_saves_what_there_is_and_keeps_the_resumed_map(here, monkeypatch, capsys):
    during_frame(monkeypatch, 3, lambda: 1 / 0)
    assert call(*RUN, "--save-detections", "new.jsonl", "--resume", "room.nopa", "--save-map", "room.nopa") == 1
    errors = capsys.readouterr().err
    assert "Traceback" in errors and "ZeroDivisionError" in errors
    assert load_graph("graph.json").stats["frames_fused"] == 7 and frames_in_maps(here) == [4, 7]
    assert len((here / "new.jsonl").read_text().splitlines()) == 3


def test_a_bug_in_the_first_frame_replaces_nothing(here, monkeypatch, capsys):
    during_frame(monkeypatch, 0, lambda: 1 / 0)
    (here / "old.jsonl").write_text("precious")
    before = files(here)
    assert call(*RUN, "-o", "g.json", "--save-detections", "old.jsonl", "--save-map", "room.nopa") == 1
    assert "Traceback" in capsys.readouterr().err and files(here) == before


def test_a_bug_fails_the_demo(here, monkeypatch, capsys):
    during_frame(monkeypatch, 20, lambda: 1 / 0)
    assert call("demo") == 1 and "Traceback" in capsys.readouterr().err
    assert load_graph("demo/graph.json").stats["frames_fused"] == 20


def test_a_refusal_writes_no_graph_or_map_but_keeps_new_detections(here, monkeypatch, capsys):
    def refuse(self):
        raise NopaError("the poses contradict the depth")

    monkeypatch.setattr(Pipeline, "graph", refuse)
    (here / "old.jsonl").write_text("precious")
    before = files(here)
    for name in ("old.jsonl", "new.jsonl"):
        assert call(*RUN, "-o", "g.json", "--save-detections", name, "--save-map", "room.nopa") == 1
    errors = capsys.readouterr().err
    assert "contradict" in errors and "Traceback" not in errors
    assert files(here) == before | {here / "new.jsonl": (here / "d.jsonl").read_bytes()}


def test_a_dropped_terminal_saves_everything(scan, tmp_path):
    outputs = ["-o", tmp_path / "g.json", "--save-detections", tmp_path / "d", "--save-map", tmp_path / "m.nopa"]
    slow = ["--preset", "paper", "--set", "fusion.particles=2048"]
    command = [*NOPA, "run", scan, "--detections", scan / "detections.noisy.jsonl", *outputs, *slow]
    terminal, line = pty.openpty()
    with subprocess.Popen(command, cwd=ROOT, stdout=line, stderr=line) as process:
        os.close(line)
        while not list(tmp_path.glob("*.partial")) and process.poll() is None:
            time.sleep(0.005)
        os.close(terminal)
        for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGHUP):
            process.send_signal(number)
            time.sleep(0.002)
    fused = json.loads((tmp_path / "g.json").read_text())["stats"]["frames_fused"]
    assert process.returncode != 0 and 0 < fused < 80
    assert len((tmp_path / "d").read_text().splitlines()) == Mapper.load(tmp_path / "m.nopa").frames == fused


def test_a_killed_writers_partial_file_goes_and_a_living_ones_stays(tmp_path):
    script = (
        "import os, pathlib, sys; from nopa_ros.core.files import atomic_write\n"
        "with atomic_write(pathlib.Path(sys.argv[1])): os.kill(os.getpid(), 9)"
    )
    with atomic_write(tmp_path / "living") as stream:
        subprocess.run([sys.executable, "-c", script, tmp_path / "killed"], cwd=ROOT)
        (tmp_path / ".notes.partial").write_text("not ours")
        assert len(list(tmp_path.iterdir())) == 3
        write_file(tmp_path / "other", "")
        stream.write(b"whole")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".notes.partial", "living", "other"]
    assert (tmp_path / "living").read_text() == "whole"


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_overwriting_keeps_a_files_mode(here, mode):
    for name in ("g.json", "room.nopa"):
        os.chmod(name, mode)
    assert call(*RUN, "-o", "g.json", "--save-map", "room.nopa") == 0
    assert [path.stat().st_mode & 0o777 for path in (here / "g.json", *here.glob("*.nopa"))] == [mode] * 3
