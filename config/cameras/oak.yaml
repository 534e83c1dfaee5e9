# depthai_ros_driver: ros2 launch depthai_ros_driver camera.launch.py
camera.color_topic: /oak/rgb/image_raw
camera.depth_topic: /oak/stereo/image_raw
camera.camera_info_topic: /oak/rgb/camera_info
