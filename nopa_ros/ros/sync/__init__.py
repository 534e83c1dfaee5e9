"""The sync node, which pairs a camera's messages and places them by TF."""
