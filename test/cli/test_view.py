"""`nopa view`, its server, and edits of a map that a node keeps; all without a browser."""

import json
import os
import re
import signal
import socket
import stat
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from browsing import house
from support import NOPA, ROOT

from nopa_ros import Mapper, NopaError, load_graph, save_graph
from nopa_ros.cli.edit import edit_map
from nopa_ros.cli.graph_link import save_with_link
from nopa_ros.cli.main import main
from nopa_ros.cli.served_map import ServedMap
from nopa_ros.map.edits import Edit
from nopa_ros.storage import edit_inbox
from nopa_ros.storage.edit_inbox import EditInbox
from nopa_ros.storage.map_saver import MapSaver


@pytest.fixture
def saved(tmp_path):
    """A map, with its graph.json."""
    mapper = Mapper.load(ROOT / "test/data/version-2.nopa")
    save_graph(mapper.graph(), tmp_path / "graph.json")
    save_with_link(MapSaver(), mapper, tmp_path / "room.nopa", tmp_path / "graph.json")
    return tmp_path / "room.nopa"


@pytest.fixture
def key(saved):
    return load_graph(saved).objects[0].id


def test_a_file_opens_on_an_object_and_names_the_map_of_its_graph(saved, key, capsys, monkeypatch):
    monkeypatch.chdir(saved.parent)

    def opening(*options):
        assert main(["view", "graph.json", *options]) == 0
        return json.loads(re.search(r'id="opening".*?>(.*?)<', saved.with_name("graph.html").read_text())[1])

    assert opening("--pin", str(key)) == {"map": {"isInHome": False, "path": "room.nopa"}, "pin": str(key)}
    edit_map(saved, Edit(delete=[key]))
    for options, words in [
        ([str(key)], "has been deleted"),
        (["999"], "no object 999"),
        (["1", "--port=1"], "--serve"),
    ]:
        assert main(["view", "graph.json", "--pin", *options]) == 1 and words in capsys.readouterr().err
    save_graph(house(), "graph.json")  # Another run's ids are not that map's.
    assert opening() == {"map": None, "pin": None}


def test_the_command_serves_its_user_alone_until_it_is_stopped(tmp_path):
    save_graph(house(), tmp_path / "graph.json")
    command = [*NOPA, "view", tmp_path / "graph.json", "--serve"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = urlsplit(process.stdout.readline().split()[1])

            def send(path, body=None, **headers):
                with closing(HTTPConnection(url.hostname, url.port)) as connection:
                    headers = {name.replace("_", "-"): value for name, value in headers.items()}
                    connection.request("POST" if body else "GET", path, body, headers)
                    response = connection.getresponse()
                    return response.status, response.read().decode()

            assert url.hostname == "127.0.0.1" and json.loads(send(f"{url.path}search?text=%234")[1])["ids"] == ["4"]
            assert send(url.path, Host="localhost:1234")[0] == 200  # as through a tunnel
            for path in ("/", "/content", "//content", f"{url.path[:-2]}/content", "/%C3%A4/"):
                assert send(path)[0] == 403
            for headers in ({"Host": "localhost.other.test"}, {"Origin": "null"}, {"Sec_Fetch_Site": "same-site"}):
                assert send(f"{url.path}content", **headers)[0] == 403
            as_json, edit = {"Content_Type": "application/json"}, '{"edit": {"delete": [1]}}'
            for body, headers, words in [
                (edit, {}, "is sent as"),
                (edit, as_json | {"Content_Length": "99999999"}, "at most"),
                ('{"edit": {"delete": ["x"]}}', as_json, "not an edit"),
                (b"\xff", as_json, "not an edit"),
                (edit, as_json, "not a saved map"),
            ]:
                status, text = send(f"{url.path}edit", body, **headers)
                assert status == 400 and words in text
            assert send(f"{url.path}edit")[0] == send(f"{url.path}../graph.json")[0] == 404
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1] and process.returncode == 0


def test_a_port_that_is_taken_is_a_plain_error(saved, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["view", str(saved), "--serve", "--port", str(taken.getsockname()[1])]) == 1
    assert "cannot listen on port" in capsys.readouterr().err


def test_an_edit_from_the_page_reaches_the_graph_and_only_the_object_that_was_seen(saved, key):
    served, before = ServedMap(saved, True), saved.read_bytes()
    seen_ms = served.content()["objects"][0]["firstSeenMs"]

    def delete(first_seen_ms):
        return served.edit(json.dumps({"edit": {"delete": [str(key)]}, "first_seen_ms": {key: first_seen_ms}}).encode())

    with pytest.raises(NopaError, match="no longer the one"):
        delete(seen_ms + 1)
    assert saved.read_bytes() == before and delete(seen_ms) == {"message": f"deleted {key}"}
    assert key in load_graph(saved.with_name("graph.json")).deleted


def test_an_edit_does_not_replace_a_save_that_came_while_it_was_made(saved, key, monkeypatch):
    other, edit = Mapper.load(saved), Mapper.edit
    other.frames += 1
    monkeypatch.setattr(Mapper, "edit", lambda self, **parts: (other.save(saved), edit(self, **parts)))
    with pytest.raises(NopaError, match="just saved"):
        edit_map(saved, Edit(delete=[key]))
    assert Mapper.load(saved).frames == other.frames and len(list(saved.parent.glob("*.nopa"))) == 1


def answered(inbox, make, path, edit):
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(edit_map, path, edit)
        while not sending.done():
            inbox.answer(make)
            time.sleep(0.01)
    return sending.result()


def test_the_keeper_of_a_map_gets_its_edits_and_the_file_is_left_to_it(saved, key, monkeypatch):
    before, inbox, edit = saved.read_bytes(), EditInbox(saved), Edit([key], {5: "é"}, [[1, 2]])
    link = saved.with_name("link.nopa")
    link.symlink_to(saved)
    assert answered(inbox, lambda sent: str(sent == Edit([key], {5: "é"}, [[1, 2]], [], {}, [])), link, edit) == "True"

    def refuse(_):
        raise NopaError("not that one")

    with pytest.raises(NopaError, match="not that one"):
        answered(inbox, refuse, saved, edit)

    monkeypatch.setattr(edit_inbox, "PATIENCE_S", 0.1)
    with pytest.raises(NopaError, match="nothing has changed"):
        edit_map(saved, edit)
    inbox.answer(pytest.fail)  # The edit was taken back.
    inbox.close()
    assert saved.read_bytes() == before and not list(saved.parent.glob(".*"))

    saved.with_name(".room.edits").mkdir()  # as a node that was killed leaves it
    assert "wrote" in edit_map(saved, Edit(delete=[key])) and key in load_graph(saved).deleted


def test_the_edit_of_a_sender_that_was_killed_is_never_made(saved, key):
    inbox, folder = EditInbox(saved), saved.with_name(".room.edits")
    with subprocess.Popen([*NOPA, "edit", saved, "--delete", str(key)], cwd=ROOT) as sender:
        while not list(folder.glob("*.edit")):
            assert sender.poll() is None
            time.sleep(0.01)
        sender.kill()
    inbox.answer(lambda edit: pytest.fail(edit.summary()))
    inbox.close()
    assert not folder.exists()


def test_only_the_user_of_a_node_may_leave_it_an_edit(saved):
    umask = os.umask(0)
    try:
        inbox = EditInbox(saved)
    finally:
        os.umask(umask)
    assert not saved.with_name(".room.edits").stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    inbox.close()
