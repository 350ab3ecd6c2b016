"""Structured logs that stay silent until the host program sets up `logging`."""

import logging

import structlog
from structlog.typing import EventDict, WrappedLogger

logging.getLogger("foveate").addHandler(logging.NullHandler())
_key_values = structlog.processors.KeyValueRenderer(key_order=["event"])


def _render(logger: WrappedLogger, level: str, event: EventDict) -> str:
    """A warning or an error is a sentence for people. The rest is for whoever asked for every step."""
    if level in ("debug", "info"):
        return _key_values(logger, level, event)
    return str(event["event"])


log: structlog.stdlib.BoundLogger = structlog.wrap_logger(
    logging.getLogger("foveate"),
    wrapper_class=structlog.stdlib.BoundLogger,
    processors=[structlog.stdlib.filter_by_level, _render],
)
