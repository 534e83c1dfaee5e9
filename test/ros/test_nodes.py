"""The detector and fusion nodes as processes, over real DDS. The test stands where the sync node would."""

import fcntl
import os
import pty
import resource
import signal
import sys
import termios
from dataclasses import replace
from itertools import combinations

from live import PREFIX, Feeder, set_parameter, summary

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PoseStamped
from rclpy.serialization import deserialize_message, serialize_message
from rig import VGA, Rig, picture
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from support import fuse
from visualization_msgs.msg import Marker, MarkerArray

from nopa_ros import Frame, Mapper, Relation2D, SceneGraph2D, msg, save_graph, srv
from nopa_ros.ros import messages
from nopa_ros.ros.node import LATCHED
from nopa_ros.sources import playback


def test_the_nodes_give_the_offline_graph_and_draw_and_answer_it(robot, scan):
    from nopa_ros import load_config, open_source, run

    detections = scan / "detections.noisy.jsonl"
    nodes = [robot.run("detector_node", {"detections": detections}), robot.run("fusion_node")]
    feeder, annotated = Feeder(robot), robot.listen(Image, "/nopa/annotated_image")
    for frame in open_source(scan, load_config()).frames():
        feeder.send(frame)
    graph, offline = robot.graph(80), run(scan, load_config({"detections": str(detections), "device": "cpu"}))
    assert summary(graph) == summary(offline) and len(graph.relations) > 10 and graph.header.frame_id == "map"
    assert annotated[-1].encoding == "rgb8" and bytes(annotated[-1].data) != frame.color.tobytes()

    # RViz, opened late
    arrays, clouds = (
        robot.listen(MarkerArray, "/nopa/markers", LATCHED),
        robot.listen(PointCloud2, "/nopa/particles", LATCHED),
    )
    robot.until(lambda: arrays and clouds)
    wipe, *markers = arrays[0].markers
    assert (wipe.action, wipe.ns, wipe.header.frame_id) == (Marker.DELETEALL, "", "map")
    assert len({(m.ns, m.id) for m in markers}) == len(markers)
    counts = [sum(m.ns == ns for m in markers) for ns in ("particles", "boxes", "labels", "relations", "predicates")]
    assert counts == 3 * [len(graph.objects)] + 2 * [len(graph.relations)]
    assert all(m.color.a and m.scale.x and m.pose.orientation.w and m.header.frame_id == "map" for m in markers)
    labels = [m.pose.position for m in markers if m.ns == "labels"]
    assert all(np.hypot(a.x - b.x, a.y - b.y) > 0.49 or abs(a.z - b.z) > 0.129 for a, b in combinations(labels, 2))
    cloud = np.frombuffer(clouds[-1].data, "<f4").reshape(-1, 5)
    np.testing.assert_allclose(cloud[:, :3], np.vstack([item.particles for item in offline.objects]), atol=1e-4)

    assert "backpack" in [
        item.label for item in robot.call(srv.Query, "/nopa/query", relation="on", to="couch").objects
    ]
    nearest = robot.call(srv.Query, "/nopa/query", label="chair", use_near=True, near=Point(x=9.0), limit=1)
    assert [item.centroid.x for item in nearest.objects] == [
        max(o.centroid.x for o in graph.objects if o.label == "chair")
    ]
    assert "needs near" in robot.call(srv.Query, "/nopa/query", within=1.0).message

    goals = robot.listen(PoseStamped, "/goal_pose")
    example = robot.start(PREFIX / "lib/nopa_ros/goal_near_object.py", "couch")
    (couch,), (goal,) = [item for item in graph.objects if item.label == "couch"], robot.until(lambda: goals)
    away_m = np.hypot(couch.centroid.x - goal.pose.position.x, couch.centroid.y - goal.pose.position.y)
    assert goal.header.frame_id == "map" and 0.5 < away_m < 2 and example.popen.wait(30) == 0

    robot.until(
        lambda: robot.status("fusion").get("fused") == "80" and "recorded" in robot.status("detector").get("device", "")
    )
    robot.until(lambda: "stalled: no frames from the sync node" in robot.status("fusion")["message"])
    assert [node.stop(number) for node, number in zip(nodes, (signal.SIGINT, signal.SIGTERM), strict=True)] == [0, 0]
    (saved,) = (robot.folder / "maps").iterdir()
    assert summary(Mapper.load(saved).graph()) == summary(offline)


