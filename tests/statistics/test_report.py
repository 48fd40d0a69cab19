import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest
from pytest import approx

from otel_cpt.reports.report import Request, report
from otel_cpt.reports.totals import totals
from otel_cpt.store import Selection, open_ledger, temporary_ledger
from otel_cpt.store.views import Views
from tests.statistics.samples import codes, run_json
from tests.support import T0, attempt, chat, cli, log, logs, metrics, point, send, span, traces

HOSTILE = "=cmd|<b>\x1b[2J@everyone"
DAY = 86_400


def after(**time):
    return datetime.fromtimestamp(T0, UTC) + timedelta(**time)


def labels(config, team=None, kind="support", **more):
    return {"cpt.task.type": kind, "cpt.config": config, "cpt.dim.team": team, **more}


def spans():
    versions = {"cpt.harness.version": "h1", "cpt.prompt.version": "p7", "cpt.verifier": "pytest"}
    judged = attempt("t2", "pass", labels("a", "blue", **versions, **{"cpt.value": 5.0}), at=12.5 * 3600)
    judge = span({"cpt.role": "judge"}, judged[0], at=12.5 * 3600)
    unpriced = span({"cpt.task.id": "t1", "cpt.outcome": "pass", **labels("b")})
    return [
        *attempt("t1", "fail", labels("a", "red", **versions), calls=3),
        *attempt("t1", "pass", labels("a", "red", **versions), at=DAY - 3600),
        *judged,
        judge,
        chat(judge, at=12.5 * 3600),
        *attempt("idle", None, labels("a", **{"cpt.control": True})),
        unpriced,
        chat(unpriced, model="private-deployment"),
        *attempt("t2", "pass", labels("b"), calls=2),
        *attempt("t3", None, labels("b"), at=100),
        *attempt("t1", "pass", labels(HOSTILE, kind="coding", **{"deployment.environment.name": "prod"})),
        chat(attributes={"cpt.dim.team": "red"}),
    ]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("report")
    with open_ledger(path, create=True) as ledger:
        send(
            ledger,
            traces=traces(spans()),
            logs=logs([log({"cpt.task.id": "t2", "cpt.outcome": "fail"}, DAY)]),
        )
    return path


@pytest.fixture(scope="module")
def whole(data):
    return run_json("report", "--data", data)


def pick(document, *names):
    return tuple(document[name] for name in names)


def test_totals(whole):
    summed = whole["totals"]
    assert pick(summed, "model_calls", "unpriced_calls", "held_verdicts") == (13, 1, 1)
    assert summed["spend"] == {
        "total": 0.36,
        "agent": 0.3,
        "judge": 0.03,
        "simulator": 0,
        "unattributed": 0.03,
    }
    assert summed["control"] == {"attempts": 1, "agent_cost": 0.03}
    assert {"unpriced", "unattributed", "held", "control"} <= set(codes(whole))


def test_groups_are_sorted_and_never_pooled(whole):
    figures = ("task_type", "config", "environment", "tasks", "attempts", "passed", "cpt", "cpt_floor")
    assert [pick(group, *figures) for group in whole["groups"]] == [
        ("coding", HOSTILE, "prod", 1, 1, 1, 0.03, 0.03),
        ("support", "a", None, 2, 3, 2, 0.075, 0.075),
        ("support", "b", None, 3, 3, 2, 0.09, 0.045),
    ]


def test_what_weakens_a_group_stands_beside_it(whole):
    group = whole["groups"][2]
    assert pick(group, "uncosted", "unverified", "costed_cost", "costed_passed") == (1, 1, 0.09, 1)
    assert pick(group, "graded_cpt", "verdict_coverage") == approx((0.06, 2 / 3))
    assert codes(group) == ["uncosted", "unverified", "few_tasks", "few_repeats"]
    assert "the floor, is $0.0450" in group["warnings"][0]["message"]


def test_retries_value_and_quartiles(whole):
    group = whole["groups"][1]
    assert group["retries"]["first"] == {"attempts": 2, "success_rate": 0.5, "attempt_cost_mean": 0.06}
    assert group["retries"]["later"] == {"attempts": 1, "success_rate": 1, "attempt_cost_mean": 0.03}
    assert pick(group["value"], "net", "risk_adjusted") == (4.925, False)
    assert pick(group["quartiles"]["processed_input"], "median", "q3", "max") == (10_000, 20_000, 30_000)
    assert pick(group, "judge_cost", "cpt_p90") == (0.03, 0.111)


