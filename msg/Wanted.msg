# From the fusion node to the detector node: what the open searches are for. Empty when there is none.
bool searching  # second looks then take no rests
string[] names  # to look for besides detector.names; plain words, and neither files nor fields
