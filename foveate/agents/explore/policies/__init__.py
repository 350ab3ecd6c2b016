"""The built-in explorers: where to look next."""
