"""Each kind of hook against a loopback receiver. Each has a url, so none reaches a real service."""

import base64
import logging
import threading
import traceback
from dataclasses import replace
from datetime import datetime, timedelta

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from otel_cpt.alerting import outbox
from otel_cpt.alerting.alert import Alert
from otel_cpt.alerting.hook_settings import Hook
from otel_cpt.alerting.messages import Message
from otel_cpt.alerting.senders import DeliveryError, send
from tests.delivery.mocks import NOW, closed_port, firing, resolved

SECRETS = {
    "webhook": "whsec_hunter2hunter2AA",
    "alertmanager": "hunter2",
    "slack": None,
    "pagerduty": "hunter2",
}
every_type = pytest.mark.parametrize("kind", SECRETS)


def hook(kind, url, **values):
    return Hook(**{"type": kind, "url": url, "secret": SECRETS[kind]} | values)


def sent(receiver, kind, alert, path="", **values):
    send(hook(kind, receiver.url + path, **values), Message("msg_1", alert, NOW), NOW)
    return receiver.requests[-1]


def test_a_webhook_is_signed_and_holds_the_whole_alert(receiver):
    alert = firing(task_type='日本語 "quoted"\r\nx: y')
    request = sent(receiver, "webhook", alert, "/in?key=1")
    document = Webhook(SECRETS["webhook"]).verify(request.body, request.headers)
    assert (request.path, request.headers["webhook-id"]) == ("/in?key=1", "msg_1")
    assert (document["type"], document["timestamp"]) == ("alert.firing", "2027-01-02T12:00:00Z")
    assert (document["data"].pop("title"), document["data"].pop("severity")) == (alert.title, "warning")
    assert Alert.from_json(document["data"]) == alert
    with pytest.raises(WebhookVerificationError):
        Webhook("whsec_b3RoZXI=").verify(request.body, request.headers)


@pytest.mark.parametrize("path", ["/am", "/am/", "/am/api/v2/alerts"])
def test_alertmanager_is_named_with_or_without_its_api_path(receiver, path):
    request = sent(receiver, "alertmanager", firing(), path)
    assert (request.path, request.headers["authorization"]) == ("/am/api/v2/alerts", "Bearer hunter2")


def test_a_user_in_the_url_becomes_basic_authentication(receiver):
    send(Hook(url=receiver.url.replace("//", "//me:p%40ss@")), Message("msg_1", firing(), NOW), NOW)
    assert receiver.requests[0].headers["authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


def test_alertmanager_labels_hold_no_figure_and_a_resolution_ends_in_the_past(receiver):
    ahead = firing(NOW + timedelta(minutes=3))
    (first,) = sent(receiver, "alertmanager", ahead).json()
    (last,) = sent(receiver, "alertmanager", resolved(replace(ahead, extra_usd_per_day=1))).json()
    assert first["labels"] == last["labels"]
    assert first["annotations"]["extra_usd_per_day"] == "41.50"
    assert datetime.fromisoformat(first["endsAt"]) > NOW + timedelta(days=1)
    assert datetime.fromisoformat(last["startsAt"]) <= datetime.fromisoformat(last["endsAt"]) <= NOW


@pytest.mark.parametrize("name", ["<!channel> <http://x|*y*> & :tada:", "<&>" * 3000], ids=["markup", "long"])
def test_names_stay_plain_text_in_slack(receiver, name):
    request = sent(receiver, "slack", firing(task_type=name, cause=f"Calls moved to {name}."))
    document = request.json()
    header, section, context = document["blocks"]
    assert b"<" not in request.body
    assert document["mrkdwn"] is False
    texts = [header["text"], section["text"], *context["elements"]]
    assert {(text["type"], text["emoji"]) for text in texts} == {("plain_text", False)}
    assert header["text"]["text"].startswith("[FIRING] Cost per solved task rose: &lt;")
    assert len(header["text"]["text"]) <= 150
    assert len(section["text"]["text"]) <= 3000


def test_pagerduty_follows_one_incident(receiver):
    receiver.answer(202)
    alert = firing(cause="x" * 2000)
    for state in (alert, replace(alert, acknowledged_at=NOW), resolved(alert)):
        assert sent(receiver, "pagerduty", state, "/v2/enqueue").path == "/v2/enqueue"
    events = receiver.accepted()
    assert [event["event_action"] for event in events] == ["trigger", "acknowledge", "resolve"]
    assert {(event["routing_key"], event["dedup_key"]) for event in events} == {("hunter2", "otel-cpt/a1")}
    payload = events[0]["payload"]
    assert (len(payload["summary"]), payload["severity"], payload["source"]) == (1024, "warning", "otel-cpt")


@every_type
@pytest.mark.parametrize(("status", "rejected"), [(302, True), (401, True), (429, False), (500, False)])
def test_a_refusal_is_tried_once_and_leaks_nothing(receiver, caplog, kind, status, rejected):
    caplog.set_level(logging.DEBUG)
    receiver.answer(status, {"Retry-After": "7", "Location": "/elsewhere"}, b"no route for /hunter2")
    with pytest.raises(DeliveryError) as caught:
        sent(receiver, kind, firing(), "" if kind == "pagerduty" else "/hunter2")
    assert (len(receiver.requests), caught.value.rejected) == (1, rejected)
    assert status == 302 or caught.value.retry_after_s == 7
    assert "hunter2" not in f"{caught.value} {caplog.text}"


@every_type
def test_a_dead_hook_gives_a_reason_without_its_address(kind):
    with closed_port() as url, pytest.raises(DeliveryError, match="connection refused") as caught:
        send(hook(kind, url), Message("msg_1", firing(), NOW), NOW)
    assert url.removeprefix("http://") not in "".join(traceback.format_exception(caught.value))


@every_type
def test_a_silent_hook_times_out(receiver, kind):
    release = threading.Event()
    receiver.reply = lambda _: (release.wait(), (200, {}, b"ok"))[1]
    with pytest.raises(DeliveryError, match="no reply in time"):
        sent(receiver, kind, firing(), timeout_s=0.1)
    release.set()


def test_the_test_message_reaches_every_hook_whatever_its_filters(receiver):
    with closed_port() as url:
        hooks = [
            Hook(name="dead", url=url),
            *(hook(kind, receiver.url, kinds=["budget"]) for kind in SECRETS),
        ]
        assert outbox.send_test(hooks) == {"dead": "connection refused", **dict.fromkeys(SECRETS)}
    assert [b"Test message from otel-cpt" in request.body for request in receiver.requests] == [True] * 4
    assert receiver.accepted()[0]["type"] == "alert.test"
