import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from otel_cpt.web import serving
from otel_cpt.web.api import DOCUMENTS
from tests.server.clients import post, request
from tests.support import ROOT, attempt, cli, send, span, traces
from tests.web.traffic import DAY, IN_PROD, SUPPORT, api, get


def command(site, *arguments):
    return cli(*arguments, "--data", site.store.directory, "--format", "json").json()


def assert_part_of(rows, printed):
    assert rows
    assert rows == [{name: whole[name] for name in row} for row, whole in zip(rows, printed, strict=True)]


def test_summary_has_the_figures_of_report(site):
    assert_part_of(api(site, "summary", **SUPPORT)["groups"], command(site, "report", *IN_PROD)["groups"])


@pytest.mark.parametrize(
    ("unit", "zone", "first"),
    [
        ("hour", "Asia/Kolkata", ("2026-12-10T10:30:00Z", "2026-12-10T11:30:00Z")),
        ("day", "Pacific/Auckland", ("2026-12-10T11:00:00Z", "2026-12-11T11:00:00Z")),
        ("week", "UTC", ("2026-12-07T00:00:00Z", "2026-12-14T00:00:00Z")),
        ("month", "America/New_York", ("2026-12-01T05:00:00Z", "2027-01-01T05:00:00Z")),
    ],
)
def test_series_has_the_figures_of_report_by_time(site, unit, zone, first):
    points = api(site, "series", **SUPPORT, by=unit, timezone=zone)["points"]
    printed = command(site, "report", *IN_PROD, "--by", unit, "--timezone", zone, "--resamples", 0)["groups"]
    assert (points[0]["start"], points[0]["end"]) == first
    for point in points:
        del point["start"], point["end"]
        point[unit] = point.pop("label")
    assert_part_of(points, printed)


def test_compare_and_frontier_are_those_of_the_command(site):
    printed = command(site, "compare", *IN_PROD, "--baseline", "config=v1", "--candidate", "config=v2")
    assert api(site, "compare", **SUPPORT, baseline="v1", candidate="v2")["groups"] == printed["groups"]
    configs = api(site, "frontier", **SUPPORT)["configs"]
    assert configs == printed["frontier"][0]["configs"]
    assert [(each["config"], each["on_frontier"]) for each in configs] == [
        ("v2", True),
        ("v1", True),
        ("v3", False),
    ]


def test_spend_and_attempts_are_those_of_explain(site):
    printed = command(site, "explain", *IN_PROD, "--where", "config=v2")
    spend = api(site, "spend", **SUPPORT, config="v2")
    assert (spend["total"], spend["tables"]["stage"]) == (printed["total"], printed["tables"]["stage"])
    assert api(site, "savings", **SUPPORT, config="v2")["groups"] == printed["groups"]
    listed = api(site, "attempts", **SUPPORT, config="v2", limit=5)
    assert listed == {"attempts": printed["dearest_attempts"], "more": True}
    first = listed["attempts"][0]
    (explained,) = command(site, "explain", "--attempt", first["id"])["attempts"]
    for name in (first["id"], first["trace_id"]):
        assert api(site, "attempt", id=name) == explained | {"calls_left_out": 0, "others_in_trace": []}


def test_doctor_is_the_command(site):
    findings = api(site, "doctor")["findings"]
    assert findings == command(site, "doctor")["findings"]
    assert "homemade-7b" in json.dumps(findings)


def test_an_empty_environment_is_not_all_environments(site):
    local = {"task_type": "support", "environment": ""}
    (group,) = api(site, "summary", **local)["groups"]
    assert (group["attempts"], group["uncosted"], group["cpt"]) == (3, 1, 0.12)
    assert api(site, "spend", **local)["total"] == 0.12
    assert [each["task_id"] for each in api(site, "attempts", **local)["attempts"]] == ["local-1", "local-3"]
    assert api(site, "alerts", **local)["alerts"] == []


def test_a_sole_task_type_and_environment_need_not_be_named(empty):
    labels = {"cpt.task.type": "triage"}
    send(empty.store, traces=traces(attempt("a", "pass", labels), {"deployment.environment.name": "prod"}))
    assert [group["cpt"] for group in api(empty, "summary")["groups"]] == [0.03]


def test_each_bin_lists_exactly_the_attempts_it_counts(site):
    found = api(site, "distribution", **SUPPORT, config="v1")
    (group,) = api(site, "summary", **SUPPORT, config="v1")["groups"]
    assert found["p90"] == pytest.approx(group["attempt_cost_p90"])
    assert sum(each["passed"] for each in found["bins"]) == group["passed"]
    for each in found["bins"]:
        edges = {name: each[name] for name in ("min_cost", "max_cost")}
        outcomes = [
            row["outcome"] for row in api(site, "attempts", **SUPPORT, config="v1", **edges)["attempts"]
        ]
        assert (outcomes.count("pass"), outcomes.count("fail")) == (each["passed"], each["failed"])


