"""Poses that are on a topic of their own, and not in TF."""

import numpy as np
import pytest
from rig import LINK, POSE_TOPIC, Rig, assert_crate, pose_message, write_bag
from slam_bag import SlamRobot
from walks import frames_of, samples

from nopa_ros import NopaError, load_config, open_source, run
from nopa_ros.cli.main import main
from nopa_ros.core.pose import BODY_T_OPTICAL
from nopa_ros.simulation.drift import Odometry, planar, with_slam
from nopa_ros.sources.assemble import transform_matrix
from nopa_ros.sources.tf.pose_topic import POSE_KINDS


class WithoutTf(Rig):
    """`links` are what is left of TF."""

    def but(self, kind, child, pose, *links):
        def messages(make, stamp_ns):
            kept = {topic: message for topic, message in self.messages(make, stamp_ns).items() if "tf" not in topic}
            static = {"/tf_static": self.transforms(make, 0, *links)} if links else {}
            return static | {POSE_TOPIC: pose_message(make, kind, stamp_ns, child, pose)} | kept

        return type("Robot", (), {"messages": staticmethod(messages)})


MOUNT, TRACKER = ("link", "optical", BODY_T_OPTICAL), planar(0.1, 0.2, 30)


@pytest.mark.parametrize(
    "how",
    [
        *((kind, "link", LINK, MOUNT) for kind in POSE_KINDS),
        (POSE_KINDS[0], "base_footprint", LINK, MOUNT),
        (POSE_KINDS[0], "tracker", LINK @ TRACKER, MOUNT, ("link", "tracker", TRACKER)),
        (POSE_KINDS[1], "", LINK, MOUNT, ("odom", "link", planar(5)), ("map", "odom", np.eye(4))),
        (POSE_KINDS[1], "", LINK @ BODY_T_OPTICAL),
    ],
)
def test_the_setting_places_the_camera(tmp_path, how):
    bag, detections = write_bag(tmp_path / "bag", [WithoutTf().but(*how)]), Rig().write_detections(tmp_path / "d.jsonl")
    assert_crate(run(bag, load_config({"detections": str(detections), "camera.pose_topic": POSE_TOPIC})))


def test_a_bag_with_no_tf_and_a_wrong_setting_name_the_topic(tmp_path):
    bag = write_bag(tmp_path / "bag", [WithoutTf().but(POSE_KINDS[1], "", LINK)])
    with pytest.raises(NopaError, match=f"has no TF.*camera.pose_topic={POSE_TOPIC}"):
        open_source(bag, load_config())
    with pytest.raises(NopaError, match=f"no odometry or poses on /pose; it has {POSE_TOPIC}"):
        open_source(bag, load_config({"camera.pose_topic": "pose"}))


class OdometryOnly(SlamRobot):
    def messages(self, make, stamp_ns):
        messages = super().messages(make, stamp_ns)
        link = messages.pop("/tf").transforms[1]
        pose = pose_message(make, POSE_KINDS[0], stamp_ns, link.child_frame_id, transform_matrix(link.transform))
        return messages | {POSE_TOPIC: pose}


def test_a_view_that_changes_under_a_fixed_pose_is_refused_with_the_remedy(tmp_path, capsys):
    true = samples(range(40))
    frames = with_slam(frames_of(true), Odometry(), ())
    bag, settings = OdometryOnly(frames, frames).write(tmp_path, [graph for _, graph in true])
    with pytest.raises(NopaError, match=f"the view keeps changing.*camera.pose_topic={POSE_TOPIC}"):
        run(bag, load_config(settings))
    assert main(["doctor", str(bag)]) == 1 and f"camera.pose_topic={POSE_TOPIC}" in capsys.readouterr().out
    placed = open_source(bag, load_config({"camera.pose_topic": POSE_TOPIC})).frames(color=False)
    np.testing.assert_allclose([f.world_T_camera for f in placed], [f.world_T_camera for f in frames], atol=1e-6)
