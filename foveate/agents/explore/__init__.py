"""Searching inside one scene: the episode, and the explorer that drives it."""
