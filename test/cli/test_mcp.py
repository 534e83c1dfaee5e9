"""`nopa mcp` as a process, with the MCP SDK's own client."""

import asyncio
import base64
import json
import os
import sys
from dataclasses import replace

import pytest
from small_home import HOME, PHOTO
from support import NOPA, ROOT, fuse, nopa

from nopa_ros import describe, goal, save_graph
from nopa_ros.cli.main import main

pytestmark = pytest.mark.skipif(sys.version_info < (3, 11), reason="the MCP SDK needs Python 3.11")


def converse(path, conversation):
    from mcp import Client, StdioServerParameters

    async def run():
        command = StdioServerParameters(
            command=NOPA[0], args=[*NOPA[1:], "mcp", str(path)], cwd=ROOT, env=dict(os.environ)
        )
        async with Client(command) as client:
            await conversation(client)

    asyncio.run(asyncio.wait_for(run(), 300))


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


def test_the_tools_answer_and_follow_the_file(tmp_path):
    save_graph(HOME, path := tmp_path / "graph.json")

    async def conversation(client):
        async def search(**arguments):
            return (await client.call_tool("search", arguments)).structured_content

        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["search", "describe", "photo", "goal"]
        assert all(tool.annotations.read_only_hint and tool.description for tool in tools)

        (cup,) = (await search(text="Where is the mug?", room="kitchen", near=[], to="", of=""))["objects"]
        assert (cup["id"], cup["room_label"], cup["doubtful"]) == (2, "kitchen", False)
        assert cup["relations"] == [{"predicate": "on", "id": 1, "label": "dining table"}]
        nearest = await search(room=2, near=[9, 0], limit=1)
        assert [(item["id"], item["doubtful"]) for item in nearest["objects"]] == [(5, True)] and nearest["more"] == 1
        count = await search(text="how many red chairs are in the kitchen?")
        assert count["reply"].startswith("1: the chair (3)") and count["not_understood"] == ["red"]
        assert count["understood"].startswith("Count the red chairs that are in the kitchen.")
        assert "the rooms are: kitchen" in (await search(room="attic"))["why_empty"]

        assert (await client.call_tool("describe", {"max_chars": 400})).content[0].text == describe(HOME, 400)
        (image,) = (await client.call_tool("photo", {"id": 9})).content
        assert (base64.b64decode(image.data), image.mime_type) == (PHOTO, "image/jpeg")
        pose = json.loads((await client.call_tool("goal", {"id": 2, "radius_m": 0.2})).content[0].text)
        expected = goal(HOME, 2, 0.2)
        assert pose["position"] + pose["orientation"] == pytest.approx([*expected[0], *expected[1]])
        assert pose["frame_id"] == "map"

        assert "has no photo" in await refusal(client, "photo", id=1)
        assert "77" in await refusal(client, "goal", id=77)
        assert "not base64" in await refusal(client, "search", image="cup.jpg")
        assert "the graph has none" in await refusal(
            client, "search", image=base64.b64encode(b"P6 1 1 255 abc").decode()
        )
        assert "needs near" in await refusal(client, "search", within=1)
        assert "too few" in await refusal(client, "describe", max_chars=3)

        path.write_text("{")
        assert "is not a scene graph file" in await refusal(client, "search")
        path.unlink()
        assert "cannot read" in await refusal(client, "search")
        save_graph(replace(HOME, objects=HOME.objects[2:3], relations=[]), path)
        assert [item["id"] for item in (await search())["objects"]] == [3]

    converse(path, conversation)


def test_a_saved_map_is_served_and_left_as_it_is(samples, tmp_path):
    mapper = fuse(samples[:20])
    mapper.save(path := tmp_path / "home.nopa")
    before = path.read_bytes(), path.stat().st_mtime_ns

    async def conversation(client):
        found = (await client.call_tool("search", {"limit": 100})).structured_content["objects"]
        assert {item["id"] for item in found} == mapper.graph().by_id.keys() != set()

    converse(path, conversation)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before and list(tmp_path.iterdir()) == [path]


def test_a_missing_file_is_refused_at_the_start_and_not_on_stdout(tmp_path):
    result = nopa("mcp", tmp_path / "none.nopa", input="", timeout=120)
    assert (result.returncode, result.stdout) == (1, "") and "cannot read" in result.stderr


def test_without_the_extra_the_command_says_how_to_get_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert main(["mcp", "graph.json"]) == 1
    assert "pip install 'mcp" in capsys.readouterr().err