def test_services_keep_the_map(robot, samples):
    node, feeder, maps = robot.run("fusion_node", {"run_name": "mine"}), Feeder(robot), robot.folder / "maps"
    arrays = robot.listen(MarkerArray, "/nopa/markers", LATCHED)
    feeder.play(samples[:20])
    before = summary(robot.graph(20))
    assert robot.call(srv.SaveMap, "/nopa/save_map", name="kitchen").success
    assert "exists" in robot.call(srv.SaveMap, "/nopa/save_map", name="kitchen").message
    for name in ("../escape", str(robot.folder / "escape")):
        assert not robot.call(srv.SaveMap, "/nopa/save_map", name=name).success
        assert not robot.call(srv.LoadMap, "/nopa/load_map", name=name).success
    assert not list(robot.folder.glob("escape*"))

    robot.call(Trigger, "/nopa/pause")
    feeder.play(samples[20:25])
    robot.call(Trigger, "/nopa/resume")
    assert robot.call(Trigger, "/nopa/reset").success and not robot.graph(0).objects
    robot.until(lambda: len(arrays[-1].markers) == 1)
    assert [Mapper.load(path).frames for path in maps.glob("replaced-*")] == [20]

    (maps / "junk.nopa").write_text("junk")
    assert "not a saved map" in robot.call(srv.LoadMap, "/nopa/load_map", name="junk").message
    assert robot.call(srv.LoadMap, "/nopa/load_map", name="kitchen").success and summary(robot.graph(20)) == before
    feeder.play(samples[20:40])
    assert summary(robot.graph(40)) == summary(fuse(samples[:40]).graph())
    assert node.stop() == 0 and [Mapper.load(maps / name).frames for name in ("mine.nopa", "kitchen.nopa")] == [40, 20]


def test_a_killed_node_takes_up_its_own_save_and_a_new_run_leaves_it_alone(robot, samples):
    settings, path = {"run_name": "mine", "map.save_period_s": 0.2}, robot.folder / "maps/mine.nopa"
    node, feeder = robot.run("fusion_node", settings), Feeder(robot)
    feeder.play(samples[:10])
    robot.until(lambda: path.exists() and Mapper.load(path).frames == 10)
    node.stop(signal.SIGKILL)
    noted = int(path.with_name(".mine.ids").read_text().split()[0])
    node = robot.run("fusion_node", settings)
    feeder.play(samples[10:20])
    expected = fuse(samples[:10])
    expected.map.next_id = noted
    assert summary(robot.graph(20)) == summary(fuse(samples[10:20], mapper=expected).graph()) and node.stop() == 0

    saved, node = path.read_bytes(), robot.run("fusion_node", {"map.resume": "latest"})
    feeder.play(samples[20:22])
    assert robot.graph(22) and node.stop() == 0 and path.read_bytes() == saved and len(list(path.parent.iterdir())) == 2
    other = robot.run("fusion_node", {"map.resume": "mine", "world_frame": "odom"})
    assert other.popen.wait(60) == 2 and "is in the frame 'map', not 'odom'" in other.log


def test_a_respawned_node_gives_out_no_id_that_it_had_announced(robot, samples):
    settings, feeder = {"run_name": "mine", "map.save_period_s": 0}, Feeder(robot)
    node = robot.run("fusion_node", settings)
    feeder.play(samples[:10])
    assert robot.graph(10) and robot.call(srv.SaveMap, "/nopa/save_map").success
    feeder.play(samples[10:30])
    announced = {item.id: item.first_seen for item in robot.graph(30).objects}
    node.stop(signal.SIGKILL)
    node = robot.run("fusion_node", settings)
    feeder.play(samples[60:90])
    after = {item.id: item.first_seen for item in robot.graph(40).objects}
    assert announced.keys() - after.keys() and after.keys() - announced.keys()
    assert all(announced[key] == after[key] for key in announced.keys() & after.keys())
    assert node.stop() == 0 and [path.name for path in (robot.folder / "maps").iterdir()] == ["mine.nopa"]


def test_two_nodes_that_resume_one_map_lose_no_work(robot, samples):
    """Both save under its name, and to one run's file, each after the other has."""
    maps = robot.folder / "maps"
    fuse(samples[:5]).save(maps / "kitchen.nopa")
    settings = {"map.resume": "kitchen", "run_name": "shared", "map.save_period_s": 0}
    words = [word for name, value in {**settings, "map.folder": maps}.items() for word in ("-p", f"{name}:={value}")]
    other = robot.start(PREFIX / "lib/nopa_ros/fusion_node", "--ros-args", "-r", "__ns:=/other", *words)
    node, graphs = robot.run("fusion_node", settings), robot.listen(msg.SceneGraph, "/other/scene_graph", LATCHED)
    Feeder(robot).play(samples[5:8])
    robot.until(lambda: graphs)
    for name, prefix in (("kitchen", "/nopa"), ("kitchen", "/other"), ("", "/nopa"), ("", "/other")):
        assert robot.call(srv.SaveMap, f"{prefix}/save_map", name=name, overwrite=True).success
    robot.spin(3)  # An update of the floor is no reason to replace the other's file.
    assert node.stop() == other.stop() == 0
    for name in ("kitchen", "shared"):
        assert [Mapper.load(path).frames for path in maps.glob(f"{name}.replaced-*")] == [8]
        assert Mapper.load(maps / f"{name}.nopa").frames == 5


