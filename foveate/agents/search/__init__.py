"""Searching a collection: image agents, and the coordinator that wakes and hears them."""
