"""A scenario's images, truth and cases."""
