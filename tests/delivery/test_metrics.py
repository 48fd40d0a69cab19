import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import grpc
import pytest
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as service
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2_grpc as service_grpc
from prometheus_client.parser import text_string_to_metric_families

from otel_cpt import dashboards, pacing
from otel_cpt.alerting import outbox
from otel_cpt.alerting.alert import State
from otel_cpt.alerting.hook_settings import Hook
from otel_cpt.dashboards import catalogue, readings
from otel_cpt.dashboards.metrics import Metrics
from otel_cpt.dashboards.settings import PublishSettings
from otel_cpt.errors import Error, StoreError
from otel_cpt.health import Health
from otel_cpt.store.trailing import trailing_sums
from tests.delivery.mocks import firing, record, resolved
from tests.delivery.traffic import AWKWARD, LATER, fill, random_attempts, reported, run_rules
from tests.deploy.programs import wait_until
from tests.support import attempt, send, traces


def scrape(metrics, now=LATER):
    families = text_string_to_metric_families(metrics.render(now).decode())
    return [sample for family in families for sample in family.samples]


def values(samples, name, **labels):
    return [
        sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()
    ]


def metrics_of(store, health=None, wait_s=60, **settings):
    return Metrics(store, PublishSettings(**{"cpu_share": 1} | settings), health or Health(), wait_s)


def test_figures_of_each_window(store):
    fill(store)
    samples = scrape(metrics_of(store))
    v1 = {"task_type": "support", "config": "v1", "window": "24h"}
    assert values(samples, "cpt_cost_per_solved_task_usd", **v1) == [pytest.approx(0.15)]
    assert values(samples, "cpt_cost_per_solved_task_floor_usd", **v1) == [pytest.approx(0.10)]
    assert values(samples, "cpt_attempts", **v1) == [3, 1, 1]
    assert values(samples, "cpt_uncosted_attempts", **v1) == [1]
    assert values(samples, "cpt_spend_usd", config="v2", role="judge") == [pytest.approx(0.03)]
    assert values(samples, "cpt_attempts", window="1h") == [0, 0, 1]


def test_without_a_pass_cpt_is_absent_and_names_survive(store):
    fill(store)
    samples = scrape(metrics_of(store))
    assert values(samples, "cpt_success_ratio", task_type=AWKWARD, environment="prod") == [0]
    assert values(samples, "cpt_cost_per_solved_task_usd", task_type=AWKWARD) == []


@pytest.mark.parametrize("sampled", [False, True])
def test_figures_equal_the_report(store, sampled):
    random_attempts(store, 200, sampled)
    samples, groups = scrape(metrics_of(store)), reported(store)
    assert len(groups) == 2
    for group in groups:
        for key, name in {
            "cpt": "cpt_cost_per_solved_task_usd",
            "cpt_p90": "cpt_cost_per_solved_task_p90_usd",
            "cpt_floor": "cpt_cost_per_solved_task_floor_usd",
            "attempt_cost_p90": "cpt_attempt_cost_p90_usd",
            "success_rate": "cpt_success_ratio",
            "costed_cost": "cpt_costed_cost_usd",
            "costed_passed": "cpt_costed_passed",
            "uncosted": "cpt_uncosted_attempts",
        }.items():
            assert values(samples, name, config=group["config"], window="24h") == [
                pytest.approx(group[key])
            ], key


def test_a_huge_window_samples_its_percentiles_and_not_its_sums(store):
    random_attempts(store, 600)
    whole, thin = (trailing_sums(store, LATER - timedelta(days=1), LATER, 9, rows) for rows in (10**6, 100))
    assert thin["costed_cost"].to_pylist() == pytest.approx(whole["costed_cost"].to_pylist())
    assert 50 < sum(map(len, thin["costs"].to_pylist())) < 130


def test_only_unverified_attempts_in_young_windows_are_provisional(store):
    fill(store)
    for now, expected in [(LATER - timedelta(minutes=55), 1), (LATER + timedelta(hours=12), 0)]:
        run_rules(store, now)
        assert values(
            scrape(metrics_of(store), now), "cpt_provisional_attempts", config="v1", window="24h"
        ) == [expected]


def test_cardinality_is_bounded_and_keeps_the_costliest(store):
    made = [attempt("t", "pass", {"cpt.config": f"c{calls}"}, calls=calls) for calls in range(1, 11)]
    send(store, traces=traces([each for spans in made for each in spans]))
    samples = scrape(metrics_of(store, max_strata=3))
    assert {sample.labels["config"] for sample in samples if "config" in sample.labels} == {"c8", "c9", "c10"}
    assert values(samples, "cpt_strata_omitted", window="24h") == [7]


