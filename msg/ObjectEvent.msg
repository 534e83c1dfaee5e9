# To follow the graph's ids and labels, delete the object at REMOVED, and store it at any other kind.
string ADDED=added
string REMOVED=removed
string MOVED=moved
string RENAMED=renamed
string PRESENT=present  # no news: the object is in the graph, and a listener has joined

# Why an object has left the graph.
string GONE=gone          # its place was seen empty, it was found to be false, or it was deleted by hand
string DOUBTED=doubted    # the map still has it, and it may be added again
string MERGED=merged      # it is a part or a double of the object surviving_id
string REPLACED=replaced  # the whole map was reset, or another was loaded

std_msgs/Header header      # the world frame, and when the event was published
string kind                 # one of the first five
SceneObject object          # as it is now; for a removal, as it last was
geometry_msgs/Point origin  # where the centre of its box was before a move; otherwise, where it is
string reason               # for a removal, one of the last four
int64 surviving_id -1
