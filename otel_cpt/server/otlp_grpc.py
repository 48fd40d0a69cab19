"""OTLP over gRPC: https://opentelemetry.io/docs/specs/otlp/#otlpgrpc"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import grpc
from google.rpc import code_pb2, error_details_pb2, status_pb2

from otel_cpt.errors import InputError, StoreError, TooLargeError, UsageError
from otel_cpt.health import Health
from otel_cpt.receiver.decode import MAX_REQUEST_BYTES
from otel_cpt.receiver.wire import Signal
from otel_cpt.server import refusals
from otel_cpt.server.access import Address, authorized
from otel_cpt.server.intake import RETRY_AFTER_S, Intake, Room, within
from otel_cpt.server.replies import success
from otel_cpt.server.settings import ServerSettings

_SERVICES: dict[Signal, str] = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "metrics": "opentelemetry.proto.collector.metrics.v1.MetricsService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
}
_OPTIONS = {
    "grpc.max_receive_message_length": MAX_REQUEST_BYTES,
    "grpc.so_reuseport": 0,
    "grpc.max_concurrent_streams": 128,
    "grpc.max_connection_idle_ms": 600_000,
    # Probing widens every stream's window, so that requests would pile up before they are let in.
    "grpc.http2.bdp_probe": 0,
    "grpc.http2.lookahead_bytes": 2**18,
}
_READS_AT_ONCE = 4
_TURN_S = 1


class _Turns:
    """A message's size is known only once it has been read, so only a few are read at once."""

    def __init__(self) -> None:
        self._free = asyncio.Semaphore(_READS_AT_ONCE)

    async def read(self, context: Any, room: Room) -> bytes:
        room.expect(1)
        async with self._free:
            room.expect(1)
            reading = asyncio.ensure_future(context.read())
            try:
                # A slow sender goes on outside its turn, so that it holds up nobody else.
                await asyncio.wait([reading], timeout=_TURN_S)
            except asyncio.CancelledError:
                reading.cancel()
                raise
        if not isinstance(body := await reading, bytes):
            raise InputError("the call has no request")
        room.grow(len(body))
        return body


async def start(
    intake: Intake, address: Address, settings: ServerSettings, health: Health
) -> tuple[grpc.aio.Server, Address]:
    server, turns = grpc.aio.server(options=list(_OPTIONS.items())), _Turns()
    for signal, service in _SERVICES.items():
        # A stream is the same on the wire, and its request is read only once it has been let in.
        export: Any = grpc.stream_unary_rpc_method_handler(_exporter(intake, turns, signal, settings, health))
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, {"Export": export})])
    try:
        if settings.tls_key and settings.tls_cert:
            pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
            port = server.add_secure_port(str(address), grpc.ssl_server_credentials([pair]))
        else:
            port = server.add_insecure_port(str(address))
    except RuntimeError as error:
        raise UsageError(
            f"cannot listen on {address} for gRPC: the port is in use or the address is not this machine's; "
            "choose another with --grpc"
        ) from error
    await server.start()
    return server, Address(address.host, port)


def _exporter(
    intake: Intake, turns: _Turns, signal: Signal, settings: ServerSettings, health: Health
) -> Callable[..., Any]:
    async def export(_: AsyncIterator[bytes], context: Any) -> bytes:
        token = settings.send_token
        if token and not authorized(dict(context.invocation_metadata()).get("authorization"), token):
            refusals.refuse(health, "unauthorized", "a gRPC call without the send token")
            await context.abort(
                grpc.StatusCode.UNAUTHENTICATED, "send the header authorization: Bearer SEND_TOKEN"
            )
        try:
            with intake.admitting() as room:
                async with within(settings.receive_timeout_s):
                    body = await turns.read(context, room)
                receipt = await intake.submit(signal, body)
        except InputError as error:
            too_large = isinstance(error, TooLargeError)
            await context.abort(
                grpc.StatusCode.RESOURCE_EXHAUSTED if too_large else grpc.StatusCode.INVALID_ARGUMENT,
                str(error),
            )
        except StoreError as error:
            await _ask_to_retry(context, str(error))
        return success(signal, receipt).SerializeToString()

    return export


def _ask_to_retry(context: Any, cause: str) -> Awaitable[None]:
    retry = error_details_pb2.RetryInfo(retry_delay={"seconds": RETRY_AFTER_S})
    status = status_pb2.Status(code=code_pb2.UNAVAILABLE, message=cause)
    status.details.add().Pack(retry)
    # The Collector reads the standard trailer; the Python exporters read only the second.
    trailers = (
        ("grpc-status-details-bin", status.SerializeToString()),
        ("google.rpc.retryinfo-bin", retry.SerializeToString()),
    )
    aborting: Awaitable[None] = context.abort(grpc.StatusCode.UNAVAILABLE, cause, trailers)
    return aborting
