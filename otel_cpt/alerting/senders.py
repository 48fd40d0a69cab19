"""One try at handing a message to a hook. Retries belong to the outbox, so Slack's client makes none."""

import asyncio
import json
import logging
import os
import socket
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from http.client import responses

from otel_cpt.alerting import messages
from otel_cpt.alerting.alert import Alert
from otel_cpt.alerting.hook_settings import Hook
from otel_cpt.alerting.messages import Message
from otel_cpt.errors import Error

_PAGERDUTY = "https://events.pagerduty.com/v2/enqueue"


class DeliveryError(Error):
    """A hook did not accept a message. The text is safe to log and store: it quotes no address or reply."""

    def __init__(self, reason: str, status: int | None = None, retry_after_s: float = 0) -> None:
        super().__init__(reason)
        self.status = status
        self.retry_after_s = retry_after_s

    @property
    def rejected(self) -> bool:
        """The hook is up, and will give the same answer until someone changes something."""
        return self.status is not None and self.status < 500 and self.status not in (408, 429)


def send(hook: Hook, message: Message, now: datetime) -> None:
    with _discreet_errors():
        match hook.type:
            case "webhook":
                _to_webhook(hook, message)
            case "alertmanager":
                to_alertmanager(hook, [message.alert], now)
            case "slack":
                _to_slack(hook, message.alert)
            case "pagerduty":
                _to_pagerduty(hook, message.alert)


def to_alertmanager(hook: Hook, alerts: Sequence[Alert], now: datetime) -> None:
    body = json.dumps([messages.alertmanager(alert, now) for alert in alerts])
    headers = {"authorization": f"Bearer {hook.secret.get_secret_value()}"} if hook.secret else {}
    with _discreet_errors():
        asyncio.run(_post(_endpoint(hook, "/api/v2/alerts"), body, headers, hook.timeout_s))


def _to_webhook(hook: Hook, message: Message) -> None:
    from standardwebhooks import Webhook

    body = json.dumps(messages.webhook(message))
    sent_at = datetime.now(UTC)
    headers = {"webhook-id": message.id, "webhook-timestamp": str(int(sent_at.timestamp()))}
    if hook.secret:
        headers["webhook-signature"] = Webhook(hook.secret.get_secret_value()).sign(message.id, sent_at, body)
    asyncio.run(_post(_url(hook), body, headers, hook.timeout_s))


def _to_slack(hook: Hook, alert: Alert) -> None:
    from slack_sdk.webhook import WebhookClient

    # Outside the logging tree: the client would log replies, which can quote the secret address.
    silent = logging.Logger("slack", logging.CRITICAL)
    client = WebhookClient(
        _url(hook), timeout=max(1, round(hook.timeout_s)), retry_handlers=[], logger=silent
    )
    reply = client.send_dict(messages.slack(alert))
    _check(reply.status_code, reply.headers)
    # Slack redirects a mistyped address to a web page, and the client follows.
    if reply.body.strip() != "ok":
        raise DeliveryError("the reply was not Slack's 'ok': check the url", reply.status_code)


def _to_pagerduty(hook: Hook, alert: Alert) -> None:
    # PagerDuty's own client waits without limit on 429, and cannot talk to a local relay over HTTP.
    assert hook.secret
    body = json.dumps(messages.pagerduty(alert) | {"routing_key": hook.secret.get_secret_value()})
    asyncio.run(_post(_endpoint(hook, "/v2/enqueue") if hook.url else _PAGERDUTY, body, {}, hook.timeout_s))


async def _post(url: str, body: str, headers: Mapping[str, str], timeout_s: float) -> None:
    import aiohttp

    headers = {"content-type": "application/json", "user-agent": "otel-cpt", **headers}
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=timeout_s), trust_env=True) as session,
        session.post(url, data=body, headers=headers, allow_redirects=False) as reply,
    ):
        _check(reply.status, reply.headers)


def _url(hook: Hook) -> str:
    assert hook.url
    return str(hook.url.get_secret_value())


def _endpoint(hook: Hook, path: str) -> str:
    """Takes a service's address with or without the path of its API."""
    address, mark, query = _url(hook).partition("?")
    return address.rstrip("/").removesuffix(path) + path + mark + query


def _check(status: int, headers: Mapping[str, str]) -> None:
    if not 200 <= status < 300:
        wait = next((value for name, value in headers.items() if name.lower() == "retry-after"), "")
        reason = f"HTTP {status} {responses.get(status, '')}".strip()
        raise DeliveryError(reason, status, float(wait) if wait.isdecimal() else 0)


@contextmanager
def _discreet_errors() -> Iterator[None]:
    try:
        yield
    except DeliveryError:
        raise
    except Exception as error:
        # Libraries put the address in their messages, so neither the text nor the chain is passed on.
        raise DeliveryError(_reason(error)) from None


def _reason(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "no reply in time"
    if isinstance(error, ssl.SSLError):
        return "the TLS handshake failed: check the certificate"
    if isinstance(error, socket.gaierror):
        return "the host name does not resolve"
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno).lower()
    cause = error.__cause__ or error.__context__
    return _reason(cause) if cause else type(error).__name__
