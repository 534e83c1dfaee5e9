int64 NO_ROOM=-1

int64 id                      # stable for the object's life, and never reused
string label
float32 score                 # 0 to 1; a higher one is right more often
geometry_msgs/Point centroid  # mean of the particles
geometry_msgs/Pose pose       # of the oriented box's centre; its z axis points up
geometry_msgs/Vector3 size    # of the box, in metres
uint32 sightings              # keyframes in which it was detected
builtin_interfaces/Time first_seen
builtin_interfaces/Time last_seen
bool has_photo                # the photo service gives it
int64 room -1                 # the Room.id of the room that it is in, or NO_ROOM
string mount                  # "floor" if it stands there, "wall" if it hangs on one, or else empty
bool confirmed true           # false only in an answer, for what was seen but is too doubtful to be in the graph
