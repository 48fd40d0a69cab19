"""How much one request may hold.

An empty span is two bytes on the wire and hundreds in memory, so size alone is no bound. A request
is counted before it is parsed, and only when its bytes leave room for too much.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from otel_cpt import attributes as cpt
from otel_cpt.errors import TooLargeError
from otel_cpt.receiver.wire import Signal


@dataclass(frozen=True)
class Limit:
    most: int
    what: str
    fix: str = "send smaller batches"

    def check(self, count: int) -> None:
        if count > self.most:
            raise TooLargeError(f"over {self.most:,} {self.what}; {self.fix}")


_FEWER = "send fewer"
RECORDS = Limit(500_000, "records, scopes and resources in one request")
ITEMS = Limit(4_000_000, "records, attributes, events and data points in one request")
SOURCE_BYTES = Limit(2**26, "bytes of resources, counted once for each scope, in one batch")
ORDINARY_LABELS = 512
COPIED_BYTES = Limit(2**26, f"bytes of resource labels, past {ORDINARY_LABELS} for each record, in one batch")
SOURCES = Limit(100_000, "distinct resources and scopes in one batch")
NAMES = Limit(100_000, "distinct attribute names in one batch")
DIMENSIONS = Limit(500, f"{cpt.DIM_PREFIX}* names in one batch", "ids belong in the value")
SHAPES = Limit(
    20_000,
    "combinations of labels in one batch",
    f"ids belong in {cpt.TASK_ID}, {cpt.RUN_ID} or {cpt.DIM_PREFIX}*, not in a type, config or stage",
)
RESOURCE_ATTRIBUTES = Limit(1000, "attributes on one resource", _FEWER)
KEPT_VALUES = Limit(1000, "labels or counts on one record", _FEWER)

Nesting = Mapping[int, "Nesting"]
"""The tags of a message's repeated fields, each with those of its own."""


def _tag(field: int) -> int:
    return field << 3 | 2


def _request(record: Nesting) -> Nesting:
    resource: Nesting = {_tag(1): {_tag(1): {}}} if record else {}
    return {_tag(1): {**resource, _tag(2): {_tag(2): record}}}


_NESTING: dict[Signal, Nesting] = {
    "traces": _request({_tag(9): {}, _tag(11): {_tag(3): {}}}),
    "logs": _request({_tag(6): {}}),
    "metrics": _request({_tag(kind): {_tag(1): {_tag(own): {}}} for kind, own in ((7, 7), (9, 9), (10, 1))}),
}
_FIXED_SIZES = {1: 8, 5: 4}
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def check(signal: Signal, body: bytes, *, json: bool) -> None:
    if json:
        _check_json(body)
    else:
        _check_protobuf(signal, body)


def _check_protobuf(signal: Signal, body: bytes) -> None:
    for nesting, limit in ((_request({}), RECORDS), (_NESTING[signal], ITEMS)):
        if len(body) <= 2 * limit.most:
            continue
        left = partial(_left, body, 0, len(body), nesting)
        try:
            # Fields that hold prompts are so few that walking them is quicker than scanning the bytes.
            if left(len(body) // 4096) < 0 and _tag_bytes(body, nesting) > limit.most:
                limit.check(limit.most - left(limit.most))
        except LookupError:
            return  # It is damaged, which the parser will say.


def _check_json(body: bytes) -> None:
    if len(body) > 2 * ITEMS.most and body.count(b"{") + body.count(b"[") > ITEMS.most:
        structure = _JSON_STRING.sub(b"", body)
        ITEMS.check(structure.count(b"{") + structure.count(b"["))


def _tag_bytes(body: bytes, nesting: Nesting) -> int:
    """No more fields than this can be there."""
    data, tags = np.frombuffer(body, np.uint8), set(_tags(nesting))
    pieces = (data[start : start + 2**18] & 0x7F for start in range(0, len(data), 2**18))
    return sum(int(np.count_nonzero(piece == tag)) for piece in pieces for tag in tags)


def _tags(nesting: Nesting) -> Iterator[int]:
    for tag, inner in nesting.items():
        yield tag
        yield from _tags(inner)


def _left(body: bytes, at: int, end: int, nesting: Nesting, allowed: int) -> int:
    """What remains of `allowed` after this message's fields. It stops at -1."""
    while at < end and allowed >= 0:
        tag, size = body[at], body[at + 1]
        if tag < 128 and size < 128 and tag & 7 == 2:
            at += 2
        else:
            tag, at, size = _field(body, at)
        if (inner := nesting.get(tag)) is not None:
            allowed = _left(body, at, at + size, inner, allowed - 1) if inner and size else allowed - 1
        at += size
    return allowed


def _field(body: bytes, at: int) -> tuple[int, int, int]:
    """Its tag, and where and how long its content is."""
    tag, at = _varint(body, at)
    if tag & 7 in _FIXED_SIZES:
        return tag, at, _FIXED_SIZES[tag & 7]
    if tag & 7 in (3, 4):
        return tag, at, 0
    value, at = _varint(body, at)
    return tag, at, value if tag & 7 == 2 else 0


def _varint(body: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place in range(10):
        value |= (body[at + place] & 0x7F) << 7 * place
        if body[at + place] < 128:
            return value, at + place + 1
    raise LookupError("a number is too long")