def test_alerts_and_the_outbox(store):
    old, pending = (
        firing(LATER - timedelta(days=2), id="old"),
        firing(id="p", state=State.PENDING, fired_at=None),
    )
    record(store, firing(LATER), resolved(firing(LATER, id="over")), resolved(old), pending)
    store.write(outbox.enqueue([Hook(name="chat")], [firing()], LATER - timedelta(seconds=90)))
    samples = scrape(metrics_of(store))
    shown = {
        sample.labels["alert_id"]: sample.value for sample in samples if sample.name == "cpt_alert_firing"
    }
    assert shown == {"a1": 1, "over": 0}
    assert values(samples, "cpt_alerts") == [1, 1]
    assert values(samples, "cpt_alert_extra_usd_per_day", largest_part="cache_hits") == [41.5]
    assert values(samples, "cpt_outbox_oldest_age_seconds", hook="chat") == [90]


def test_a_failing_store_leaves_health_only_until_it_recovers(store, monkeypatch):
    def broken(*_):
        raise StoreError("no space left")

    fill(store)
    health = Health(storage_error="no space left", failing_jobs={"snapshot"})
    health.refused["storage"] += 2
    metrics = metrics_of(store, health)
    assert values(scrape(metrics), "cpt_attempts")
    with monkeypatch.context() as patch:
        patch.setattr(store, "query", broken)
        samples = scrape(metrics, LATER + timedelta(minutes=1))
    assert values(samples, "cpt_store_readable") == values(samples, "cpt_store_writable") == [0]
    assert values(samples, "cpt_receiver_refused_total", reason="storage") == [2]
    assert values(samples, "cpt_job_failing", job_name="snapshot") == [1]
    assert not any("task_type" in sample.labels for sample in samples)
    assert values(scrape(metrics, LATER + timedelta(minutes=2)), "cpt_store_readable") == [1]


def test_a_slow_store_holds_up_no_scrape_and_is_asked_once(store, monkeypatch):
    release, asked = threading.Event(), []
    monkeypatch.setattr(
        readings, "figures", lambda *_: (asked.append(1), release.wait(), [catalogue.QUEUED(5)])[2]
    )
    record(store, firing(LATER))
    metrics = metrics_of(store, wait_s=0.01)
    try:
        assert values(scrape(metrics), "cpt_store_writable") == [1]
        wait_until(lambda: values(scrape(metrics), "cpt_alert_firing"))
        assert asked == [1]
    finally:
        release.set()
        metrics.close()
    assert values(scrape(metrics), "cpt_figures_age_seconds") == [0]
    metrics.close()


def test_dear_work_waits_until_it_is_paid_for(monkeypatch):
    clock = iter([0, 0.1, 0.1, 10.1])
    monkeypatch.setattr(pacing, "process_time", lambda: next(clock))
    budget = pacing.CpuBudget(0.05)
    with budget.spending(LATER):
        pass
    assert budget.allows(LATER)
    with budget.spending(LATER):
        pass
    assert [budget.allows(LATER + timedelta(seconds=wait)) for wait in (190, 195)] == [False, True]


def push(store, **settings):
    (job,) = dashboards.jobs(store, store.directory, PublishSettings(snapshot=False, **settings), Health())
    job.run(LATER)


def points(request):
    (scoped,) = request.resource_metrics[0].scope_metrics
    return {
        (
            metric.name,
            frozenset((pair.key, pair.value.string_value) for pair in point.attributes),
        ): point.as_double
        for metric in scoped.metrics
        for point in getattr(metric, metric.WhichOneof("data")).data_points
    }


def test_the_push_holds_the_figures_of_a_scrape(store, receiver, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20t")
    fill(store)
    record(store, firing(LATER))
    receiver.answer(200, body=b"")
    push(store, otlp_endpoint=receiver.url)
    (request,) = receiver.requests
    assert (request.path, request.headers["authorization"]) == ("/v1/metrics", "Bearer t")
    pushed = points(service.ExportMetricsServiceRequest.FromString(request.body))
    scraped = {
        (
            sample.name.removesuffix("_total"),
            frozenset((catalogue.ATTRIBUTES[name], label) for name, label in sample.labels.items()),
        ): sample.value
        for sample in scrape(metrics_of(store))
        if sample.name.startswith("cpt_")
    }
    assert {(name.replace(".", "_"), labels): value for (name, labels), value in pushed.items()} == scraped


def test_the_push_over_grpc(store):
    class Collector(service_grpc.MetricsServiceServicer):
        def Export(self, request, context):
            received.append(request)
            return service.ExportMetricsServiceResponse()

    received = []
    server = grpc.server(ThreadPoolExecutor(1))
    service_grpc.add_MetricsServiceServicer_to_server(Collector(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        push(store, otlp_endpoint=f"http://127.0.0.1:{port}", otlp_protocol="grpc")
    finally:
        server.stop(0)
    assert points(received[0])["cpt.store.writable", frozenset()] == 1


def test_a_refused_push_names_the_setting(store, receiver):
    receiver.answer(400, body=b"")
    with pytest.raises(Error, match="otlp_endpoint"):
        push(store, otlp_endpoint=receiver.url)