def test_a_terminal_that_hangs_up_saves_the_map(robot, samples):
    terminal, far_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), far_end)

    def as_in_a_login():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        fcntl.ioctl(0, termios.TIOCSCTTY)

    node = robot.run("fusion_node", {"run_name": "mine"}, preexec_fn=as_in_a_login, **streams)
    os.close(far_end)
    Feeder(robot).play(samples[:5])
    os.close(terminal)
    assert node.popen.wait(30) == 0 and Mapper.load(robot.folder / "maps/mine.nopa").frames == 5


def test_an_unexpected_exception_is_an_error_with_a_traceback(robot, samples):
    script = """if True:
        import sys
        from nopa_ros import Mapper
        from nopa_ros.ros.process import run_node

        def add(self, frame, graph, add=Mapper.add):
            return 1 / 0 if frame.index in (1, 2) else add(self, frame, graph)

        Mapper.add = add
        sys.exit(run_node("fusion_node"))
    """
    node = robot.start(sys.executable, "-c", script, "--ros-args", "-p", f"map.folder:={robot.folder}")
    Feeder(robot).play(samples[:5])
    robot.until(lambda: robot.status("fusion").get("fused") == "3")
    robot.spin(1.5)
    status = robot.health["/nopa/fusion"]
    assert status.level == DiagnosticStatus.ERROR and "ZeroDivisionError" in status.message
    assert node.log.count("Traceback") == 1 and ", in add" in node.log


def test_a_full_disk_is_reported_and_fusion_goes_on(robot, samples):
    limit = 16_000  # for any file that the node writes; even an empty map is larger, and so is DDS's shared memory
    node, feeder = robot.run("fusion_node", {"map.save_period_s": 0.2}), Feeder(robot)
    robot.graph(0)
    resource.prlimit(node.popen.pid, resource.RLIMIT_FSIZE, (limit, limit))
    feeder.play(samples[:5])
    robot.until(lambda: "the map is not being saved" in robot.status("fusion")["message"])
    feeder.play(samples[5:10])
    assert robot.graph(10).objects and node.stop() == 1
    assert [path.suffix for path in (robot.folder / "maps").iterdir()] == [".ids"]


def test_bad_frames_rewinds_and_live_settings(robot, samples):
    robot.run("fusion_node", {"live.on_rewind": "reset", "fusion.max_depth_m": 8})
    feeder, (frame, graph) = Feeder(robot), samples[0]
    feeder.send(frame, graph, lambda message: setattr(message.world_t_camera.translation, "x", float("nan")))
    feeder.send(*samples[1], lambda message: setattr(message.depth, "height", 4000))
    feeder.send(samples[2][0], ("/nopa/scene_graph_2d", msg.SceneGraph2D(relations=[msg.Relation2D(subject=3)])))
    feeder.play(samples[3:30])
    assert robot.graph(27).objects
    robot.until(
        lambda: (
            {f"dropped.{cause}" for cause in ("bad_pose", "bad_image", "bad_detections")}
            <= robot.status("fusion").keys()
        )
    )

    assert set_parameter(robot, "fusion", "fusion.max_depth_m", 5).successful
    assert "less than or equal to 100" in set_parameter(robot, "fusion", "fusion.min_sightings", 500).reason
    assert "set it at launch" in set_parameter(robot, "fusion", "fusion.particles", 64).reason
    (private := robot.folder / "private").write_text("password: hunter2")
    for names in (str(private), f"cup, {private}", [f" {private}"], "nowhere.txt"):
        reason = set_parameter(robot, "fusion", "detector.names", names).reason
        assert "only the launch can name" in reason and "hunter2" not in reason
    assert "not a field" in set_parameter(robot, "fusion", "detector.names", "cup | colour: red").reason
    assert set_parameter(robot, "fusion", "fusion.min_sightings", 100).successful
    robot.until(lambda: not robot.graphs[-1].objects)
    feeder.play(samples[:2])
    robot.graph(2)


def test_two_cameras_and_someone_elses_detector(robot):
    """Its messages are not `selected`, so the fusion node applies the threshold."""
    robot.run("fusion_node")
    feeder, (depth, _, box) = Feeder(robot), picture(VGA)
    found = [
        msg.Object2D(label=label, score=score, box=np.float32(box)) for label, score in (("crate", 0.9), ("ghost", 0.1))
    ]
    for name, x in (("front", 0), ("rear", 9)):
        frame = Frame(0, 10**9, None, depth, VGA, VGA, np.eye(4) + np.outer([x, 0, 0, 0], [0, 0, 0, 1]), name)
        for i in range(3):
            feeder.send(
                replace(frame, index=i, stamp_ns=(i + 1) * 10**9),
                ("/nopa/scene_graph_2d", msg.SceneGraph2D(objects=found)),
            )
    assert [(item.label, round(item.centroid.x)) for item in robot.graph(6).objects] == [("crate", 0), ("crate", 9)]


