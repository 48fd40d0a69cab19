"""A large store beside one of a million spans: `python -m benchmarks.scale [MILLIONS]`."""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import traffic as made
from benchmarks.ingest import feed
from benchmarks.serving import Served, memory_mb, over_http, serve
from otel_cpt.pricing import builtin_table
from otel_cpt.store import Repricing, open_ledger, read_attempts
from tests.support import T0, log, logs

_ROUND = 100_000


def late_verdict_s(server: Served, traffic: made.Traffic, first: int) -> float:
    """A person overrules the verdict of one of the oldest tasks; from sending it until it is derived."""
    delays, verdicts = [], made.Traffic("logs", [], 0, 0, traffic.spend)
    with over_http(server.http, verdicts) as send, open_ledger(server.data) as ledger:
        for number in range(first, first + 9):
            said = {
                "cpt.task.id": f"ticket-00000000-{number}",
                "cpt.outcome": "fail",
                "cpt.graded_by": "human",
            }
            started = time.perf_counter()
            assert send(logs([log(said, time.time() + 86400 - T0)]))
            ledger.generation()
            delays.append(time.perf_counter() - started)
        assert ledger.query("FROM attempts WHERE graded_by = 'human' AND costed").num_rows == first + 8
    return statistics.median(delays)


def repricing(data: Path) -> None:
    with open_ledger(data) as ledger:
        calls = ledger.query("SELECT count(*) FROM cost_lines")[0][0].as_py()
        started = time.perf_counter()
        read_attempts(ledger, ["cost_usd"], repricing=Repricing(builtin_table()))
        print(
            f"Repricing {calls:,} calls to attempt costs: {time.perf_counter() - started:.1f} s", flush=True
        )


def rebuilding(data: Path) -> None:
    """In a copy of the store, since it leaves free space in the file."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(data / "ledger.duckdb", folder)
        with serve(Path(folder)) as server, open_ledger(server.data) as ledger:
            before, started = server.totals(), time.perf_counter()
            ledger.rebuild(ledger.rules())
            took, peak = time.perf_counter() - started, memory_mb(server.pid)
            assert server.totals() == before
    print(f"Rebuilding: {took:.0f} s, peak {peak:.0f} MB", flush=True)


def main(millions: int = 10) -> None:
    traffic, sent, results = made.spans(_ROUND), 0, []
    with tempfile.TemporaryDirectory() as folder:
        for size in sorted({1, min(24, millions), millions}):
            with serve(Path(folder)) as server:
                # All of the growth is timed: a short sample would either hit a snapshot or miss it.
                rate = feed(server, traffic, range(sent, sent := size * 10**6 // _ROUND), clients=8).rate
                verdict = late_verdict_s(server, traffic, 1 + 9 * len(results))
                results.append((rate, verdict))
                peak = memory_mb(server.pid)
            disk = (Path(folder) / "ledger.duckdb").stat().st_size / (sent * traffic.records)
            print(
                f"{size:3} million spans: ingest {rate:,.0f} per CPU-s ({results[0][0] / rate:.2f} ×), late "
                "verdict "
                f"{verdict * 1000:.0f} ms ({verdict / results[0][1]:.2f} ×), peak {peak:.0f} MB, {disk:.0f} "
                "bytes a span",
                flush=True,
            )
            if size == min(24, millions):
                repricing(Path(folder))
                rebuilding(Path(folder))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
