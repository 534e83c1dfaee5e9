"""A mount that is off, images that lag, and a simulator's depth are found and corrected, offline and live."""

import re
from dataclasses import replace

import numpy as np
import pytest
from faults import FAULTS, HARDSHIPS, depth, lenses, poses, rigid
from recordings import as_bag, as_folder
from rosbags.typesys import Stores, get_typestore
from walks import PERIOD_NS, frames_of, samples

from nopa_ros import NopaError, load_config, open_source, run
from nopa_ros.cli.main import main
from nopa_ros.core.pose import separations_m
from nopa_ros.core.tally import Tally
from nopa_ros.perception.detectors.recorded import detections_line
from nopa_ros.ros.sync.mender import Mender
from nopa_ros.simulation.room import Room
from nopa_ros.simulation.sensor import Sensor, lens
from nopa_ros.slam.calibrator import Calibrator
from nopa_ros.slam.preview import preview
from nopa_ros.sources import playback
from nopa_ros.sources.assemble import FrameAssembler, transform_parts
from nopa_ros.sources.calibration import pixel_rays
from nopa_ros.sources.depth_repair import DepthRepair
from nopa_ros.sources.tf.tree import TransformTree
from nopa_ros.sources.topics import CameraTopics


def tilted(*degrees):
    return poses(lambda pose: pose @ rigid(np.radians(degrees)))


def late(count):
    """The images are so many frames older than their stamps."""
    return lambda frames: [
        replace(f, world_T_camera=frames[(f.index + count) % len(frames)].world_T_camera) for f in frames
    ]


def along_the_ray(frames):
    return depth(lambda d: d * np.linalg.norm(pixel_rays(frames[0].camera), axis=0).reshape(d.shape))(frames)


def calibrated(frames):
    calibrator = Calibrator(load_config(), Tally())
    for frame in frames:
        calibrator.add_pose(frame.stamp_ns, frame.world_T_camera)
        if calibrator.wants(frame.world_T_camera):
            calibrator.add_view(frame.world_T_camera, frame)
    calibrator.judge()
    return calibrator.camera


@pytest.fixture(scope="module")
def walk():
    return frames_of(samples())


@pytest.fixture(scope="module", params=["simulated", "office-lounge", "arkit/second"])
def recording(request, walk):
    if request.param == "simulated":
        return walk
    return list(open_source(request.getfixturevalue("data") / request.param, load_config()).frames(False, limit=140))


@pytest.mark.parametrize("degrees", [(4, 0, 0), (-8, 0, 4), (0, 5, 0), (15, 0, 0), (-35, 0, 0)])
def test_the_turn_of_a_mount_is_found_in_any_world(recording, degrees):
    found = calibrated(HARDSHIPS["a world with y down"](tilted(*degrees)(recording)))
    assert found.mount_turn_deg == pytest.approx(np.negative(degrees), abs=1) and not found.delay_s


@pytest.mark.parametrize("count", [1, -1, 3])
def test_a_delay_is_found_beside_a_tilt(recording, count):
    found = calibrated(tilted(8, 0, 0)(late(count)(recording))[1:-3])
    assert found.delay_s == pytest.approx(count * (recording[1].stamp_ns - recording[0].stamp_ns) / 1e9, abs=0.015)
    assert found.mount_turn_deg == pytest.approx((-8, 0, 0), abs=1)


@pytest.mark.parametrize(
    "name",
    [
        "none",
        "2 cm and 1 degree of jitter",
        "drift",
        "a jump every 15 frames",
        "odometry 10% long",
        "poses in centimetres",
        "focal length 5% long",
    ],
)
def test_nothing_else_is_taken_for_them(recording, name):
    assert calibrated((HARDSHIPS.get(name) or FAULTS[name][0])(recording)) == load_config().camera


@pytest.mark.parametrize("name", ["office-lounge", "house", "arkit/first", "rgbd_dataset_freiburg1_rpy"])
def test_sound_recordings_are_left_as_they_are(data, name):
    source = open_source(data / name, config := load_config())
    preview(source, config)
    assert source.camera == config.camera and not source.notes.messages


def test_a_focal_length_that_is_a_little_off_is_not_taken_for_a_tilt(data):
    frames = list(open_source(data / "house", load_config()).frames(False, limit=80))
    assert calibrated(lenses(1.04, 1)(frames)) == load_config().camera


def test_a_sound_camera_is_cleared_after_a_few_views_but_not_on_a_straight_way(walk):
    def views_wanted(frames):
        calibrator, views = Calibrator(load_config(), Tally()), 0
        for frame in frames:
            calibrator.add_pose(frame.stamp_ns, frame.world_T_camera)
            if calibrator.wants(frame.world_T_camera):
                calibrator.add_view(frame.world_T_camera, frame)
                views += 1
        return views, calibrator.is_done, calibrator.judge()

    views, is_done, is_corrected = views_wanted(walk)
    assert views <= 16 and is_done and not is_corrected
    sensor, start = Sensor(Room(1), lens(106, 80), False, 0), walk[0].world_T_camera
    ahead = [rigid(translation=(0.31 * (step % 2), 0, 0)) @ start for step in range(20)]
    frames = [sensor.capture(i, pose, (i + 1) * PERIOD_NS)[0] for i, pose in enumerate(ahead)]
    assert views_wanted(frames) == (20, False, False)


