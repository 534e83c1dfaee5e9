"""What a planner gets from the nodes, over real DDS: rooms, goals, text, and other packages' messages."""

import math
import signal
from array import array
from dataclasses import replace
from importlib.util import find_spec

from live import PREFIX, Feeder

import numpy as np
import pytest
from geometry_msgs.msg import Point, PoseStamped
from nav_msgs.msg import OccupancyGrid
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from sensor_msgs.msg import CompressedImage
from small_home import HOME, floor
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from nopa_ros import Mapper, SceneGraph2D, describe, goal, load_config, msg, save_graph, srv, stands
from nopa_ros.core.floor_plan import UNKNOWN
from nopa_ros.ros.node import LATCHED, NopaNode
from nopa_ros.ros.offers.standard_outputs import FREE_SPACE, standard_outputs

EXAMPLE = PREFIX / "lib/nopa_ros/goal_near_object.py"


def show(robot, graph=HOME):
    save_graph(graph, path := robot.folder / "graph.json")
    return robot.run("show_node", {"graph": path})


def numbers(pose):
    at, turn = pose.position, pose.orientation
    return [at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w]


def near(expected):
    return pytest.approx([*expected.position, *expected.orientation], abs=1e-4)


def cells_of(grid):
    return np.array(grid.data, np.int8).reshape(grid.info.height, grid.info.width)


def test_rooms_text_goals_and_free_space(robot):
    node = show(robot)
    (graph,) = robot.until(lambda: robot.graphs)
    assert [item.room for item in graph.objects] == [0, 0, 0, 2, 2, msg.SceneObject.NO_ROOM]
    hall = graph.rooms[1]
    assert (hall.id, hall.label, list(hall.neighbors), hall.polygon[2]) == (1, "hall", [0, 2], Point(x=6.0, y=4.0))

    found = robot.call(srv.Query, "/nopa/query", label="chair", room="lounge")
    assert [item.id for item in found.objects] == [4] and [room.label for room in found.rooms] == ["living room"]
    nothing = robot.call(srv.Query, "/nopa/query", room="attic")
    assert nothing.success and "the rooms are: kitchen" in nothing.message
    count = robot.call(srv.Query, "/nopa/query", text="how many red chairs are in the kitchen?")
    assert [item.id for item in count.objects] == [3] and count.reply.startswith("1: the chair (3)")
    assert count.understood.startswith("Count the red chairs") and list(count.not_understood) == ["red"]
    pictured = robot.call(srv.Query, "/nopa/query", image=CompressedImage(format="ppm", data=b"P6 1 1 255 abc"))
    assert not pictured.success and "needs embeddings" in pictured.message
    assert robot.call(srv.Describe, "/nopa/describe").text == describe(HOME)
    assert robot.call(srv.Describe, "/nopa/describe", max_chars=200, room="0").text == describe(HOME, 200, 0)
    assert "too few" in robot.call(srv.Describe, "/nopa/describe", max_chars=5).message

    pose = robot.call(srv.Goal, "/nopa/goal", id=9).pose
    assert (pose.header.frame_id, pose.header.stamp.sec) == ("map", 0) and numbers(pose.pose) == near(goal(HOME, 2))
    # A robot that is wider than the doorways reaches the cup only from inside the kitchen.
    assert not robot.call(srv.Goal, "/nopa/goal", id=2, radius=0.6).success
    inside = robot.call(srv.Goal, "/nopa/goal", id=2, radius=0.6, use_start=True, start=Point(x=2.0, y=3.0))
    assert numbers(inside.pose.pose) == near(goal(HOME, 2, 0.6, (2, 3, 0)))
    close, expected = robot.call(srv.Goal, "/nopa/goal", id=2, reach=0.9), stands(HOME, 2, reach_m=0.9)
    assert [numbers(pose.pose) for pose in (close.pose, *close.others)] == [near(stand.pose) for stand in expected]
    assert [close.distance, *close.other_distances] == pytest.approx([stand.distance_m for stand in expected])
    assert "beyond a reach of 0.3 m" in robot.call(srv.Goal, "/nopa/goal", id=2, reach=0.3).message
    assert "77" in robot.call(srv.Goal, "/nopa/goal", id=77).message

    for qos in (LATCHED, 5):  # Nav2's static layer, and then a late listener that is not latched.
        grids = robot.listen(OccupancyGrid, "/nopa/free_space", qos)
        grid = robot.until(grids.copy)[-1]
        assert np.array_equal(cells_of(grid), floor().cells) and numbers(grid.info.origin) == [0, 0, 0, 0, 0, 0, 1]
        assert (grid.header.frame_id, grid.info.resolution) == ("map", pytest.approx(0.1))
    assert node.stop() == 0


