import pickle
import resource
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, content, fuse

from nopa_ros import Mapper, NopaError, SceneGraph2D, load_config
from nopa_ros.storage.map_file import read_map, write_map
from nopa_ros.storage.map_folder import MapFolder


@pytest.fixture(scope="module")
def saved(samples, tmp_path_factory):
    fuse(samples[:30]).save(path := tmp_path_factory.mktemp("maps") / "room.nopa")
    return path


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("stop", [0, 1, 20, 57])
def test_save_load_and_continue_equals_never_stopping(samples, tmp_path, preset, stop):
    fuse(samples[:stop], {"preset": preset, "seed": 3}).save(tmp_path / "a.nopa")
    resumed = fuse(
        samples[stop:],
        mapper=Mapper.load(tmp_path / "a.nopa", load_config({"preset": preset, "seed": 3, "device": "cpu"})),
    )
    assert content(resumed.graph()) == content(fuse(samples, {"preset": preset, "seed": 3}).graph())
    assert resumed.frames == len(samples)


@pytest.mark.parametrize("in_a_file", [False, True])
def test_the_names_that_were_looked_for_are_saved(samples, tmp_path, in_a_file):
    """By default a handle is only a part of something, and so is left out."""
    (names := tmp_path / "names.txt").write_text("door handle | height: 0.01-3 | length: 0.01-3\n")
    guesses = [
        (frame, SceneGraph2D.of(["door handle"] * len(g.labels), g.scores / 2, g.boxes, usual_min_score=0.15))
        for frame, g in samples[:40]
    ]
    mapper = fuse(guesses, {"detector.names": str(names) if in_a_file else "door handle"})
    mapper.save(tmp_path / "a.nopa")
    names.unlink()
    assert mapper.graph().objects and content(Mapper.load(tmp_path / "a.nopa").graph()) == content(mapper.graph())


def test_a_map_names_no_file_and_no_model(saved, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("key: hidden")
    state = read_map(saved)
    state.values["settings"] |= {"model": "someone/model", "look.embedder": "someone/model"}
    write_map(state, tmp_path / "a.nopa")
    assert "someone" not in str(Mapper.load(tmp_path / "a.nopa").config.flat())
    state.values["settings"]["detector.names"] = [str(secret)]
    write_map(state, tmp_path / "a.nopa")
    with pytest.raises(NopaError, match="not a list of names"):
        Mapper.load(tmp_path / "a.nopa")


def test_a_mapper_replaces_only_its_own_map(saved, tmp_path):
    (path := tmp_path / "room.nopa").write_bytes(saved.read_bytes())
    first, second = Mapper.load(path), Mapper.load(path)
    for mapper, frames in ((first, 5), (first, 6), (second, 7)):
        mapper.frames = frames
        mapper.save(path)
    assert sorted(Mapper.load(file).frames for file in tmp_path.glob("*.nopa")) == [6, 7]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"world_frame": "odom"}, "in the frame 'map', not 'odom'"),
        ({"fusion.particles": 64}, "fusion.particles=256"),
        ({"up_axis": "y"}, "up_axis=z"),
    ],
)
def test_a_map_that_does_not_fit_is_refused(saved, settings, words):
    with pytest.raises(NopaError, match=words):
        Mapper.load(saved, load_config(settings))


def test_a_newer_format_is_refused(saved, tmp_path):
    state = read_map(saved)
    state.values["version"] = 4
    write_map(state, tmp_path / "new.nopa")
    with pytest.raises(NopaError, match="version 4, newer"):
        Mapper.load(tmp_path / "new.nopa")


@pytest.mark.parametrize(
    ("name", "factor"),
    [("map_T_world", -1), ("particles.x", 1e30), ("votes.weight", -1), ("rows.label", 99), ("rows.id", 0)],
)
def test_finite_nonsense_is_refused(saved, tmp_path, name, factor):
    state = read_map(saved)
    state.arrays[name] = state.arrays[name] * factor
    write_map(state, tmp_path / "odd.nopa")
    with pytest.raises(NopaError, match="is damaged"):
        Mapper.load(tmp_path / "odd.nopa")


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    (tmp_path / "a.nopa").write_bytes(pickle.dumps(Trap()))
    with (tmp_path / "b.nopa").open("wb") as stream:
        np.savez(stream, header=np.array([Trap()]))
    for name in ("a.nopa", "b.nopa"):
        with pytest.raises(NopaError, match="not a saved map"):
            Mapper.load(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


@given(st.data())
def test_a_damaged_map_loads_or_is_refused(saved, data):
    broken, whole = (
        saved.with_name("broken.nopa"),
        data.draw(st.sampled_from([saved, ROOT / "test/data/version-1.nopa"])),
    )
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(broken, "w") as target:
        victim = data.draw(st.sampled_from(source.namelist()))
        for name in source.namelist():
            body = bytearray(source.read(name))
            if name == victim:
                at = data.draw(st.integers(0, min(len(body), 2000) - 1))
                body[at : at + data.draw(st.integers(1, 4))] = data.draw(st.binary(max_size=4))
            target.writestr(name, bytes(body))
    with suppress(NopaError):
        assert all(np.isfinite(item.particles).all() for item in Mapper.load(broken).graph().objects)


SAVER = "import sys; from nopa_ros.storage.map_file import *; state = read_map(path := Path(sys.argv[1]))\n"


def test_kill_9_during_a_save_leaves_the_last_whole_map(saved, tmp_path):
    (path := tmp_path / "map.nopa").write_bytes(saved.read_bytes())
    script = SAVER + "state.arrays['ballast'] = np.zeros(10**7)\nwhile True: write_map(state, path)"
    with subprocess.Popen([sys.executable, "-c", script, path], cwd=ROOT) as process:
        while not list(tmp_path.glob("*.partial")) and process.poll() is None:
            time.sleep(0.001)
        process.kill()
    assert process.returncode == -signal.SIGKILL and content(Mapper.load(path).graph()) == content(
        Mapper.load(saved).graph()
    )


def test_a_write_that_runs_out_of_room_keeps_the_old_map(saved, tmp_path):
    (path := tmp_path / "map.nopa").write_bytes(saved.read_bytes())
    result = subprocess.run(
        [sys.executable, "-B", "-c", SAVER + "write_map(state, path)", path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert "NopaError: cannot write" in result.stderr
    assert path.read_bytes() == saved.read_bytes() and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["../x", "/tmp/x", "a/b", "..", ".hidden", "", "a\n", "a\0", "x" * 300, "link"])
def test_names_cannot_leave_the_folder(tmp_path, name):
    (tmp_path / "link.nopa").symlink_to(tmp_path.parent / "outside.nopa")
    with pytest.raises(NopaError):
        MapFolder(str(tmp_path)).file(name)
