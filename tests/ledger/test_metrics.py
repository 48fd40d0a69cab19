import itertools

import pytest

from otel_cpt.store import temporary_ledger
from tests.support import DATA, chat, cli, log, logs, metrics, point, rows, send, traces

INPUT, OUTPUT = (f"gen_ai.client.inference.usage.{side}_tokens" for side in ("input", "output"))
READ = "gen_ai.client.inference.usage.cache_read.input_tokens"
OLD = "gen_ai.client.token.usage"
TOKENS = "SELECT sum(fresh_input), sum(cache_read), sum(visible_output) FROM calls"


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_cumulative_points_hours_apart_give_the_same_growth_in_any_order(order):
    points = [point(INPUT, 1000, 60), point(INPUT, 1500, 4000), point(INPUT, 4000, 90_000)]
    with temporary_ledger() as ledger:
        for index in (*order, order[0]):
            send(ledger, metrics=metrics([points[index]]))
        assert rows(ledger, "SELECT fresh_input FROM calls ORDER BY ended_at") == [(1000,), (500,), (2500,)]


def test_a_counter_that_falls_has_restarted(ledger):
    send(ledger, metrics=metrics([point(INPUT, 1000, 60), point(INPUT, 200, 120), point(INPUT, 300, 180)]))
    assert rows(ledger, TOKENS) == [(1300, 0, 0)]


def test_deltas_add_up_and_their_resends_do_not(ledger):
    deltas = [point(INPUT, 1000, 60 * (n + 1), start=60 * n, cumulative=False) for n in range(2)]
    send(ledger, metrics=metrics(deltas))
    send(ledger, metrics=metrics(deltas[:1]))
    assert rows(ledger, TOKENS) == [(2000, 0, 0)]


def test_two_processes_and_two_series_are_kept_apart(ledger):
    for instance in "ab":
        series = [point(INPUT, 1000, 60, {"route": route}) for route in "xy"]
        send(ledger, metrics=metrics(series, {"service.instance.id": instance}))
    assert rows(ledger, TOKENS) == [(4000, 0, 0)]


def test_only_the_most_detailed_family_counts_and_a_sum_is_not_one_long_request(ledger):
    new = [point(INPUT, 900_000, 60), point(READ, 500_000, 60), point(OUTPUT, 1000, 60)]
    old = [point(OLD, 900_000, 60, {"gen_ai.token.type": "input"}, count=30)]
    send(ledger, metrics=metrics(old))
    send(ledger, metrics=metrics(new))
    assert rows(ledger, "SELECT requests, fresh_input, cache_read, cost_usd FROM calls") == [
        (30, 400_000, 500_000, 0.91)
    ]


def test_metrics_give_way_to_spans_of_their_service_and_hour_and_stay_metered(ledger):
    send(
        ledger,
        metrics=metrics([point(INPUT, 40_000, 60), point(INPUT, 40_000, 7200), point(INPUT, 45_000, 7260)]),
    )
    send(ledger, traces=traces([chat()]))
    assert rows(ledger, "SELECT source, cost_usd FROM calls ORDER BY started_at") == [
        ("span", 0.03),
        ("metric", 0.01),
    ]
    assert rows(ledger, "SELECT sum(cost_usd) FROM metered") == [(0.09,)]


def test_an_export_just_after_the_hour_still_repeats_the_span_before_it(ledger):
    send(ledger, metrics=metrics([point(INPUT, 10_000, 3630, start=3570)]), traces=traces([chat(at=3590)]))
    assert rows(ledger, "SELECT source FROM calls") == [("span",)]


def test_metrics_with_task_labels_give_attempt_costs(ledger):
    task = {"cpt.task.id": "t"}
    verdicts = [log(task | {"cpt.outcome": outcome}, at) for outcome, at in (("fail", 50), ("pass", 110))]
    send(
        ledger,
        metrics=metrics([point(INPUT, 5000, 60, task), point(INPUT, 15_000, 120, task)]),
        logs=logs(verdicts),
    )
    assert rows(ledger, "SELECT outcome, cost_usd FROM attempts ORDER BY attempt") == [
        ("fail", 0.01),
        ("pass", 0.02),
    ]


@pytest.mark.parametrize(
    ("capture", "expected"),
    [
        ("claude-code", [1314, 13312, 5431, 0, 1174]),
        ("codex-cli", [1314, 13312, 0, 1024, 150]),
        ("google-adk", [1463, 23040, 0, 2240, 331]),
        ("double-pydantic-ai-openllmetry", [24503, 0, 0, 0, 2571]),
        ("strands-anthropic", [1463, 23040, 6065, 0, 2571]),
    ],
)
def test_real_libraries_metrics_alone(capture, expected):
    files = sorted((DATA / "captures" / capture).glob("*.metrics.*"))
    assert list(cli("report", *files, "--format", "json").json()["totals"]["tokens"].values()) == expected


def test_points_that_add_nothing_leave_the_ledger_empty(ledger):
    send(
        ledger,
        metrics=metrics([point(INPUT, 0, 60), point(OLD, 9, 60, {"gen_ai.token.type": "total"}, count=1)]),
    )
    assert rows(ledger, "SELECT (SELECT count(*) FROM metric_points), count(*) FROM lines") == [(2, 0)]
    assert not ledger.inbox.backlog
