# An rgbd_camera sensor through ros_gz_bridge; add use_sim_time:=true. Unless the sensor has an optical_frame_id,
# its images are stamped with an x-forward link: then add camera.frame_convention:=body.
camera.color_topic: /rgbd_camera/image
camera.depth_topic: /rgbd_camera/depth_image
camera.camera_info_topic: /rgbd_camera/camera_info
