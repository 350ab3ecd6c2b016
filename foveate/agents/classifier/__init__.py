"""The learned recogniser: from examples, marks, words and finished photos to a score and a box for each object."""