def test_vision_msgs(robot):
    vision = pytest.importorskip("vision_msgs.msg")
    robot.run("fusion_node", {"live.vision_msgs_topic": "/yolo"})
    (depth, _, (x1, y1, x2, y2)), detection = picture(VGA), vision.Detection2D()
    detection.bbox.center.position.x, detection.bbox.center.position.y = float(x1 + x2) / 2, float(y1 + y2) / 2
    detection.bbox.size_x, detection.bbox.size_y = float(x2 - x1), float(y2 - y1)
    detection.results = [
        vision.ObjectHypothesisWithPose(hypothesis=vision.ObjectHypothesis(class_id=c, score=s))
        for c, s in (("bin", 0.1), ("crate", 0.8))
    ]
    frame = Frame(0, 10**9, None, depth, VGA, VGA, np.eye(4))
    Feeder(robot).send(frame, ("/yolo", vision.Detection2DArray(detections=[detection, vision.Detection2D()])))
    assert summary(robot.graph(1)) == summary(fuse([(frame, Rig().detections)]).graph())


def test_a_real_model_in_the_detector_node(robot, data, samples):
    robot.run("detector_node", {"model": data / "egtr/tiny", "detector.backend": "torch", "detector.min_score": 0.1})
    graphs, images = robot.listen(msg.SceneGraph2D, "/nopa/scene_graph_2d"), robot.publisher(Image, "/nopa/image")
    image = playback.image(messages.make, playback.header(messages.make, 10**9, "camera"), samples[0][0].color)

    def answer(image, seconds):
        image.header.stamp.sec = seconds
        return robot.until(
            lambda: [g for g in graphs if g.header == image.header],
            meanwhile=lambda: (images.publish(image), robot.spin(0.3)),
        )[0]

    assert len(answer(image, 1).relations) == 20 and graphs[0].has_relations
    assert answer(Image(encoding="rgb8", width=9, height=9), 2).skipped
    assert set_parameter(robot, "detector", "detector.min_score", 1).successful and not answer(image, 3).objects


def test_a_saved_graph_is_shown_with_no_camera(robot, samples):
    save_graph(graph := fuse(samples).graph(), robot.folder / "graph.json")
    robot.run("show_node", {"graph": robot.folder / "graph.json"})
    arrays = robot.listen(MarkerArray, "/nopa/markers", LATCHED)
    assert [item.id for item in robot.graph(120).objects] == [item.id for item in graph.objects]
    assert len(robot.until(lambda: arrays)[-1].markers) > 3 * len(graph.objects)


@pytest.mark.parametrize(
    ("executable", "settings", "env", "words"),
    [
        ("fusion_node", {"fusion.particle": 5}, {}, "did you mean fusion.particles"),
        ("detector_node", {}, {"HF_HUB_OFFLINE": "1", "HF_HOME": "empty"}, "cannot load the detector"),
        (
            "fusion_node",
            {},
            {"PYTHONPATH": "broken:" + os.environ.get("PYTHONPATH", "")},
            f"{os.path.dirname(sys.executable)}/python",
        ),
    ],
)
def test_a_node_that_cannot_start_says_why(robot, executable, settings, env, words):
    (robot.folder / "broken").mkdir()
    (robot.folder / "broken/torch.py").write_text("raise ImportError('as if it were only in another environment')")
    node = robot.run(executable, settings, env=os.environ | env)
    assert node.popen.wait(120) == 2 and words in node.log and "Traceback" not in node.log


def test_numpy_scalars_and_large_images_survive_real_serialisation():
    def round_trip(message):
        return deserialize_message(serialize_message(message), type(message))

    graph = SceneGraph2D.of(
        ["a", "b"], np.float64([1, 0]), np.int64([[0, 0, 5, 5]] * 2), [Relation2D(np.int64(0), np.int32(1), "on", 1)]
    )
    back = messages.graph_2d_from_message(round_trip(messages.graph_2d_to_message(graph, Header())))
    assert back.relations == graph.relations and np.array_equal(back.boxes, graph.boxes)
    pixels = np.random.default_rng(0).integers(0, 255, (1080, 1920, 3), np.uint8)
    image = playback.image(messages.make, Header(), pixels)
    assert image.data.typecode == "B" and bytes(round_trip(image).data) == pixels.tobytes()
