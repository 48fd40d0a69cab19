"""The snapshot and the metrics: `python -m benchmarks.dashboards [--seconds 60] [--attempts 300000]`.

First a second process queries the snapshot in a loop while a server takes all the spans it can.
Then one snapshot and one scrape are timed on a store of the given size.
"""

import argparse
import http.client
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from benchmarks import traffic
from otel_cpt.config import Config
from otel_cpt.dashboards.metrics import Metrics
from otel_cpt.dashboards.settings import PublishSettings
from otel_cpt.dashboards.snapshot import Publisher
from otel_cpt.health import Health
from otel_cpt.receiver.decode import decode
from otel_cpt.server import running
from otel_cpt.store import open_ledger, windows

_READER = """
import duckdb, json, select, sys
queries, last = 0, None
while not select.select([sys.stdin], [], [], 0)[0]:
    with duckdb.connect(sys.argv[1], read_only=True, config={"threads": 1}) as snapshot:
        snapshot.execute("SET enable_progress_bar = false")
        attempts, in_tasks, published = snapshot.execute(
            "SELECT (SELECT count(*) FROM attempts), (SELECT coalesce(sum(attempts), 0) FROM tasks), "
            "published_at FROM snapshot"
        ).fetchone()
    assert attempts == in_tasks
    queries += 1
    if published != last:
        print(json.dumps({"queries": queries, "attempts": attempts}), flush=True)
    last = published
"""


@contextmanager
def reading_in_a_loop(snapshot: Path):
    """Yields a line for each version that another process finds. Raises if any of its queries fails."""
    while not snapshot.exists():
        time.sleep(0.05)
    command = [sys.executable, "-c", _READER, snapshot]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        yield map(json.loads, reader.stdout)
        reader.communicate()
    assert reader.returncode == 0


@contextmanager
def flooding(address: str, recording: traffic.Traffic, senders: int):
    """Replays the recording without pause. Yields a list that gains an item for each whole replay."""
    numbers, done, stop = count(), [], []

    def send():
        with closing(http.client.HTTPConnection(address)) as connection:
            while not stop:
                for body in recording.replay(next(numbers)):
                    connection.request("POST", "/v1/traces", body, {"Content-Type": "application/x-protobuf"})
                    with connection.getresponse() as reply:
                        assert (reply.status, reply.read()) == (200, b"")
                done.append(1)

    with ThreadPoolExecutor(senders) as pool:
        sending = [pool.submit(send) for _ in range(senders)]
        try:
            yield done
        finally:
            stop.append(1)
        for each in sending:
            each.result()


def under_load(directory: Path, seconds: float) -> None:
    recording = traffic.spans(5120)
    # Far more builds than the default budget allows, to give the reader many swaps.
    config = Config(publish=PublishSettings(snapshot_interval_s=0.5, cpu_share=1))
    with running(directory, config) as server, reading_in_a_loop(directory / "dashboard.duckdb") as versions:
        with flooding(server.http, recording, senders=4) as done:
            time.sleep(seconds)
        seen = []
        for version in versions:
            seen.append(version)
            if version["attempts"] == len(done) * recording.attempts:
                break
    assert seen[-1]["attempts"] == len(done) * recording.attempts
    spans = len(done) * recording.records
    print(
        f"{spans:,} spans in; a reader ran {seen[-1]['queries']:,} queries on {len(seen)} versions, no error"
    )


def cpu_of(work) -> float:
    before = time.process_time()
    work()
    return time.process_time() - before


def at_rest(directory: Path, attempts: int) -> None:
    recording, settings = traffic.spans(51_200), PublishSettings()
    replays = max(1, round(attempts / recording.attempts))
    with open_ledger(directory, create=True) as store:

        def fill():
            for number in range(replays):
                store.append([decode("traces", list(recording.replay(number)), store.rules()).observations])

        ingest, now = cpu_of(fill), datetime.now(UTC)
        windows.refresh(store, now)
        publisher, metrics = Publisher(store, directory, settings), Metrics(store, settings, Health(), 3600)
        costs = {
            "snapshot": cpu_of(lambda: publisher.run(now)),
            "fresh figures": cpu_of(lambda: metrics.render(now)),
            "a scrape once the budget is spent": min(cpu_of(lambda: metrics.render(now)) for _ in range(20)),
        }
    size = publisher.path.stat().st_size / 1e6
    print(
        f"{replays * recording.attempts:,} attempts took {ingest:.1f} CPU-s to ingest; snapshot {size:.0f} MB"
    )
    for name, cost in costs.items():
        print(f"  {name}: {cost:.3f} CPU-s, {cost / ingest:.1%} of that")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--attempts", type=int, default=300_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        under_load(Path(scratch, "loaded"), args.seconds)
        at_rest(Path(scratch, "resting"), args.attempts)
