"""The second look, search and photos between real nodes, with the real models."""

from dataclasses import replace

from live import Feeder, set_parameter

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message
from ros.fusion.test_find import Client
from std_msgs.msg import Header
from support import from_hub

from nopa_ros import Mapper, SceneGraph2D, load_config, load_detector, msg, open_source, srv
from nopa_ros.core.errors import FrameError
from nopa_ros.core.look import Look, LookRequest, RecordedLook
from nopa_ros.perception.detector import select
from nopa_ros.perception.detectors.recorded import detections_line
from nopa_ros.questions.descriptions import sentence_encoder
from nopa_ros.ros import messages
from nopa_ros.ros.looks import few_of_each_image

MASK = np.array([[1, 0, 0], [1, 1, 0]], bool)


def sent(message):
    return deserialize_message(serialize_message(message), type(message))


def test_masks_embeddings_and_the_threshold_cross_in_messages():
    extras = {"masks": [MASK, None], "embeddings": [(0, 1), (1, 0)], "embedding_model": "mine", "usual_min_score": 0.15}
    graph = SceneGraph2D.of(["a", "b"], [0.15, 0.1], [(0, 0, 5, 5)] * 2, **extras)
    message = sent(messages.graph_2d_to_message(graph, Header()))
    back = messages.graph_2d_from_message(message)
    assert np.array_equal(back.masks[0], MASK) and back.masks[1] is None and back.embedding_model == "mine"
    assert np.array_equal(back.embeddings, graph.embeddings) and select(back, load_config().detector).labels == ["a"]
    assert messages.graph_2d_from_message(msg.SceneGraph2D()).usual_min_score == 0.7
    message.objects[0].mask_width = 4
    with pytest.raises(FrameError, match="mask_width"):
        messages.graph_2d_from_message(message)


def test_a_look_crosses_unchanged():
    request = LookRequest(7, 3, "front", 10**18 + 1, (0.1, 0.2, 30.3, 40.4))
    look = Look(request, np.array([0, 1], np.float32), {"cup": 0.7, "bowl": 0.1}, MASK, b"\xff\xd8\0")
    for each in (look, Look(request)):
        np.testing.assert_equal(messages.look_from_message(sent(messages.look_to_message(each))), each)


def test_the_nodes_take_looks_and_answer_with_them(robot, data):
    settings = {"detector.names": "couch,potted plant", "detector.backend": "torch"}
    from_hub(load_detector, load_config(settings))
    nodes, feeder = (
        [robot.run("detector_node", settings), robot.run("fusion_node", {"fusion.min_object_score": 0})],
        Feeder(robot),
    )
    found = robot.listen(msg.SceneGraph2D, "/nopa/scene_graph_2d")
    frames = list(open_source(data / "office-lounge", load_config({"camera.every": 2})).frames(limit=107))[-3:]
    robot.until(lambda: all(robot.status(name).get("device") for name in ("detector", "fusion")), seconds=240)
    for frame in frames:
        feeder.send(frame)
    seen, *_ = robot.until(lambda: robot.graphs and [item for item in robot.graphs[-1].objects if item.has_photo])
    photo = bytes(robot.call(srv.Photo, "/nopa/photo", id=seen.id).photo.data)
    assert photo.startswith(b"\xff\xd8") and len(serialize_message(robot.graphs[-1])) < len(photo)
    assert "no object has the id 999" in robot.call(srv.Photo, "/nopa/photo", id=999).message

    assert "not a field" in set_parameter(robot, "detector", "detector.names", "sofa | colour: red").reason
    assert set_parameter(robot, "detector", "detector.names", "sofa").successful
    feeder.send(frames[-1])
    robot.until(lambda: {item.label for item in found[-1].objects} == {"sofa"})

    def labels_now():
        feeder.send(frames[-1])
        return {item.label for item in found[-1].objects}

    finder = Client(robot).start(text="the tallest potted plant in the cellar")
    robot.until(lambda: labels_now() == {"sofa", "potted plant"})
    finder.handle.cancel_goal_async()
    robot.until(lambda: labels_now() == {"sofa"})
    finder.start(image=messages.jpeg_message(photo, Header()))
    robot.until(lambda: seen.id in [item.id for feedback in finder.feedback for item in feedback.candidates], 120)
    assert [node.stop() for node in nodes] == [0, 0]
    (saved,) = (robot.folder / "maps").iterdir()
    assert Mapper.load(saved).graph().by_id[seen.id].photo


def test_the_nodes_replay_the_looks_that_were_saved_with_detections(robot, samples):
    look, path = RecordedLook(np.array([0, 1], np.float32), {}, None, b"\xff\xd8\0"), robot.folder / "d.jsonl"
    with path.open("wb") as stream:
        for frame, found in samples[:10]:
            found = replace(found, looks=dict.fromkeys(range(len(found.labels)), look))
            stream.write(detections_line(frame.index, frame.stamp_ns, found, look_model="mine"))
    nodes, feeder = [robot.run("detector_node", {"detections": path}), robot.run("fusion_node")], Feeder(robot)
    for frame, _ in samples[:10]:
        feeder.send(frame)
    objects = robot.graph(10).objects
    robot.until(lambda: all(item.has_photo for item in robot.graphs[-1].objects))
    assert bytes(robot.call(srv.Photo, "/nopa/photo", id=objects[0].id).photo.data) == look.photo
    assert [node.stop() for node in nodes] == [0, 0]


def test_fusion_goes_on_while_a_search_loads_its_model(robot, samples):
    from_hub(sentence_encoder)
    node, feeder = robot.run("fusion_node"), Feeder(robot)
    feeder.play(samples[:60])
    client = robot.node.create_client(srv.Query, "/nopa/query")
    robot.until(client.service_is_ready)
    search = client.call_async(srv.Query.Request(text="somewhere to lie down"))
    robot.spin(0.2)
    feeder.play(samples[60:63])
    laptops = robot.call(srv.Query, "/nopa/query", label="laptops", limit=1)
    assert not search.done() and laptops.objects[0].label == "laptop"
    robot.until(search.done, 120)
    assert search.result().objects[0].label == "couch"
    named = {item.id for item in (*laptops.objects, *laptops.related)}
    assert laptops.relations and {end for edge in laptops.relations for end in (edge.subject, edge.object)} == named
    assert robot.call(srv.Query, "/nopa/query", use_id=True, id=laptops.objects[0].id).objects[0].label == "laptop"
    nothing = robot.call(srv.Query, "/nopa/query", text="a giraffe")
    assert nothing.success and not nothing.objects and "nothing fits" in nothing.message
    assert node.stop() == 0


def test_a_search_asks_for_few_looks_at_each_image():
    requests = [LookRequest(key, keyframe, "front", 1, (0, 0, 9, 9)) for key, keyframe in enumerate([5, 5, 5, 4, 5, 4])]
    assert [request.object_id for request in few_of_each_image(requests)] == [0, 1, 3, 5]
