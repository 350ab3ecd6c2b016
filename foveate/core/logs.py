"""Logs that stay silent until the host program sets up `logging`. A warning or an error is a sentence for people."""

import logging

log = logging.getLogger("foveate")
log.addHandler(logging.NullHandler())


def log_step(event: str, **values: object) -> None:
    """For whoever asked for every step."""
    log.info("%s", " ".join(f"{name}={value!r}" for name, value in ({"event": event} | values).items()))
