"""The nodes and their messages. The only package that imports ROS."""
