"""The command line. Commands import the library only when they run, so that help is instant."""
