from datetime import UTC, datetime

import pytest

from otel_cpt.store import Repricing, read_attempts, temporary_ledger
from otel_cpt.store.views import Views
from tests.support import T0, chat, send, traces

CUT = datetime(2025, 6, 10, tzinfo=UTC).timestamp()
"""When o3 fell from $10 to $2 for a million input tokens."""


@pytest.mark.parametrize(
    ("calls", "at", "changes", "cost"),
    [
        ([0, 86400], 10**7, False, 4),
        ([0], 0, False, 2),
        ([-1], -86400, False, 10),
        ([0], -1, True, 10),
        ([-1], 0, True, 2),
        ([-1, 0], 0, True, 4),
        ([-1, 0], -1, True, 20),
    ],
)
def test_stored_costs_serve_only_where_they_are_at_the_rates_of_that_day(calls, at, changes, cost):
    labels = {"gen_ai.provider.name": "openai", "cpt.task.id": "t"}
    spans = [chat(None, labels, tokens=(10**6, 0), model="o3", at=CUT - T0 + time) for time in calls]
    with temporary_ledger() as ledger:
        send(ledger, traces=traces(spans))
        repricing = Repricing(ledger.prices(), datetime.fromtimestamp(CUT + at, UTC))
        views = Views(ledger, repricing)
        assert views.reprices is changes
        assert views.rows("SELECT sum(cost_usd) AS cost FROM attempts") == [{"cost": cost}]
        assert sum(read_attempts(ledger, ["cost_usd"], repricing=repricing)[0].to_pylist()) == cost
