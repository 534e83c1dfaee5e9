uint32 subject  # index into SceneGraph2D.objects
uint32 object   # likewise
string predicate
float32 score   # 0 to 1
