"""Structured logs: one JSON object a line on stderr, and never a patient's identity."""

import json
import logging
import traceback
import warnings
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sidelight.errors import SidelightError

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
# These quote the values that they dislike, or a URL, and either may identify a patient.
_SILENCED = ("pydicom", "pynetdicom", "highdicom", "httpx", "httpcore")


class JsonFormatter(logging.Formatter):
    """Whatever a call passes as `extra` becomes a field."""

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "event": record.getMessage(),
        }
        line |= {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = describe(error)
            line["trace"] = [
                f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno} {frame.name}"
                for frame in traceback.extract_tb(error.__traceback__)
            ]
        return json.dumps(line, default=str)


def describe(error: BaseException) -> str:
    """An error without its text, unless that is known to hold no patient data."""
    if isinstance(error, SidelightError):
        return error.message
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return type(error).__name__


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("sidelight").setLevel(level.upper())
    # Given no handler, DBOS would add one of its own, in another format.
    logging.getLogger("dbos").handlers = [handler]
    logging.getLogger("dbos").propagate = False
    for name in _SILENCED:
        logging.getLogger(name).handlers = [logging.NullHandler()]
        logging.getLogger(name).propagate = False
    warnings.simplefilter("ignore")
