"""What reading an attempt table costs, beside a bare Arrow parse of the same file.

python -m benchmarks.importers [--rows 2000000]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import pyarrow.csv

from otel_cpt.importers import Choices, Imported, import_files
from otel_cpt.importers.results import read_results
from otel_cpt.store import temporary_ledger

ATTEMPTS = """
SELECT 'task-' || i // 4 AS task_id, 'type-' || i // 4 % 5 AS task_type, 'config-' || i % 2 AS config,
       i // 2 % 2 AS repeat, TIMESTAMP '2026-11-20' + to_seconds(i) AS started_at,
       if(hash(i) % 3 = 0, 'fail', 'pass') AS outcome, (hash(i, 1) % 30000 / 1e4)::DECIMAL(9, 4) AS cost_usd,
       'claude-sonnet-5' AS model, 1 + hash(i, 2) % 90000 AS input_tokens, hash(i, 3) % 4000 AS output_tokens
FROM range(?) AS rows(i)
"""
EUROPEAN = """
SELECT * REPLACE (strftime(started_at, '%d/%m/%Y %H:%M:%S') AS started_at,
                  replace(cost_usd::VARCHAR, '.', ',') AS cost_usd)
FROM attempts
"""
FORMS = {
    "CSV": ("FROM attempts", "FORMAT csv"),
    "CSV, 31/12/2026 and 0,5": (EUROPEAN, "FORMAT csv, DELIMITER ';'"),
    "JSON lines": ("FROM attempts", "FORMAT json"),
    "Parquet": ("FROM attempts", "FORMAT parquet"),
}


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def reading(path: Path) -> float:
    """From the file to observations."""
    with temporary_ledger() as ledger:
        return cpu_seconds(lambda: sum(1 for _ in read_results(ledger, [Imported(path, "")], Choices())))


def importing(path: Path, expected: object) -> float:
    """From the file to a ledger that answers, with the right totals."""
    with temporary_ledger() as ledger:

        def work() -> None:
            import_files(ledger, [path])
            (totals,) = ledger.query("SELECT count(*), sum(cost_usd) FROM attempts").to_pylist()
            assert tuple(totals.values()) == expected, (totals, expected)

        return cpu_seconds(work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, str(number)) for number, name in enumerate(FORMS)}
        with duckdb.connect() as database:
            database.execute(f"CREATE TABLE attempts AS {ATTEMPTS}", [rows])
            expected = database.execute("SELECT count(*), sum(cost_usd) FROM attempts").fetchone()
            for name, (query, options) in FORMS.items():
                database.execute(f"COPY ({query}) TO ? ({options})", [str(paths[name])])
        bare = cpu_seconds(lambda: sum(1 for _ in pyarrow.csv.open_csv(paths["CSV"])))
        figures = {"bare Arrow parse of the CSV": bare}
        figures |= {f"read {name}": reading(path) for name, path in paths.items()}
        figures["import CSV to a queryable ledger"] = importing(paths["CSV"], expected)
    print(f"{rows:,} rows")
    for name, seconds in figures.items():
        print(f"{name:36}{seconds:7.2f} CPU s{seconds / bare:7.1f} x")


if __name__ == "__main__":
    main()
