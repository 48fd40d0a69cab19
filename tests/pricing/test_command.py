"""`otel-cpt prices` on a real store."""

import json
from importlib.metadata import version

import pytest

from otel_cpt.pricing import PriceTable, builtin_table
from otel_cpt.store import open_ledger
from tests.support import attempt, chat, cli, send, traces

HALF = '[[discount]]\npercent = 50\n\n[[alias]]\nname = "team-prod"\nmodel = "claude-opus-5"\n'
# Anthropic's models alone, which keeps each comparison quick.
ANTHROPIC = {"anthropic": builtin_table().document["providers"]["anthropic"]}
SMALL = PriceTable(builtin_table().document | {"source": "small", "providers": ANTHROPIC})


@pytest.fixture
def store(tmp_path):
    """One call of $0.03, and one to a name that is not in the table."""
    spans = attempt("a", "pass")
    with open_ledger(tmp_path / "store", create=True) as ledger:
        ledger.pin(SMALL)
        send(ledger, traces=traces([*spans, chat(spans[0], model="team-prod", at=2)]))
    (tmp_path / "half.toml").write_text(HALF)
    return tmp_path / "store"


def run(store, *arguments):
    return cli(*arguments, "--data", store, "--format", "json").json()


def spend(store, *arguments):
    return run(store, "report", *arguments)["totals"]["spend"]["total"]


def test_show_lists_the_pin_and_the_models_in_use(store):
    shown = run(store, "prices", "show")
    assert [pin["sha256"] for pin in shown["pins"]] == [builtin_table().sha256, shown["sha256"]]
    assert [(each["model"], each["rates"] and each["rates"]["input"]) for each in shown["models"]] == [
        ("claude-sonnet-5", 2),
        ("team-prod", None),
    ]


def test_show_explains_one_name_without_a_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = "prices", "show", "openai/gpt-5.6-sol", "--prices-at", "2026-09-01"
    (quote,) = cli(*arguments, "--format", "json").json()["models"]
    assert (quote["model"], quote["rates"]["input"], quote["variants"][">272,000"]["input"]) == (
        "gpt-5.6-sol",
        4,
        8,
    )
    assert "The rates change on 2026-08-21, 2026-12-01." in cli(*arguments).out
    missed = cli("prices", "show", "claude-sonet-5")
    assert missed.code == 1 and "the closest entry is claude-sonnet-5" in missed.err
    assert not list(tmp_path.iterdir())


def test_diff_and_repricing_leave_the_store_alone(store):
    diff = run(store, "prices", "diff", store.parent / "half.toml")
    assert [(diff[side]["spend"], diff[side]["unpriced_calls"]) for side in ("old", "new")] == [
        (0.03, 1),
        (pytest.approx(0.0525), 0),
    ]
    assert [
        (each["model"], each["change"], each["after"]["input"], each["in_use"])
        for each in diff["changes"][:3]
    ] == [
        ("team-prod", "added", 2.5, True),
        ("claude-sonnet-5", "changed", 1, True),
        ("claude-2", "changed", 4, False),
    ]
    assert spend(store, "--prices", store.parent / "half.toml") == pytest.approx(0.0525)
    assert spend(store) == 0.03


def test_a_pin_reprices_the_store_and_earlier_pins_stay_usable(store):
    pinned = run(store, "prices", "pin", store.parent / "half.toml")
    assert (pinned["pin"], pinned["changed"], spend(store)) == (3, True, pytest.approx(0.0525))
    assert run(store, "report")["prices"]["sha256"] == pinned["sha256"]
    for name in "2", "small", SMALL.sha256[:8]:
        assert spend(store, "--prices", name) == pytest.approx(0.03)

    again = run(store, "prices", "pin", store.parent / "half.toml")
    assert (again["pin"], again["changed"]) == (3, False)
    assert "Pinned as 4" in cli("prices", "pin", "2", "--data", store).out
    assert spend(store) == 0.03


def feed(store, snapshot):
    model = {"id": "claude-sonnet-5", "match": {"equals": f"claude-sonnet-5-{snapshot}"}}
    models = [model | {"prices": {"input_mtok": 4, "output_mtok": 20}}]
    (store.parent / "data.json").write_text(json.dumps([{"id": "anthropic", "models": models}]))
    return store.parent / "data.json"


def test_update_takes_newer_list_prices_and_keeps_the_users_terms(store):
    (store.parent / "deal.toml").write_text("[[discount]]\npercent = 10")
    run(store, "prices", "pin", store.parent / "deal.toml")
    older = cli("prices", "update", feed(store, "20240101"), "--data", store)
    assert older.code == 1 and "is older than the pinned" in older.err
    assert run(store, "prices", "update", feed(store, "20991231"))["version"].endswith("2099-12-31+deal")
    assert spend(store) == pytest.approx(0.054)


def test_a_stale_pin_is_pointed_out_and_updated(store):
    run(store, "prices", "pin", feed(store, "20240101"))
    assert run(store, "prices", "show")["stale"] is True
    assert "Stale: " in cli("prices", "show", "--data", store).out
    assert run(store, "prices", "update")["version"] == f"genai-prices-{version('genai-prices')}"


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        ("bad.toml", 1, "bad.toml, line 2: percent"),
        ("absent.toml", 1, "cannot read"),
        ("7", 2, "the pins are 1 ("),
    ],
)
def test_the_pinned_table_stays_when_another_is_refused(store, monkeypatch, name, code, message):
    monkeypatch.chdir(store.parent)
    (store.parent / "bad.toml").write_text("[[discount]]\npercent = -5")
    refused = cli("prices", "pin", name, "--data", store)
    assert refused.code == code and message in refused.err
    assert len(run(store, "prices", "show")["pins"]) == 2
