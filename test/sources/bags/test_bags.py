import sqlite3
from contextlib import closing
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import yaml
import zstandard
from rig import REFUSALS, SPELLINGS, Rig, assert_crate, picture, write_bag
from support import content

from nopa_ros import NopaError, load_config, open_source, run
from nopa_ros.pipeline import Pipeline
from nopa_ros.sources.bags.reader import BagReader
from nopa_ros.sources.images import color_from_file

COLOR, DEPTH = "/cam/color/image_raw", "/cam/depth/image_raw"


def graph_of(tmp_path, rig=SPELLINGS["plain"], settings=(), frames=4, **options):
    bag = write_bag(tmp_path / ("a.bag" if options.get("kind") == "ros1" else "bag"), [rig], frames, **options)
    detections = rig.write_detections(tmp_path / "detections.jsonl", frames)
    return run(bag, load_config({"detections": str(detections), **dict(rig.settings), **dict(settings)}))


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_graph(tmp_path, name):
    rig = SPELLINGS[name]
    graph = graph_of(tmp_path, rig)
    assert_crate(graph, 0.02 if rig.holes[0] else 0.012)
    assert graph.stats["frames_fused"] == 4 and graph.frame_id == "map"
    color = next(open_source(tmp_path / "bag", load_config(dict(rig.settings))).frames()).color
    assert np.abs(color.astype(int) - picture(rig.camera)[1]).mean() <= (2 if "jpeg" in rig.color else 0)


@pytest.mark.parametrize("name", REFUSALS)
def test_what_cannot_work_is_refused_by_name(tmp_path, name):
    rig, words = REFUSALS[name]
    with pytest.raises(NopaError, match=words):
        graph_of(tmp_path, rig)


def test_ros1_sqlite_and_mcap_agree(tmp_path):
    graphs = []
    for kind in ("mcap", "sqlite3", "ros1"):
        (tmp_path / kind).mkdir()
        graphs.append(content(graph_of(tmp_path / kind, kind=kind)))
    assert graphs[0] == graphs[1] == graphs[2] and graphs[0]["objects"]


def test_an_empty_matrix_gets_a_warning(tmp_path, caplog):
    graph_of(tmp_path, SPELLINGS["empty K"])
    assert "K is empty; using its P" in caplog.text


def test_the_root_frame_is_found_and_a_wrong_one_lists_the_frames(tmp_path):
    assert graph_of(tmp_path, Rig(root="odom")).frame_id == "odom"
    with pytest.raises(NopaError, match="it has: depth, link, odom, optical"):
        open_source(tmp_path / "bag", load_config({"world_frame": "map"}))


def test_two_cameras_are_listed_and_one_can_be_chosen(tmp_path):
    bag = write_bag(tmp_path / "bag", [Rig(prefix="/front"), Rig(prefix="/rear")], 1)
    with pytest.raises(NopaError, match=r"camera.color_topic to one of: /front/color/image_raw, /rear/color/image_raw"):
        open_source(bag, load_config())
    for settings in ({"camera.color_topic": "/rear/color/image_raw"}, {"camera.namespace": "rear"}):
        assert open_source(bag, load_config(settings)).topics.depth == "/rear/depth/image_raw"


def shift(message, seconds):
    message.header = replace(
        message.header, stamp=replace(message.header.stamp, sec=message.header.stamp.sec + seconds)
    )


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda m: shift(m[DEPTH], 10), r"depth is stamped \+9.\d+ s from colour"),
        (lambda m: shift(m["/tf"].transforms[0], 15), r"14.\d+ s before the first pose.*use_sim_time"),
        (lambda m: [shift(m[topic], -1_700_000_000) for topic in (COLOR, DEPTH)], "stamped 0|before the first pose"),
        (lambda m: m.pop("/tf_static"), "TF does not connect 'optical' to 'map'.*/tf_static"),
        (lambda m: [m.pop("/tf"), m.pop("/tf_static")], "has no TF"),
        (lambda m: m.pop("/cam/color/camera_info"), "CameraInfo"),
    ],
)
def test_time_and_tf_faults_are_named(tmp_path, edit, words):
    with pytest.raises(NopaError, match=words):
        graph_of(tmp_path, edit=lambda _, messages: edit(messages))


