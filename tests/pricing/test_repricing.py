from datetime import UTC, datetime

import pytest

from otel_cpt.pricing import sources
from otel_cpt.store import (
    Repricing,
    Selection,
    read_attempts,
    repricing,
    temporary_ledger,
    untrusted,
    windows,
)
from otel_cpt.store.spend import spend_by_kind
from otel_cpt.store.views import Views
from tests.support import T0, attempt, chat, rows, send, traces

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
        rates = Repricing(ledger.prices(), datetime.fromtimestamp(CUT + at, UTC))
        views = Views(ledger, rates)
        assert views.reprices is changes
        assert views.rows("SELECT sum(cost_usd) AS cost FROM attempts") == [{"cost": cost}]
        assert sum(read_attempts(ledger, ["cost_usd"], repricing=rates)[0].to_pylist()) == cost


@pytest.mark.parametrize(
    ("terms", "changes", "spend"),
    [
        ('[[discount]]\nprovider = "openai"\npercent = 50', False, 0.03),
        ('[[discount]]\nprovider = "anthropic"\npercent = 50', True, 0.015),
        ('[[alias]]\nname = "ours"\nmodel = "claude-sonnet-5"', True, 0.06),
    ],
)
def test_a_pin_rewrites_the_ledger_only_if_it_prices_some_call_otherwise(tmp_path, terms, changes, spend):
    (file := tmp_path / "deal.toml").write_text(terms)
    with temporary_ledger() as ledger:
        send(ledger, traces=traces([*attempt("t", "pass"), chat(model="ours")]))
        windows.refresh(ledger, now := datetime.now(UTC))
        views = Views(ledger, Repricing(sources.read(file, ledger.prices())))
        assert views.reprices is changes
        previewed = spend_by_kind(views, Selection())
        ledger.pin(views.prices())
        windows.refresh(ledger, now)
        assert spend_by_kind(Views(ledger), Selection()) == previewed
        assert rows(ledger, "SELECT sum(cost_usd) FROM calls") == [(spend,)]
        assert rows(ledger, "SELECT batch FROM attempt_rows") == [(1 + changes,)]
        assert rows(ledger, "SELECT DISTINCT price_version FROM windows") == [(views.prices().version,)]


def test_lines_priced_in_many_shares_add_up(tmp_path, monkeypatch):
    monkeypatch.setattr(untrusted, "_ROWS", 3)
    monkeypatch.setattr(repricing, "_LINES_AT_ONCE", 4)
    (file := tmp_path / "deal.toml").write_text("[[discount]]\npercent = 50")
    with temporary_ledger() as ledger:
        send(ledger, traces=traces([one for task in "abcd" for one in attempt(task, "pass", calls=10)]))
        views = Views(ledger, Repricing(sources.read(file, ledger.prices())))
        sums = spend_by_kind(views, Selection())
        assert [(row["calls"], float(row["cost_usd"])) for row in sums] == [(40, 0.6)]
        assert views.rows("SELECT DISTINCT cost_usd::DOUBLE AS cost FROM attempts") == [{"cost": 0.15}]
        assert views.rows("SELECT sum(cost_usd)::DOUBLE AS cost FROM costs") == [{"cost": 0.6}]
