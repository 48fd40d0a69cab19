"""`report` and `compare` beside those of the `cost-per-task` package, as whole commands.

Both get the same calls and verdicts, draw 10,000 resamples of the tasks, and must agree on each config's
attempts, spend and cost per solved task. It reads its JSONL log each time, so otel-cpt is timed on a CSV
file of the calls as well as on a store. It groups by model, so there each config is a model's name.
"""

import json
import math
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import pyarrow.csv

from benchmarks.peer_servers import installed, version_of
from benchmarks.reports import CALLS, SIDES, command, fill, timed
from otel_cpt.store import open_ledger

RESAMPLES, FEWER = 10_000, 300
_CALLS = """
SELECT a.task_id, a.config, a.repeat, a.outcome, c.model,
    c.fresh_input AS input_tokens, c.visible_output AS output_tokens,
    row_number() OVER (PARTITION BY attempt_id ORDER BY c.started_at) AS call_index,
    strftime(c.started_at, '%Y-%m-%dT%H:%M:%SZ') AS started_at
FROM calls c JOIN attempts a USING (attempt_id) ORDER BY c.started_at"""
_RATES = {"input": 2, "cache_read": 0.2, "cache_write_5m": 2.5, "cache_write_1h": 4, "output": 10}


def write_inputs(folder: Path, attempts: int) -> None:
    fill(folder / "store", attempts)
    with open_ledger(folder / "store") as ledger:
        calls = ledger.query(_CALLS)
    pyarrow.csv.write_csv(calls, folder / "calls.csv")
    with (folder / "log.jsonl").open("w") as log:
        for call in calls.to_pylist():
            step = {
                "task_id": call["task_id"],
                "attempt_id": f"{call['config']}-{call['repeat']}",
                "step_id": call["call_index"],
                "timestamp": call["started_at"],
                "provider": "anthropic",
                "model": call["config"],
                "input_tokens": call["input_tokens"],
                "output_tokens": call["output_tokens"],
                "outcome_label": call["outcome"],
            }
            print(json.dumps(step), file=log)
    rates = {f"{name}_per_mtok": rate for name, rate in _RATES.items()}
    prices = {"currency": "USD", "as_of": "2026-01-01", "models": {"c0": rates, "c1": rates}}
    (folder / "prices.json").write_text(json.dumps(prices))


def check(found: list[tuple], expected: list[tuple]) -> None:
    pairs = (pair for rows in zip(found, expected, strict=True) for pair in zip(*rows, strict=True))
    assert all(math.isclose(*pair, rel_tol=1e-6) for pair in pairs), (found, expected)


def our_totals(*source: object) -> list[tuple]:
    groups = sorted(command("report", *source)["groups"], key=lambda group: group["config"])
    return [(group["attempts"], group["agent_cost"], group["cpt"]) for group in groups]


def their_cpu_seconds(line: list, folder: Path, resamples: int, expected: list[tuple]) -> float:
    options = ["--log", "log.jsonl", "--prices", "prices.json", "--resamples", str(resamples), "--json"]
    before = sum(os.times()[2:4])
    done = subprocess.run([*line, *options], cwd=folder, stdout=subprocess.PIPE, check=True)
    groups = json.loads(done.stdout)["groups"]
    check([(group["attempts"], group["total_cost"], group["cpt_solved"]) for group in groups], expected)
    return sum(os.times()[2:4]) - before


def theirs(line: list, folder: Path, expected: list[tuple], shorten: bool) -> tuple[float, str]:
    if not shorten:
        return their_cpu_seconds(line, folder, RESAMPLES, expected), ""
    none, few = (their_cpu_seconds(line, folder, count, expected) for count in (0, FEWER))
    note = f"extrapolated; measured: {none:.1f} s with no resamples, {few:.1f} s with {FEWER} (a lower bound)"
    return none + (few - none) * RESAMPLES / FEWER, note


def measure(attempts: int, shorten: bool) -> None:
    """With `shorten` it draws few resamples, and the rest are taken to cost the same each."""
    program = installed("cost-per-task", "cpt")
    peer = f"cost-per-task {version_of('cost-per-task', program)}" if program else "cost-per-task"
    print(f"\n{attempts:,} attempts, {attempts * CALLS:,} calls, {RESAMPLES:,} resamples")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder, attempts)
        sources = {"a store": ["--data", folder / "store"], "a CSV file": [folder / "calls.csv"]}
        expected, from_file = (our_totals(*source) for source in sources.values())
        assert sum(group[0] for group in expected) == attempts
        check(from_file, expected)
        for verb, our_sides, their_sides in (("report", [], []), ("compare", SIDES, ["c0", "c1"])):
            slow, note = (
                theirs([program, verb, *their_sides], folder, expected, shorten) if program else (0, "")
            )
            print(f"  {verb:9}{peer:26}" + (f"{slow:8.2f} CPU s  {note}" if program else "not installed"))
            for where, source in sources.items():
                _, cpu = timed(partial(command, verb, *source, *our_sides))
                ratio = f"  {'about ' if note else ''}{slow / cpu:.1f} × as fast" if program else ""
                print(f"  {verb:9}{'otel-cpt, on ' + where:26}{cpu:8.2f} CPU s{ratio}", flush=True)