def test_info_and_static_tf_sent_once_or_late_serve_every_frame(tmp_path):
    def edit(index, messages):
        for topic in ("/tf_static", "/cam/color/camera_info", "/cam/depth/camera_info") if index != 2 else ():
            del messages[topic]

    assert graph_of(tmp_path, edit=edit).stats["frames_fused"] == 4


def test_bad_frames_among_good_ones_are_counted(tmp_path):
    def edit(index, messages):
        if index == 1:
            messages[DEPTH].data = messages[DEPTH].data[:-1280]  # a row short
        if index == 2:
            messages[COLOR] = b"\0\1\0\0garbage"
        if index == 3:
            messages["/tf"].transforms[0].transform.translation.x = np.nan  # ignored, as tf2 does

    graph = graph_of(tmp_path, frames=6, edit=edit)
    assert_crate(graph)
    assert graph.stats["frames_fused"] == 4 and graph.stats["drops"] == {"bad_image": 1, "bad_message": 1}


@pytest.mark.parametrize("kind", ["mcap", "sqlite3", "ros1"])
def test_a_bag_cut_short_gives_what_it_holds_and_says_so(tmp_path, caplog, kind):
    graph_of(tmp_path, frames=10, kind=kind)
    path = tmp_path / ("a.bag" if kind == "ros1" else "bag")
    (file,) = [path] if kind == "ros1" else [f for f in path.iterdir() if f.suffix != ".yaml"]
    config = load_config({"detections": str(tmp_path / "detections.jsonl")})
    if kind != "ros1":
        (path / "metadata.yaml").unlink()
        assert run(path, config).stats["frames_fused"] == 10 and "using what can be read" in caplog.text
        caplog.clear()
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * 0.65)])
    graph = run(path, config)
    assert_crate(graph)
    assert 4 <= graph.stats["frames_fused"] <= 6 and "using what can be read" in caplog.text


def test_an_exception_ends_the_run_and_keeps_what_was_fused(tmp_path):
    class Greedy:
        needs_color, description = True, "a detector that runs out of memory once"

        def detect(self, image, config):
            np.zeros(2**60 if image.frame == 3 else 1, np.uint8)
            return Rig().detections

    pipeline = Pipeline(open_source(write_bag(tmp_path / "bag", [Rig()]), load_config()), load_config(), Greedy())
    with pytest.raises(MemoryError):
        list(pipeline.steps())
    assert_crate(pipeline.graph(), 0.012)
    assert pipeline.graph().stats["frames_fused"] == 3 and not pipeline.graph().stats["drops"]


def indices(path, **settings):
    return [frame.index for frame in open_source(path, load_config(settings)).frames(color=False)]


def test_every_third_frame_keeps_its_number_and_the_others_are_not_decoded(tmp_path, monkeypatch):
    graph = graph_of(tmp_path, settings={"camera.every": 3}, frames=8)
    assert graph.stats["frames_fused"] == 3 and not graph.stats["drops"]
    source = open_source(tmp_path / "bag", load_config({"camera.every": 3}))
    decoded, deserialize = [], BagReader.deserialize
    monkeypatch.setattr(BagReader, "deserialize", lambda bag, r: decoded.append(r[0]) or deserialize(bag, r))
    assert [frame.index for frame in source.frames()] == [0, 3, 6] and decoded.count(COLOR) == 3


@pytest.mark.parametrize("kind", ["mcap", "sqlite3"])
def test_metadata_that_disagrees_with_the_storage(tmp_path, kind):
    file = write_bag(tmp_path / "bag", [Rig()], kind=kind) / "metadata.yaml"
    metadata = yaml.safe_load(file.read_text())
    times = {name: {"sec": 0, "nsec": 0} for name in ("deadline", "lifespan", "liveliness_lease_duration")}
    qos = {"history": 3, "depth": 0, "reliability": 2, "durability": 2, "liveliness": 1} | times
    for topic in metadata["rosbag2_bagfile_information"]["topics_with_message_count"]:
        topic["topic_metadata"]["offered_qos_profiles"] = yaml.dump([qos | {"avoid_ros_namespace_conventions": False}])
        topic["message_count"] = 0 if topic["topic_metadata"]["name"] == "/tf" else 99
    file.write_text(yaml.dump(metadata))
    source = open_source(file.parent, load_config())
    assert source.length == len(list(source.frames())) == 4 and not source.notes.counts


