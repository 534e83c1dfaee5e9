"""3RScan and ReplicaSSG scans, TUM folders, and the bags that `nopa convert` makes of them."""

import shutil
import sqlite3
from contextlib import closing, suppress

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from rig import LINK, VGA, Rig, assert_crate, encoded, picture
from support import content

from nopa_ros import Camera, NopaError, load_config, open_source, run
from nopa_ros.cli.main import main
from nopa_ros.core.pose import BODY_T_OPTICAL, pose_parts
from nopa_ros.sources.bags.bag_writer import write_bag

# 3RScan's calibrations, as they would be if the camera were upright
COLOR = Camera(540, 960, 756.026, 756.832, 539 - 270.419, 492.889)
DEPTH = Camera(172, 224, 240.808, 176.594, 171 - 85.7915, 114.613)
INFO = """m_colorWidth = 960
m_colorHeight = 540
m_depthWidth = 224
m_depthHeight = 172
m_depthShift = 1000
m_calibrationColorIntrinsic = 756.832 0 492.889 0 0 756.026 270.419 0 0 0 1 0 0 0 0 1
m_calibrationDepthIntrinsic = 176.594 0 114.613 0 0 240.808 85.7915 0 0 0 1 0 0 0 0 1
"""
TYPED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank lines and comments": lambda text: "# a note\n\n" + text.replace("\n", "\n  \n"),
    "tabs": lambda text: text.replace(" ", "\t"),
}


def millimetres(camera, per_m=1000):
    return np.rint(picture(camera)[0] * per_m).astype(np.uint16)


@pytest.fixture
def sideways(tmp_path):
    """The crate as 3RScan would hold it: the stored image's x axis points down."""
    (sequence := tmp_path / "scan/sequence").mkdir(parents=True)
    (sequence / "_info.txt").write_text(INFO)
    for i in range(4):
        stem = sequence / f"frame-{i:06d}"
        stem.with_suffix(".color.jpg").write_bytes(encoded(".jpg", np.rot90(picture(COLOR)[1][..., ::-1])))
        stem.with_suffix(".depth.pgm").write_bytes(encoded(".pgm", np.rot90(millimetres(DEPTH))))
        stem.with_suffix(".pose.txt").write_text("0 0 1 0\n0 1 0 0\n-1 0 0 1\n0 0 0 1\n")
    return sequence.parent, load_config({"detections": str(Rig(camera=COLOR).write_detections(tmp_path / "d.jsonl"))})


def test_a_sideways_scan_of_two_sizes_is_turned_upright(sideways):
    scan, config = sideways
    frame = next(open_source(scan, config).frames())
    assert np.abs(frame.color.astype(int) - picture(COLOR)[1]).mean() < 2
    np.testing.assert_allclose(frame.world_T_camera, LINK @ BODY_T_OPTICAL, atol=1e-12)
    assert_crate(run(scan, config), tolerance=0.02)


def test_a_zipped_scan_with_rendered_depth_and_an_invalid_pose(sideways):
    scan, config = sideways
    (scan / "sequence/frame-000001.pose.txt").write_text("-inf -inf -inf -inf\n" * 4)
    unpacked = run(scan, config)
    shutil.make_archive(scan / "sequence", "zip", scan / "sequence")
    shutil.rmtree(scan / "sequence")
    zipped = run(scan, config)
    assert content(zipped) == content(unpacked) and zipped.stats["drops"] == {"bad_pose": 1}
    (scan / "sequence").mkdir()
    for i in range(4):
        (scan / f"sequence/frame-{i:06d}.rendered.depth.png").write_bytes(encoded(".png", millimetres(COLOR)))
    assert next(open_source(scan, config).frames()).depth_m.shape == (960, 540)
    assert_crate(run(scan, config))


def test_slam_poses(sideways):
    scan, config = sideways
    with pytest.raises(NopaError, match=r"slam\.pose\.txt"):
        run(scan, config := config.changed({"camera.poses": "slam"}))
    (scan / "sequence/frame-000000.slam.pose.txt").write_text("0 0 1 7\n0 1 0 0\n-1 0 0 1\n0 0 0 1\n")
    assert run(scan, config).objects[0].centroid[0] == pytest.approx(9, abs=0.01)


def test_each_data_set_gets_the_papers_mmd_threshold(sideways, scan):
    def threshold(path, **settings):
        return load_config(settings).for_dataset(open_source(path, load_config()).dataset).fusion.mmd_threshold

    assert (threshold(sideways[0], preset="paper"), threshold(scan, preset="paper")) == (0.7, 0.6)
    assert threshold(scan, preset="paper", fusion={"mmd_threshold": 0.7}) == threshold(scan) == 0.7


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_scan_and_its_bag_give_the_same_graph(scan, sideways, tmp_path, preset):
    room = scan, load_config({"detections": str(scan / "detections.noisy.jsonl")})
    for name, (path, config) in {"room": room, "sideways": sideways}.items():
        source, config = open_source(path, config), config.changed({"preset": preset})
        assert write_bag(tmp_path / name, source, source.frames()) == source.length
        assert content(run(tmp_path / name, config)) == content(run(path, config))
    about = yaml.safe_load((tmp_path / "room/metadata.yaml").read_text())["rosbag2_bagfile_information"]
    topics = {t["topic_metadata"]["name"]: t["topic_metadata"] for t in about["topics_with_message_count"]}
    assert (about["storage_identifier"], about["compression_mode"]) == ("sqlite3", "")
    assert yaml.safe_load(topics["/tf_static"]["offered_qos_profiles"])[0]["durability"] == 1  # transient local
    with pytest.raises(NopaError, match="exists"):
        write_bag(tmp_path / "room", source, [])


