"""The page that `nopa view --serve` gives, in a real browser."""

import json
import shutil
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from urllib.parse import urlsplit

import pytest
from browsing import NASTY, house, middle, overlap, solid
from support import ROOT

from nopa_ros import SceneGraph, load_graph, save_graph
from nopa_ros.cli import served_map
from nopa_ros.outputs.page.document import Origin, page_text
from nopa_ros.outputs.page.server import PageServer

expect = pytest.importorskip("playwright.sync_api").expect


@contextmanager
def running(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def serve():
    def start(path):
        served = served_map.ServedMap(path, path.suffix == ".nopa")
        return servers.enter_context(running(PageServer(served, partial(page_text, origin=Origin(path.name)))))

    with ExitStack() as servers:
        yield start


@pytest.fixture
def saved(tmp_path):
    return shutil.copy(ROOT / "test/data/version-2.nopa", tmp_path / "room.nopa")


def test_the_card_renames_merges_deletes_and_restores_in_the_map(serve, open_page, saved):
    first, part, *_ = load_graph(saved).objects
    visitor = open_page(serve(saved).url, f"#pin={first.id}")
    page, outcome = visitor.page, visitor.page.locator("#outcome")

    visitor.button("Rename").click()
    page.get_by_label("New name").fill(" ")
    visitor.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("a label is 1 to")
    page.get_by_label("New name").fill("")
    page.keyboard.type("<b>Bob's</b>")
    visitor.press("Enter")
    expect(outcome).to_contain_text("Saved: renamed")
    assert visitor.pinned() == f"<b>Bob's</b> #{first.id}" and load_graph(saved).by_id[first.id].label == "<b>Bob's</b>"
    assert visitor.texts(".label.pinned, #refusal") == ["<b>Bob's</b>", ""]

    visitor.button("Delete").click()
    visitor.button("Delete it").click()
    expect(outcome).to_contain_text("Saved: deleted")
    assert first.id in load_graph(saved).deleted and not any("Bob" in row for row in visitor.rows())
    visitor.press("Escape")
    page.get_by_text("2 deleted objects").click()
    page.get_by_role("link", name=f"<b>Bob's</b> #{first.id}").click()
    visitor.button("Restore").click()
    expect(outcome).to_contain_text("Saved: restored")

    visitor.button("Merge").click()
    (option,) = [text for text in visitor.texts("#card option") if f"#{part.id}," in text]
    page.get_by_label("Merge with").select_option(option)
    assert visitor.texts(".label.hovered") == [part.label] and page.get_by_alt_text("the other part").is_visible()
    visitor.button("Merge them").click()
    expect(outcome).to_contain_text("Saved: merged")
    assert load_graph(saved).merged[part.id] == first.id and f"{part.label} #{part.id}" not in visitor.rows()

    # A program that knows nothing of the edits saves its own map.
    shutil.copy(ROOT / "test/data/version-2.nopa", saved.with_suffix(".new")).replace(saved)
    expect(page.get_by_role("alert")).to_contain_text(f"saved the map without this: renamed {first.id}")


def test_the_page_follows_saves_and_leaves_the_user_where_they_were(serve, open_page, tmp_path):
    path, graph = tmp_path / "graph.json", house()
    save_graph(SceneGraph("map", [], []), path)
    visitor = open_page(serve(path).url)
    page = visitor.page
    expect(page.locator("#notice")).to_contain_text("no objects")
    save_graph(graph, path)
    expect(page.locator("#count")).to_have_text("7 objects")
    assert len(visitor.labels()) == 7 and not page.locator("#notice").is_visible()

    assert visitor.search("chair")[0] == "chair #3"
    visitor.press("Enter")
    visitor.button("Zoom in").click()
    page.get_by_label("New name").fill("half a wo")
    before = visitor.outline()
    # A long thing at an angle turns the page's frame, and the others move its origin.
    askew = solid(8, "beam", (-9, 5, 0), (30, 1, 1))
    askew = replace(askew, box=askew.box._replace(orientation=(0, 0, 0.2588, 0.9659)))
    more = [solid(key, "chair", (-key, -20, 0.5), (0.5, 0.5, 1), 0.1) for key in range(10, 40)]
    save_graph(replace(graph, objects=[*graph.objects, askew, *more]), path)
    expect(page.locator("#count")).to_have_text("32 of 38 objects")
    assert visitor.outline() == pytest.approx(before, abs=1) and visitor.pinned() == "chair #3"
    page.keyboard.type("rd")
    assert visitor.texts("#corrections code") == ["nopa edit MAP.nopa --rename '3=half a word'"]

    path.write_text("{")
    expect(page.get_by_role("alert")).to_contain_text("is not a scene graph file")
    path.unlink()
    save_graph(replace(graph, objects=graph.objects[3:], relations=[], merged={3: 5}), path)
    expect(page.locator("#card-title")).to_contain_text("office chair #5")
    expect(page.locator("#warning")).to_be_empty()


def test_all_of_an_answer_is_shown_and_so_is_what_is_unconfirmed(serve, open_page, tmp_path, monkeypatch):
    doubtful = solid(20, "mug", (7, 3, 1), (0.3, 0.3, 0.3), 0.1, confirmed=False)
    *others, shelf = house().objects
    graph = replace(house(), objects=[*others, replace(shelf, label=NASTY)], unconfirmed=[doubtful])
    monkeypatch.setattr(served_map, "load_graph", lambda *_: graph)
    visitor = open_page(serve(shutil.copy(__file__, tmp_path / "graph.json")).url)
    assert len(visitor.rows()) == 7

    assert visitor.search("What's on the table in the kitchen?") == ["cup #2"]
    assert visitor.search("how many wobbly chairs & beds?") == ["chair #3", "office chair #5", "bed #6"]
    reply, understood, doubts = visitor.texts("#reply, #understood, #doubts")
    assert reply.startswith("3: 1 chair, 1 office chair and 1 bed") and doubts == "Not understood: “wobbly”."
    assert understood.startswith("Understood: Count the wobbly chairs; and the beds.")
    assert visitor.search("the cup on the couch") == []
    assert "the cup (2) is on the dining table (1)" in visitor.page.locator("#browser").inner_text()
    visitor.search("how tall is #7")
    assert visitor.texts("#reply")[0].startswith(f"The {NASTY} (7) is 1.00 m long")

    visitor.page.get_by_role("searchbox").fill("#20 + the bed")
    visitor.press("Enter")  # before the answer has come
    expect(visitor.page.locator("#card-note")).to_contain_text("Unconfirmed")
    assert visitor.rows() == ["mug #20", "bed #6"]
    assert visitor.texts("#count, mark, .label.pinned") == [
        "1 of 7 objects, and 1 unconfirmed",
        "unconfirmed",
        "mug (unconfirmed)",
    ]
    box = visitor.outline()
    assert not overlap(box, visitor.box("#card"))
    visitor.press("Escape")
    visitor.page.mouse.click(*middle(box))
    assert visitor.pinned() == "mug #20"
    visitor.press("Escape")

    # Where the search fails, the plain filter answers.
    assert visitor.search("bed" + " near the bed" * 30) == ["bed #6"]
    assert "may speak of at most" in visitor.texts("#doubts")[0]
    assert not any("mug" in label for label in visitor.labels())


#: What another site can try, even with the whole address. It gives what each attempt learnt.
ATTEMPTS = """async ([url, body]) => {
  const outcome = (promise) => promise.then((value) => value, () => "refused");
  const read = (name, options) => outcome(fetch(url + name, options).then((response) => response.text()));
  const added = (tag, fields) => document.body.appendChild(Object.assign(document.createElement(tag), fields));
  const loads = (node) => outcome(new Promise((onload, onerror) => Object.assign(node, { onload, onerror })));
  const learnt = [
    await read("content"),
    await read("content", { mode: "no-cors" }),
    await read("edit", { method: "POST", body, headers: { "Content-Type": "application/json" } }),
    await read("edit", { method: "POST", body, mode: "no-cors" }),
    await loads(added("script", { src: url + "content" })),
  ];
  await loads(added("iframe", { src: url }));
  const target = added("iframe", { name: "target" });
  const form = added("form", { action: url + "edit", method: "post", enctype: "text/plain", target: "target" });
  form.append(added("input", { name: body, value: "" }));
  await Promise.all([loads(target), form.submit()]);
  return learnt;
}"""


def test_another_site_can_neither_read_nor_change_nor_frame_it(serve, launch, saved, tmp_path):
    server, before = serve(saved), saved.read_bytes()
    key = load_graph(saved).objects[0].id
    body = json.dumps({"edit": {"delete": [key]}})
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text(f'<!doctype html><body><a href="{server.url}">a link</a>')
    browser = launch("--host-resolver-rules=MAP other.test 127.0.0.1")
    page, answers = browser.new_page(), []
    page.on("response", lambda response: response.url.startswith(server.url) and answers.append(response.status))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with running(HTTPServer(("127.0.0.1", 0), handler)) as other:
        for host in ("other.test", "127.0.0.1"):  # Another port of loopback is the same site to a browser.
            page.goto(f"http://{host}:{other.server_port}/")
            assert page.evaluate(ATTEMPTS, [server.url, body]) == ["refused"] * 5
            assert not any(frame.locator("#search").count() for frame in page.frames)
        assert set(answers) == {403}

        # After DNS rebinding, the other site's own name leads to the server.
        port, path = urlsplit(server.url).port, urlsplit(server.url).path
        assert page.goto(f"http://other.test:{port}{path}content").status == 403
        post = "(body) => fetch('edit', {method: 'POST', body, headers: {'Content-Type': 'application/json'}})"
        status = f"(body) => ({post})(body).then((response) => response.status)"
        assert page.evaluate(status, body) == 403 and saved.read_bytes() == before

        # The user may follow a link to the page, from which the very same request is obeyed.
        page.goto(f"http://other.test:{other.server_port}/")
        page.get_by_role("link").click()
        page.get_by_role("option").first.wait_for()
        assert page.evaluate(status, body) == 200 and key in load_graph(saved).deleted
    browser.close()
