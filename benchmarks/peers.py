"""otel-cpt beside a bare parse, the Collector, MLflow, Phoenix and the `cost-per-task` package.

    benchmarks/install-peers.sh     # into $OTEL_CPT_PEERS, or .cache/peers
    python -m benchmarks.peers [--quick] [--only ingest|reports] [--all-resamples]

The Collector is `otelcol-cpt`, on the PATH or in .cache/bin. Every server gets the same kind of spans
over HTTP in requests of 512. Its CPU time counts until they can be read back, and then the totals are
checked. MLflow and Phoenix get as many requests as they can take in about 20 s.
"""

import argparse
import itertools
import math
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks import peer_reports, peer_servers
from benchmarks import traffic as made
from benchmarks.ingest import Measured, bare_parse, measured, on_a_new_store
from benchmarks.peer_servers import Peer, installed, installed_collector, version_of, wait_until
from benchmarks.serving import Served, cpu_seconds, over_http, send_all
from benchmarks.traffic import Traffic
from otel_cpt.importers import import_files
from otel_cpt.store import open_ledger

_SENDERS = 10
"""As many as a Collector's exporter has by default."""


def send(peer: Peer, traffic: Traffic, rounds: Sequence[int], clients: int) -> None:
    bodies = itertools.chain.from_iterable(map(traffic.replay, rounds))
    send_all(partial(over_http, peer.http, traffic, peer.headers.items()), bodies, clients)


def into_a_file(program: str, encoding: str, traffic: Traffic, rounds: int) -> Measured:
    """The file is checked by importing it, which is not timed."""
    with tempfile.TemporaryDirectory() as name, peer_servers.collector(program, Path(name), encoding) as peer:
        before = cpu_seconds(peer.pid)
        send(peer, traffic, range(rounds), clients=_SENDERS)
        time.sleep(0.5)  # For its last flush.
        cpu_s, data = cpu_seconds(peer.pid) - before, Path(name, "store")
        with open_ledger(data, create=True) as ledger:
            import_files(ledger, [peer.file])
        found = Served(peer.pid, "", "", data, 0).totals()
    assert found == (traffic.spend * rounds, traffic.attempts * rounds), found
    return measured(traffic, rounds, cpu_s)


def into_a_database(start: Callable, program: Path, seconds: float) -> Measured:
    """One request at a time, as each has one SQLite writer. A few spans warm it up, and are not timed."""
    with tempfile.TemporaryDirectory() as name, start(program, Path(name)) as peer:
        store(peer, made.spans(50, seed=0))
        before, deadline, sent = cpu_seconds(peer.pid), time.monotonic() + seconds, []
        while not sent or time.monotonic() < deadline:
            # Not a replay: Phoenix drops a span whose id it has seen, even in another trace.
            sent.append(made.spans(495, seed=len(sent) + 1))
            store(peer, sent[-1])
        megabytes = sum(len(body) for traffic in sent for body in traffic.bodies) / 1e6
        return Measured(sum(traffic.records for traffic in sent), megabytes, cpu_seconds(peer.pid) - before)


def store(peer: Peer, traffic: Traffic) -> None:
    """Returns when every span is stored and every call priced, and raises if the spend is wrong."""
    spans, calls, spend = peer.totals()
    # A task is two spans, and each of its calls comes with a tool.
    expected = (spans + traffic.records, calls + traffic.records // 2 - traffic.attempts)
    send(peer, traffic, [0], clients=1)
    wait_until(lambda: peer.totals()[:2] == expected, f"{expected} spans and priced calls")
    assert math.isclose(peer.totals()[2] - spend, traffic.spend, rel_tol=1e-6), peer.totals()


def others(traffic: Traffic, quick: bool) -> Iterator[tuple[str, Measured | None]]:
    collector = installed_collector()
    for encoding, name, rounds in (("proto", "protobuf", 10), ("json", "JSON", 2)):
        yield f"Collector, to a {name} file", collector and into_a_file(collector, encoding, traffic, rounds)
    for name, package, start in (
        ("MLflow", "mlflow", peer_servers.mlflow),
        ("Phoenix", "arize-phoenix", peer_servers.phoenix),
    ):
        if program := installed(name.lower(), name.lower()):
            found = into_a_database(start, program, 0 if quick else 15)
            yield f"{name} {version_of(package, program)}, SQLite", found
        else:
            yield name, None


def ingest(quick: bool) -> None:
    traffic = made.spans(10_000 if quick else 100_000)
    bare, ours = bare_parse(traffic), on_a_new_store(traffic, 60, clients=_SENDERS)
    print(f"{'':32}{'spans':>11}{'spans/CPU-s':>13}{'CPU µs/span':>13}{'× bare parse':>14}{'× otel-cpt':>12}")
    for name, row in itertools.chain([("Bare parse", bare), ("otel-cpt", ours)], others(traffic, quick)):
        figures = row and (
            f"{row.records:11,}{row.rate:13,.0f}{1e6 / row.rate:13,.2f}"
            f"{bare.rate / row.rate:14,.1f}{ours.rate / row.rate:12,.2f}"
        )
        print(f"{name:32}{figures or 'not installed'}", flush=True)


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="only see that it works; the figures are poor")
    parser.add_argument("--only", choices=("ingest", "reports"))
    parser.add_argument("--all-resamples", action="store_true", help="let cost-per-task take its minutes")
    args = parser.parse_args(arguments)
    if args.only != "reports":
        ingest(args.quick)
    if args.only != "ingest":
        for attempts in (400,) if args.quick else (5_000, 50_000):
            peer_reports.measure(attempts, shorten=attempts > 5_000 and not args.all_resamples)


if __name__ == "__main__":
    main(sys.argv[1:])
