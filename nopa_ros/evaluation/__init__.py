"""Scene graphs scored against ground truth."""
