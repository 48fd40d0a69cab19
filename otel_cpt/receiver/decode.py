"""OTLP requests to observations, whatever carried them."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from otel_cpt.observations import Observations
from otel_cpt.processor.rules import Rules
from otel_cpt.receiver.allowlist import AllowList
from otel_cpt.receiver.logs import read_logs
from otel_cpt.receiver.metrics import read_metrics
from otel_cpt.receiver.otlp_json import parse_json
from otel_cpt.receiver.records import Receipt, Records
from otel_cpt.receiver.spans import read_spans
from otel_cpt.receiver.wire import Signal, parse_protobuf

MAX_REQUEST_BYTES = 64 * 2**20

_READERS = {"traces": read_spans, "metrics": read_metrics, "logs": read_logs}


@dataclass
class Decoded:
    observations: Observations
    receipts: list[Receipt]
    """One for each request."""


def decode(
    signal: Signal, bodies: Sequence[bytes], rules: Rules | AllowList, *, json: bool = False
) -> Decoded:
    """Many requests at once cost little more than one. A damaged one raises InputError for them all."""
    return decode_parsed(signal, (parse_json if json else parse_protobuf)(signal, bodies), rules)


def decode_parsed(signal: Signal, requests: pa.Array, rules: Rules | AllowList) -> Decoded:
    allowed = rules if isinstance(rules, AllowList) else AllowList(rules)
    records = Records(requests, allowed)
    found = _READERS[signal](records, allowed) if len(records.items) else Observations()
    return Decoded(found, records.receipts)
