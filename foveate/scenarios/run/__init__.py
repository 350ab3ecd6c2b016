"""Running a plan's cases, and keeping their records."""
