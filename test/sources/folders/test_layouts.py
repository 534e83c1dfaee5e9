"""Folders of colour, depth and poses. Each layout is written as its format says, and must give the same crate."""

import json
import os
import shutil
import threading
from contextlib import suppress
from dataclasses import replace

import cv2
import lzfse
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rig import VGA, Rig, assert_crate, encoded, picture
from scipy.spatial.transform import Rotation
from support import content

from nopa_ros import Camera, NopaError, SceneGraph, load_config, open_source, run, save_graph
from nopa_ros.cli.main import main
from nopa_ros.evaluation.labelled import load_scene

os.environ["OPENCV_IO_ENABLE_OPENEXR"] = "1"
FRAMES = 4
POSE = "0 0 1 0\n-1 0 0 0\n0 -1 0 1\n0 0 0 1\n"  # 1 m up, facing along x, with z up
K = "525 0 319.5\n0 525 239.5\n0 0 1\n"
SMALL = VGA.fitted_to(256, 192)
HALF = 0.5**0.5


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)


def jpeg(camera):
    return encoded(".jpg", picture(camera)[1][..., ::-1])


def png(camera, units_per_m=1000):
    return encoded(".png", np.rint(picture(camera)[0] * units_per_m).astype(np.uint16))


def matrix(camera):
    return f"{camera.fx} 0 {camera.cx} 0\n0 {camera.fy} {camera.cy} 0\n0 0 1 0\n0 0 0 1\n"


# Each writer returns the camera in whose pixels a detector would see the crate.


def plain(folder, color=VGA, depth=SMALL):
    for number in (8, 9, 10, 100):
        put(folder / f"color/{number}.jpg", jpeg(color))
        put(folder / f"depth/{number:06d}.png", png(depth))
        put(folder / f"pose/{number}.txt", POSE)
    put(folder / "intrinsics.txt", K)
    return color


def other_names(folder):
    for i in range(FRAMES):
        put(folder / f"rgb/cam2_{i}.JPG", jpeg(VGA))
        put(folder / f"rgb/._cam2_{i}.JPG", "what macOS leaves on a memory stick")
        (folder / "depths").mkdir(exist_ok=True)
        np.save(folder / f"depths/{i}_depth.npy", picture(SMALL)[0])
    put(folder / "poses.txt", ("0,0,1,0, -1,0,0,0, 0,-1,0,1\n") * FRAMES)
    put(folder / "K.txt", "fx: 525\nfy: 525\ncx: 319.5\ncy: 239.5\n")
    return VGA


def intrinsics_of_the_depth(folder):
    plain(folder)
    put(folder / "intrinsics.txt", matrix(SMALL))
    return VGA


def scannet(folder, resized=None):
    color, depth = Camera(1296, 968, 1170.2, 1170.2, 647.75, 483.75), Camera(640, 480, 500.0, 500.0, 318.9, 242.7)
    seen = plain(folder, *(camera.fitted_to(*resized) if resized else camera for camera in (color, depth)))
    (folder / "intrinsics.txt").unlink()
    put(folder / "intrinsic/intrinsic_color.txt", matrix(color))
    put(folder / "intrinsic/intrinsic_depth.txt", matrix(depth))
    return seen


def resized_scannet_in_frames(folder):
    return scannet(folder / "frames", resized=(320, 240))


def seven_scenes(folder, color=Camera(640, 480, 525, 525, 320, 240), depth=Camera(640, 480, 585, 585, 320, 240)):  # noqa: B008
    for i in range(FRAMES):
        put(folder / f"frame-{i:06d}.color.jpg", jpeg(color))
        put(folder / f"frame-{i:06d}.depth.png", png(depth))
        put(folder / f"frame-{i:06d}.pose.txt", POSE.replace(" ", "\t ").replace("\n", "\t\r\n"))
    return color


def seven_scenes_with_its_depth_lens(folder):
    put(folder / "camera-intrinsics.txt", "5.85e+02 0 320\n0 585 240\n0 0 1\n")
    return seven_scenes(folder)


def three_d_match(folder):
    camera = replace(VGA, fx=570.0, fy=570.0)
    put(folder.parent / "camera-intrinsics.txt", matrix(camera))
    return seven_scenes(folder, camera, camera)


def replica(folder, camera=Camera(1200, 680, 600, 600, 599.5, 339.5), units_per_m=6553.5):  # noqa: B008
    for i in range(0, 2 * FRAMES, 2):
        put(folder / f"results/frame{i:06d}.jpg", jpeg(camera))
        put(folder / f"results/depth{i:06d}.png", png(camera, units_per_m))
    put(folder / "traj.txt", (" ".join(POSE.split()) + "\n" + "1 0 0 9 0 1 0 9 0 0 1 9 0 0 0 1\n") * FRAMES)
    return camera


