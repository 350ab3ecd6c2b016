"""A small collection that needs no photos of the user's."""
