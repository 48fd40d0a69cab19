"""One loopback port for both OTLP transports.

OTEL_EXPORTER_OTLP_ENDPOINT names one port, and a program that builds a gRPC or an HTTP exporter
in code uses it whatever OTEL_EXPORTER_OTLP_PROTOCOL says.
"""

import selectors
import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

QUIET_S = 0.3
OPEN_QUIET_S = 2.0
"""A connection that is still open belongs to a process that may have a batch yet to send."""
MAX_WAIT_S = 15.0

_HTTP2 = b"PR"
"""HTTP/2, and so gRPC, opens with `PRI *`."""


class SharedPort(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, grpc: str, http: str) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.grpc, self.http = grpc, http
        self.endpoint = f"http://127.0.0.1:{self.server_address[1]}"
        self.connections: set[socket.socket] = set()
        self.active_at = 0.0

    def wait_until_quiet(self) -> bool:
        """Wait for what the command's own children are still sending. False if they never stop."""
        start = time.monotonic()
        while (now := time.monotonic()) - start < MAX_WAIT_S:
            if now - max(start, self.active_at) >= (OPEN_QUIET_S if self.connections else QUIET_S):
                return True
            time.sleep(0.02)
        return False


@contextmanager
def shared_port(grpc: str, http: str) -> Iterator[SharedPort]:
    with SharedPort(grpc, http) as port:
        threading.Thread(target=port.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield port
        finally:
            port.shutdown()


class _Relay(socketserver.BaseRequestHandler):
    server: SharedPort

    def handle(self) -> None:
        client: socket.socket = self.request
        self.server.connections.add(client)
        try:
            with suppress(OSError):
                opening = client.recv(len(_HTTP2), socket.MSG_WAITALL)
                host, _, port = (self.server.grpc if opening == _HTTP2 else self.server.http).rpartition(":")
                with socket.create_connection((host, int(port))) as receiver:
                    receiver.sendall(opening)
                    self._relay({client: receiver, receiver: client}, receiver)
        finally:
            self.server.connections.discard(client)

    def _relay(self, peers: dict[socket.socket, socket.socket], receiver: socket.socket) -> None:
        with selectors.DefaultSelector() as selector:
            for side in peers:
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(side, selectors.EVENT_READ, side)
            while True:
                for key, _ in selector.select():
                    source = key.data
                    self.server.active_at = time.monotonic()
                    if data := source.recv(1 << 16):
                        peers[source].sendall(data)
                    elif source is receiver:
                        return
                    else:
                        selector.unregister(source)
                        receiver.shutdown(socket.SHUT_WR)
