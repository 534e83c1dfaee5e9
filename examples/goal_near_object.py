#!/usr/bin/env python3
"""Publish a goal in front of the best match for a label: ros2 run nopa_ros goal_near_object.py chair"""

import sys

import rclpy
from geometry_msgs.msg import PoseStamped
from nopa_ros.srv import Query

rclpy.init()
node = rclpy.create_node("goal_near_object")
goals, client = node.create_publisher(PoseStamped, "goal_pose", 1), node.create_client(Query, "nopa/query")
client.wait_for_service()
while True:
    rclpy.spin_until_future_complete(node, call := client.call_async(Query.Request(label=sys.argv[1])), timeout_sec=5)
    if call.done() and call.result().objects and goals.get_subscription_count():
        break
    rclpy.spin_once(node, timeout_sec=0.5)
found, goal = call.result().objects[0], PoseStamped(header=call.result().header)
goal.pose.position.x = found.centroid.x - max(found.size.x, found.size.y) / 2 - 0.5  # facing it, along x
goal.pose.position.y = found.centroid.y
goals.publish(goal)
goals.wait_for_all_acked()
