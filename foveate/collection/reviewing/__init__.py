"""Keeping what the user decides of each box."""
