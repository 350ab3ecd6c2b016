"""Turns a name into a model or a policy."""
