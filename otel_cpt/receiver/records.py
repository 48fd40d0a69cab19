"""The records of several requests as one flat array, and what became of each request."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from otel_cpt.arrays import Array, Hashes, Mask, bytes_of, rows_of, unnest
from otel_cpt.receiver import limits
from otel_cpt.receiver.allowlist import MAX_TEXT_BYTES, AllowList
from otel_cpt.receiver.contexts import Context, read_context
from otel_cpt.receiver.pivot import Pivot


@dataclass
class Receipt:
    """The reply to one request: OTLP's partial success."""

    accepted: int = 0
    rejected: int = 0
    problems: list[str] = field(default_factory=list)

    @property
    def message(self) -> str:
        return "; ".join(self.problems)


class Records:
    def __init__(self, requests: pa.Array, allowed: AllowList) -> None:
        """`requests` holds each request's resources, as `wire.parse_protobuf` gives them."""
        resources, by_request = unnest(requests)
        scopes, by_resource = unnest(resources.field(1))
        self.items, by_scope = unnest(scopes.field(1))
        resource_of, scope_of = rows_of(by_resource), rows_of(by_scope)
        sent = resources.field(0).to_pylist()
        pairs = zip((sent[index] for index in resource_of.tolist()), scopes.field(0).to_pylist(), strict=True)
        places: dict[tuple[bytes, bytes], int] = {}
        place_of = np.array([places.setdefault(pair, len(places)) for pair in pairs], np.intp)
        limits.SOURCES.check(len(places))
        limits.SOURCE_BYTES.check(sum(len(resource) for resource, _ in places))
        self.contexts: list[Context] = [read_context(allowed, *pair) for pair in places]
        self.context_of: Array = place_of[scope_of]
        self.request_of: Array = rows_of(by_request)[resource_of][scope_of]
        self.receipts = [Receipt() for _ in range(len(requests))]

    def resource_identities(self) -> Hashes:
        return np.array([context.identity for context in self.contexts], np.uint64)[self.context_of]

    def screen(self, pivot: Pivot, faults: dict[str, Mask], request_of: Array | None = None) -> Mask:
        """Reject the records with a fault, say why in their receipts, and return which are left."""
        request_of = self.request_of if request_of is None else request_of
        good = np.ones(len(request_of), bool)
        for fault, found in (faults | {f"a label of over {MAX_TEXT_BYTES} bytes": pivot.too_long}).items():
            for receipt, count in self._tally(request_of[found & good]) if found.any() else ():
                receipt.rejected += count
                receipt.problems.append(f"{count} rejected for {fault}")
            good &= ~found
        for receipt, count in self._tally(request_of[pivot.invalid & good]):
            receipt.problems.append(f"{count} kept, with a negative or unreadable count or amount as unknown")
        for receipt, count in self._tally(request_of[good]):
            receipt.accepted += count
        return good

    def _tally(self, requests: Array) -> list[tuple[Receipt, int]]:
        counts = np.bincount(requests).tolist()
        return [(self.receipts[index], count) for index, count in enumerate(counts) if count]


def read_ids(ids: pa.Array, words: int) -> tuple[Array, Array]:
    """Ids as rows of 64-bit words, zero where the length is wrong; and the lengths."""
    bounds, data = bytes_of(ids)
    sizes = bounds[1:] - bounds[:-1]
    right = sizes == 8 * words
    data = data[bounds[0] : bounds[-1]]
    if right.all():
        return data.view(">u8").astype(np.uint64).reshape(-1, words), sizes
    if len(data) != 8 * words * np.count_nonzero(right):
        data = data[np.repeat(right, sizes)]
    values = np.zeros((len(ids), words), np.uint64)
    values[right] = data.view(">u8").reshape(-1, words)
    return values, sizes


def read_times(records: pa.Array, name: str) -> Array:
    """Nanoseconds; negative past the year 2262."""
    times: Array = records.field(name).to_numpy().view(np.int64)
    return times
