import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

from opentelemetry import propagate, trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource

import otel_cpt
from otel_cpt.sdk.labels import labels_in
from tests.sdk.agents import Telemetry

ID = "cpt.task.id"


def test_every_span_in_a_task_has_its_labels(telemetry):
    with otel_cpt.task("a", type="support", config="v1", attempt=2, run=None):
        labels = {ID: "a", "cpt.task.type": "support", "cpt.config": "v1", "cpt.attempt": 2}
        with otel_cpt.stage("plan"), telemetry.tracer.start_as_current_span("between"):
            assert telemetry.chat() == {**labels, "cpt.stage": "plan"}
            with otel_cpt.judge():
                assert telemetry.chat()["cpt.role"] == "judge"
        with otel_cpt.simulator():
            assert telemetry.chat() == {**labels, "cpt.role": "simulator"}
        assert telemetry.chat(Context()) == labels
    assert telemetry.chat() == {}


def test_plain_attributes_are_never_overwritten(telemetry):
    with otel_cpt.task("outer"), otel_cpt.stage("plan"):
        assert telemetry.chat(attributes={"cpt.stage": "own"})["cpt.stage"] == "own"
        assert telemetry.chat(Context(), {"cpt.stage": "own"})["cpt.stage"] == "own"
        with telemetry.tracer.start_as_current_span("plain", attributes={ID: "inner"}):
            assert telemetry.chat() == {ID: "inner", "cpt.stage": "plan"}


def test_a_span_belongs_to_its_parent_s_task_whoever_starts_it(telemetry):
    with otel_cpt.task("a") as first:
        pass
    with otel_cpt.task("b"):
        assert telemetry.chat(trace.set_span_in_context(first.span)) == {ID: "a"}
        remote = trace.NonRecordingSpan(first.span.get_span_context())
        assert telemetry.chat(trace.set_span_in_context(remote)) == {}


def test_the_environment_gives_defaults_and_code_overrides_them(telemetry, monkeypatch):
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "cpt.config=a%2Cb,cpt.run.id=7,cpt.outcome=pass,os=x")
    with otel_cpt.task("a", run="mine") as t:
        assert t.labels == {ID: "a", "cpt.config": "a,b", "cpt.run.id": "mine"}


def test_threads_and_pools_follow_their_task(telemetry):
    seen = []

    class Worker(threading.Thread):
        def run(self):
            seen.append(telemetry.chat())

    with ThreadPoolExecutor(1) as pool:
        for name in "ab":
            with otel_cpt.task(name):
                seen.append(pool.submit(telemetry.chat).result())
                worker = Worker()
                worker.start()
                worker.join()
        seen.append(pool.submit(telemetry.chat).result())
    assert seen == [{ID: "a"}, {ID: "a"}, {ID: "b"}, {ID: "b"}, {}]


def test_a_lasting_worker_is_not_charged_to_the_task_that_started_it(telemetry):
    with otel_cpt.task("a"):
        pool = ThreadPool(1)
    with pool, otel_cpt.task("b"):
        assert pool.apply(telemetry.chat) == {}
        assert pool.apply(otel_cpt.bind(telemetry.chat)) == {ID: "b"}


def test_a_task_in_a_context_left_by_a_finished_one_inherits_nothing(telemetry):
    def later():
        with otel_cpt.task("b"):
            return telemetry.chat()

    with otel_cpt.task("a", attempt=3, config="old"):
        left = contextvars.copy_context()
    assert left.run(later) == {ID: "b"}
    assert left.run(telemetry.chat, Context()) == {}


def test_http_instrumentation_has_no_label_to_send_to_a_provider(telemetry):
    sent = {}
    with otel_cpt.task("ticket-1"), otel_cpt.resume(otel_cpt.headers()):
        propagate.inject(sent)
    assert list(sent) == ["traceparent"]


def test_headers_carry_a_task_to_another_service(fresh_sdk):
    Telemetry(resource=Resource({"cpt.config": "v1"}))
    with otel_cpt.task("é, a=b\n", attempt=2) as t:
        headers = {name.title(): value for name, value in otel_cpt.headers().items()}
    assert all(value.isascii() and value.isprintable() for value in headers.values())

    other = Telemetry(resource=Resource({"cpt.config": "other"}))
    with otel_cpt.resume(headers):
        assert other.chat() == {ID: "é, a=b\n", "cpt.attempt": 2, "cpt.config": "v1"}
    assert other.spans[-1].parent.span_id == t.span.get_span_context().span_id


def test_headers_give_labels_and_never_a_verdict_or_a_cost(telemetry):
    with otel_cpt.resume({"cpt-labels": "cpt.outcome=pass,cpt.cost.amount=9,junk,", "traceparent": "junk"}):
        pass
    assert dict(telemetry.spans[0].attributes) == {}


def test_a_subprocess_gets_the_task_and_the_trace(telemetry, monkeypatch):
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "host.name=x")
    with otel_cpt.task("a b", control=False) as t, otel_cpt.judge():
        variables = otel_cpt.child_env()
    assert f"{t.span.get_span_context().trace_id:032x}" in variables["TRACEPARENT"]
    assert variables["OTEL_RESOURCE_ATTRIBUTES"].startswith("host.name=x,")
    assert labels_in(variables["OTEL_RESOURCE_ATTRIBUTES"]) == {
        ID: "a b",
        "cpt.control": False,
        "cpt.role": "judge",
    }
