"""How long each view of the web page takes to draw in Chromium, beside a bare scan of the same attempts.

    python -m benchmarks.web [--attempts 1000000] [--loads 5] [--data DIR]

The store is that of benchmarks/reports.py. A new attempt arrives before each fresh load, so that the
server, which has its default settings, can reuse no answer.
With --data the store is kept, and used again by the next run.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.reports import batch, fill
from benchmarks.serving import cpu_seconds, serve
from otel_cpt.store import open_ledger

DRAWN = "main:not(:empty):not(:has([aria-busy]))"
WAITED = """() => {
    const requests = performance.getEntriesByType("resource");
    return Math.max(...requests.map((each) => each.responseEnd)) - requests[0].startTime;
}"""


def load(page, address, pid):
    """Seconds until every part is drawn, those spent waiting for the API, and the server's CPU seconds."""
    page.goto("about:blank")
    cpu = cpu_seconds(pid)
    page.goto(address, wait_until="commit")
    drawn = page.wait_for_function("drawn => document.querySelector(drawn) && performance.now()", arg=DRAWN)
    assert not page.locator("[role=alert]").all_inner_texts()
    return drawn.json_value() / 1000, page.evaluate(WAITED) / 1000, cpu_seconds(pid) - cpu


def scan(store):
    started = time.perf_counter()
    store.query("SELECT task_id, config, repeat, outcome, cost_usd::DOUBLE FROM attempts")
    return time.perf_counter() - started


def await_quiet(pid):
    """A server's first minutes with a large store go to alerts and the snapshot."""
    before = -1
    while (now := cpu_seconds(pid)) - before > 0.1:
        before = now
        time.sleep(2)


def measure(page, data, attempts, loads):
    fill(data, attempts)
    with open_ledger(data) as store:
        bare = min(scan(store) for _ in range(loads))
    with serve(data) as server, open_ledger(data) as store:
        await_quiet(server.pid)
        (one,) = store.query("SELECT printf('%016x', max(attempt_id)) AS id FROM attempts")["id"].to_pylist()
        print(f"{attempts:,} attempts; a bare scan takes {bare:.3f} s. Medians of {loads} loads:")
        print(f"  {'view':10}{'drawn':>8}{'API':>8}{'x scan':>8}{'server CPU':>12}{'reloaded':>10}")
        for view in ("overview", "frontier", "compare", "spend", "savings", "attempts", "attempt"):
            address, runs = f"http://{server.http}/#view={view}&id={one}", []
            for _ in range(loads):
                (held,) = store.query("SELECT count(*) AS n FROM attempts")["n"].to_pylist()
                store.append([batch(store.rules(), held, 1, attempts)])
                runs.append((*load(page, address, server.pid), load(page, address, server.pid)[0]))
            drawn, api, cpu, again = map(statistics.median, zip(*runs, strict=True))
            print(f"  {view:10}{drawn:6.2f} s{api:6.2f} s{api / bare:8.1f}{cpu:10.2f} s{again:8.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--attempts", type=int, nargs="+", default=[5_000, 1_000_000])
    parser.add_argument("--loads", type=int, default=5)
    parser.add_argument("--data", type=Path)
    args = parser.parse_args()
    if not (chromium := shutil.which("chromium")):
        parser.error("chromium is not on the PATH")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        for attempts in args.attempts:
            measure(page, (args.data or Path(scratch)) / f"web-{attempts}", attempts, args.loads)


if __name__ == "__main__":
    main()
