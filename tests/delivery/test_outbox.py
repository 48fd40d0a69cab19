import logging
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from otel_cpt.alerting import outbox
from otel_cpt.alerting.alert import State
from otel_cpt.alerting.hook_settings import Hook
from otel_cpt.health import Health
from otel_cpt.jobs import scheduled
from otel_cpt.store import open_ledger
from otel_cpt.store.outbox import backlog
from tests.delivery.mocks import NOW, firing, receiving, record, resolved
from tests.deploy.programs import wait_until


def after(seconds):
    return NOW + timedelta(seconds=seconds)


def heard(receiver):
    return [(document["data"]["id"], document["type"]) for document in receiver.accepted()]


def test_each_change_is_sent_once_and_in_order(store, receiver):
    hooks = [Hook(url=receiver.url)]
    alert = firing()
    changes = [
        replace(alert, state=State.PENDING),
        alert,
        replace(alert, acknowledged_at=NOW),
        resolved(alert),
    ]
    store.write(outbox.enqueue(hooks, changes, NOW))
    assert outbox.deliver(store, hooks, NOW) == outbox.deliver(store, hooks, after(60)) == {}
    assert heard(receiver) == [("a1", "alert.firing"), ("a1", "alert.acknowledged"), ("a1", "alert.resolved")]


def test_a_dead_hook_loses_nothing_across_a_restart_and_its_secrets_stay_out(tmp_path, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    hooks = [Hook(url=f"{receiver.url}/hunter2", secret="whsec_hunter2hunter2AA")]
    receiver.answer(503, body=b"cannot serve /hunter2")
    with open_ledger(tmp_path, create=True) as store:
        store.write(outbox.enqueue(hooks, [firing(), firing(id="a2"), resolved(firing())], NOW))
        for day in range(3):
            assert outbox.deliver(store, hooks, after(day * 86400)) == {
                "webhook": "HTTP 503 Service Unavailable"
            }
        assert "hunter2" not in f"{store.query('FROM outbox').to_pylist()} {caplog.text}"
    receiver.answer(204, body=b"")
    with open_ledger(tmp_path) as store:
        assert outbox.deliver(store, hooks, after(3 * 86400)) == {}
    assert heard(receiver) == [("a1", "alert.firing"), ("a2", "alert.firing"), ("a1", "alert.resolved")]
    assert len({(request.headers["webhook-id"], request.body) for request in receiver.requests[:4]}) == 1


def test_retries_back_off_and_honour_retry_after(store, receiver):
    hooks = [Hook(url=receiver.url)]
    store.write(outbox.enqueue(hooks, [firing(), firing(id="a2")], NOW))

    def tries_at(seconds):
        before = len(receiver.requests)
        outbox.deliver(store, hooks, after(seconds))
        return len(receiver.requests) - before

    receiver.answer(503)
    assert [tries_at(second) for second in range(8)] == [1, 1, 0, 1, 0, 0, 0, 1]
    receiver.answer(429, {"Retry-After": "100"})
    assert [tries_at(second) for second in (15, 114, 115)] == [1, 0, 1]


def test_a_rejected_message_holds_back_only_its_own_alert(store, receiver):
    hooks = [Hook(url=receiver.url)]
    receiver.reply = lambda body: (400 if b'"a1"' in body else 200, {}, b"")
    store.write(outbox.enqueue(hooks, [firing(), resolved(firing()), firing(id="a2")], NOW))
    assert outbox.deliver(store, hooks, NOW) == {"webhook": "HTTP 400 Bad Request"}
    assert (heard(receiver), len(receiver.requests)) == ([("a2", "alert.firing")], 2)
    assert backlog(store)[0]["messages"] == 2


def test_410_stops_a_hook_until_the_server_starts_again(store, receiver):
    hooks = [Hook(url=receiver.url)]
    receiver.answer(410)
    store.write(outbox.enqueue(hooks, [firing(), firing(id="a2")], NOW))
    outbox.deliver(store, hooks, NOW)
    outbox.deliver(store, hooks, after(86400))
    assert len(receiver.requests) == 1
    receiver.answer(200)
    outbox.jobs(store, hooks)[0].run(after(86401))
    assert len(heard(receiver)) == 2


def test_a_hanging_hook_delays_neither_another_hook_nor_the_store(store, receiver):
    hanging, release = threading.Event(), threading.Event()
    with receiving() as slow:
        slow.reply = lambda _: (hanging.set(), release.wait(), (200, {}, b""))[2]
        hooks = [Hook(name="slow", url=slow.url, timeout_s=60), Hook(url=receiver.url)]
        store.write(outbox.enqueue(hooks, [firing()], datetime.now(UTC)))
        with scheduled(outbox.jobs(store, hooks), Health()):
            try:
                wait_until(hanging.is_set)
                store.write(outbox.enqueue(hooks, [firing(id="a2")], datetime.now(UTC)))
                wait_until(lambda: len(heard(receiver)) == 2)
                assert not slow.requests
            finally:
                release.set()


def test_alertmanager_hears_of_a_firing_alert_every_minute_and_of_its_end_for_five(store, receiver):
    job = outbox.jobs(store, [Hook(type="alertmanager", url=receiver.url, kinds=["cpt"])])[0]
    record(
        store, firing(), firing(id="a2", kind="budget"), firing(id="a3", state=State.PENDING, fired_at=None)
    )
    for second in (0, 30, 60):
        job.run(after(second))
    assert [[alert["labels"]["alert_id"] for alert in sent] for sent in receiver.accepted()] == [["a1"]] * 2
    record(store, resolved(firing(after(100))))
    for second in (120, 420):
        job.run(after(second))
    assert [sent[0]["annotations"].get("resolution") for sent in receiver.accepted()[2:]] == ["recovered"]


def test_messages_for_a_removed_hook_are_kept_for_a_week(store, receiver):
    kept = Hook(url=receiver.url)
    store.write(outbox.enqueue([kept, Hook(name="old", url=receiver.url)], [firing()], NOW))
    cleanup = outbox.jobs(store, [kept])[-1]
    cleanup.run(after(6 * 86400))
    assert [row["hook"] for row in backlog(store)] == ["old", "webhook"]
    cleanup.run(after(8 * 86400))
    assert [row["hook"] for row in backlog(store)] == ["webhook"]
