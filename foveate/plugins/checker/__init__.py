"""Checking a plug-in against its contract."""
