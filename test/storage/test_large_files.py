"""Reading only part of a graph.json or of a saved map."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support import ROOT, content, fuse
from visiting import motion, moved

from nopa_ros import Mapper, NopaError, load_graph, save_graph
from nopa_ros.cli.main import main
from nopa_ros.core.look import Look
from nopa_ros.core.sketches import Sketches
from nopa_ros.graphs import open_graph
from nopa_ros.storage.graph_reader import ALL_DETAILS
from nopa_ros.storage.map_file import read_map, write_map

KINDS = ("graph.json", "map.nopa")


@pytest.fixture(scope="module")
def folder(samples, tmp_path_factory):
    """A map and its graph, in a tilted world. The first object has had no look, and the second took the third in."""
    mapper, folder = fuse(moved(samples, motion((90, 0, 20), (500, 7, 0)))), tmp_path_factory.mktemp("files")
    first, second, third = list(mapper.graph().by_id)[:3]
    rng = np.random.default_rng(0)
    wanted = [request for request in mapper.wanted_looks(final=True) if request.object_id != first]
    mapper.add_looks([Look(request, rng.normal(size=8) / 3, photo=rng.bytes(50)) for request in wanted], "some/model")
    mapper.edit(merge=[[second, third]])
    mapper.save(folder / "map.nopa")
    save_graph(mapper.graph(), folder / "graph.json")
    return folder


def with_only(graph, details):
    empty = {"particles": ("particles", np.zeros((0, 3))), "embeddings": ("embedding", None), "photos": ("photo", None)}
    fields = dict(field for detail, field in empty.items() if detail not in details)
    return replace(
        graph,
        objects=[replace(item, **fields) for item in graph.objects],
        sketches=graph.sketches if "seen" in details else Sketches(),
        floors=graph.floors if "floors" in details else (),
    )


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("details", [ALL_DETAILS, set(), *({detail} for detail in sorted(ALL_DETAILS))], ids=sorted)
def test_a_file_gives_the_details_that_are_asked_for(folder, name, details):
    whole = Mapper.load(folder / name).graph() if name == "map.nopa" else load_graph(folder / name)
    assert whole.objects[-1].photo and whole.objects[-1].embedding is not None and whole.sketches.images
    ours, expected = content(open_graph(folder / name, details)), content(with_only(whole, details))
    for plans in (ours["floors"], expected["floors"]):  # A quaternion that was rounded once may round differently.
        for plan in plans:
            plan["orientation"] = np.round(np.abs(plan["orientation"]), 3).tolist()
    assert ours == expected


@pytest.mark.parametrize("name", KINDS)
def test_one_object_can_get_its_details_by_a_retired_id(folder, name):
    whole = load_graph(folder / "graph.json")
    retired, heir = next((old, new) for old, new in whole.merged.items() if whole.by_id[new].photo)
    graph = open_graph(folder / name, only=retired)
    assert [item.id for item in graph.objects if item.photo or len(item.particles)] == [heir]
    assert graph.by_id[heir].photo == whole.by_id[heir].photo and graph.by_id.keys() == whole.by_id.keys()


@pytest.mark.parametrize("name", KINDS)
def test_an_object_without_a_photo_is_told_from_a_graph_without_any(folder, name, tmp_path, capsys):
    first = load_graph(folder / "graph.json").objects[0].id
    assert main(["photo", str(folder / name), str(first), "-o", str(tmp_path / "a.jpg")]) == 1
    assert f"object {first} has no photo" in capsys.readouterr().err


@pytest.mark.parametrize("name", KINDS)
def test_a_query_and_a_photo_import_nothing_slow(folder, name, tmp_path):
    last = load_graph(folder / "graph.json").objects[-1]
    commands = [["query", name, "--label", last.label], ["photo", name, str(last.id), "-o", str(tmp_path / "a.jpg")]]
    script = f"import sys; from nopa_ros.cli.main import main; print(*map(main, {commands}), *sys.modules)"
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=folder, env=environment, text=True)
    query_code, photo_code, *modules = output.splitlines()[-1].split()
    assert (query_code, photo_code, (tmp_path / "a.jpg").read_bytes()) == ("0", "0", last.photo)
    assert not {"torch", "numba", "scipy", "pydantic", "cv2"}.intersection(modules)


def test_an_edited_and_reformatted_file_gives_the_new_answer(folder, tmp_path, capsys):
    record = json.loads((folder / "graph.json").read_text())
    record["objects"][3] |= {"label": "heirloom", "first_seen_ns": 1.7e18, "note": {"label": "cup"}}
    (path := tmp_path / "edited.json").write_text(json.dumps(record, indent=2, sort_keys=True).replace("/", "\\/"))
    assert main(["query", str(path), "--label", "heirloom", "--json"]) == 0
    (found,) = json.loads(capsys.readouterr().out)
    assert (found["id"], found["first_seen_ns"]) == (record["objects"][3]["id"], 17 * 10**17)
    assert load_graph(path).objects[-1].photo == load_graph(folder / "graph.json").objects[-1].photo


def test_a_graph_reads_from_a_pipe(folder):
    with subprocess.Popen(["cat", folder / "graph.json"], stdout=subprocess.PIPE) as sender:
        assert content(load_graph(f"/dev/fd/{sender.stdout.fileno()}")) == content(load_graph(folder / "graph.json"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: b"", "not a scene graph file"),
        (lambda text: text[:-99], "truncated"),
        (lambda text: text.decode().encode("utf-16"), "not UTF-8"),
        (lambda text: text.replace(b'"particles":[[', b'"particles":[[,', 1), "malformed"),
        (lambda text: text.replace(b'"score":', b'"score":"nan","was":', 1), r"objects\[0\].score"),
        (lambda text: b'{"objects": 3, "format": "nopa-scene-graph", "version": 2}', "newer"),
        (lambda text: b'{"a":' + b"[" * 10**5, "not a scene graph file"),
    ],
)
def test_even_an_outline_is_refused_for_a_bad_file(folder, tmp_path, change, words):
    (tmp_path / "bad.json").write_bytes(change((folder / "graph.json").read_bytes()))
    with pytest.raises(NopaError, match=words):
        load_graph(tmp_path / "bad.json", details=())


@pytest.mark.parametrize("array", ["graph", "rows.id", "looks.embeddings", "keyframes.number", "particles.x"])
def test_a_map_whose_graph_and_tables_disagree_is_refused(folder, tmp_path, array):
    state = read_map(folder / "map.nopa")
    state.arrays[array] = state.arrays[array][:1]
    write_map(state, tmp_path / "odd.nopa")
    with pytest.raises(NopaError, match="is damaged"):
        open_graph(tmp_path / "odd.nopa")


def test_a_fault_in_the_snapshot_does_not_lose_the_map(folder, tmp_path, monkeypatch):
    mapper = Mapper.load(folder / "map.nopa")
    expected = content(mapper.graph())
    monkeypatch.setattr(mapper, "graph", lambda: 1 / 0)
    mapper.save(tmp_path / "bare.nopa")
    assert content(open_graph(tmp_path / "bare.nopa")) == expected


def test_a_graph_whose_floor_is_out_of_date_is_not_saved(folder):
    mapper = Mapper.load(folder / "map.nopa")
    assert "graph" not in mapper.state(update_floor=False).arrays
    mapper.graph()
    assert "graph" in mapper.state(update_floor=False).arrays
