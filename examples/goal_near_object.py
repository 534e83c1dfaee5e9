#!/usr/bin/env python3
"""Drive to an object: ros2 run nopa_ros goal_near_object.py "red backpack" --room office

Finds it by its name or description, asks where to stand, and sends that pose to Nav2's NavigateToPose.
Where Nav2 is not running, the pose goes to whatever listens on goal_pose.
With --search, the robot also goes and looks for it, wherever the find action says, until its camera has seen it.
"""

import argparse
import sys
import time
from importlib.util import find_spec
from typing import Any

import rclpy
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PoseStamped
from nopa_ros.action import Find
from nopa_ros.srv import Goal, Query
from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import remove_ros_args

DISCOVERY_S, STARTUP_S = 5.0, 120.0


class Errand(Node):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__("goal_near_object")
        self.args = args
        self.queries, self.goals = self.create_client(Query, "nopa/query"), self.create_client(Goal, "nopa/goal")
        self.nav2: Any = None
        self.running: list[Any] = []  # The goals that Ctrl-C must cancel.

    def wait(self, future: Any) -> Any:
        while not future.done():
            rclpy.spin_once(self, timeout_sec=0.1)
        return future.result()

    def call(self, client: Any, request: Any) -> Any:
        if not client.wait_for_service(STARTUP_S):
            sys.exit(f"The service {client.srv_name} is not there; start nopa.launch.py or show.launch.py.")
        return self.wait(client.call_async(request))

    def find_pose(self) -> PoseStamped:
        """Beside the best match that the robot can reach. A map that is being built may have one soon."""
        deadline, what, room = time.monotonic() + self.args.wait, self.args.what, self.args.room
        while True:
            answer = self.call(self.queries, Query.Request(label=what, room=room))
            if not answer.objects:  # A label is found at once, while a description loads a model.
                answer = self.call(self.queries, Query.Request(text=what, room=room))
            why_not = answer.message
            for item in answer.objects:
                goal = self.call(self.goals, Goal.Request(id=item.id, radius=self.args.radius, reach=self.args.reach))
                if goal.success:
                    print(f"Going to {item.label} #{item.id}.", flush=True)
                    return goal.pose
                why_not = why_not or goal.message
            if time.monotonic() > deadline:
                sys.exit(f"No goal: {why_not}")
            time.sleep(1)

    def search_pose(self) -> PoseStamped:
        """Each pose of the feedback goes to Nav2, where it takes the place of the one before."""
        finder, news, step = ActionClient(self, Find, "nopa/find"), list[Any](), 0
        if not finder.wait_for_server(STARTUP_S):
            sys.exit("The action nopa/find is not there; start nopa.launch.py.")
        request = Find.Goal(text=self.args.what, radius=self.args.radius, reach=self.args.reach, must_see=True)
        self.running.append(self.wait(finder.send_goal_async(request, lambda message: news.append(message.feedback))))
        ending = self.running[-1].get_result_async()
        while not ending.done():
            rclpy.spin_once(self, timeout_sec=0.1)
            if news and (latest := news.pop()).reason != latest.WAITING and latest.step > step:
                print(f"Looking at {latest.message}.", flush=True)
                step = latest.step
                self.start_driving(latest.pose)  # If Nav2 cannot get there, the search soon gives another pose.
        if not (result := ending.result().result).success:
            sys.exit(f"No goal: {result.message}")
        print(f"Going to {result.object.label} #{result.object.id}.", flush=True)
        return result.pose

    def has_nav2(self) -> bool:
        if not find_spec("nav2_msgs"):
            return False
        from nav2_msgs.action import NavigateToPose

        self.nav2, self.drive_to = ActionClient(self, NavigateToPose, "navigate_to_pose"), NavigateToPose.Goal
        return bool(self.nav2.wait_for_server(DISCOVERY_S))

    def start_driving(self, pose: PoseStamped) -> Any:
        if not (handle := self.wait(self.nav2.send_goal_async(self.drive_to(pose=pose)))).accepted:
            sys.exit("Nav2 refused the goal; is its navigator active?")
        self.running.append(handle)
        return handle

    def navigate(self, pose: PoseStamped) -> None:
        handle = self.start_driving(pose)
        print("Nav2 is on its way; Ctrl-C stops it.", flush=True)
        if self.wait(handle.get_result_async()).status != GoalStatus.STATUS_SUCCEEDED:
            sys.exit("Nav2 did not reach the goal.")
        self.running.clear()
        print("Arrived.")

    def stop(self) -> None:
        """The search, if there is one, and the last drive."""
        for handle in self.running[:1] + self.running[1:][-1:]:
            rclpy.spin_until_future_complete(self, handle.cancel_goal_async(), timeout_sec=DISCOVERY_S)

    def publish(self, pose: PoseStamped) -> None:
        publisher, deadline = self.create_publisher(PoseStamped, "goal_pose", 1), time.monotonic() + STARTUP_S
        while not publisher.get_subscription_count():
            if time.monotonic() > deadline:
                sys.exit("Nav2's navigate_to_pose is not there, and nothing listens on goal_pose.")
            time.sleep(0.1)
        publisher.publish(pose)
        publisher.wait_for_all_acked()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", help="a label or a description")
    parser.add_argument("--room", default="", help="a room's name or id")
    parser.add_argument("--radius", type=float, default=0.3, metavar="M", help="of the robot")
    parser.add_argument("--reach", type=float, default=0.0, metavar="M", help="the farthest from it to stand")
    parser.add_argument("--search", action="store_true", help="drive about until the camera sees it")
    parser.add_argument("--wait", type=float, default=120, metavar="S", help="for the object to be mapped")
    args = parser.parse_args(remove_ros_args()[1:])
    if args.search and args.room:
        parser.error('with --search, name the room in the description, as in "mug in the kitchen"')
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # ROS must outlive Ctrl-C, to cancel the goal.
    errand = Errand(args)
    try:
        if args.search and not errand.has_nav2():
            sys.exit("--search needs Nav2's navigate_to_pose, which is not there.")
        pose = errand.search_pose() if args.search else errand.find_pose()
        (errand.navigate if args.search or errand.has_nav2() else errand.publish)(pose)
    except KeyboardInterrupt:
        sys.exit("Stopped.")
    finally:
        errand.stop()


if __name__ == "__main__":
    main()
