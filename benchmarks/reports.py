"""How long `report`, `compare` and `gate` take, beside a bare scan of the same attempts.

    python -m benchmarks.reports [--attempts 1000000] [--data DIR]

The store has two configs that ran the same tasks four times over 30 days, with eight calls an attempt.
With --data it is kept, and used again by the next run.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.analysis.bootstrap import Resampling
from otel_cpt.receiver.columns import spans_from_columns
from otel_cpt.reports.compare import compare
from otel_cpt.reports.report import Request, groups, report
from otel_cpt.store import Selection, open_ledger
from otel_cpt.store.views import Views

CALLS = 8
START_NS = 1_796_000_000 * 10**9
MONTH_NS = 30 * 86_400 * 10**9
SIDES = ["--baseline", "config=c0", "--candidate", "config=c1"]


def named(prefix, numbers, absent):
    return pc.binary_join_element_wise(prefix, pa.array(numbers, mask=absent).cast(pa.string()), "")


def batch(rules, first, count, total):
    rng = np.random.default_rng(first)
    attempt = np.repeat(np.arange(first, first + count), CALLS + 1)
    step = np.tile(np.arange(CALLS + 1), count)
    root, call = step == 0, step > 0
    start = START_NS + attempt * (MONTH_NS // total) + step * 10**9
    tokens = (rng.lognormal(8, 0.9, len(step)) * (1 + 0.2 * (attempt % 2))).astype(np.int64) + 1
    return spans_from_columns(
        rules,
        trace=pa.array(attempt + 1),
        span=pa.array(step + 1),
        parent=pa.array(np.ones(len(step), np.int64), mask=root),
        start_ns=pa.array(start),
        end_ns=pa.array(start + np.where(root, 10**10, 10**8)),
        attributes={
            "cpt.task.id": named("ticket-", attempt // 8, call),
            "cpt.config": named("c", attempt % 2, call),
            "cpt.repeat": named("", attempt // 2 % 4, call),
            "cpt.dim.team": named("team-", attempt // 8 % 12, call),
            "cpt.outcome": pa.array(np.where(rng.random(len(step)) < 0.64, "pass", "fail"), mask=call),
            "gen_ai.operation.name": pc.if_else(call, "chat", "invoke_agent"),
            "gen_ai.request.model": pc.if_else(call, "claude-sonnet-5", None),
            "gen_ai.usage.input_tokens": pa.array(tokens, mask=root),
            "gen_ai.usage.output_tokens": pa.array(tokens // 10 + 1, mask=root),
        },
        scope="benchmark",
    )


def fill(data, attempts):
    if not data.exists():
        with open_ledger(data, create=True) as ledger:
            for first in range(0, attempts, 50_000):
                ledger.append([batch(ledger.rules(), first, min(50_000, attempts - first), attempts)])


def timed(work):
    """The least wall and CPU seconds of three runs, those of child processes included."""
    runs = []
    for _ in range(3):
        wall, cpu = time.perf_counter(), sum(os.times()[:4])
        work()
        runs.append((time.perf_counter() - wall, sum(os.times()[:4]) - cpu))
    return np.min(runs, axis=0)


def command(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "otel_cpt", *map(str, arguments), "--format", "json"], capture_output=True
    )
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def measure(data, attempts):
    now = datetime.now(UTC)
    fill(data, attempts)
    totals = command("report", "--data", data)
    assert sum(group["attempts"] for group in totals["groups"]) == attempts
    assert totals["totals"]["model_calls"] == attempts * CALLS
    commands = {
        "otel-cpt sql 'SELECT 1'": ["sql", "SELECT 1"],
        "otel-cpt report": ["report"],
        "otel-cpt report --by day": ["report", "--by", "day"],
        "otel-cpt report --by dim.team": ["report", "--by", "dim.team"],
        "otel-cpt compare": ["compare", *SIDES],
        "otel-cpt gate": ["gate", *SIDES],
    }
    times = {name: timed(lambda line=line: command(*line, "--data", data)) for name, line in commands.items()}
    with open_ledger(data) as ledger:
        views, sides = Views(ledger), (Selection(config="c0"), Selection(config="c1"))
        scan = "SELECT task_id, config, repeat, outcome, cost_usd::DOUBLE FROM attempts"
        by_day = Request(by=("day",), detail=False, resampling=Resampling(0))
        calls = {
            "bare scan into Arrow": lambda: ledger.query(scan),
            "report()": lambda: report(views, Request(), now),
            "groups(), no detail": lambda: groups(views, Request(detail=False), now),
            "groups() by day, delta method": lambda: groups(views, by_day, now),
            "compare()": lambda: compare(views, *sides, now),
        }
        times |= {name: timed(work) for name, work in calls.items()}
    print(f"{attempts:,} attempts, {attempts * CALLS:,} calls")
    for name, (wall, cpu) in times.items():
        print(
            f"  {name:32}{wall:6.2f} s {cpu:6.2f} CPU s {wall / times['bare scan into Arrow'][0]:7.1f} x scan"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--attempts", type=int, nargs="+", default=[5_000, 1_000_000])
    parser.add_argument("--data", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for attempts in args.attempts:
            measure((args.data or Path(scratch)) / str(attempts), attempts)


if __name__ == "__main__":
    main()
