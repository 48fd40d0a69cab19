"""Small attempt tables with even costs, in which a change shows within a few dozen attempts."""

import csv
import itertools
from datetime import UTC, datetime, timedelta

from otel_cpt.importers import import_files

DAY_0 = datetime(2026, 6, 1, tzinfo=UTC)
_files = itertools.count()


def at(hours, origin=DAY_0):
    return origin + timedelta(hours=hours)


def rows(since, until, cost=1.0, *, hourly=10, origin=DAY_0, **columns):
    """Attempts between two hours. Four in five pass; with `cost` None, `columns` give the tokens."""
    return [
        {
            "task_id": f"t{index}",
            "task_type": "support",
            "config": "v1",
            "started_at": at(index / hourly, origin).isoformat(),
            "outcome": "pass" if index % 5 else "fail",
            **({} if cost is None else {"cost_usd": round(cost * (0.8, 1.0, 1.2)[index % 3], 6)}),
            **columns,
        }
        for index in range(round(since * hourly), round(until * hourly))
    ]


def save(folder, attempts):
    path = folder / f"attempts-{next(_files)}.csv"
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for row in attempts for name in row))
        writer.writeheader()
        writer.writerows(attempts)
    return path


def add(ledger, folder, attempts):
    import_files(ledger, [save(folder, attempts)])