def test_nav2s_map_is_the_floor_and_its_rooms_can_be_renamed(robot, samples):
    message = OccupancyGrid(data=array("b", floor().cells.tobytes()))
    message.header.frame_id, (message.info.height, message.info.width) = "odom", floor().cells.shape
    message.info.resolution, message.info.origin.position.x = 0.1, -2.0
    maps = robot.publisher(OccupancyGrid, "/map", LATCHED)
    maps.publish(message)
    node = robot.run("fusion_node", {"floor.map_topic": "map", "run_name": "mine"})
    robot.until(lambda: "is in the frame 'odom', and the graph in 'map'" in robot.status("fusion")["message"])

    message.header.frame_id = "map"
    maps.publish(message)
    robot.until(lambda: robot.status("fusion").get("floor_map") == "100x40 cells from /map")
    assert robot.call(Trigger, "/nopa/reset").success
    Feeder(robot).send(samples[0][0], SceneGraph2D.of([], [], []))
    robot.until(lambda: len(robot.graph(1).rooms) == 3)
    grids = robot.listen(OccupancyGrid, "/nopa/free_space", LATCHED)
    assert np.array_equal(cells_of(robot.until(grids.copy)[-1]), floor().cells)

    key = robot.graphs[-1].rooms[0].id
    assert robot.call(srv.RenameRoom, "/nopa/rename_room", id=key, label="Ada's lab").success
    assert "77" in robot.call(srv.RenameRoom, "/nopa/rename_room", id=77, label="attic").message
    robot.until(lambda: (key, "Ada's lab") in [(room.id, room.label) for room in robot.graphs[-1].rooms])
    assert Mapper.load(robot.folder / "maps/mine.nopa").map.room_names[key] == "Ada's lab"
    assert node.stop() == 0


def test_the_free_space_of_an_emptied_map_is_unknown(robot, samples):
    robot.run("fusion_node")
    grids = robot.listen(OccupancyGrid, "/nopa/free_space", LATCHED)
    Feeder(robot).play(samples[:30])
    robot.until(lambda: grids and (cells_of(grids[-1]) == 0).any())
    assert robot.call(Trigger, "/nopa/reset").success
    robot.until(lambda: (cells_of(grids[-1]) == UNKNOWN).all())


def test_nothing_is_made_until_something_listens_and_an_unchanged_grid_is_not_sent_again(robot):
    asked, node = [], NopaNode("outputs", config=load_config())
    (feed,) = (feed for feed in standard_outputs(node) if feed.publisher.topic_name.endswith(FREE_SPACE))
    node.every(0.05, lambda: feed.tick(lambda: asked.append(True) or (HOME, Header(frame_id="map"))))
    robot.executor.add_node(node)
    robot.spin(0.5)
    assert not asked
    grids = robot.listen(OccupancyGrid, "/nopa/free_space", LATCHED)
    robot.until(grids.copy)
    feed.is_stale = True
    robot.until(lambda: len(asked) == 2)
    robot.spin(0.5)
    assert (len(asked), len(grids)) == (2, 1)


