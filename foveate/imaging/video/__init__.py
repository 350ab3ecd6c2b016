"""Videos: their frames, and those that stand for them in a collection."""
