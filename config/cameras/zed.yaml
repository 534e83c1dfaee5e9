# zed_wrapper, with its default names. Releases that publish rgb/image_rect_color need no preset.
camera.color_topic: /zed/zed_node/rgb/color/rect/image
camera.depth_topic: /zed/zed_node/depth/depth_registered