def test_a_listener_that_reads_once_never_gets_an_old_plan(robot):
    graphs, node = [HOME], NopaNode("outputs", config=load_config())
    (feed,) = (feed for feed in standard_outputs(node) if feed.publisher.topic_name.endswith(FREE_SPACE))
    node.every(0.05, lambda: feed.tick(lambda: (graphs[-1], Header(frame_id="map"))))
    robot.executor.add_node(node)

    def read_once():
        grids = []
        subscription = robot.node.create_subscription(OccupancyGrid, "/nopa/free_space", grids.append, LATCHED)
        first = robot.until(grids.copy)[0]
        robot.node.destroy_subscription(subscription)
        robot.until(lambda: not feed.publisher.get_subscription_count())
        return cells_of(first)

    assert np.array_equal(read_once(), floor().cells) and np.array_equal(read_once(), floor().cells)
    graphs.append(replace(HOME, floors=[changed := floor()]))
    changed.cells[20:30, 70:80], feed.is_stale = 100, True
    robot.spin(0.2)
    assert np.array_equal(read_once(), changed.cells)


def test_detections_3d(robot):
    vision = pytest.importorskip("vision_msgs.msg")
    cup = HOME.by_id[2]
    box = cup.box._replace(size=(0.1, 0.2, 0.3), orientation=(0.0, 0.0, 0.6, 0.8))
    show(robot, replace(HOME, objects=[replace(cup, box=box)], relations=[]))
    (found,) = robot.until(robot.listen(vision.Detection3DArray, "/nopa/detections_3d").copy)[0].detections
    (result,), size = found.results, found.bbox.size
    assert (found.id, found.header.frame_id, result.hypothesis.class_id) == ("2", "map", "cup")
    assert (size.x, size.y, size.z, result.hypothesis.score) == (0.1, 0.2, 0.3, 0.8)
    assert numbers(found.bbox.center) == numbers(result.pose.pose) == [1, 1, 0.8, 0, 0, 0.6, 0.8]


def test_moveit_is_left_alone_unless_it_is_named(robot):
    kind = pytest.importorskip("moveit_msgs.msg").CollisionObject
    show(robot)
    ours, moveits = robot.listen(kind, "/nopa/collision_objects"), robot.listen(kind, "/collision_object")
    robot.until(lambda: len(ours) == len(HOME.objects))
    assert not moveits and not robot.node.count_publishers("/collision_object")


def test_moveits_scene_follows_the_map(robot, samples):
    kind, scene = pytest.importorskip("moveit_msgs.msg").CollisionObject, {}

    def receive(message):
        if message.operation == kind.REMOVE:
            del scene[message.id]
        else:
            assert message.operation == kind.ADD and message.header.frame_id == "map"
            scene[message.id] = message

    def holds(graph):
        def fits(item, told):
            (box,), size = told.primitives, item.size
            sizes = [max(side, 0.01) for side in (size.x, size.y, size.z)]
            is_there = math.dist(numbers(told.pose)[:3], numbers(item.pose)[:3]) < 0.011
            return is_there and box.type == box.BOX and math.dist(box.dimensions, sizes) < 0.021

        objects = {f"nopa_{item.id}": item for item in graph.objects}
        return scene.keys() == objects.keys() and all(fits(item, scene[key]) for key, item in objects.items())

    robot.run("fusion_node", {"live.moveit_topic": "collision_object"})
    feeder = Feeder(robot)
    feeder.play(samples[:20])
    robot.node.create_subscription(kind, "/collision_object", receive, 100)
    robot.until(lambda: holds(robot.graph(20)) and scene)
    feeder.play(samples[20:40])
    robot.until(lambda: holds(robot.graph(40)))
    robot.call(Trigger, "/nopa/reset")
    robot.until(lambda: not scene)


