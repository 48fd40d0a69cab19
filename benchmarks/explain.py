"""How long the parts of `explain`, `reconcile` and `export` take, beside a bare sum of the same calls.

    python -m benchmarks.explain [--attempts 1000000] [--data DIR]

Each attempt has five calls in three stages, with a tool between them. One task in five is retried. With
--data the store is kept, and used again by the next run.
"""

import argparse
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.reports import MONTH_NS, START_NS, named, timed
from otel_cpt.finops import files
from otel_cpt.finops.bills import Currencies, read_bills
from otel_cpt.finops.export import export
from otel_cpt.finops.reconcile import reconcile
from otel_cpt.receiver.columns import spans_from_columns
from otel_cpt.reports.anatomy import anatomies
from otel_cpt.reports.attempt_calls import attempt_calls, dearest_attempts
from otel_cpt.reports.breakdown import breakdowns
from otel_cpt.reports.tool_output import context_use
from otel_cpt.reports.what_if import Swap, what_if
from otel_cpt.store import Selection, open_ledger
from otel_cpt.store.views import Views

SPANS = 10


def batch(rules, first, count, total):
    rng = np.random.default_rng(first)
    attempt, step = np.repeat(np.arange(first, first + count), SPANS), np.tile(np.arange(SPANS), count)
    root, call = step == 0, step % 2 == 1
    tool = ~root & ~call
    start = START_NS + attempt * (MONTH_NS // total) + step * 10**8
    growth = rng.lognormal(6, 1, (count, SPANS)) * np.where(np.arange(SPANS) == 4, 20, 1)
    task = attempt - (attempt % 6 == 5)
    return spans_from_columns(
        rules,
        trace=pa.array(attempt + 1),
        span=pa.array(step + 1),
        parent=pa.array(np.ones(len(step), np.int64), mask=root),
        start_ns=pa.array(start),
        end_ns=pa.array(start + np.where(root, 10**9, 10**7)),
        attributes={
            "cpt.task.id": named("ticket-", task, ~root),
            "cpt.task.type": named("type-", task % 3, ~root),
            "cpt.config": named("c", task // 6 % 2, ~root),
            "cpt.outcome": pa.array(np.where(attempt % 6 == 4, "fail", "pass"), mask=~root),
            "cpt.stage": named("stage-", step // 4, ~call),
            "gen_ai.operation.name": pa.array(
                np.select([root, call], ["invoke_agent", "chat"], "execute_tool")
            ),
            "gen_ai.tool.name": named("tool-", step, ~tool),
            "gen_ai.request.model": pc.if_else(call, "claude-sonnet-5", None),
            "gen_ai.usage.input_tokens": pa.array(
                2000 + growth.cumsum(1).ravel().astype(np.int64), mask=~call
            ),
            "gen_ai.usage.output_tokens": pa.array(np.full(len(step), 100), mask=~call),
        },
        scope="benchmark",
    )


def write_focus(path, lines):
    row = np.arange(lines)
    start = pa.array(np.datetime64(datetime(2026, 11, 30), "s") + row % 720 * 3600)
    kinds = pa.array(
        ["claude-sonnet-5, input", "claude-sonnet-5, output", *map("Other {}".format, range(197))]
    )
    columns = {
        "ChargePeriodStart": start,
        "ChargePeriodEnd": pc.add(start, timedelta(hours=1)).cast(start.type),
    }
    columns |= {"BilledCost": row % 97 / 100, "PricingQuantity": row % 97 * 5000}
    columns |= {"ChargeDescription": kinds.take(row % len(kinds)), "PricingUnit": pa.repeat("Tokens", lines)}
    pyarrow.csv.write_csv(pa.table(columns | {"ProviderName": pa.repeat("Anthropic", lines)}), path)


def works(views, scratch, attempts):
    everything, one = Selection(), Selection(task_type="type-1", config="c0")
    write_focus(bill := scratch / "focus.csv", attempts)
    [dearest] = dearest_attempts(views, everything, 1)
    use = context_use(views, everything)

    def exporting(table):
        with (scratch / "out.parquet").open("wb") as sink:
            files.write_parquet(export(views, table, everything), sink)

    return {
        "bare sum of calls by task type": lambda: views.query(
            "SELECT task_type, sum(cost_usd) FROM costs GROUP BY 1"
        ),
        "six tables of spend": lambda: breakdowns(views, everything),
        "six tables, one config": lambda: breakdowns(views, one),
        "anatomy": lambda: anatomies(views, everything, use),
        "anatomy, one config": lambda: anatomies(views, one, use),
        "tool output": lambda: context_use(views, everything),
        "tool output, one config, 20,000 calls": lambda: context_use(views, one, 20_000),
        "dearest attempts": lambda: dearest_attempts(views, everything),
        "one attempt's calls": lambda: attempt_calls(views, dearest),
        "what-if on a stage": lambda: what_if(views, everything, [Swap("stage", "stage-2", "claude-opus-5")]),
        "reconcile, a FOCUS line per attempt": lambda: reconcile(views, read_bills(bill, Currencies())),
        **{
            f"export {t} to Parquet": lambda t=t: exporting(t) for t in ("focus", "attempts", "runs", "calls")
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=1_000_000)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", default="", help="a word in the names of the rows to measure")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data = args.data or Path(scratch) / "store"
        new = not data.exists()
        with open_ledger(data, create=True) as ledger:
            for first in range(0, args.attempts * new, 30_000):
                ledger.append(
                    [batch(ledger.rules(), first, min(30_000, args.attempts - first), args.attempts)]
                )
            bare = None
            for name, work in works(Views(ledger), Path(scratch), args.attempts).items():
                if bare is None or args.only in name:
                    wall, cpu = timed(work)
                    bare = bare or max(cpu, 0.01)
                    print(f"{name:<40}{wall:6.2f} s{cpu:7.2f} s CPU{cpu / bare:6.1f} × bare", flush=True)


if __name__ == "__main__":
    main()
