"""Finding named concepts across a collection."""
