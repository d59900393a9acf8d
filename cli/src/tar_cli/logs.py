"""Where the command's logs go: warnings as plain lines, or with `TARLOOP_LOG` as JSON."""

import logging
import os
import sys
from contextlib import suppress


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        from tarloop import printable

        return f"{record.levelname.lower()}: {printable(record.getMessage())}"


class _Once(logging.Filter):
    """A view loads the same plugins and settings again, and would repeat their warnings."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        fresh = record.getMessage() not in self._seen
        self._seen.add(record.getMessage())
        return fresh


class _ToStandardError(logging.Handler):
    """To `sys.stderr` as it is at the time: a chat replaces it, to print above its prompt."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            print(self.format(record), file=sys.stderr, flush=True)


def configure_logs() -> None:
    handler = _ToStandardError()
    logger = logging.getLogger("tarloop")
    logger.addHandler(handler)
    logger.propagate = False
    level = os.environ.get("TARLOOP_LOG", "").upper()
    if level not in ("DEBUG", "INFO", "WARNING", "ERROR"):
        handler.setFormatter(_Plain())
        handler.addFilter(_Once())
        if level:
            logger.warning("TARLOOP_LOG must be debug, info, warning or error.")
        return
    import structlog

    logger.setLevel(level)
    chain: list[structlog.typing.Processor] = [
        structlog.stdlib.ExtraAdder(),
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper("iso"),
    ]
    renderer = structlog.processors.JSONRenderer()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=chain))
