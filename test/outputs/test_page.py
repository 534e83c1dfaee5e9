import shutil

import numpy as np
import pytest
from support import fuse, need, thing

from nopa_ros import Relation, SceneGraph
from nopa_ros.outputs.page import write_page

NASTY = '</script><img src=x onerror="window.hit=1"><a href="http://localhost/">$title &amp;</a>'


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    need("browser", program, "there is no Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def show(browser, tmp_path):
    page, faults = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request.url)
    )

    def open_page(graph, title="test"):
        write_page(graph, tmp_path / "page.html", title)
        page.goto((tmp_path / "page.html").as_uri())
        page.wait_for_selector(f"body[data-drawn='{len(graph.objects)}']", timeout=120_000)
        return page

    yield open_page
    page.close()
    assert not faults


def points(page, layer):
    return page.evaluate(
        "(layer) => plot.data.filter((t) => t.name === layer).reduce((n, t) => n + t.x.length, 0)", layer
    )


def test_layers_and_filters(show, samples):
    graph = fuse(samples).graph()
    page, chairs = show(graph), sum(item.label == "chair" for item in graph.objects)
    assert page.locator("#plot canvas").count() and points(page, "particles") == 256 * len(graph.objects)
    assert all(points(page, layer) for layer in ("boxes", "labels", "relations", "camera path"))
    assert any("score" in text for text in page.evaluate("plot.data.at(-1).hovertext"))
    page.uncheck("input[value='on']")
    assert f"{sum(r.predicate != 'on' for r in graph.relations)} relations" in page.inner_text("#summary")
    page.uncheck("input[value='chair']")
    assert points(page, "objects") == len(graph.objects) - chairs < len(graph.objects)
    page.uncheck("input[value='observed']")
    assert points(page, "relations") == 0


def test_labels_stay_text(show):
    page = show(
        SceneGraph(
            NASTY, [thing(1, NASTY, (0, 0, 0)), thing(2, "b", (1, 1, 1))], [Relation(1, 2, NASTY, 1, "observed")]
        ),
        NASTY,
    )
    assert page.title() == NASTY and page.inner_text("aside").count(NASTY) == 4
    assert page.evaluate("window.hit") is None and not page.locator("img, a[href*=localhost]").count()
    assert "<a" not in page.evaluate("JSON.stringify(plot.data)")


def test_an_empty_and_a_large_graph(show):
    assert "0 objects" in show(SceneGraph("map", [], [])).inner_text("#summary")
    rng = np.random.default_rng(0)
    places = rng.uniform(0, (80, 80, 2), (2000, 3))
    objects = [
        thing(i, f"class {i % 20}", at, particles=at + rng.normal(0, 0.2, (256, 3))) for i, at in enumerate(places)
    ]
    page = show(SceneGraph("map", objects, []))
    assert points(page, "objects") == 2000 and points(page, "particles") <= 60_000 and points(page, "labels") == 120