@pytest.mark.parametrize(("storage", "suffix"), [("sqlite3", ".db3"), ("mcap", ".mcap")])
def test_a_converted_bag_in_a_folder_of_any_name(sideways, tmp_path, storage, suffix):
    scan, config = sideways
    bag = tmp_path / "take #2?" / "100%25"
    assert main(["convert", str(scan), "-o", str(bag), "--storage", storage, "--every", "2"]) == 0
    assert sorted(file.suffix for file in bag.parent.rglob("*")) == ["", suffix, ".yaml"]
    source = open_source(bag, config)
    assert [frame.stamp_ns for frame in source.frames()] == [10**18, 10**18 + 2 * 10**8] and not source.notes.counts
    if storage == "sqlite3":  # Humble's player asks for these columns, and takes QoS only as a string of numbers.
        with closing(sqlite3.connect(next(bag.glob("*.db3")))) as database:
            qos = dict(database.execute("SELECT name, offered_qos_profiles FROM topics"))
        assert yaml.safe_load(qos["/tf_static"])[0]["durability"] == 1


def test_scans_and_tum_folders_honour_the_camera_settings(sideways, tmp_path):
    settings = {"camera.every": 2, "camera.pose_scale": 3, "camera.intrinsics": "500,500,320,240"}
    for path, config in (sideways, write_tum(tmp_path / "tum")):
        source = open_source(path, config.changed(settings))
        frames = list(source.frames())
        assert [frame.index for frame in frames] == [0, 2] and not source.drops.counts
        assert frames[0].camera.fx == 500 and frames[0].world_T_camera[2, 3] == pytest.approx(3)


def test_a_tum_folder_with_smaller_depth(tmp_path):
    folder, config = write_tum(tmp_path / "tum")
    (folder / "d.png").write_bytes(encoded(".png", millimetres(VGA.fitted_to(320, 240), 5000)))
    assert_crate(run(folder, config.changed({"camera.intrinsics": "525,525,319.5,239.5"})), tolerance=0.02)


def write_tum(folder):
    folder.mkdir()
    (folder / "c.png").write_bytes(encoded(".png", picture(VGA)[1]))
    (folder / "d.png").write_bytes(encoded(".png", millimetres(VGA, 5000)))
    (folder / "rgb.txt").write_text("".join(f"130503122{i}.5 c.png\n" for i in range(3)))
    (folder / "depth.txt").write_text("".join(f"130503122{i}.51 d.png\n" for i in range(3)))
    _, turn = pose_parts(LINK @ BODY_T_OPTICAL)
    poses = [f"{1305031220 + i} 0 {0.1 * (-1) ** i} 1 {' '.join(map(str, turn))}\n" for i in range(4)]
    (folder / "groundtruth.txt").write_text("".join(poses))
    return folder, load_config({"detections": str(Rig().write_detections(folder / "d.jsonl"))})


@pytest.mark.parametrize("style", TYPED)
def test_text_files_as_people_save_them(sideways, tmp_path, style):
    for path, config in (sideways, write_tum(tmp_path / "tum")):
        clean = run(path, config)
        assert_crate(clean, tolerance=0.02)
        for file in [*path.rglob("*.txt"), path / config.detections]:
            file.write_bytes(TYPED[style](file.read_text()).encode())
        assert content(run(path, config)) == content(clean)


@pytest.mark.parametrize("name", ["rgb.txt", "groundtruth.txt", "_info.txt", "frame-000000.pose.txt"])
def test_mangled_text_files_read_or_are_refused(sideways, tmp_path, name):
    folder = write_tum(tmp_path / "tum")[0] if name in ("rgb.txt", "groundtruth.txt") else sideways[0] / "sequence"
    text = (folder / name).read_text()

    @given(st.integers(0, len(text)), st.integers(0, 9), st.text("0123456789 .-+e#,=\n\0naif/\\é", max_size=6))
    def check(at, length, junk):
        (folder / name).write_text(text[:at] + junk + text[at + length :])
        with suppress(NopaError):
            assert all(
                np.isfinite(frame.world_T_camera).all() for frame in open_source(folder, load_config()).frames(False)
            )

    check()


@pytest.mark.parametrize("while_lost", ["", "nan nan nan nan nan nan nan", "0 0 0 0 0 0 0"])
def test_tum_poses_are_not_interpolated_while_tracking_is_lost(tmp_path, while_lost):
    folder, config = write_tum(tmp_path / "tum")
    poses = {tick: while_lost if 110 < tick < 190 else f"{tick / 100} 0 0 0 0 0 1" for tick in range(0, 300, 4)}
    lines = [f"{1305031220 + tick / 100:.2f} {pose}\n" for tick, pose in poses.items() if pose]
    (folder / "groundtruth.txt").write_text("".join(lines))
    source = open_source(folder, config)
    assert [frame.world_T_camera[0, 3] for frame in source.frames()] == pytest.approx([0.5, 2.5])
    assert "groundtruth.txt has no pose for 0.8 s" in source.drops.commonest()


def test_a_bad_tum_line_is_named(tmp_path):
    folder, config = write_tum(tmp_path / "tum")
    (folder / "groundtruth.txt").write_text("# poses\n1305031220 0 0 1\n")
    with pytest.raises(NopaError, match=r"groundtruth.txt, line 2: expected `timestamp tx"):
        run(folder, config)


def test_the_real_tum_folder(data):
    frames = list(open_source(data / "rgbd_dataset_freiburg1_rpy", load_config()).frames())
    assert len(frames) == 35 and frames[0].camera.fx == 517.3
    assert 0.7 < np.median(frames[0].depth_m[frames[0].depth_m > 0]) < 1.6
