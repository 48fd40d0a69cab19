"""Leak rates from the ratings of audited passes."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, tzinfo

from otel_cpt.analysis.risk import Leak, leak_rate
from otel_cpt.analysis.windows import UNITS, window_at
from otel_cpt.store import Ledger, Selection
from otel_cpt.store.samples import STRATUM, ratings


def leaks(
    ledger: Ledger, selection: Selection, names: Sequence[str] = STRATUM, zone: tzinfo = UTC
) -> dict[tuple[object, ...], Leak]:
    """By the values of `names`, for the groups in which any pass was rated."""
    labels = [name for name in names if name not in UNITS]
    rated = defaultdict(list)
    for row in ratings(ledger, labels, selection):
        key = tuple(
            window_at(row["started_at"].replace(tzinfo=UTC), name, zone).label
            if name in UNITS
            else row[f"label_{labels.index(name)}"]
            for name in names
        )
        rated[key].append((row["attempt_id"], row["rater"], row["accepted"]))
    return {key: leak for key, rows in rated.items() if (leak := leak_rate(rows))}