@pytest.mark.parametrize("kind", ["mcap", "sqlite3"])
def test_a_split_bag_of_zstd_files_without_metadata(tmp_path, kind):
    (bag := tmp_path / "walk").mkdir()
    for part, seconds in ((2, 0), (10, 1)):

        def edit(_, messages, seconds=seconds):
            for message in (messages[COLOR], messages[DEPTH], messages["/tf"].transforms[0]):
                shift(message, seconds)

        file = next(write_bag(tmp_path / str(part), [Rig()], kind=kind, edit=edit).glob(f"{part}.*"))
        (packed := bag / f"walk_{part}{file.suffix}.zstd").write_bytes(zstandard.compress(file.read_bytes()))
    stamps = [frame.stamp_ns for frame in open_source(bag, load_config()).frames()]
    assert len(stamps) == 8 and stamps == sorted(stamps) and indices(packed) == [0, 1, 2, 3]
    packed.with_suffix("").write_bytes(file.read_bytes())  # `ros2 bag play` leaves the unpacked file behind.
    assert len(indices(bag)) == 8
    packed.with_suffix("").unlink()
    packed.write_bytes(packed.read_bytes()[:40])
    assert indices(bag) == [0, 1, 2, 3]


def test_zstd_messages_without_metadata(tmp_path):
    bag = write_bag(tmp_path / "bag", [Rig()], kind="sqlite3")
    (bag / "metadata.yaml").unlink()
    with closing(sqlite3.connect(bag / "bag.db3")) as database, database:
        database.create_function("zstd", 1, zstandard.compress)
        database.execute("UPDATE messages SET data = zstd(data)")
    assert_crate(run(bag, load_config({"detections": str(Rig().write_detections(tmp_path / "d.jsonl"))})))


@pytest.mark.parametrize(
    ("form", "is_kept"),
    [("rgb8; jpeg compressed bgr8", True), ("rgb8; jpeg compressed rgb8", False), ("bgr8; png compressed bgr8", False)],
)
def test_a_frame_keeps_its_jpeg_only_while_that_shows_its_colour(tmp_path, form, is_kept):
    (frame,) = open_source(write_bag(tmp_path / "bag", [Rig(color=form)], 1), load_config()).frames()
    assert np.array_equal(color_from_file(frame.jpeg), frame.color) if is_kept else frame.jpeg is None
    assert replace(frame, color=255 - frame.color).jpeg is None


@pytest.mark.parametrize(
    ("camera", "own", "own_static", "other"),
    [
        ("/robot0/cam", "/robot0", "/robot0", "/robot1"),
        ("/robot1/cam", "/robot1", "/robot1", "/robot10"),
        ("/fleet/b/cam", "/fleet/b", "", "/fleet/a"),
        ("/robot0/cam", "/robot0", "/robot0", ""),
        ("/cam", "", "", "/robot1"),
    ],
)
def test_of_two_robots_with_the_same_frames_the_cameras_own_places_it(tmp_path, camera, own, own_static, other):
    def two_robots(index, messages):
        theirs, their_mount = deepcopy(messages["/tf"]), deepcopy(messages["/tf_static"])
        theirs.transforms[0].header.stamp.nanosec += 30_000_000
        theirs.transforms[0].transform.translation.y = their_mount.transforms[0].transform.translation.z = 2.0
        ours = {f"{own}/tf": messages.pop("/tf"), f"{own_static}/tf_static": messages.pop("/tf_static")}
        messages |= {f"{other}/tf": theirs, f"{other}/tf_static": their_mount} | ours

    assert_crate(graph_of(tmp_path, Rig(prefix=camera), frames=8, edit=two_robots))
