"""What every long-running process needs: structured logs."""

import json
import logging
from datetime import UTC, datetime

from shotrank.credentials import redact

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