@pytest.mark.parametrize("topic", ["/arm/attached_collision_object", "/arm/monitored_planning_scene"])
def test_an_attached_object_is_not_sent_back(robot, topic):
    moveit = pytest.importorskip("moveit_msgs.msg")
    node = NopaNode("outputs", config=load_config({"live.moveit_topic": "/arm/collision_object"}))
    feed, graphs = standard_outputs(node)[-1], [HOME]
    node.every(0.05, lambda: feed.tick(lambda: (graphs[-1], Header(frame_id="map"))))
    robot.executor.add_node(node)
    told = robot.listen(moveit.CollisionObject, "/arm/collision_object")
    robot.until(lambda: len(told) == len(HOME.objects))

    def heard_after(operation, key, graph):
        change = moveit.AttachedCollisionObject(link_name="hand")
        change.object.id, change.object.operation = key, operation
        if "scene" in topic:
            change = moveit.PlanningScene(
                is_diff=True, robot_state=moveit.RobotState(attached_collision_objects=[change])
            )
        publisher = robot.publisher(type(change), topic)
        robot.until(publisher.get_subscription_count)
        told.clear()
        publisher.publish(change)
        robot.spin(0.5)
        graphs.append(graph)
        feed.is_stale = True
        robot.until(lambda: told and not feed.is_stale)
        robot.spin(0.3)
        return [message.id for message in told]

    lifted = [replace(item, box=item.box._replace(center=(1.0, 1.0, 1.0))) for item in HOME.objects[:2]]
    after = replace(HOME, objects=[*lifted, *HOME.objects[2:]])
    assert heard_after(moveit.CollisionObject.ADD, "nopa_2", after) == ["nopa_1"]
    assert heard_after(moveit.CollisionObject.REMOVE, "", after) == ["nopa_2"]


@pytest.mark.skipif(bool(find_spec("moveit_msgs")), reason="moveit_msgs is installed")
def test_moveit_cannot_be_named_without_its_messages(robot):
    node = robot.run("fusion_node", {"live.moveit_topic": "collision_object"})
    assert node.popen.wait(60) == 2 and "needs the ROS package moveit_msgs" in node.log


def exit_code(robot, process):
    robot.until(lambda: process.popen.poll() is not None)
    return process.popen.returncode


def test_without_nav2_the_example_publishes_its_goal(robot):
    show(robot)
    poses, example = robot.listen(PoseStamped, "/goal_pose"), robot.start(EXAMPLE, "chair", "--room", "kitchen")
    assert numbers(robot.until(poses.copy)[0].pose) == near(goal(HOME, 3)) and exit_code(robot, example) == 0
    example = robot.start(EXAMPLE, "bench", "--wait", 0)
    assert exit_code(robot, example) == 1 and "No goal: " in example.log


def test_the_example_drives_with_nav2(robot):
    kind = pytest.importorskip("nav2_msgs.action").NavigateToPose
    asked, handles, script = [], [], ["succeed", "refuse", "abort", "drive on"]
    stopped = Future(executor=robot.executor)

    def consider(request):
        asked.append(request.pose)
        return GoalResponse.REJECT if script[len(asked) - 1] == "refuse" else GoalResponse.ACCEPT

    async def drive(handle):
        handles.append(handle)
        if (step := script[len(asked) - 1]) == "drive on":
            await stopped
            step = "canceled"
        getattr(handle, step)()
        return kind.Result()

    server = ActionServer(
        robot.node,
        kind,
        "navigate_to_pose",
        drive,
        goal_callback=consider,
        cancel_callback=lambda _: CancelResponse.ACCEPT,
        callback_group=ReentrantCallbackGroup(),
    )
    show(robot)
    published = robot.listen(PoseStamped, "/goal_pose")
    for code, words in ((0, "Arrived"), (1, "refused"), (1, "did not reach")):
        example = robot.start(EXAMPLE, "Where is the mug?", "--radius", 0.2)
        assert exit_code(robot, example) == code and words in example.log
    assert asked[0].header.frame_id == "map" and numbers(asked[0].pose) == near(goal(HOME, 2, 0.2)) and not published

    example = robot.start(EXAMPLE, "cup")
    robot.until(lambda: "on its way" in example.log and len(handles) == 3)
    example.popen.send_signal(signal.SIGINT)
    robot.until(lambda: handles[-1].is_cancel_requested)
    stopped.set_result(None)
    assert exit_code(robot, example) == 1 and "Traceback" not in example.log
    robot.until(lambda: not handles[-1].is_active)
    server.destroy()
