"""What every long-running process needs: structured logs and a clean stop."""

import json
import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from shotrank.credentials import redact

log = logging.getLogger(__name__)

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class JsonLines(logging.Formatter):
    """One JSON object a line, with whatever the caller passed as `extra`, less credentials."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS},
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        plain = int | float | None
        return json.dumps(
            {name: it if isinstance(it, plain) else redact(str(it)) for name, it in entry.items()}
        )


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("shotrank", "shotrank_workers"):
        logging.getLogger(package).setLevel(logging.INFO)


def stop_on_signals() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # Not set directly: the handler may interrupt a `wait` that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


@contextmanager
def outlasting(*outages: type[Exception]) -> Iterator[None]:
    """Log that a service is away and go on, for a loop that will try again."""
    try:
        yield
    except outages as error:
        log.warning("service unavailable", extra={"cause": getattr(error, "orig", error)})
        threading.Event().wait(1)
