"""The built-in emissions and coordinators."""
