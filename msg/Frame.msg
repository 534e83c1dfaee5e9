# From the sync node to the fusion node: everything about one RGB-D frame but its colour.
std_msgs/Header header                  # the colour image's stamp and frame
uint64 index                            # counts the frames that this sync node has sent
string world_frame
geometry_msgs/Transform world_t_camera  # optical axes: x right, y down, z forward
sensor_msgs/CameraInfo camera           # of the colour image
sensor_msgs/CameraInfo depth_camera     # undistorted, at the colour camera's optical centre
sensor_msgs/Image depth                 # 16UC1 millimetres or 32FC1 metres

# How the SLAM system has corrected its poses, which the map follows.
string odom_frame                       # empty if no moving transform lies between the world and the odometry
geometry_msgs/Transform world_t_odom    # the correction that world_t_camera includes
int64[] path_stamps_ns                  # of past poses that have just been corrected; usually empty
float64[] path_poses                    # 4x4 matrices by rows: world_t_camera at each stamp, then odom_t_camera at each

uint8 quarter_turns                     # clockwise, by which the images have been stood upright; all above follows them
uint32 corrections                      # how often the sync node has corrected this camera's calibration
