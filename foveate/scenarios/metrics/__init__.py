"""Scoring cases, and pooling their scores."""
