"""The page in a real browser."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from browsing import DESKTOP, NASTY, PHONE, carried, house, jpeg, middle, overlap, solid
from scipy.spatial.transform import Rotation
from support import ROOT, thing

from nopa_ros import Relation, SceneGraph, load_graph
from nopa_ros.core.floor_plan import Room
from nopa_ros.outputs.page import Origin, write_page

expect = pytest.importorskip("playwright.sync_api").expect

DOWNSTAIRS = ["chair #3", "cup #2", "dining table #1", "couch #4", "office chair #5"]
EVERYTHING = [*DOWNSTAIRS, "bed #6", "bookshelf #7"]


@pytest.fixture
def visit(open_page, tmp_path):
    """Opens a graph's page, as a file."""

    def write_and_open(graph, address="", title="test", map_path=None, pin=None, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.html"
        write_page(graph, path, Origin(title, map_path), pin)
        return open_page(path.as_uri(), address, **options)

    return write_and_open


def plan_view(visitor):
    """Turns to the top view with the table pinned. Returns the pixel of a place (x, y) of the house."""
    visitor.row("dining table").click()
    visitor.button("Top view").click()
    table = visitor.outline()
    assert table["width"] / table["height"] == pytest.approx(2, rel=0.1)
    px_per_m = table["width"] - table["height"]  # The outline's thickness cancels out.
    return lambda x, y: middle(table) + px_per_m * np.array([x - 2, 2 - y])


def test_the_list_goes_by_room_and_a_row_pins_a_card(visit):
    visitor = visit(house())
    page = visitor.page
    assert visitor.rows() == EVERYTHING
    assert visitor.texts(".heading .name") == ["kitchen", "living room", "bedroom", "in no room"]
    page.wait_for_function("() => [...document.images].filter((image) => image.naturalWidth === 40).length === 5")

    visitor.row("cup").click()
    assert visitor.pinned() == "cup #2" and visitor.texts(".label.pinned") == ["cup"]
    assert dict(zip(visitor.texts("#card dt"), visitor.texts("#card dd"), strict=True)) == {
        "Score": "0.55",
        "Size": "0.10 × 0.10 × 0.10\xa0m",
        "Room": "kitchen",
        "Storey": "Storey 0",
        "Position": "2.00, 2.00, 0.85\xa0m",
        "Seen": "12 times",
        "First": "14 Nov 2023, 22:13:20",
        "Last": "14 Nov 2023, 22:14:35",
    }
    expect(page.get_by_role("img", name="Photo of the cup")).to_have_js_property("naturalWidth", 40)

    page.get_by_role("link", name="dining table #1").click()
    assert visitor.pinned() == "dining table #1"
    assert visitor.texts("#card li > span") == ["cup #2 on this", "chair #3 near this"]
    expect(visitor.row("dining table")).to_have_attribute("aria-selected", "true")
    visitor.button("Close the card").click()
    assert visitor.pinned() is None


def test_the_filter_knows_names_rooms_and_ids_and_says_what_it_ignored(visit):
    visitor = visit(replace(house(), merged={9: 4}))
    chairs, kitchen = ["chair #3", "office chair #5"], ["dining table #1", "chair #3", "cup #2"]
    answers = {
        "Sofas": ["couch #4"],
        "couches": ["couch #4"],
        "mug": ["cup #2"],
        "bookshelves": ["bookshelf #7"],
        "book shelf": ["bookshelf #7"],
        "chairs": chairs,
        "cha": chairs,
        "kshel": ["bookshelf #7"],
        "desk chair": ["office chair #5"],
        "bed": ["bed #6"],
        "kitchen": kitchen,
        "living r": DOWNSTAIRS[3:],
        "chairs in the kitchen": ["chair #3"],
        "living room chair": ["office chair #5"],
        "chairs and tables": [*chairs, "dining table #1"],
        "Where are the mugs, beds or sofas?": ["cup #2", "bed #6", "couch #4"],
        "kitchen and bedroom": [*kitchen, "bed #6"],
        "beds in the kitchen": [],
        "#4": ["couch #4"],
        "9": ["couch #4"],
        "chair #5": ["office chair #5"],
        " ": EVERYTHING,
    }
    assert {text: (visitor.search(text), *visitor.texts("#doubts")) for text in answers} == {
        text: (rows, "") for text, rows in answers.items()
    }
    for text, rows, ignored in [
        ("red mug", ["cup #2"], "“red”"),
        ("what’s on the couch", ["couch #4"], "“on”"),
        ("the cup in the bookshelf", ["cup #2", "bookshelf #7"], "“in”"),
        ("2 chairs that are not black", chairs, "“2”, “that”, “not”, “black”"),
        ("(.*", [], "“(”, “*”"),
        ("desk", [], "“desk”"),
    ]:
        assert (visitor.search(text), *visitor.texts("#doubts")) == (rows, f"Ignored: {ignored}.")
    assert visitor.page.get_by_text("answers questions").is_visible()
    assert visitor.texts("#count, #list-note") == [
        "0 of 7 objects",
        "No object matches “desk”. Try a name, a room or an id.",
    ]


def test_enter_takes_the_best_match_and_a_photo_can_be_enlarged(visit):
    photo = jpeg(np.full((30, 40, 3), 200))
    named = [("bedside table", 0.4), ("table lamp", 0.99), ("dining table", 0.8), ("table", 0.5), ("table", 0.6)]
    objects = [solid(key, name, (key, 0, 0), (1, 1, 1), score, photo=photo) for key, (name, score) in enumerate(named)]
    visitor = visit(SceneGraph("map", objects, []))
    assert [row[-1] for row in visitor.search("table")] == list("43201")
    visitor.press("Enter")
    assert visitor.pinned() == "table #4"
    small = visitor.box("#card img")
    visitor.button("Photo of the table").click()
    large = visitor.box("dialog img")
    assert large["height"] > 2 * small["height"] and large["width"] > 2 * small["width"]
    visitor.press("Escape")
    assert not visitor.page.locator("dialog img").is_visible() and visitor.pinned() == "table #4"


def test_links_lead_to_heirs_tell_of_deletions_and_can_be_copied(visit):
    graph = replace(house(), merged={9: 4}, deleted=[8], unconfirmed=[thing(20, "poltergeist", (1, 1, 1))])
    visitor = visit(graph, map_path=Path("maps/home.nopa"), pin=9)
    page, file = visitor.page, visitor.page.url.partition("#")[0]
    assert (visitor.pinned(), *visitor.texts("#card-note")) == ("couch #4", "#9 was merged into this object.")
    assert visitor.copied("Copy a link") == f"{file}#pin=4" and "poltergeist" not in page.content()
    visitor.button("Close the card").click()
    page.reload()
    assert visitor.pinned() is None
    for pin, note, commands in [
        (8, "This object was deleted by hand.", ["nopa edit maps/home.nopa --restore 8"]),
        (99, "This map has no such object.", []),
    ]:
        page.goto(f"{file}#pin={pin}")
        expect(page.locator("#card-note")).to_contain_text(note)
        assert visitor.pinned() == f"#{pin}" and visitor.texts("#corrections code") == commands


def test_the_card_never_covers_its_object(visit):
    visitor = visit(house(), "#storey=0&view=0_0_0_0_90_3")
    file = visitor.page.url.partition("#")[0]
    for key, name in [(4, "couch #4"), (1, "dining table #1"), (5, "office chair #5")]:
        for view in ("", "&view=-2_0_0_0_90_1", "&view=1.5_1_0_0_90_4"):
            visitor.page.goto(f"{file}#pin={key}{view}")
            expect(visitor.page.locator("#card-title")).to_contain_text(name)
            assert not overlap(visitor.outline(), visitor.box("#card"))


def test_the_card_shows_commands_that_a_shell_reads_back_as_they_were_meant(visit, tmp_path):
    visitor = visit(house(), "#pin=3", map_path=Path.home() / "Ann's maps/$(touch hit) *.nopa")

    def words():
        (line,) = visitor.texts("#corrections code")
        script = f"nopa() {{ printf '%s\\n' \"$@\"; }}; {line}"
        return subprocess.check_output(["sh", "-c", script], cwd=tmp_path, text=True).splitlines()

    start = ["edit", str(Path.home() / "Ann's maps/$(touch hit) *.nopa")]
    assert words() == [*start, "--rename", "3=chair"] and f"{Path.home()}/Ann" not in visitor.page.content()
    for name in ('Bob\'s "big" chair', "`touch hit`; $HOME \\' & !! ~", "Großmutters 椅子"):
        visitor.page.get_by_label("New name").fill(name)
        assert words() == [*start, "--rename", f"3={name}"]
    visitor.page.get_by_label("New name").fill("a\x03b\x1b")
    assert words()[-1] == "3=a b "
    visitor.button("Merge").click()
    visitor.page.get_by_label("Merge with").select_option(index=1)
    assert words() == [*start, "--merge", "3,1"]
    visitor.button("Delete").click()
    assert words() == [*start, "--delete", "3"] and not (tmp_path / "hit").exists()
    assert [visitor.copied("Copy the command")] == visitor.texts("#corrections code")


def test_a_click_anywhere_on_an_object_or_its_label_pins_it(visit):
    visitor = visit(house(), "#storey=0")
    pixel, mouse = plan_view(visitor), visitor.page.mouse
    for place, name in [
        ((1.1, 1.6), "dining table #1"),
        ((4.9, 2.6), "couch #4"),
        ((7.1, 2.6), "couch #4"),
        ((4.4, 2.0), None),
        ((2.9, 1.6), "dining table #1"),
    ]:
        mouse.click(*pixel(*place))
        assert visitor.pinned() == name
    for name in ("cup #2", "dining table #1", "cup #2"):  # Clicking again reaches what is behind.
        mouse.click(*pixel(2, 2))
        assert visitor.pinned() == name
    mouse.click(*middle(visitor.box(".label.object:text-is('office chair')")))
    assert visitor.pinned() == "office chair #5"

    visitor.drag(pixel(4.4, 2), pixel(5, 2))
    assert visitor.pinned() == "office chair #5"


def test_the_floor_lies_under_the_objects_and_on_is_drawn_over_them(visit):
    visitor = visit(house(), "#storey=0")
    pixel = plan_view(visitor)

    def brightness():
        picture = visitor.picture()
        places = [pixel(*place).astype(int) for place in ((3, 0.3), (1.5, 0.3), (5, 0.3), (7.8, 3.8))]
        return [picture[y, x].mean() for x, y in places]

    assert np.diff(brightness()).min() > 10  # unknown, free, furniture and wall
    assert visitor.texts(".label.room") == ["kitchen", "living room"] and "on" in visitor.texts(".label.relation")

    # From above, the cup is at the very middle of its table. Its arrow must still show.
    visitor.button("Close the card").click()
    arrow = visitor.box(".arrow:not(.faint) .line")
    left, top = int(arrow["x"]), int(arrow["y"])
    around = visitor.picture()[top : top + int(arrow["height"]), left : left + int(arrow["width"])]
    assert (np.abs(around - (255, 212, 121)).max(2) < 20).sum() > 40

    visitor.page.get_by_text("Layers").click()
    for name in ("Floor and rooms", "on"):
        visitor.page.get_by_label(name, exact=True).uncheck()
    visitor.press("Escape")
    assert np.ptp(brightness()) == 0 and not visitor.texts(".label.room, .label.relation, .arrow:not(.faint)")


def test_filters_never_move_the_camera(visit):
    visitor = visit(house(), "#pin=1", device={"viewport": {"width": 1500, "height": 520}})  # The card hides nothing.
    page = visitor.page
    for has_moved in (False, True):
        if has_moved:
            ruler = page.locator("#ruler").get_attribute("style")
            visitor.drag((500, 450), (540, 470))
            page.mouse.wheel(0, 100)
            expect(page.locator("#ruler")).not_to_have_attribute("style", ruler)
            visitor.point_at_nothing()
        table = visitor.outline()
        assert visitor.search("sofa") == ["couch #4"] and visitor.outline() == table
        assert set(visitor.labels()) == {"couch", "dining table", "cup", "chair"}  # The pinned one keeps its relations.
        visitor.search("")
        page.get_by_label("Least score").fill("0.7")
        assert visitor.rows() == ["chair #3", "dining table #1", "couch #4", "bed #6"] and visitor.outline() == table
        page.get_by_label("Storey", exact=True).select_option("Storey 1")
        assert visitor.rows() == ["bed #6"] and visitor.outline() == table
        assert visitor.texts(".label.room") == ["bedroom"] and "couch" not in visitor.labels()
        visitor.button("Show all").click()
        assert visitor.rows() == EVERYTHING and visitor.outline() == table


def test_fit_all_and_a_row_bring_things_into_view(visit):
    visitor = visit(house(), "#view=500_0_0_0_45_1", motion="no-preference")
    assert not visitor.labels() and visitor.page.get_by_text("out of view").is_visible()
    visitor.button("Fit all").click()
    assert sorted(visitor.texts(".label.storey")) == ["Storey 0", "Storey 1"]
    assert len(visitor.labels()) == 7
    visitor.drag((400, 300), (1090, 300), "right")
    visitor.row("cup").click()
    assert "cup" in visitor.labels() and visitor.outline()["x"] < visitor.box("#card")["x"]


def test_labels_never_overprint_and_each_can_be_brought_into_view(visit):
    heap = [thing(key, f"thing {key}", (0, 0, 0), 0.9 - key / 100) for key in range(12)]
    crowd = [thing(100 + key, f"neighbour {key}", (1 + key % 10 / 3, key // 10 / 3, 0)) for key in range(100)]
    visitor = visit(SceneGraph("map", heap + crowd, []))
    assert 20 < len(visitor.labels()) < 112
    visitor.row("neighbour 55 ").hover()
    assert "neighbour 55" in visitor.labels()
    visitor.row("thing 11 ").click()
    assert "thing 11" in visitor.labels()
    visitor.press("Escape")
    visitor.search("thing")
    visitor.button("Fit all").click()
    visitor.search("")
    for _ in range(3):
        visitor.button("Zoom in").click()
    assert {item.label for item in heap} <= set(visitor.labels())


def test_a_phone_has_a_large_scene_that_fingers_move(visit):
    visitor = visit(house(), "#storey=0", device=PHONE)
    page, scene = visitor.page, visitor.box("#scene")
    assert scene["width"] == 390 and scene["height"] > 330 and visitor.labels()
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.touchscreen.tap(*middle(visitor.box(".label.object:text-is('couch')")))
    assert visitor.pinned() == "couch #4" and visitor.box("#scene") == scene
    assert visitor.box("#card")["y"] >= scene["y"] + scene["height"]

    before = visitor.outline()
    at = middle(before)
    visitor.touch(*([at - half, at + half] for half in np.array([(30, 0), (45, 0), (60, 0)])))
    expect(page.locator("#ruler")).to_have_text("1 m")
    after = visitor.outline()
    assert (after["width"], after["height"]) == pytest.approx((2 * before["width"], 2 * before["height"]), rel=0.1)
    assert middle(after) == pytest.approx(at, abs=3) and page.evaluate("visualViewport.scale") == 1

    visitor.touch(*([(x, 300)] for x in (100, 160, 250)))
    assert visitor.outline()["width"] != pytest.approx(after["width"], rel=0.1) and visitor.pinned() == "couch #4"

    visitor.button("Close the card").tap()
    visitor.row("cup").tap()
    page.get_by_role("link", name="dining table #1").tap()
    assert visitor.pinned() == "dining table #1"


@pytest.mark.parametrize("device", [DESKTOP, {"viewport": PHONE["viewport"]}], ids=["wide", "narrow"])
def test_keys_alone_do_everything(visit, device):
    visitor = visit(house(), device=device)
    visitor.press("Tab")
    visitor.page.keyboard.type("kitchen")
    visitor.press("ArrowDown", "End", "ArrowUp", "ArrowDown")
    expect(visitor.page.get_by_role("listbox")).to_have_attribute("aria-activedescendant", "row-2")
    visitor.press("Enter")
    assert visitor.pinned() == "cup #2" and visitor.focused() == "card"
    visitor.press(*["Tab"] * 4, "Enter")  # Two buttons and the photo come before the link.
    assert visitor.pinned() == "dining table #1"

    visitor.press(*["Tab"] * 11)  # The card has those three, two links, and five controls that correct it.
    assert visitor.focused() == "scene"
    visitor.press("f", "t")
    expect(visitor.button("Top view")).to_have_attribute("aria-pressed", "true")
    start = visitor.outline()
    visitor.press("ArrowRight")
    assert middle(visitor.outline()) - middle(start) == pytest.approx((-60, 0), abs=1)
    visitor.press("+")
    assert visitor.outline()["width"] == pytest.approx(1.5 * start["width"], rel=0.05)
    visitor.press("-", *["Shift+ArrowLeft"] * 9)
    assert visitor.outline()["height"] == pytest.approx(start["width"], abs=2)

    visitor.press("Escape", "/")
    visitor.page.keyboard.type("soft bed")
    visitor.press("Enter")
    assert visitor.pinned() == "bed #6" and visitor.texts("#doubts:visible, #outcome:visible") == ["Ignored: “soft”."]
    visitor.press("Escape")
    assert visitor.pinned() is None and visitor.focused() == "search"
    visitor.press("Tab", *["ArrowRight"] * 20)
    assert visitor.texts("#list-note") == ["The least score hides 1 object."]


def test_all_text_has_enough_contrast(visit):
    visitor = visit(house(), "#pin=2&score=0.5")
    visitor.row("couch").hover()
    visitor.settle()
    pairs = visitor.page.evaluate(
        """() => [...document.querySelectorAll("body *")]
        .filter((node) => node.checkVisibility() && [...node.childNodes].some((child) => child.data?.trim()))
        .map((node) => {
          let behind = node;
          while (getComputedStyle(behind).backgroundColor === "rgba(0, 0, 0, 0)") behind = behind.parentElement;
          return [getComputedStyle(node).color, getComputedStyle(behind).backgroundColor];
        })"""
    )
    colors = np.array([[re.findall(r"[\d.]+", color)[:3] for color in pair] for pair in pairs], float) / 255
    linear = np.where(colors > 0.04045, ((colors + 0.055) / 1.055) ** 2.4, colors / 12.92)
    luminance = linear @ (0.2126, 0.7152, 0.0722) + 0.05
    assert len(pairs) > 50 and (luminance.max(1) / luminance.min(1)).min() > 4.5  # as WCAG 2 asks


def test_back_forward_and_reload_restore_controls_and_scene_together(visit):
    visitor = visit(house())
    page = visitor.page

    def look():
        visitor.point_at_nothing()
        controls = page.locator("input, select, #top").evaluate_all(
            "(nodes) => nodes.map((node) => [node.value, node.checked, node.ariaPressed])"
        )
        return controls, visitor.rows(), visitor.pinned(), sorted(visitor.labels()), visitor.texts("#ruler")

    looks = [look()]
    for step in (
        lambda: page.get_by_role("searchbox").press_sequentially("chair"),
        lambda: visitor.row("chair #3").click(),
        lambda: page.get_by_label("Least score").fill("0.5"),
        lambda: page.get_by_label("Storey", exact=True).select_option("Storey 0"),
        lambda: visitor.button("Top view").click(),
        lambda: (page.get_by_text("Layers").click(), page.get_by_label("Labels").uncheck(), visitor.press("Escape")),
    ):
        step()
        looks.append(look())
        assert looks[-1] != looks[-2]

    def travel(steps):
        page.evaluate(
            "(steps) => new Promise((done) => (addEventListener('popstate', () => done()), history.go(steps)))", steps
        )

    for earlier in looks[-2::-1]:
        travel(-1)
        assert look() == earlier
    travel(len(looks) - 1)
    assert look() == looks[-1]

    address = page.url
    visitor.drag((500, 300), (450, 330))
    page.wait_for_url(lambda url: url != address)
    chair = visitor.outline()
    for leave_and_return in (page.reload, lambda: (page.goto("about:blank"), page.go_back())):
        leave_and_return()
        assert look() == looks[-1] and visitor.outline() == pytest.approx(chair, abs=0.5)


def test_an_address_that_makes_no_sense_shows_everything(visit):
    visitor = visit(house(), "#pin=x&score=x&storey=7&view=1_2_NaN&hide=what&%")
    assert visitor.rows() == EVERYTHING and len(visitor.labels()) == 7 and visitor.pinned() is None


def test_any_up_and_a_distant_origin_give_the_same_picture(visit):
    usual = visit(house()).picture()
    turn = Rotation.from_euler("zx", (30, 100), degrees=True)
    elsewhere = visit(carried(house(), turn, (500_000, 5_400_000, 300))).picture()
    assert (np.abs(elsewhere - usual).max(2) > 40).mean() < 0.001


def test_users_text_stays_text(visit):
    room = Room(0, NASTY, np.array([(-1, -1, -1), (2, -1, -1), (2, 2, -1), (-1, 2, -1)], float))
    largest_id = 2**63 - 1
    objects = [replace(thing(largest_id, NASTY, (0, 0, 0)), room=0), thing(largest_id - 1, "R&D", (1, 1, 0))]
    relations = [Relation(largest_id, largest_id - 1, NASTY, 1, "observed")]
    visitor = visit(SceneGraph(NASTY, objects, relations, rooms=[room], why_no_rooms=NASTY), title=NASTY)
    assert sorted(visitor.labels()) == ["R&D", NASTY]
    assert visitor.search(NASTY) == [f"{NASTY} #{largest_id}"]
    visitor.press("Enter")
    visitor.page.reload()
    assert visitor.page.title() == NASTY and visitor.page.get_by_role("searchbox").input_value() == NASTY
    visitor.search("")
    places = "h1, #summary, #list-note, .heading:first-child, h2:has(.swatch), dl, li, #card code"
    places += ", #layer-choices, .label.pinned"
    assert [NASTY in text for text in visitor.texts(places)] == [True] * 10
    assert visitor.page.evaluate("window.hit") is None and not visitor.page.locator("img, a[href*=localhost]").count()


def test_an_empty_graph_says_so_and_why(visit):
    why = "no objects: the detector found nothing <b>at all</b>"
    visitor = visit(SceneGraph("map", [], [], stats={"why_empty": why}))
    expect(visitor.page.locator("#notice")).to_be_visible()
    assert visitor.texts("#notice > *") == [
        "This graph has no objects",
        "Why: the detector found nothing <b>at all</b>",
    ]
    only_floors = visit(replace(house(), objects=[], relations=[], stats={"frames_fused": 40}))
    assert "In 40 frames" in only_floors.texts("#notice")[0] and only_floors.texts(".label.room")


def test_a_graph_of_the_first_release_has_no_photos_rooms_or_floor(visit):
    visitor = visit(load_graph(ROOT / "test/data/version-1.json"))
    assert len(visitor.rows()) == 7 and "couch" in visitor.labels() and not visitor.texts(".heading, img")
    visitor.row("book #2").click()
    assert visitor.texts("#card dt") == ["Score", "Size", "Position", "Seen", "First", "Last"]
    visitor.button("Help and licences").click()
    assert all(words in visitor.texts("dialog pre")[0] for words in ("Three.js Authors", "Permission is hereby"))


def test_without_webgl_the_list_and_the_cards_work(visit, launch):
    visitor = visit(house(), browser=launch("--disable-3d-apis"))
    assert "needs WebGL" in visitor.texts("#notice")[0] and visitor.search("mugs") == ["cup #2"]
    visitor.row("cup").click()
    visitor.page.get_by_role("link", name="dining table #1").click()
    assert visitor.pinned() == "dining table #1"


def test_ten_thousand_objects_keep_few_elements_and_all_can_be_reached(visit):
    photo = jpeg(np.full((8, 8, 3), 200))
    objects = [
        solid(key, f"class {key % 50}", (key % 100, key // 100, 0.2), (0.4, 0.4, 0.4), photo=photo)
        for key in range(10_000)
    ]
    relations = [Relation(key, key + 1, "on", 0.5, "observed") for key in range(0, 10_000, 2)]
    visitor = visit(SceneGraph("map", objects, relations))
    assert visitor.texts("#count") == ["10,000 objects"]
    visitor.page.get_by_role("listbox").press("End")
    visitor.press("Enter")
    assert visitor.pinned() == "class 49 #9999" and visitor.texts(".label.pinned") == ["class 49"]
    assert visitor.outline()["width"] > 40 and len(visitor.labels()) > 5 and visitor.page.locator("*").count() < 3000
    assert visitor.search("#4321") == ["class 21 #4321"]
    visitor.search("class 7")
    assert visitor.texts("#count") == ["200 of 10,000 objects"]
