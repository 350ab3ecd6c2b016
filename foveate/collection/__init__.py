"""What users call: a collection's indexing and search, and exploring."""
