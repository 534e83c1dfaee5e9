"""The networks get upright images, however the camera is mounted, and recorded boxes keep their own pixels."""

import json
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from faults import rigid
from hypothesis import given
from hypothesis import strategies as st
from recordings import as_bag, as_folder
from visiting import motion
from walks import frames_of, misplaced, samples

from nopa_ros import Camera, SceneGraph2D, load_config, open_source, run
from nopa_ros.core.look import RecordedLook
from nopa_ros.core.pose import BODY_T_OPTICAL
from nopa_ros.pipeline import Pipeline
from nopa_ros.slam.preview import preview
from nopa_ros.slam.uprighter import Uprighter
from nopa_ros.sources.upright import detections_as_recorded, detections_as_turned, turned, turned_for_good

TRUE = range(36)


class Model:
    """It finds things only in an image that is the right way up."""

    needs_color, description = True, "a model"

    def detect(self, picture, config):
        frame, graph = samples([picture.frame])[0]
        is_upright = picture.rgb.shape == frame.color.shape and np.array_equal(picture.rgb.sum(2), frame.color.sum(2))
        return graph if is_upright else graph.subset([])


def mapped_by(path, detector, settings=None):
    pipeline = Pipeline(
        open_source(path, config := load_config({"camera.select": "off", **(settings or {})})), config, detector
    )
    return b"".join(pipeline.recorded(pipeline.steps())), pipeline.graph()


@pytest.mark.parametrize(
    ("write", "quarters", "settings"),
    [(as_bag, 1, {}), (as_bag, 2, {}), (as_folder, 3, {}), (as_bag, 3, {"camera.sideways": "on"})],
)
def test_a_rolled_camera_gives_the_upright_ones_map_and_its_boxes_replay(tmp_path_factory, write, quarters, settings):
    tmp_path = tmp_path_factory.mktemp("rolled")
    _, upright_graph = mapped_by(write(tmp_path_factory.mktemp("upright"), frames_of(samples(TRUE))), Model())
    path = write(tmp_path, [turned_for_good(frame, quarters) for frame, _ in samples(TRUE)])
    lines, graph = mapped_by(path, Model(), settings)
    assert len(graph.objects) > 8 and not misplaced(graph, upright_graph, 0.03)
    (frame, seen), saved = samples(TRUE)[0], json.loads(lines.splitlines()[0])["objects"]
    for item, (x1, y1, x2, y2) in zip(saved, seen.boxes.astype(int), strict=True):
        left, top, right, bottom = map(int, item["box"])
        assert np.array_equal(
            np.rot90(frame.color, -quarters)[top:bottom, left:right], np.rot90(frame.color[y1:y2, x1:x2], -quarters)
        )
    (tmp_path / "d.jsonl").write_bytes(lines)
    assert not misplaced(run(path, load_config({"detections": str(tmp_path / "d.jsonl"), **settings})), graph, 1e-3)


def test_the_setting_can_leave_images_as_they_are(tmp_path):
    path = as_bag(tmp_path, [turned_for_good(frame, 1) for frame, _ in samples(range(6))])
    assert not mapped_by(path, Model(), {"camera.sideways": "off"})[1].objects


@pytest.mark.parametrize("degrees", [(-90, 0, 0), (90, 0, 0), (0, 90, 0)])
def test_an_upright_camera_is_not_turned_in_a_world_with_another_up(tmp_path, degrees):
    frames = [replace(frame, world_T_camera=motion(degrees) @ frame.world_T_camera) for frame, _ in samples(TRUE)]
    lines, _ = mapped_by(as_folder(tmp_path, frames), Model())
    assert all(json.loads(line)["objects"] for line in lines.splitlines())


def test_a_wrist_that_rolls_turns_by_quarters_and_does_not_flicker():
    (frame, _), uprighter = samples([0])[0], Uprighter(load_config({"up_axis": "z"}))
    level = motion((-90, 0, 0))

    def quarters(pose):
        return uprighter.turn(replace(frame, world_T_camera=pose)).quarter_turns

    rolls = [0, 50, 60, 40, 50, 130, 150, 240, 320, 340, 40]
    assert [quarters(level @ rigid((0, 0, np.radians(roll)))) for roll in rolls] == [0, 0, 1, 1, 1, 1, 2, 3, 3, 0, 0]
    assert quarters(level @ rigid((-1.4, 0, 0)) @ rigid((0, 0, np.pi))) == 0  # It looks nearly straight down.


@given(st.integers(1, 3), st.booleans(), st.floats(5, 200), st.floats(5, 150))
def test_a_pixel_of_a_distorted_image_shows_the_same_point_once_it_is_turned(quarters, fisheye, x, y):
    distortion = (0.1, 0.02, 0.0, 0.0) if fisheye else (0.1, -0.05, 0.01, -0.02, 0, 0, 0, 0, 0.01, 0, -0.02, 0)
    frame = replace(samples([0])[0][0], camera=Camera(212, 160, 150.0, 160.0, 100.0, 85.0, distortion, fisheye))
    seen = SceneGraph2D.of(["cup"], [1], [[x - 4, y - 2, x + 4, y + 2]], masks=[np.array([[1, 0], [0, 0]])])
    seen = replace(seen, looks={0: RecordedLook(None, None, seen.masks[0], None)})

    def ray(frame, graph):
        return frame.world_T_camera[:3, :3] @ (*frame.camera.rays(graph.boxes.reshape(2, 2).mean(0) - 0.5), 1)

    moved = detections_as_turned(other := turned(frame, quarters), seen)
    np.testing.assert_allclose(ray(other, moved), ray(frame, seen), atol=1e-5)
    assert moved.masks[0].ravel().tolist().index(True) == (0, 1, 3, 2)[quarters]
    assert np.array_equal(moved.looks[0].mask, moved.masks[0])
    np.testing.assert_allclose(detections_as_recorded(other, moved).boxes, seen.boxes, atol=1e-4)


@pytest.mark.parametrize("start", [90, 240])
def test_a_recording_is_read_ahead_until_an_unusual_up_is_sure(data, tmp_path, start):
    frames = islice(open_source(data / "office-lounge", load_config()).frames(color=False), start, start + 100, 2)
    black = np.zeros((360, 540, 3), np.uint8)
    frames = [replace(f, color=black, world_T_camera=BODY_T_OPTICAL.T @ f.world_T_camera) for f in frames]
    uprighter = preview(open_source(as_folder(tmp_path, frames), load_config()), load_config())
    assert not any(uprighter.turn(frame).quarter_turns for frame in frames)