@pytest.mark.parametrize(
    ("zone", "expected"),
    [
        ("UTC", [("2026-12-10", 2, 0.12, 0.12), ("2026-12-11", 1, 0.03, 0.03)]),
        ("Europe/Paris", [("2026-12-10", 1, None, None), ("2026-12-11", 2, 0.03, 0.03)]),
    ],
)
def test_days_are_local_and_hold_only_their_own_attempts(data, zone, expected):
    groups = run_json("report", "--data", data, "--by", "day", "--timezone", zone, "--where", "config=a")[
        "groups"
    ]
    assert [pick(group, "day", "attempts", "cpt", "cpt_p90") for group in groups] == expected


def test_since_and_until_select_attempts_and_calls(data):
    result = run_json("report", "--data", data, "--since", "2026-12-10T12:00", "--until", "2026-12-11")
    assert [pick(group, "config", "attempts") for group in result["groups"]] == [("a", 1)]
    assert result["totals"]["spend"]["total"] == 0.06


def test_showback_sums_to_the_total(data):
    result = run_json("report", "--data", data, "--by", "dim.team")
    spend = {row["dim.team"]: row["spend"] for row in result["showback"]["rows"]}
    assert {team: parts["total"] for team, parts in spend.items()} == {None: 0.15, "blue": 0.06, "red": 0.15}
    assert (spend["red"]["unattributed"], spend["blue"]["judge"]) == (0.03, 0.03)
    assert result["showback"]["total"] == result["totals"]["spend"]["total"]
    assert [group["dim.team"] for group in result["groups"]] == [None, "blue", "red", None]


def test_a_misspelt_dimension_is_pointed_out(data):
    assert "no_dimension" in codes(run_json("report", "--data", data, "--by", "dim.te'a/m"))


def test_other_prices_change_every_figure_and_not_the_store(data, whole, tmp_path):
    prices = tmp_path / "acme.toml"
    rates = '[[model]]\nprovider = "anthropic"\nname = "{}"\ninput = 1\noutput = 5\n'
    prices.write_text(rates.format("claude-sonnet-5") + rates.format("private-deployment"))
    result = run_json("report", "--data", data, "--prices", prices, "--by", "dim.team,month")
    assert pick(result["totals"], "unpriced_calls", "control") == (0, {"attempts": 1, "agent_cost": 0.015})
    assert result["totals"]["spend"]["total"] == result["showback"]["total"] == 0.195
    assert pick(result["groups"][-1], "cpt", "uncosted") == (0.03, 0)
    assert result["prices"]["sha256"] != whole["prices"]["sha256"]
    assert run_json("report", "--data", data) == whole


def test_text_fits_80_columns_and_discloses(data):
    text = cli("report", "--data", data, "--all", "--by", "dim.team").out
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text
    flowing = " ".join(text.split())
    for phrase in ("otel-cpt doctor", "effort: not recorded", "h1 (support/a)", "seed 0", "(metered excess)"):
        assert phrase in flowing


def test_names_stay_text_in_csv_and_markdown(data):
    first, *_ = csv.DictReader(io.StringIO(cli("report", "--data", data, "--format", "csv").out))
    assert pick(first, "config", "cpt", "cpt_ci_low", "pass_k.1") == ("'" + HOSTILE, "0.03", "", "1")
    assert pick(first, "leak.rate", "leak.ci_low", "retries.later.attempts") == ("", "", "")
    markdown = cli("report", "--data", data, "--format", "markdown").out
    assert r"| =cmd\|\<b\>\\x1b\[2J@&#8288;everyone | \$0.0300 |" in markdown


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--by", "model"], "explain"),
        (["--by", "day,week"], "one unit of time"),
        (["--where", "model=x"], "not a selector"),
        (["--leak-rate", "5"], "write 5% as 0.05"),
        (["--leak-rate", "typo=0.1"], "'typo'"),
        (["--cleanup-cost", "nan"], "not an amount"),
        (["--retry-cap", "0"], "retry cap"),
        (["--resamples", "10"], "resamples"),
    ],
)
def test_wrong_options_are_usage_errors(data, arguments, cause):
    result = cli("report", "--data", data, *arguments)
    assert (result.code, result.out) == (2, "")
    assert cause in result.err


