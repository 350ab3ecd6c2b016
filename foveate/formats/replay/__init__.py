"""The page that plays traces."""
