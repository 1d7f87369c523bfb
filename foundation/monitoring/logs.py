"""How a log record is written: as text by a command, as a line of JSON by a server."""

import contextvars
import logging
import sys
import threading
import time
from datetime import UTC, datetime
from types import TracebackType
from typing import Any

from celery import current_task
from django.conf import settings
from pythonjsonlogger.core import RESERVED_ATTRS
from pythonjsonlogger.json import JsonFormatter

from foundation.monitoring.redaction import redact

log = logging.getLogger(__name__)

request_id = contextvars.ContextVar("request_id", default=b"")

# The `uvicorn` command attaches handlers to these loggers, which would print a URL's token.
SERVER_LOGGERS = ("uvicorn", "uvicorn.error", "uvicorn.access")
# Libraries attach these to a record: whole requests, and the message over again.
NOT_LOGGED = ("request", "websocket", "color_message", "data")


class Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        during = "".join(f" [{value}]" for value in _context().values())
        start = f"{self.formatTime(record)} {record.levelname} {record.name}{during}"
        return redact(f"{start}: {super().format(record)}")


class Json(JsonFormatter):
    def __init__(self) -> None:
        super().__init__(
            ["levelname", "name", "message", "process"],
            rename_fields={"levelname": "level", "name": "logger", "exc_info": "exception"},
            reserved_attrs=[*RESERVED_ATTRS, *NOT_LOGGED],
        )

    def add_fields(
        self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]
    ) -> None:
        log_data["time"] = datetime.fromtimestamp(record.created, UTC).isoformat()
        super().add_fields(log_data, record, message_dict)
        log_data.update(_context())

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        return {
            name: value if isinstance(value, int | float | None) else redact(str(value))
            for name, value in log_data.items()
        }


class OnceASecond(logging.Filter):
    """Lets one record through each second, and adds to it how many were left out."""

    def __init__(self) -> None:
        super().__init__()
        self._next_at = 0.0
        self._left_out = 0

    def filter(self, record: logging.LogRecord) -> bool:
        if (now := time.monotonic()) < self._next_at:
            self._left_out += 1
            return False
        record.left_out, self._left_out, self._next_at = self._left_out, 0, now + 1
        return True


def _context() -> dict[str, str]:
    if current := request_id.get():
        return {"request_id": current.decode()}
    if current_task and current_task.request.id:
        return {"task": current_task.name, "task_id": current_task.request.id}
    return {}


def server_format() -> logging.Formatter:
    return Json() if settings.LOG_FORMAT == "json" else Text()


def log_as_server() -> None:
    """From now on, all that this process reports goes through the one redacting handler."""
    for handler in logging.root.handlers:
        if isinstance(handler.formatter, Text):
            handler.setFormatter(server_format())
    for logger in map(logging.getLogger, SERVER_LOGGERS):
        if logger.handlers:  # uvicorn switches its access log off by removing the handlers.
            logger.handlers, logger.propagate = [], True
    logging.captureWarnings(True)
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = _log_uncaught
    if threading.excepthook is threading.__excepthook__:
        threading.excepthook = lambda raised: _log_uncaught(*raised[:3])


def _log_uncaught(
    kind: type[BaseException], error: BaseException | None, _: TracebackType | None
) -> None:
    if kind is not SystemExit:
        log.critical("An error was not caught", exc_info=error)
