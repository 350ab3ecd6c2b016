"""From pixels to scanpaths."""
