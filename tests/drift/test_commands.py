from datetime import UTC, datetime, timedelta

import pytest

from tests.delivery.mocks import receiving
from tests.drift.tables import at, rows, save
from tests.support import attempt, cli, traces


def replayed(path, *options):
    result = cli("drift", path, "--replay", "--format", "json", *options)
    assert result.code == 0, result.err
    return result.json()


def of_kind(document, kind="cpt"):
    return [alert for alert in document["alerts"] if alert["kind"] == kind]


def test_a_table_of_four_columns_is_replayed(tmp_path):
    names = ("task_id", "started_at", "outcome", "cost_usd")
    bare = [{name: row[name] for name in names} for row in rows(0, 72) + rows(72, 96, 1.5)]
    (alert,) = of_kind(replayed(save(tmp_path, bare)))
    assert (alert["task_type"], alert["config"]) == ("default", "default")
    assert at(72) < datetime.fromisoformat(alert["fired_at"]) < at(84)
    assert alert["cause"].startswith("Cost per attempt rose from $1.0")


def test_when_nothing_passes_the_alert_gives_the_sunk_cost(tmp_path):
    (alert,) = of_kind(replayed(save(tmp_path, rows(0, 72) + rows(72, 80, outcome="fail"))))
    assert (alert["value"], alert["largest_part"]) == (None, "success_rate")
    assert "have solved nothing" in alert["summary"]


def test_otlp_is_replayed_and_the_alert_points_at_traces(tmp_path):
    attempts = [attempt(f"t{n}", "pass", calls=1 if n < 400 else 3, at=n * 360) for n in range(430)]
    path = tmp_path / "traces.pb"
    path.write_bytes(traces([span for spans in attempts for span in spans]))
    (alert,) = of_kind(replayed(path))
    assert alert["cause"].startswith(
        "Calls per attempt rose from 1.0 to 3.0, which adds $0.0600 per solved task"
    )
    assert set(alert["example_traces"]) <= {spans[0].trace_id.hex() for spans in attempts[400:]}
    assert alert["example_traces"]


def test_a_move_to_a_dearer_model_names_it(tmp_path):
    usage = {"provider": "anthropic", "input_tokens": 10_000, "output_tokens": 1000}
    attempts = rows(0, 72, None, model="claude-haiku-4-5", **usage)
    attempts += rows(72, 80, None, model="claude-sonnet-4-5", **usage)
    (alert,) = of_kind(replayed(save(tmp_path, attempts)))
    assert alert["cause"].startswith("The model mix moved to claude-sonnet-4-5")


def test_a_rise_in_list_price_is_a_notice_and_no_regression(tmp_path):
    """Input to this model went from $2 to $4 a million tokens on 1 December 2026."""
    usage = {"provider": "google", "model": "gemini-4-argon", "input_tokens": 10_000, "output_tokens": 0}
    attempts = rows(-72, 48, None, origin=datetime(2026, 12, 1, tzinfo=UTC), **usage)
    (alert,) = replayed(save(tmp_path, attempts))["alerts"]
    assert (alert["kind"], alert["fired_at"]) == ("price_change", "2026-12-01T00:00:00Z")
    assert (alert["baseline"], alert["value"]) == pytest.approx((0.02, 0.04))


def test_a_short_history_shows_as_warming_up(tmp_path):
    path = save(tmp_path, rows(0, 10) + rows(10, 12, 9))
    document = replayed(path)
    assert (document["alerts"], document["strata"][0]["status"]) == ([], "warming_up")
    assert "warming up" in cli("drift", path, "--replay").out


def test_a_table_with_no_times_says_what_it_lacks(tmp_path):
    result = cli("drift", save(tmp_path, [{"task_id": "a", "outcome": "pass", "cost_usd": 1}]), "--replay")
    assert "started_at" in result.err


def test_a_name_cannot_drive_the_terminal(tmp_path):
    out = cli("drift", save(tmp_path, rows(0, 72) + rows(72, 80, 3, config="v2\x1b[2J")), "--replay").out
    assert "\x1b" not in out
    assert r"v2\x1b[2J" in out
    assert max(map(len, out.splitlines())) <= 80


def test_from_cron_an_alert_is_sent_once_then_acknowledged_then_rebaselined(tmp_path):
    data, origin = tmp_path / "data", datetime.now(UTC) - timedelta(hours=110)
    attempts = rows(0, 72, origin=origin) + rows(72, 110, 2, origin=origin)
    assert cli("import", save(tmp_path, attempts), "--data", data).code == 0
    with receiving() as hook:
        (data / "otel-cpt.toml").write_text(f'[[hooks]]\nurl = "{hook.url}"\nkinds = ["cpt"]\n')
        hook.answer(503)
        refused = cli("drift", "--data", data, "--format", "json")
        assert (refused.code, list(refused.json()["undelivered"])) == (1, ["webhook"])
        assert "1 message queued" in cli("alerts", "--data", data).out
        (alert,) = of_kind(refused.json())

        acknowledged = cli("alerts", "ack", alert["id"][:6], "--data", data, "--format", "json").json()
        assert acknowledged["alerts"][0]["acknowledged_at"]
        assert "rebaselined" in cli("alerts", "rebaseline", alert["id"], "--data", data).out
        assert cli("drift", "--data", data, "--format", "json").json()["alerts"] == []
        listed = cli("alerts", "--all", "--data", data, "--format", "json").json()
        assert of_kind(listed)[0]["resolution"] == "rebaselined"
        assert listed["outbox"][0]["messages"] == 3

        assert cli("alerts", "test", "--data", data).code == 1
        hook.answer(200)
        assert cli("alerts", "test", "--data", data).out == "webhook: delivered\n"

        pin = ("alerts", "rebaseline", "--task-type", "support", "--data", data, "--since", "5d", "--until")
        assert "a baseline needs 200" in cli(*pin, "100h").err
        assert cli(*pin, "40h").code == 0
        pinned = cli("drift", "--data", data, "--format", "json").json()
        assert (pinned["strata"][0]["pinned"], of_kind(pinned)[0]["state"]) == (True, "firing")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("alerts", "ack"), "needs an alert's ID"),
        (("alerts", "ack", "ffff"), "no alert has the id"),
        (("alerts", "rebaseline", "--task-type", "nope"), "no task type 'nope'"),
        (("alerts", "test"), "no hook is configured"),
        (("drift", "--since", "7d"), "only --replay"),
    ],
)
def test_a_mistake_is_named(tmp_path, arguments, message):
    cli("import", save(tmp_path, rows(0, 1)), "--data", tmp_path / "data")
    result = cli(*arguments, "--data", tmp_path / "data")
    assert result.code == 2
    assert message in result.err
