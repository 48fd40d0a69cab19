"""OTLP files: one request in protobuf or JSON, JSON lines, or the Collector's length-prefixed messages.

Any of them may be compressed with gzip or zstd.
"""

import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa

from otel_cpt.errors import InputError, TooLargeError
from otel_cpt.observations import Observations
from otel_cpt.processor.rules import Rules
from otel_cpt.receiver.allowlist import AllowList
from otel_cpt.receiver.compression import decompress
from otel_cpt.receiver.decode import MAX_REQUEST_BYTES, Decoded, decode, decode_parsed
from otel_cpt.receiver.json_messages import Request
from otel_cpt.receiver.otlp_json import load_json, parse_requests, sources_in
from otel_cpt.receiver.wire import Signal, signal_of

MAX_MESSAGE_BYTES = 8 * MAX_REQUEST_BYTES
_GROUP_BYTES = 4 * 2**20
_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5": "zstd"}
_OTLP_JSON = re.compile(rb'\s*(\{\s*\}\s*)*\{\s*"(resource_?(spans|metrics|logs)|batches)"', re.IGNORECASE)
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")


def is_otlp(path: Path) -> bool:
    try:
        with _opened(path) as file:
            return _layout(file.peek(4096)[:4096]) is not None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


def read_otlp(path: Path, rules: Rules, problems: list[str] | None = None) -> Iterator[Observations]:
    """Single bad records are left out and described in `problems`; with no such list, they raise."""
    allowed = AllowList(rules)
    try:
        for decoded in _decode_file(path, allowed):
            for receipt in decoded.receipts:
                if problems is not None and receipt.problems:
                    problems.append(f"{path}: {receipt.message}")
                elif receipt.rejected:
                    raise InputError(receipt.message)
            yield decoded.observations
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error


def _opened(path: Path) -> io.BufferedReader:
    with path.open("rb") as file:
        codec = _CODECS.get(file.read(2))
    return io.BufferedReader(pa.input_stream(path, compression=codec), 2**20) if codec else path.open("rb")


def _layout(head: bytes) -> str | None:
    if _OTLP_JSON.match(head.removeprefix(codecs.BOM_UTF8)):
        return "json"
    if head[:1] == b"\n" and _CONTROL_BYTE.search(head) and head[1:2] != b"\0":
        return "protobuf"
    if head[:1] < b"\x05" and head[4:5] in (b"\n", b"{", b"\x28"):
        return "framed"
    return None


def _decode_file(path: Path, allowed: AllowList) -> Iterator[Decoded]:
    with _opened(path) as file:
        layout = _layout(file.peek(4096)[:4096])
        if layout == "json":
            for group in _groups(_json_messages(file)):
                yield from _decode_json(group, allowed)
            return
        for group in _groups(
            _frames(file) if layout == "framed" else [(1, _bounded(file.read(MAX_MESSAGE_BYTES + 1)))]
        ):
            if group[0][1].startswith(b"{"):
                yield from _decode_json(group, allowed)
            else:
                yield from _decode_protobuf([body for _, body in group], allowed)


def _bounded(message: bytes) -> bytes:
    if len(message) > MAX_MESSAGE_BYTES:
        raise TooLargeError(f"one message is over {MAX_MESSAGE_BYTES >> 20} MiB; write a request a line")
    return message


def _json_messages(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each line with its number, or the whole file if its first object goes on past its first line."""
    lines = enumerate(iter(lambda: _bounded(file.readline(MAX_MESSAGE_BYTES + 1)), b""), 1)
    messages = ((number, line.removeprefix(codecs.BOM_UTF8)) for number, line in lines if line.strip())
    number, first = next(messages)
    if first.rstrip().endswith(b"}"):
        yield from itertools.chain([(number, first)], messages)
    else:
        yield number, _bounded(first + file.read(MAX_MESSAGE_BYTES))


def _frames(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    for number in itertools.count(1):
        if not (prefix := file.read(4)):
            return
        size = int.from_bytes(prefix)
        if size > MAX_MESSAGE_BYTES or len(prefix) < 4 or len(body := file.read(size)) < size:
            raise InputError(f"message {number} is cut short or has a damaged length")
        if codec := _CODECS.get(body[:2]):
            body = decompress(body, codec, MAX_MESSAGE_BYTES)
        yield number, body


def _groups(messages: Iterable[tuple[int, bytes]]) -> Iterator[list[tuple[int, bytes]]]:
    group, size = [], 0
    for message in messages:
        group.append(message)
        if (size := size + len(message[1])) >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _decode_json(messages: list[tuple[int, bytes]], allowed: AllowList) -> list[Decoded]:
    try:
        by_signal: dict[Signal, list[Request]] = {}
        for _, message in messages:
            request = load_json(message)
            signals = [signal for signal, sources in sources_in(request).items() if sources is not None]
            if not signals and message.translate(None, b" \t\r\n") != b"{}":
                raise InputError("no resourceSpans, resourceMetrics or resourceLogs")
            for signal in signals:
                by_signal.setdefault(signal, []).append(request)
        return [decode_parsed(s, parse_requests(s, requests), allowed) for s, requests in by_signal.items()]
    except InputError as error:
        if len(messages) > 1:
            return [decoded for message in messages for decoded in _decode_json([message], allowed)]
        raise InputError(f"line {messages[0][0]}: {error}" if messages[0][0] > 1 else str(error)) from error


def _decode_protobuf(bodies: list[bytes], allowed: AllowList) -> Iterator[Decoded]:
    for signal, alike in itertools.groupby(bodies, signal_of):
        yield decode(signal, list(alike), allowed)
