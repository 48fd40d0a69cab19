"""How a running server responds: start-up, idling, many small senders, and the delay before a report."""

import asyncio
import itertools
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import traffic as made
from benchmarks.ingest import feed
from benchmarks.serving import Served, cpu_seconds, memory_mb, over_http, serve
from otel_cpt.store import open_ledger
from tests.support import attempt, traces

_REQUEST = (
    b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\n"
    b"Content-Type: application/x-protobuf\r\nContent-Length: %d\r\n\r\n"
)


@contextmanager
def new_server() -> Iterator[Served]:
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as server:
        yield server


def starting_and_idling() -> None:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "otel_cpt", "--help"], check=True, capture_output=True)
    print(f"--help: {time.perf_counter() - started:.2f} s")
    with new_server() as server:
        feed(server, made.spans(2000), range(1))
        time.sleep(15)
        before = cpu_seconds(server.pid)
        time.sleep(30)
        share, size = (cpu_seconds(server.pid) - before) / 30, memory_mb(server.pid, "VmRSS")
        print(f"Ready in {server.ready_s:.2f} s; idle at {share:.1%} of a core and {size:.0f} MB")


async def _small_sender(address: str, bodies: Iterator[bytes], latencies: list[float]) -> None:
    """Bare sockets, so that 200 senders leave the server its share of the machine."""
    reader, writer = await asyncio.open_connection(*address.split(":"))
    for body in bodies:
        started = time.perf_counter()
        writer.write(_REQUEST % len(body) + body)
        if not (reply := await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200"):
            raise RuntimeError(reply)
        latencies.append(time.perf_counter() - started)
    writer.close()


def many_small_senders(clients: int = 200, rounds: int = 15) -> None:
    traffic, latencies = made.spans(20_000, per_request=5), []
    bodies = iter([body for number in range(rounds) for body in traffic.replay(number)])

    async def send(address: str) -> None:
        await asyncio.gather(*(_small_sender(address, bodies, latencies) for _ in range(clients)))

    with new_server() as server:
        started = time.perf_counter()
        asyncio.run(send(server.http))
        rate, p99 = (
            len(latencies) / (time.perf_counter() - started),
            statistics.quantiles(latencies, n=100)[98],
        )
        assert server.totals() == (traffic.spend * rounds, traffic.attempts * rounds)
    print(f"{clients} clients of 5 spans: {rate:,.0f} requests a second, p99 {p99 * 1000:.0f} ms")


def seconds_until_visible(server: Served, body: bytes, traffic: made.Traffic, task: str) -> float:
    """From the acknowledgement of a passed task to a query that has seen it."""
    with over_http(server.http, traffic) as send, open_ledger(server.data) as ledger:
        assert send(body)
        started = time.perf_counter()
        assert ledger.query("FROM attempts WHERE task_id = ? AND outcome = 'pass'", [task]).num_rows == 1
        return time.perf_counter() - started


def visible_under_load() -> None:
    traffic, stop = made.spans(100_000), threading.Event()
    with new_server() as server:
        started = time.perf_counter()
        rate = feed(server, traffic, range(10)).records / (time.perf_counter() - started) / 2

        def steadily() -> None:
            bodies, begun = (
                itertools.chain.from_iterable(map(traffic.replay, itertools.count(10))),
                time.perf_counter(),
            )
            with over_http(server.http, traffic) as send:
                for number, body in enumerate(bodies):
                    if stop.wait(begun + number * 512 / rate - time.perf_counter()):
                        return
                    send(body)

        sender, delays = threading.Thread(target=steadily), []
        sender.start()
        try:
            for task in map(str, range(10)):
                time.sleep(1.5)
                delays.append(seconds_until_visible(server, traces(attempt(task, "pass")), traffic, task))
        finally:
            stop.set()
            sender.join()
    median, most = statistics.median(delays), max(delays)
    print(f"Acknowledged to visible at {rate:,.0f} spans a second: median {median:.2f} s, most {most:.2f} s")


def main() -> None:
    starting_and_idling()
    many_small_senders()
    visible_under_load()


if __name__ == "__main__":
    main()
