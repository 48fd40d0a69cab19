"""The far end of the demo's alert hook: a loopback server that checks signatures, as a real one should."""

import base64
import queue
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError

_MAX_BODY = 1 << 20


class Inbox(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/alerts"
        self.secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
        self.messages: queue.Queue[dict[str, Any]] = queue.Queue()


@contextmanager
def listening() -> Iterator[Inbox]:
    with Inbox() as inbox:
        threading.Thread(target=inbox.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield inbox
        finally:
            inbox.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: Inbox

    def do_POST(self) -> None:
        try:
            body = self.rfile.read(min(abs(int(self.headers.get("content-length", 0))), _MAX_BODY))
            self.server.messages.put(Webhook(self.server.secret).verify(body, dict(self.headers)))
        except (WebhookVerificationError, ValueError):
            self.send_response(HTTPStatus.UNAUTHORIZED)
        else:
            self.send_response(HTTPStatus.NO_CONTENT)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass
