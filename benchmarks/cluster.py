"""A lake in a folder, settled on Ray, beside one node. CPU is that of every process, Ray's own included."""

import itertools
import os
import tempfile
import time
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from benchmarks import traffic
from benchmarks.ingest import on_a_new_store
from benchmarks.serving import cpu_seconds, memory_mb, over_http, send_all
from otel_cpt.cluster.engine import connected, results, start
from otel_cpt.cluster.lake import Lake
from otel_cpt.cluster.settling import settle
from otel_cpt.store import open_ledger
from tests.cluster.programs import LOOPBACK_RAY, Cluster, ray_cluster, receiver

SPANS = traffic.spans(100_000)
CLIENTS = 16


class Fleet:
    def __init__(self, folder: Path, cluster: Cluster) -> None:
        self.folder, self.cluster, self.sent = folder, cluster, 0

    def receive(self, rounds: int) -> float:
        """The receiver's CPU seconds."""
        bodies = itertools.chain.from_iterable(map(SPANS.replay, range(self.sent, self.sent + rounds)))
        self.sent += rounds
        with redirect_stdout(None), receiver(self.folder / "lake") as process:
            before = cpu_seconds(process.child.pid)
            send_all(partial(over_http, process.http, SPANS), bodies, CLIENTS)
            return cpu_seconds(process.child.pid) - before

    def settle(self, limit: int = 250_000) -> tuple[float, float]:
        """CPU seconds of the driver and of the cluster. Raises unless the totals are right."""
        driver, cluster = time.process_time(), cpu_seconds(self.cluster.pid)
        with open_ledger(self.folder / "store", create=True) as ledger:
            settle(ledger, Lake(str(self.folder / "lake")), self.cluster.address, limit=limit)
        used = time.process_time() - driver, cpu_seconds(self.cluster.pid) - cluster
        with open_ledger(self.folder / "store") as ledger:
            found = ledger.query("SELECT sum(cost_usd), count(*) FROM attempts").to_pylist()[0]
        if tuple(found.values()) != (SPANS.spend * self.sent, SPANS.attempts * self.sent):
            raise AssertionError(f"the ledger has {found}")
        return used

    def bytes_a_span(self, folder: str) -> float:
        files = (self.folder / folder).rglob("*")
        return sum(file.stat().st_size for file in files if file.is_file()) / (SPANS.records * self.sent)


def worker_peak_mb() -> float:
    """Since it was last asked, without the shared memory in which Ray keeps the shuffle."""
    pid = results([start(_pid)])[0]
    peak = memory_mb(pid)
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return peak - memory_mb(pid, "RssShmem")


def _pid() -> int:
    return os.getpid()


def main() -> None:
    os.environ.update(LOOPBACK_RAY)
    with tempfile.TemporaryDirectory() as folder, ray_cluster(1) as cluster, connected(cluster.address):
        fleet = Fleet(Path(folder), cluster)
        fleet.receive(1)
        fleet.settle()
        worker_peak_mb()
        print(
            f"{'history':>10}{'new':>10}{'receiver':>10}{'driver':>8}{'Ray':>8}{'µs/span':>9}{'peak MB':>9}"
        )
        for rounds in (5, 5, 10, 30, 5, 5):
            history, receiving = fleet.sent * SPANS.records, fleet.receive(rounds)
            driver, ray = fleet.settle()
            micros = (receiving + driver + ray) / (rounds * SPANS.records) * 1e6
            print(
                f"{history:10,}{rounds * SPANS.records:10,}{receiving:10.1f}{driver:8.1f}{ray:8.1f}"
                f"{micros:9.1f}{worker_peak_mb():9.0f}",
                flush=True,
            )
        for name in ("lake/observations", "lake/calls", "lake/parts", "store"):
            print(f"{name}: {fleet.bytes_a_span(name):.0f} bytes a span")
    print(f"One node: {1e6 / on_a_new_store(SPANS, 30, 'http', CLIENTS).rate:.1f} µs a span")


if __name__ == "__main__":
    main()