@pytest.mark.parametrize("form", ["text", "json", "csv", "markdown"])
def test_an_empty_selection_is_a_report(data, form):
    result = cli("report", "--data", data, "--task-type", "none", "--format", form)
    assert result.code == 0
    assert json.loads(result.out)["groups"] == [] if form == "json" else "attempts" in result.out


def test_young_windows_are_provisional_and_old_pins_stale(data):
    def provisional(now, *by):
        return [group["provisional"] for group in report(Views(ledger), Request(by=by), now)["groups"]]

    with open_ledger(data) as ledger:
        assert provisional(after(seconds=120)) == [False, False, True]
        assert provisional(after(hours=30), "day") == [False, False, True, False]
        assert "stale_prices" in codes(report(Views(ledger), Request(), after(days=400)))


def test_ratings_give_a_leak_rate_and_change_no_verdict():
    with temporary_ledger() as ledger:
        send(ledger, traces=traces([each for task in range(10) for each in attempt(f"t{task}", "pass")]))
        rate = "INSERT INTO audit_ratings SELECT attempt_id, ?, task_id >= ?, ? FROM attempts"
        ledger.write([(rate, given) for given in (["x", "t9", after()], ["x", "t2", after(days=1)])])
        (alone,) = report(Views(ledger), Request(), after())["groups"]
        ledger.write([(rate, ["y", "t2", after()])])
        (group,) = report(Views(ledger), Request(), after())["groups"]
    assert "untrusted_leak" in codes(alone)
    assert pick(group["leak"], "rate", "audited", "raters", "kappa", "trusted") == (0.2, 10, 2, 1, True)
    assert group["passed"] == 10


def test_sampled_traces_stand_beside_complete_metrics():
    kept = [*attempt("t1", "pass", {"cpt.dim.team": "red"}), *attempt("t2", "fail", {"cpt.dim.team": "red"})]
    for each in kept[:2]:
        each.trace_state = "ot=th:c"
    usage = "gen_ai.client.inference.usage.{}_tokens".format
    with temporary_ledger() as ledger:
        send(ledger, traces=traces(kept))
        send(ledger, metrics=metrics([point(usage("input"), 50_000, 60), point(usage("output"), 5_000, 60)]))
        result = report(Views(ledger), Request(by=("dim.team",)), after(days=2))
    assert pick(result["totals"], "metered_spend", "span_coverage", "metered_excess") == (0.15, 0.4, 0.09)
    assert (result["totals"]["spend"]["total"], result["showback"]["total"]) == (0.06, 0.15)
    assert pick(result["groups"][0], "cpt", "success_rate", "attempts", "sampled") == (0.0375, 0.8, 2, True)


def metered(spans, points):
    with temporary_ledger() as ledger:
        send(ledger, traces=spans, metrics=points)
        return pick(totals(Views(ledger), Selection()), "span_coverage", "metered_excess")


def test_span_coverage_holds_when_metrics_do_not_show_the_cache():
    call = chat(None, {"gen_ai.usage.cache_read.input_tokens": 90_000}, tokens=(100_000, 1_000))
    points = [
        point("gen_ai.client.token.usage", tokens, 60, {"gen_ai.token.type": side}, count=4)
        for side, tokens in (("input", 400_000), ("output", 4_000))
    ]
    assert metered(traces([call]), metrics(points)) == approx((0.25, 3 * 0.048))


def test_metrics_that_name_no_model_take_the_rates_of_the_calls():
    unnamed = {"gen_ai.provider.name": None, "gen_ai.request.model": None}
    usage = "gen_ai.client.inference.usage.{}_tokens".format
    points = [point(usage("input"), 20_000, 60, unnamed), point(usage("output"), 2_000, 60, unnamed)]
    assert metered(traces([chat()]), metrics(points)) == approx((0.5, 0.03))


def test_the_order_of_arrival_changes_nothing():
    tasks = [
        attempt(f"t{n % 20}", "pass" if n % 3 else "fail", calls=1 + n % 7, at=60 * n) for n in range(50)
    ]
    results = []
    for ordered in (tasks, tasks[::-1]):
        with temporary_ledger() as ledger:
            for half in (ordered[:25], ordered[25:]):
                send(ledger, traces=traces([each for task in half for each in task]))
            results.append(report(Views(ledger), Request(), after(days=2)))
    assert results[0] == results[1]
    assert results[0]["groups"][0]["cpt_ci"]
