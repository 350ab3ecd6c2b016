"""The index: a SQLite catalogue, which is the truth, and FAISS groups derived from it."""