def repaired(frames, settings=None):
    repair = DepthRepair(load_config(settings).camera, Tally())
    return [repair.mend(frame) for frame in frames]


def test_depth_along_the_ray_is_converted(walk):
    for ours, true in zip(repaired(along_the_ray(walk[:20]))[4:], walk[4:], strict=False):
        np.testing.assert_allclose(ours.depth_m, true.depth_m, rtol=1e-5)
    (first,) = repaired(along_the_ray(walk[:1]), {"camera.depth_along_ray": "on"})
    np.testing.assert_allclose(first.depth_m, walk[0].depth_m, rtol=1e-5)
    assert (
        repaired(ray := along_the_ray(walk[:20]), {"camera.depth_along_ray": "off"}) == ray and repaired(walk) == walk
    )


def test_depth_at_its_limit_is_no_reading_but_a_wall_that_is_faced_is(walk):
    limited = depth(lambda d: np.minimum(d, 2.5))(walk[:20])
    for ours, true in zip(repaired(limited)[10:], walk[10:], strict=False):
        assert np.array_equal(ours.depth_m, np.where(true.depth_m < 2.5, true.depth_m, 0))
    along_a_wall = [
        replace(limited[0], world_T_camera=walk[0].world_T_camera @ rigid(translation=(i, 0, 0))) for i in range(9)
    ]
    assert repaired(along_a_wall) == along_a_wall


def all_three(walk):
    return along_the_ray(tilted(5, 0, 0)(late(1)(walk)))


def assert_true(frames, walk):
    for frame in frames:
        true = walk[frame.index]
        assert separations_m(frame.world_T_camera, true.world_T_camera) < 0.025
        np.testing.assert_allclose(frame.depth_m, true.depth_m, atol=1e-4)


@pytest.mark.parametrize("write", [as_bag, as_folder])
def test_a_recording_is_corrected_from_its_first_frame_and_the_doctor_says_how(
    tmp_path, capsys, monkeypatch, walk, write
):
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    path = write(tmp_path, all_three(walk)[:60])
    preview(source := open_source(path, load_config()), load_config())
    frames = list(source.frames(color=False))
    assert len(frames) >= 58 and list(source.drops.counts) == ["no_transform"]
    assert_true(frames, walk)
    assert main(["doctor", str(path)]) == 0
    settings = dict(re.findall(r"as (camera\.\w+)=(\S+) does", capsys.readouterr().out))
    assert len(settings) == 3
    assert_true(open_source(path, load_config(settings | {"camera.calibrate": False})).frames(color=False), walk)


def test_a_lag_that_is_not_corrected_is_not_blamed_on_the_detections(tmp_path, walk):
    lines = (detections_line(frame.index, frame.stamp_ns, graph) for frame, graph in samples())
    (tmp_path / "d.jsonl").write_bytes(re.sub(rb'"stamp_ns": \d+, ', b"", b"".join(lines)))
    config = load_config({"detections": str(tmp_path / "d.jsonl"), "camera.calibrate": False})
    with pytest.raises(NopaError, match=r"the images lag the poses.*camera.delay_s"):
        run(as_bag(tmp_path, late(3)(walk)[:80]), config)


def test_a_live_camera_is_corrected_once_it_has_moved(walk):
    types, config, tree = get_typestore(Stores.ROS2_JAZZY).types, load_config(), TransformTree()
    images = playback.COLOR_TOPIC, playback.DEPTH_TOPIC
    topics = CameraTopics(*images, *(topic.replace("image_raw", "camera_info") for topic in images))
    assembler = FrameAssembler(config, topics, tree, Tally())
    mender, frames = Mender(config, assembler, Tally()), []
    for frame in all_three(walk)[:80]:
        messages = playback.driver_messages(lambda kind, /, **fields: types[kind](**fields), frame, "map", first=True)
        for topic, stamp_ns in (("/tf_static", None), ("/tf", frame.stamp_ns)):
            (link,) = messages[topic].transforms
            tree.add(link.header.frame_id, link.child_frame_id, stamp_ns, transform_parts(link.transform))
        color, depth_image = map(messages.get, images)
        located = assembler.locate(color, depth_image, "map")
        frames.append(mender.builder(color, depth_image, messages, located)(frame.index))
    assert assembler.camera.delay_s == pytest.approx(PERIOD_NS / 1e9, abs=0.01)
    assert frames[0].corrections < frames[50].corrections == frames[-1].corrections
    assert_true(frames[50:], walk)
