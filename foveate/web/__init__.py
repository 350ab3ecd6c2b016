"""The page: a thin front on a Collection."""