def replica_with_parameters(folder):
    camera = {"w": 640, "h": 480, "fx": 525, "fy": 525, "cx": 319.5, "cy": 239.5, "scale": 2000}
    put(folder.parent / "cam_params.json", json.dumps({"camera": camera}))
    return replica(folder, VGA, 2000)


def stray(folder, upright=VGA, quarter_turns=0, per_frame_lens=False):
    """The sensor's image is the upright one turned anticlockwise. Each frame's number is its corner's brightness."""
    stored = upright
    for _ in range(-quarter_turns % 4):
        stored = stored.turned_clockwise()
    depth = np.rint(picture(upright.fitted_to(upright.width // 2, upright.height // 2))[0] * 1000).astype(np.uint16)
    confidence = np.full(depth.shape, 2, np.uint8)
    depth[::3], confidence[::3] = 900, 0
    turn = Rotation.from_quat((HALF, 0, HALF, 0)) * Rotation.from_euler("z", 90 * quarter_turns, degrees=True)
    folder.mkdir(parents=True)
    video = cv2.VideoWriter(str(folder / "rgb.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 60, (stored.width, stored.height))
    rows = ["timestamp, frame, x, y, z, qx, qy, qz, qw" + ", fx, fy, cx, cy, distortion_center_x" * per_frame_lens]
    for i in range(FRAMES):
        bgr = picture(upright)[1][..., ::-1].copy()
        bgr[:32, :32] = 60 * i
        video.write(np.ascontiguousarray(np.rot90(bgr, quarter_turns)))
        put(folder / f"depth/{i:06d}.png", encoded(".png", np.rot90(depth, quarter_turns)))
        put(folder / f"confidence/{i:06d}.png", encoded(".png", np.rot90(confidence, quarter_turns)))
        lens = [stored.fx, stored.fy, stored.cx, stored.cy, ""] * per_frame_lens
        rows.append(", ".join(map(str, [4321.5 + i / 4, f"{i:06d}", 0, 1, 0, *turn.as_quat(), *lens])))
    video.release()
    put(folder / "odometry.csv", "\n".join(rows))
    focal = stored.fx * (1.3 if per_frame_lens else 1)
    put(folder / "camera_matrix.csv", f"{focal}, 0.0, {stored.cx}\n0.0, {focal}, {stored.cy}\n0.0, 0.0, 1.0")
    return upright


def stray_held_upright(folder):
    return stray(folder, Camera(480, 640, 525.0, 525.0, 235.0, 322.0), 1, per_frame_lens=True)


def stray_held_upside_down(folder):
    return stray(folder, quarter_turns=2)


def stray_that_starts_early(folder):
    """The app gives its first picture the time -1/60 s, and the file's edit list then starts after it."""
    camera = stray(folder)
    data = bytearray((folder / "rgb.mp4").read_bytes())
    ticks_per_s, at = int.from_bytes(data[data.rindex(b"mdhd") + 16 :][:4], "big"), data.rindex(b"elst") + 16
    data[at : at + 4] = (ticks_per_s // 60).to_bytes(4, "big")
    put(folder / "rgb.mp4", data)
    return camera


def on_its_side(camera):
    """The stored camera, colour, depth in millimetres and grades, of a phone that is held upright."""
    small = camera.fitted_to(192, 256)
    depth = np.rint(picture(small)[0] * 1000).astype(np.uint16)
    grades = np.full(depth.shape, 2, np.uint8)
    depth[::3], grades[::3] = 900, 0
    stored = camera.turned_clockwise().turned_clockwise().turned_clockwise()
    return stored, *(encoded(".png", np.rot90(image)) for image in (picture(camera)[1][..., ::-1], depth, grades))


def scanner_app(folder):
    stored, color, depth, grades = on_its_side(camera := Camera(480, 640, 525.0, 525.0, 235.0, 322.0))
    record = {"cameraPoseARFrame": [0, 0, -1, 0, -1, 0, 0, 1, 0, 1, 0, 0, 0, 0, 0, 1]}
    record["intrinsics"] = stored.matrix.ravel().tolist()
    for i in range(3 * FRAMES):
        put(folder / f"frame_{i:05}.json", json.dumps(record | {"time": 402897.5 + i / 10}))
        put(folder / f"depth_{i:05}.png", depth)
        put(folder / f"conf_{i:05}.png", grades)
        if i % 3 == 0:
            put(folder / f"frame_{i:05}.jpg", color)
    put(folder / "thumb_00000.jpg", jpeg(SMALL))
    return camera


def arkit_scenes_raw(folder):
    stored, color, depth, grades = on_its_side(camera := Camera(192, 256, 212.0, 212.0, 95.0, 128.0))
    camera_T_world = np.linalg.inv([[0, 0, 1, 0], [0, 1, 0, 0], [-1, 0, 0, 1], [0, 0, 0, 1]])
    pose = [*Rotation.from_matrix(camera_T_world[:3, :3]).as_rotvec(), *camera_T_world[:3, 3]]
    times_s = [99.5 + i / 10 + 0.0004 for i in range(11)]
    put(folder / "lowres_wide.traj", "".join(" ".join(map(str, [time_s, *pose])) + "\n" for time_s in times_s))
    for time_s in (99.5, 99.75, 100.0, 100.25):
        for name, data in (("lowres_wide", color), ("lowres_depth", depth), ("confidence", grades)):
            put(folder / name / f"4077_{time_s:.3f}.png", data)
        lens = f"256 192 {stored.fx} {stored.fy} {stored.cx} {stored.cy}"
        put(folder / f"lowres_wide_intrinsics/4077_{time_s + 0.001:.3f}.pincam", lens)
    return camera


def arkit_scenes_3dod(folder):
    return arkit_scenes_raw(folder / "4077_frames")


def record3d(folder, exr=False):
    color = Camera(480, 640, 525.0, 525.0, 235.0, 322.0)
    depth_m = picture(color.fitted_to(192, 256))[0].astype("<f4")
    for i in range(FRAMES):
        put(folder / f"{'rgb' if exr else 'rgbd'}/{i}.jpg", jpeg(color))
        if exr:
            put(folder / f"depth/{i}.exr", encoded(".exr", np.dstack([0 * depth_m, 0 * depth_m, depth_m])))
        else:
            confidence = np.indices(depth_m.shape)[0].astype(np.uint8) % 3
            put(folder / f"rgbd/{i}.depth", lzfse.compress(np.where(confidence, depth_m, np.float32(0.9)).tobytes()))
            put(folder / f"rgbd/{i}.conf", lzfse.compress(confidence.tobytes()))
    metadata = {"w": 480, "h": 640, "fps": 60, "K": [525, 0, 0, 0, 525, 0, 235, 322, 1]}
    metadata["poses"] = [[0, -HALF, 0, HALF, 0, 1, 0]] * FRAMES
    if exr:
        metadata |= {"dw": 192, "dh": 256, "frameTimestamps": [0, 0.25, 0.5, 0.75]}
        metadata |= {"K": [700, 0, 0, 0, 700, 0, 235, 322, 1], "perFrameIntrinsicCoeffs": [[525, 525, 235, 322]] * 4}
    put(folder / ("metadata.json" if exr else "metadata"), json.dumps(metadata))
    return color


def record3d_exr(folder):
    return record3d(folder, exr=True)


LAYOUTS = [plain, other_names, intrinsics_of_the_depth, scannet, resized_scannet_in_frames]
LAYOUTS += [seven_scenes, seven_scenes_with_its_depth_lens, three_d_match, replica, replica_with_parameters]
LAYOUTS += [stray, stray_held_upright, stray_held_upside_down, record3d, record3d_exr]
LAYOUTS += [scanner_app, arkit_scenes_raw, arkit_scenes_3dod]


def written(tmp_path, layout):
    """The folder, settings that name its detections, and its camera."""
    camera = layout(folder := tmp_path / "data set" / "scene")
    crate = {"label": "crate", "score": 0.9, "box": Rig(camera=camera).detections.boxes[0].tolist()}
    put(tmp_path / "d.jsonl", "".join(json.dumps({"frame": i, "objects": [crate]}) + "\n" for i in range(FRAMES)))
    return folder, load_config({"detections": str(tmp_path / "d.jsonl")}), camera


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_crate_with_no_settings(tmp_path, layout):
    folder, config, camera = written(tmp_path, layout)
    graph = run(folder, config)
    assert_crate(graph, tolerance=0.02)
    assert graph.stats["frames_fused"] == FRAMES
    frames = list(open_source(folder, config.changed({"camera.every": 3})).frames())
    assert [frame.index for frame in frames] == [0, 3] and 0 < frames[0].stamp_ns < frames[1].stamp_ns
    assert np.abs(frames[1].color.astype(int) - picture(camera)[1]).mean() < 4
    np.testing.assert_allclose(frames[1].world_T_camera.ravel(), np.array(POSE.split(), float), atol=1e-9)
    np.testing.assert_allclose(frames[1].camera.matrix, camera.matrix, atol=1e-9)


@pytest.mark.parametrize("layout", [plain, seven_scenes, replica, stray, record3d])
def test_the_intrinsics_setting_replaces_the_folders_for_colour_and_depth(tmp_path, layout):
    folder, config, camera = written(tmp_path, layout)
    for name in ("intrinsics.txt", "camera-intrinsics.txt", "camera_matrix.csv"):
        put(folder / name, "broken")
    frame = next(open_source(folder, config.changed({"camera.intrinsics": "400,410,100,200"})).frames())
    assert frame.camera == Camera(camera.width, camera.height, 400, 410, 100, 200)
    assert frame.depth_camera == frame.camera.fitted_to(frame.depth_camera.width, frame.depth_camera.height)


def test_depth_with_another_view_keeps_its_own_intrinsics(tmp_path):
    folder, config, _ = written(tmp_path, scannet)
    frame = next(open_source(folder, config.changed({"camera.intrinsics": "1100,1100,640,480"})).frames())
    assert (frame.camera.fx, frame.depth_camera.fx) == (1100, 500)


def test_frames_go_by_number_and_a_missing_part_costs_only_its_frame(tmp_path):
    folder, config, _ = written(tmp_path, plain)
    put(folder / "color/200.jpg", jpeg(VGA))
    put(folder / "pose/8.txt", "-inf -inf -inf -inf\n" * 4)
    put(folder / "pose/100.txt", POSE.replace("0 0 1 0", "0 0 1 7"))
    (folder / "depth/000009.png").unlink()
    source = open_source(folder, config)
    assert [(frame.index, frame.world_T_camera[0, 3]) for frame in source.frames()] == [(2, 0), (3, 7)]
    assert source.drops.counts == {"bad_pose": 2, "unpaired": 1}


@pytest.mark.parametrize("layout", [stray, stray_that_starts_early])
def test_a_videos_frames_keep_their_numbers_and_times_on_a_second_reading(tmp_path, layout):
    folder, config, _ = written(tmp_path, layout)
    source = open_source(folder, config.changed({"camera.every": 2}))
    for _ in range(2):
        seen = [(frame.stamp_ns, round(frame.color[:16, :16].mean() / 60)) for frame in source.frames()]
        assert seen == [(4_321_500_000_000, 0), (4_322_000_000_000, 2)]


def test_only_one_thread_reads_a_video_or_a_zip_file(tmp_path):
    video, (folder, config, _) = written(tmp_path / "a", stray)[0], written(tmp_path / "b", record3d)
    os.rename(shutil.make_archive(tmp_path / "scan", "zip", folder), tmp_path / "scan.r3d")
    for path, has_decoders in ((video, False), (tmp_path / "scan.r3d", False), (folder, True)):
        before = set(threading.enumerate())
        frames = open_source(path, config).frames(ahead=1)
        next(frames)
        assert any("decoder" in thread.name for thread in set(threading.enumerate()) - before) == has_decoders


def test_an_r3d_file_and_arkits_own_coordinates(tmp_path):
    folder, config, _ = written(tmp_path, record3d)
    os.rename(shutil.make_archive(tmp_path / "scan", "zip", folder), tmp_path / "scan.r3d")
    assert content(run(tmp_path / "scan.r3d", config)) == content(run(folder, config))
    (crate,) = run(tmp_path / "scan.r3d", config.changed({"up_axis": "y"})).objects
    np.testing.assert_allclose(crate.centroid, (2.0, 1.2, -0.45), atol=0.02)


@pytest.mark.parametrize(
    ("layout", "name", "data", "words"),
    [
        (plain, "intrinsics.txt", None, "intrinsics.txt.*camera.intrinsics"),
        (plain, "intrinsics.txt", "525 0 0\n0 525 0\n319.5 239.5 1", "transposed"),
        (plain, "pose", None, "has no poses"),
        (plain, "color/08.png", "", "are both frame 8"),
        (other_names, "poses.txt", POSE * 3, "3 poses for 4 colour images"),
        (other_names, "poses.txt", "0 -1 0 0 0 0 -1 0 1 0 0 0 0 0 1 1\n" * 4, "line 4.*transposed"),
        (scannet, "intrinsic/intrinsic_depth.txt", "nan", "intrinsic_depth.txt must hold"),
        (replica, "traj.txt", None, "cannot read .*traj.txt"),
        (stray, "odometry.csv", "timestamp, frame, x, y, z, qx, qy, qz, qw\n1, 0, 0", "line 2: expected `timestamp"),
        (stray, "rgb.mp4", "junk", "not a video"),
        (stray, "rgb.mp4", None, "rgb.mp4 is missing"),
        (arkit_scenes_raw, "lowres_wide.traj", None, "cannot read .*lowres_wide.traj"),
        (arkit_scenes_raw, "lowres_wide_intrinsics", None, "no .pincam files"),
        (arkit_scenes_raw, "lowres_depth", None, "has no depth"),
        (stray, "depth", None, "has no depth"),
        (record3d, "metadata", '{"w": 480}', "not Record3D's metadata"),
    ],
)
def test_a_broken_folder_is_refused_by_name(tmp_path, layout, name, data, words):
    folder, config, _ = written(tmp_path, layout)
    (folder / name).rename(tmp_path / "away") if data is None else put(folder / name, data)
    with pytest.raises(NopaError, match=words):
        run(folder, config)


def test_a_data_set_lists_its_recordings(tmp_path):
    folder, config, _ = written(tmp_path, three_d_match)
    with pytest.raises(NopaError, match="such as scene"):
        open_source(folder.parent, config)


@pytest.mark.parametrize(
    ("layout", "name"), [(three_d_match, "camera-intrinsics.txt"), (replica_with_parameters, "cam_params.json")]
)
def test_intrinsics_beside_the_input_are_no_output(tmp_path, capsys, layout, name):
    folder, config, _ = written(tmp_path, layout)
    before = (output := folder.parent / name).read_bytes()
    assert main(["run", str(folder), "--detections", config.detections, "-o", str(output)]) == 1
    assert "choose another name" in capsys.readouterr().err and output.read_bytes() == before


@pytest.mark.parametrize(
    ("layout", "name"),
    [
        (plain, "intrinsics.txt"),
        (other_names, "poses.txt"),
        (other_names, "depths/0_depth.npy"),
        (stray_held_upright, "odometry.csv"),
        (record3d, "metadata"),
        (scanner_app, "frame_00000.json"),
        (arkit_scenes_raw, "lowres_wide.traj"),
        (record3d, "rgbd/0.depth"),
        (record3d_exr, "metadata.json"),
    ],
)
def test_mangled_files_read_or_are_refused(tmp_path, layout, name):
    folder, config, _ = written(tmp_path, layout)
    data = (folder / name).read_bytes()

    @given(st.integers(0, min(len(data), 400)), st.integers(0, 9), st.text("0123456789 .-+e#,\n\0naifé", max_size=6))
    def check(at, length, junk):
        (folder / name).write_bytes(data[:at] + junk.encode() + data[at + length :])
        with suppress(NopaError):
            assert all(np.isfinite(frame.world_T_camera).all() for frame in open_source(folder, config).frames(False))

    check()


@pytest.mark.parametrize(("name", "length"), [("house", 400), ("flat", 300)])
def test_the_rendered_scenes(data, name, length):
    source = open_source(data / name, load_config())
    frame = next(source.frames())
    assert source.length == length and frame.camera == VGA and frame.depth_camera == VGA.fitted_to(320, 240)


def test_arkit_scenes_as_apple_ships_it(data):
    """`first` is the same scan, converted by a script of its own."""
    scan = data / "arkit/as-shipped/40777060"
    shipped, converted = (open_source(path, load_config()).frames(limit=20) for path in (scan, data / "arkit/first"))
    for ours, theirs in zip(shipped, converted, strict=True):
        np.testing.assert_allclose(ours.world_T_camera, theirs.world_T_camera, atol=3e-3)
        np.testing.assert_allclose(ours.camera.matrix, theirs.camera.matrix, atol=2)
        assert np.array_equal(ours.depth_m, theirs.depth_m) and np.abs(ours.color - theirs.color.astype(int)).mean() < 4
    ours, theirs = load_scene(scan / "40777060_3dod_annotation.json"), load_scene(data / "arkit/first/objects.json")
    for a, b in zip(ours.objects, theirs.objects, strict=True):
        assert a.names == b.names
        np.testing.assert_allclose((*a.center, *a.size, a.yaw), (*b.center, *b.size, b.yaw), atol=1e-3)


def test_a_scans_folder_stands_for_its_labels(data, tmp_path, capsys):
    save_graph(SceneGraph("map", [], []), graph := tmp_path / "graph.json")
    assert main(["eval", str(data / "arkit/as-shipped/40777060"), str(graph)]) == 0
    assert "0 of 33 objects found" in capsys.readouterr().out
