"""What a file says is data: it neither drives the terminal nor chooses a model."""

import json
import logging
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from small_home import HOME
from support import ROOT

from nopa_ros import NopaError, find, save_graph
from nopa_ros.cli.main import main
from nopa_ros.perception.runtime.pretrained import Pretrained

CODES = "\x1b]0;title\x07\x1b[2J\x9b31m\r\x7f\u202e"


def is_plain(text):
    return text.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "arguments",
    [
        ["query", "g.json"],
        ["query", "g.json", "--json"],
        ["query", "g.json", "--label", "giraffe"],
        ["query", "g.json", "--relation", "under"],
        ["query", "g.json", "--room", "attic"],
        ["rooms", "g.json"],
        ["export", "g.json"],
        ["eval", "objects.json", "g.json", "--verbose"],
    ],
    ids=" ".join,
)
def test_no_command_prints_a_files_control_codes(tmp_path, monkeypatch, capsys, arguments):
    monkeypatch.chdir(tmp_path)
    objects, rooms = ([replace(x, label=f"{x.label}{CODES}!") for x in part] for part in (HOME.objects, HOME.rooms))
    relations = [edge._replace(predicate=f"on{CODES}!") for edge in HOME.relations]
    save_graph(replace(HOME, frame_id=CODES, objects=objects, rooms=rooms, relations=relations), "g.json")
    truth = {"id": 1, "names": [f"bed{CODES}!"], "center": [9, 9, 0], "size": [1, 1, 1], "yaw": 0}
    (tmp_path / "objects.json").write_text(json.dumps({"objects": [truth]}))
    main(arguments)
    printed = "".join(capsys.readouterr())
    assert "!" in printed and is_plain(printed)


def test_a_crash_prints_no_control_codes():
    script = (
        "from nopa_ros.cli import main, settings\n"
        f"def crash(args): raise ValueError('label ' + {CODES!r})\n"
        "settings.main = crash; main.main(['settings'])"
    )
    result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True)
    assert result.returncode == 1 and b"ValueError: label" in result.stderr and is_plain(result.stderr.decode())


def test_a_python_programs_errors_and_log_are_plain(caplog, monkeypatch):
    log = logging.getLogger("nopa")
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    log.error("the frame %s", CODES, exc_info=ValueError(f"topic {CODES}"))
    assert "the frame" in caplog.text and "ValueError: topic" in caplog.text and is_plain(caplog.text)
    assert str(NopaError("a\x1bb\nc")) == "a b\nc"


@pytest.mark.parametrize("model", ["someone/siglip-large", "./siglip"])
def test_a_graph_does_not_choose_the_model_that_a_search_loads(tmp_path, monkeypatch, capsys, model):
    def refuse(self, name, role):
        raise NopaError(f"asked for {name}")

    monkeypatch.setattr(Pretrained, "__init__", refuse)
    objects = [replace(item, embedding=np.ones(1, np.float32)) for item in HOME.objects]
    save_graph(graph := replace(HOME, objects=objects, embedding_model=model), path := tmp_path / "g.json")
    query = ["query", str(path), "--text", "cup"]
    for settings in ([], ["--set", "look.embedder=another/siglip"]):
        assert main([*query, *settings]) == 1
        assert "the setting look.embedder" in capsys.readouterr().err
    assert main([*query, "--set", f"look.embedder={model}"]) == 1
    assert f"asked for {model}" in capsys.readouterr().err
    with pytest.raises(NopaError, match="asked for"):
        find(graph, text="cup", embedder=model)
