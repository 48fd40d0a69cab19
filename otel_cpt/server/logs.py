"""The server's log: a JSON object a line, or plain text on a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime

from aiohttp.http import HttpProcessingError

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {
            "time": time.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        line |= {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def configure(style: str) -> None:
    """`style` is json, text, or auto."""
    handler = logging.StreamHandler()
    as_text = style == "text" or (style == "auto" and sys.stderr.isatty())
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s") if as_text else _Json())
    handler.addFilter(_is_ours_to_tell)
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)


def _is_ours_to_tell(record: logging.LogRecord) -> bool:
    """Malformed HTTP is the sender's fault, and aiohttp's account of it quotes the bytes."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
