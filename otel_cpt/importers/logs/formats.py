"""Which program wrote a file, judged by its content."""

import codecs
import io
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from otel_cpt.errors import InputError, TooLargeError
from otel_cpt.importers.choices import Choices, Imported
from otel_cpt.importers.logs import atif, claude_code, codex, inspect_ai, promptfoo
from otel_cpt.importers.logs.records import Attempt
from otel_cpt.importers.logs.shapes import dig
from otel_cpt.importers.tables.sources import open_bytes
from otel_cpt.receiver.files import MAX_MESSAGE_BYTES


def read_log(file: Imported, choices: Choices) -> list[Attempt] | None:
    """None if the file is no log, and so perhaps a table."""
    try:
        attempts = _read(file, choices)
    except OSError as error:
        raise InputError(f"{file.path}: cannot be read: {error}") from error
    if attempts is not None:
        file.attempts, file.verdicts = len(attempts), 0
    return attempts


def _read(file: Imported, choices: Choices) -> list[Attempt] | None:
    with io.BufferedReader(open_bytes(file.path)) as stream:
        head = stream.peek(4096).removeprefix(codecs.BOM_UTF8).lstrip()
        if head.startswith(b"PK\x03\x04"):
            return inspect_ai.read_archive(file, choices)
        if not (head.startswith(b"{") or (head.startswith(b"[") and head[1:].lstrip().startswith(b"{"))):
            return None
        items = _items(file.path, stream)
        first = next(items)
        items = itertools.chain([first], items)
        if inspect_ai.recognises(first[1]):
            return _each(file, "Inspect AI log", (inspect_ai.read(*item, file, choices) for item in items))
        if atif.recognises(first[1]):
            return _each(file, "ATIF trajectory", (atif.read(*item, file) for item in items))
        if promptfoo.recognises(first[1]):
            return _each(file, "promptfoo results", [promptfoo.read(items, file, choices)])
        if claude_code.recognises(first[1]):
            return _each(file, "Claude Code output", [claude_code.read(items, file)])
        if dig(first[1], "type") == "thread.started":
            return _each(file, "Codex output", [codex.read(items, file, choices)])
    return None


def _each(file: Imported, format: str, found: Iterable[list[Attempt]]) -> list[Attempt]:
    file.format = format
    return list(itertools.chain.from_iterable(found))


def _items(path: Path, stream: io.BufferedReader) -> Iterator[tuple[str, Any]]:
    """Each JSON value with its place: the lines of the file, the items of its array, or the whole of it."""
    lines = enumerate(iter(lambda: stream.readline(MAX_MESSAGE_BYTES + 1), b""), 1)
    filled = ((number, line.removeprefix(codecs.BOM_UTF8)) for number, line in lines if line.strip())
    number, first = next(filled)
    if first.lstrip().startswith(b"{") and first.rstrip().endswith(b"}"):
        for at, line in itertools.chain([(number, first)], filled):
            yield f"{path}, line {at}", _load(path, line, at)
        return
    document = _load(path, first + stream.read(MAX_MESSAGE_BYTES), number)
    if isinstance(document, list):
        yield from ((f"{path}, item {index}", item) for index, item in enumerate(document, 1))
    else:
        yield str(path), document


def _load(path: Path, text: bytes, line: int) -> Any:
    if len(text) > MAX_MESSAGE_BYTES:
        raise TooLargeError(f"{path}: one JSON document is over {MAX_MESSAGE_BYTES >> 20} MiB")
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {line + error.lineno - 1}: not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path}, line {line}: not UTF-8 JSON, or nested too deeply") from None
