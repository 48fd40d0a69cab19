"""Observations: the allow-listed facts of spans, events, log records and metric points, as sent.

Most of what a record says is the same for thousands of others: its scope, its resource, its model,
which attributes it has. That part is a `Shape`, stored and interpreted once. A row holds the rest:
ids, times, and the values of the attributes that the shape lists.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import pyarrow as pa

from otel_cpt.arrays import Mask, contains, values_of

Kind = Literal["span", "event", "log", "metric"]

SCHEMA = pa.schema(
    [
        # What is derived together: a trace, else a coding agent's session, else the record alone.
        # For a metric point, its resource.
        ("unit", pa.uint64()),
        ("trace_high", pa.uint64()),
        ("trace_low", pa.uint64()),
        # A span's id; a hash of an event or log record; a metric point's series.
        ("span", pa.uint64()),
        # The enclosing span, or 0. For a metric point, its series whatever the token type.
        ("parent", pa.uint64()),
        ("start_ns", pa.int64()),
        ("end_ns", pa.int64()),
        ("shape", pa.uint64()),
        ("texts", pa.list_(pa.string())),
        # INVALID stands for a value that was sent but is no usable number.
        ("numbers", pa.list_(pa.float64())),
    ]
)
INVALID = -1.0
LABEL_BYTES = 100
"""An ordinary row has fewer of its own. Each is copied into several derived tables."""
SHAPE_BYTES = 1500
"""An ordinary shape's stored form is shorter."""

# Facts of a record that are not attributes in OTLP are kept under these keys.
RESOURCE = "resource:"
SCOPE_NAME = "otel.scope.name"
SCOPE_VERSION = "otel.scope.version"
FAILED = "otel.failed"
DROPPED = "otel.dropped_attributes"
THRESHOLD = "otel.sampling.threshold"
EVENT_NAME = "otel.event.name"
METRIC_NAME = "otel.metric.name"
CUMULATIVE = "otel.metric.cumulative"
METRIC_SUM = "otel.metric.sum"
METRIC_COUNT = "otel.metric.count"


@dataclass(frozen=True)
class Shape:
    kind: Kind
    fixed: dict[str, str]
    texts: list[str]
    numbers: list[str]

    def describe(self) -> tuple[int, str]:
        """The shape's id and its stored form."""
        description = json.dumps(vars(self), sort_keys=True, separators=(",", ":"))
        return int.from_bytes(hashlib.blake2b(description.encode(), digest_size=8).digest()), description

    @classmethod
    def read(cls, description: str) -> Self:
        return cls(**json.loads(description))


@dataclass
class Observations:
    table: pa.Table = field(default_factory=SCHEMA.empty_table)
    shapes: dict[int, str] = field(default_factory=dict)
    """The stored form of every shape in the table."""
    unkept_keys: Counter[str] = field(default_factory=Counter)
    """How often each attribute was seen whose value was left out."""

    def __len__(self) -> int:
        return len(self.table)

    @property
    def bulk(self) -> int:
        """As many ordinary rows would take the same memory. Long labels make it more than the length."""
        labels = sum(chunk.flatten().nbytes for chunk in self.table["texts"].chunks)
        if max(map(len, self.shapes.values()), default=0) > SHAPE_BYTES:
            shapes, rows = np.unique(values_of(self.table["shape"]), return_counts=True)
            sizes = np.array([len(self.shapes[shape]) for shape in shapes.tolist()], np.int64)
            labels += int(np.maximum(sizes - SHAPE_BYTES, 0) @ rows)
        return max(len(self), labels // LABEL_BYTES)

    def of_kind(self, kind: Kind) -> Mask:
        shapes = [shape for shape, text in self.shapes.items() if Shape.read(text).kind == kind]
        return contains(values_of(self.table["shape"]), np.array(shapes, np.uint64))

    @classmethod
    def concat(cls, batches: Iterable["Observations"]) -> Self:
        whole, tables = cls(), []
        for batch in batches:
            tables.append(batch.table)
            whole.shapes.update(batch.shapes)
            whole.unkept_keys.update(batch.unkept_keys)
        if tables:
            whole.table = pa.concat_tables(tables)
        return whole
