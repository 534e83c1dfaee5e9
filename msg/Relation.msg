# "subject predicate object", as in "cup on table".
string OBSERVED="observed"      # the 2D model said so
string PROPAGATED="propagated"  # taken from an object in the same affinity cluster
string GEOMETRIC="geometric"    # derived from the particles

int64 subject  # SceneObject.id
int64 object   # likewise
string predicate
float32 score  # 0 to 1
string source
