"""Scene graphs for people and for other tools: the page, exports and drawings."""
