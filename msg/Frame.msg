# From the sync node to the fusion node: everything about one RGB-D frame but its colour.
std_msgs/Header header                  # the colour image's stamp and frame
uint64 index                            # counts the frames that this sync node has sent
string world_frame
geometry_msgs/Transform world_t_camera  # optical axes: x right, y down, z forward
sensor_msgs/CameraInfo camera           # of the colour image
sensor_msgs/CameraInfo depth_camera     # undistorted, at the colour camera's optical centre
sensor_msgs/Image depth                 # 16UC1 millimetres or 32FC1 metres
