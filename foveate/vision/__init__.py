"""From pixels to scanpaths: loading, saliency, the winner-take-all sheet and the models."""
