"""How a command talks to the `serve` that holds its store: length-prefixed frames over loopback HTTP.

The address and a token stand in a file that only the store's owner can read, so the channel gives
no more than the store's own files do.
"""

import json
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import IO, Any

import pyarrow as pa

from otel_cpt.errors import Error, InputError, TooLargeError, UsageError

CONTROL_FILE = "control.json"
STATUSES: dict[type, int] = {UsageError: 400, TooLargeError: 413, InputError: 422}
"""Any other failure is a StoreError."""
ERRORS: dict[int, type[Error]] = {status: error for error, status in STATUSES.items()}

_TAGGED: dict[str, Any] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "Decimal": Decimal,
    "bytes": bytes.fromhex,
}


def framed(frames: Iterable[bytes | pa.Buffer]) -> Iterator[bytes | memoryview]:
    for frame in frames:
        yield len(frame).to_bytes(8)
        yield memoryview(frame).cast("B")


def unframed(stream: IO[bytes]) -> Iterator[bytes]:
    while prefix := stream.read(8):
        frame = stream.read(int.from_bytes(prefix))
        if len(prefix) < 8 or len(frame) < int.from_bytes(prefix):
            raise EOFError("a frame is cut short")
        yield frame


def dump(document: object) -> bytes:
    """JSON that keeps the types of SQL parameters."""
    return json.dumps(document, default=_tag).encode()


def load(frame: bytes) -> Any:
    return json.loads(frame, object_hook=lambda o: _TAGGED[o["$type"]](o["text"]) if "$type" in o else o)


def _tag(value: object) -> dict[str, str]:
    return {"$type": type(value).__name__, "text": value.hex() if isinstance(value, bytes) else str(value)}
