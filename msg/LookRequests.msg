# From the fusion node to the detector node. It replaces the last message, and a request repeats until it is answered.
LookRequest[] requests  # most urgent first
string embedding_model  # of the map's embeddings, if it has any; the detector changes to it if it is a built-in one
