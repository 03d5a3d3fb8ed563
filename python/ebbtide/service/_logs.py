"""The service's log, which holds no bank's name and no text."""

import logging
import traceback
from typing import Any


class _Formatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        """An error's message may quote a request, so only its place and its kind are given."""
        kind, _, trace = ei
        return "".join([*traceback.format_tb(trace), kind.__name__])


CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"()": _Formatter, "fmt": "%(asctime)s [%(process)d] %(levelname)s %(message)s"}
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "uvicorn.error": {"level": "INFO"},
        # Its warnings quote what clients sent.
        "mcp": {"level": "ERROR"},
    },
}
