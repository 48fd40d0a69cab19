"""Ingest, from the socket to priced attempts that a query can see, beside a bare parse of the same bytes."""

import itertools
import json
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import traffic as made
from benchmarks.serving import Served, cpu_seconds, memory_mb, over_grpc, over_http, send_all, serve
from benchmarks.traffic import REQUESTS, Traffic


@dataclass
class Measured:
    records: int
    megabytes: float
    cpu_s: float
    peak_mb: float = 0

    @property
    def rate(self) -> float:
        return self.records / self.cpu_s


def measured(traffic: Traffic, rounds: int, cpu_s: float, peak_mb: float = 0) -> Measured:
    return Measured(traffic.records * rounds, sum(map(len, traffic.bodies)) * rounds / 1e6, cpu_s, peak_mb)


def bare_parse(traffic: Traffic) -> Measured:
    parse = json.loads if traffic.json else REQUESTS[traffic.signal].FromString
    started = time.thread_time()
    for body in traffic.bodies * 5:
        parse(body)
    return measured(traffic, 5, time.thread_time() - started)


def feed(
    server: Served, traffic: Traffic, rounds: range, protocol: str = "http", clients: int = 4
) -> Measured:
    """Raises unless the ledger then holds exactly what was sent."""
    connect = partial(over_http, server.http) if protocol == "http" else partial(over_grpc, server.grpc)
    spend, attempts = server.totals()
    before = cpu_seconds(server.pid)
    send_all(partial(connect, traffic), itertools.chain.from_iterable(map(traffic.replay, rounds)), clients)
    found, cpu_s = server.totals(), cpu_seconds(server.pid) - before
    expected = (spend + traffic.spend * len(rounds), attempts + traffic.attempts * len(rounds))
    if found != expected:
        raise AssertionError(f"the ledger has {found}, not {expected}")
    return measured(traffic, len(rounds), cpu_s, memory_mb(server.pid))


def on_a_new_store(traffic: Traffic, rounds: int, protocol: str = "http", clients: int = 4) -> Measured:
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as server:
        return feed(server, traffic, range(rounds), protocol, clients)


def workloads() -> Iterator[tuple[str, Traffic, int, str, int]]:
    spans = made.spans(100_000)
    for protocol, clients in itertools.product(("http", "grpc"), (1, 4, 16)):
        yield (
            f"Spans, {protocol}, {clients} at once",
            spans,
            {1: 15, 4: 40, 16: 80}[clients],
            protocol,
            clients,
        )
    yield "OpenInference spans", made.spans(50_000, dialect="openinference"), 160, "http", 16
    yield "Labels on every span", made.spans(100_000, sdk=True), 40, "http", 16
    yield "Spans with 20 KB prompts", made.spans(5000, prompt_bytes=20_000), 40, "http", 4
    yield "Spans in OTLP/JSON", made.spans(20_000).as_json(), 20, "http", 4
    yield "Log events", made.log_events(50_000), 20, "http", 4
    yield "Metric points", made.token_metrics(50_000), 20, "http", 4


def main() -> None:
    print(f"{'':28}{'records/CPU-s':>14}{'MB/CPU-s':>10}{'× bare parse':>14}{'peak MB':>9}")
    for name, traffic, *how in workloads():
        ours = on_a_new_store(traffic, *how)
        ratio = bare_parse(traffic).rate / ours.rate
        print(
            f"{name:28}{ours.rate:14,.0f}{ours.megabytes / ours.cpu_s:10.0f}{ratio:14.1f}{ours.peak_mb:9.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