def test_a_cost_on_an_edge_is_in_the_bin_above_and_uncosted_in_none(site):
    local = {"task_type": "support", "environment": ""}
    found = api(site, "distribution", **local)
    assert (found["attempts"], found["uncosted"]) == (3, 1)
    assert found["bins"][0] == {
        "min_cost": 0.02,
        "max_cost": 0.025,
        "passed": 0,
        "failed": 0,
        "unverified": 1,
    }
    assert found["bins"][-1] == {
        "min_cost": 0.1,
        "max_cost": 0.125,
        "passed": 1,
        "failed": 0,
        "unverified": 0,
    }
    listed = api(site, "attempts", **local, min_cost=0.02, max_cost=0.1)["attempts"]
    assert [each["task_id"] for each in listed] == ["local-3"]


def test_free_and_extreme_costs_fit_a_few_bins(empty):
    spans = [
        span(
            {
                "cpt.task.id": str(cost),
                "cpt.outcome": "pass",
                "cpt.cost.amount": cost,
                "cpt.attempt.opens": True,
            }
        )
        for cost in (0.0, 1e-9, 90_000.0)
    ]
    send(empty.store, traces=traces(spans))
    bins = api(empty, "distribution")["bins"]
    assert [(each["min_cost"], each["max_cost"]) for each in bins if each["passed"]] == [
        (0, 1e-9),
        (1e-9, 1e-8),
        (1e4, 1e5),
    ]


def test_alerts_follow_the_filters(site):
    def titles(**params):
        return [alert["title"] for alert in api(site, "alerts", **SUPPORT, **params)["alerts"]]

    assert titles() == titles(config="v3") == ["Cost per solved task rose"]
    assert titles(config="v1") == titles(until="2026-12-11") == []


def test_a_long_history_gets_a_coarser_unit_and_refuses_too_fine_a_one(empty, monkeypatch):
    monkeypatch.setattr("otel_cpt.web.series.MAX_POINTS", 30)
    spans = [each for task in range(40) for each in attempt(str(task), "pass", at=-task * 4 * DAY)]
    send(empty.store, traces=traces(spans))
    assert api(empty, "series")["by"] == "week"
    assert api(empty, "series", since="2026-12-01")["by"] == "day"
    assert b"by=week" in get(empty, "series", by="hour").body


def test_an_answer_is_never_older_than_an_acknowledged_span(empty):
    for count in (1, 2):
        assert post(empty.http, traces(attempt(str(count), "pass"))).status == 200
        assert api(empty, "summary")["groups"][0]["attempts"] == count


def test_every_document_answers_on_an_empty_store(empty):
    statuses = {name: get(empty, name).status for name in DOCUMENTS}
    assert statuses == dict.fromkeys(DOCUMENTS, 200) | {"compare": 400, "savings": 400, "attempt": 400}


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("summary", 400, "never pooled across task_types"),
        ("summary?task_type=support", 400, "one of '', 'prod'"),
        ("summary?tasktype=support", 400, "'tasktype' is no parameter"),
        ("doctor?since=7d&since=8d", 400, "given twice"),
        ("doctor?since=yesterday", 400, "is not a time"),
        ("doctor?since=2027-01-02&until=2027-01-01", 400, "is not before"),
        ("doctor?timezone=Mars", 400, "timezone='Mars'"),
        ("doctor?timezone=Europe", 400, "timezone='Europe'"),
        ("doctor?timezone=", 400, "timezone=''"),
        ("series?by=year", 400, "by='year'"),
        ("attempts?min_cost=nan", 400, "min_cost='nan'"),
        ("attempts?limit=1001", 400, "limit='1001'"),
        ("compare?task_type=unsolved&baseline=a&candidate=a", 400, "the same config"),
        (
            "compare?task_type=unsolved&baseline=default&candidate=x'--",
            400,
            "no attempts match the candidate",
        ),
        ("attempt?id=0000000000000000", 404, "no attempt with the id"),
        ("nothing", 404, "there are: catalogue"),
    ],
)
def test_a_bad_request_names_its_cause(site, path, status, cause):
    reply = request(site.http, "GET", f"/api/{path}")
    assert reply.status == status
    assert cause in json.loads(reply.body)["error"]


def test_other_sites_can_neither_read_embed_nor_frame(site):
    assert get(site, "catalogue", {"Origin": "https://example.com"}).status == 403
    assert get(site, "catalogue", {"Sec-Fetch-Dest": "image"}).status == 403
    policy = request(site.http, "GET", "/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_slow_answers_are_bounded_and_never_hold_up_ingest(empty, monkeypatch):
    entered, release = threading.Semaphore(0), threading.Event()

    def slow(_):
        entered.release()
        release.wait(60)
        return {}

    monkeypatch.setitem(DOCUMENTS, "doctor", (slow, ("since",)))
    monkeypatch.setattr(serving, "MAX_WAITING", serving.AT_ONCE)
    with ThreadPoolExecutor(serving.AT_ONCE) as readers:
        try:
            replies = [
                readers.submit(get, empty, "doctor", since=f"{n + 1}d") for n in range(serving.AT_ONCE)
            ]
            assert all(entered.acquire(timeout=60) for _ in replies)
            assert get(empty, "catalogue").status == 503
            assert post(empty.http, traces(attempt("a", "pass"))).status == 200
        finally:
            release.set()
    assert [reply.result().status for reply in replies] == [200] * serving.AT_ONCE


def test_the_manual_names_every_document_and_parameter():
    quoted = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "web.md").read_text("utf-8")))
    assert quoted >= {*DOCUMENTS, *(name for _, accepted in DOCUMENTS.values() for name in accepted)}
