"""A made-up house, and a visitor who uses its page as a person would: by eye, mouse, fingers and keys."""

import io
import itertools
import re
from dataclasses import replace

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation
from support import thing

from nopa_ros import Relation, SceneGraph
from nopa_ros.core.floor_plan import FREE, OCCUPIED, UNKNOWN, FloorPlan, Room
from nopa_ros.core.graph import Box

#: 14 November 2023, at 22:13:20 UTC.
SEEN_NS = 1_700_000_000 * 10**9
NASTY = 'R&D </script><!--<img src=x onerror="window.hit=1"><a href="http://localhost/">$title &amp;</a>'
DESKTOP = {"viewport": {"width": 1100, "height": 520}}
PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}


def jpeg(pixels):
    stream = io.BytesIO()
    Image.fromarray(np.asarray(pixels, np.uint8)).save(stream, "JPEG", quality=80)
    return stream.getvalue()


def solid(key, label, at, size, score=0.9, **fields):
    return replace(thing(key, label, at, score), box=Box(at, size, (0.0, 0.0, 0.0, 1.0)), **fields)


def house():
    """8 m by 4 m. Downstairs the kitchen is on the left and the living room on the right; upstairs is a bedroom."""
    photo = jpeg(np.full((30, 40, 3), 200))
    times = {"first_seen_ns": SEEN_NS, "last_seen_ns": SEEN_NS + 75 * 10**9, "sightings": 12}
    objects = [
        solid(1, "dining table", (2, 2, 0.4), (2.0, 1.0, 0.8), 0.9, room=0, photo=photo),
        solid(2, "cup", (2, 2, 0.85), (0.1, 0.1, 0.1), 0.55, room=0, photo=photo, **times),
        solid(3, "chair", (0.5, 0.5, 0.45), (0.5, 0.5, 0.9), 0.7, room=0, photo=photo),
        solid(4, "couch", (6, 3, 0.4), (2.4, 1.0, 0.8), 0.8, room=1, photo=photo),
        solid(5, "office chair", (7.3, 0.6, 0.5), (0.6, 0.6, 1.0), 0.3, room=1),
        solid(6, "bed", (2, 2, 3.3), (2.0, 1.6, 0.6), 0.95, room=2, photo=photo),
        solid(7, "bookshelf", (6, 3.5, 4), (1.0, 0.3, 2.0), 0.6),
    ]
    relations = [Relation(2, 1, "on", 0.9, "geometric"), Relation(3, 1, "near", 0.5, "geometric")]
    cells = np.full((40, 80), FREE, np.int8)
    walls = np.zeros(cells.shape, bool)
    walls[35:, 75:] = True
    cells[walls], cells[:10, 45:55], cells[:10, 25:35] = OCCUPIED, OCCUPIED, UNKNOWN
    poses = np.array([np.eye(4)] * 2)
    poses[1, 2, 3] = 3
    rooms = [
        Room(key, label, np.array([(x, 0, z), (x + 4, 0, z), (x + 4, 4, z), (x, 4, z)], float), storey)
        for key, (label, x, z, storey) in enumerate(
            [("kitchen", 0, 0, 0), ("living room", 4, 0, 0), ("bedroom", 0, 3, 1)]
        )
    ]
    floors = [FloorPlan(pose, 0.1, cells, walls) for pose in poses]
    return SceneGraph("map", objects, relations, floors=floors, rooms=rooms)


def carried(graph, turn, offset):
    """The same graph in another world frame."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = turn.as_matrix(), offset

    def moved(points):
        return turn.apply(points) + offset

    def moved_object(item):
        orientation = (turn * Rotation.from_quat(item.box.orientation)).as_quat()
        box = Box(tuple(moved(item.box.center)), item.box.size, tuple(orientation))
        return replace(item, centroid=tuple(moved(item.centroid)), particles=moved(item.particles), box=box)

    return replace(
        graph,
        up=tuple(turn.apply(graph.up)),
        objects=list(map(moved_object, graph.objects)),
        rooms=[replace(room, polygon=moved(room.polygon)) for room in graph.rooms],
        floors=[replace(plan, world_T_grid=pose @ plan.world_T_grid) for plan in graph.floors],
    )


def middle(box):
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def overlap(a, b):
    return all(a[at] < b[at] + b[side] and b[at] < a[at] + a[side] for at, side in (("x", "width"), ("y", "height")))


class Visitor:
    """Each method that reads the page first waits until the search has answered and the scene is drawn."""

    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.wait_for_selector("body:has(#browser[aria-busy=false]) #scene[aria-busy=false]", state="attached")

    def texts(self, selector):
        self.settle()
        return self.page.locator(selector).all_text_contents()

    def box(self, selector):
        self.settle()
        return self.page.locator(selector).bounding_box()

    def rows(self):
        return [text.strip() for text in self.texts("[role=option] .name")]

    def pinned(self):
        self.settle()
        card = self.page.locator("#card")
        return card.get_by_role("heading", level=2).inner_text().strip() if card.is_visible() else None

    def copied(self, button):
        self.button(button).click()
        self.page.get_by_text("Copied.").wait_for()
        return self.page.evaluate("navigator.clipboard.readText()")

    def focused(self):
        return self.page.evaluate("document.activeElement.id")

    def search(self, text):
        self.page.get_by_role("searchbox").fill(text)
        return self.rows()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def button(self, name):
        return self.page.get_by_role("button", name=name)

    def row(self, name):
        return self.page.get_by_role("option", name=re.compile(f"^{name}"))

    def outline(self):
        """The rectangle round the pinned object."""
        return self.box("#outlines .pinned")

    def labels(self):
        """The texts of the objects' labels. No label of any kind may lie on another, on a control, or outside."""
        scene = self.box("#scene")
        rectangles = "(nodes) => nodes.map((node) => node.getBoundingClientRect().toJSON())"
        boxes = self.page.locator(".label").evaluate_all(rectangles)
        controls = self.page.locator("#tools, #zoom, #card:visible").evaluate_all(rectangles)
        assert not any(itertools.starmap(overlap, itertools.combinations(boxes, 2)))
        assert not any(itertools.starmap(overlap, itertools.product(boxes, controls)))
        assert all(box["left"] >= scene["x"] and box["right"] <= scene["x"] + scene["width"] for box in boxes)
        assert all(box["top"] >= scene["y"] and box["bottom"] <= scene["y"] + scene["height"] for box in boxes)
        return self.texts(".label.object")

    def picture(self):
        """The window's pixels, (rows, columns, 3)."""
        self.settle()
        return np.asarray(Image.open(io.BytesIO(self.page.screenshot())).convert("RGB")).astype(int)

    def point_at_nothing(self):
        """Whatever is under the pointer gets a label."""
        self.page.mouse.move(1, 1)

    def drag(self, start, end, button="left"):
        self.page.mouse.move(*start)
        self.page.mouse.down(button=button)
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up(button=button)

    def touch(self, *moments):
        """Each moment lists where the fingers are."""
        session = self.page.context.new_cdp_session(self.page)
        kinds = ["touchStart", *["touchMove"] * (len(moments) - 1), "touchEnd"]
        for kind, fingers in zip(kinds, [*moments, []], strict=True):
            points = [{"id": key, "x": float(x), "y": float(y)} for key, (x, y) in enumerate(fingers)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        session.detach()
