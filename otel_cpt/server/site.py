"""Everything on the HTTP port: OTLP, health checks, metrics and pages, each behind its own guard."""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from otel_cpt.config import Config
from otel_cpt.dashboards.metrics import CONTENT_TYPE, Metrics
from otel_cpt.errors import UsageError
from otel_cpt.health import DERIVATION, Health
from otel_cpt.server import otlp_http, refusals
from otel_cpt.server.access import Address, authorized, from_another_site
from otel_cpt.server.intake import Intake
from otel_cpt.server.settings import ServerSettings
from otel_cpt.store import Store
from otel_cpt.web import routes as page_routes

_PROBES = ("/healthz", "/readyz")
DRAIN_S = 20
_IDLE_S = 120
"""Longer than exporters keep an unused connection, so that they are the ones to close it."""


@asynccontextmanager
async def serving(
    store: Store, intake: Intake, address: Address, config: Config, health: Health
) -> AsyncIterator[Address]:
    metrics = Metrics(store, config.publish, health)

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        if health.storage_error:
            return web.Response(status=503, text="the store cannot be written\n")
        # Other telemetry is still taken, so this must not turn senders away.
        note = (
            ", but some telemetry could not be derived; see the log"
            if DERIVATION in health.failing_jobs
            else ""
        )
        return web.Response(text=f"ok{note}\n")

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(
            body=await asyncio.to_thread(metrics.render), headers={"Content-Type": CONTENT_TYPE}
        )

    drain = _Drain()
    app = web.Application(middlewares=[_guard(config.server, health), drain.middleware])
    app.add_routes([web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", scrape)])
    app.add_routes(otlp_http.routes(intake, config.server.receive_timeout_s))
    if store.durable:  # A receiver for a lake has no figures to show.
        app.add_routes(page_routes(store))
    runner = web.AppRunner(
        app,
        access_log=None,
        auto_decompress=False,
        read_bufsize=2**18,
        shutdown_timeout=1,
        keepalive_timeout=_IDLE_S,
    )
    await runner.setup()
    try:
        site = web.TCPSite(runner, address.host, address.port, ssl_context=_tls(config.server), backlog=1024)
        try:
            await site.start()
        except OSError as error:
            raise UsageError(
                f"cannot listen on {address} for HTTP ({error.strerror}); choose another with --http"
            ) from error
        yield Address(address.host, runner.addresses[0][1])
    finally:
        await drain.finish()
        await runner.cleanup()
        await asyncio.to_thread(metrics.close)


class _Drain:
    """Lets the requests under way arrive and be answered. aiohttp's own shutdown stops reading them."""

    def __init__(self) -> None:
        self._under_way, self._stopping = 0, False

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if self._stopping and request.path != "/healthz":
            return otlp_http.refusal(request, 503, "the server is stopping")
        self._under_way += 1
        try:
            return await handler(request)
        finally:
            self._under_way -= 1

    async def finish(self) -> None:
        self._stopping, deadline = True, time.monotonic() + DRAIN_S
        while self._under_way and time.monotonic() < deadline:
            await asyncio.sleep(0.02)


def _guard(settings: ServerSettings, health: Health) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in _PROBES:
            return await handler(request)
        sending = request.path in otlp_http.PATHS
        token = settings.send_token if sending else settings.read_token
        if from_another_site(request.host, request.headers.get("Origin"), token):
            status, cause = (
                403,
                "other sites' pages and host names are refused; use localhost, or set a token",
            )
        elif not authorized(request.headers.get("Authorization"), token):
            status, cause = (
                401,
                f"send the header Authorization: Bearer {'SEND' if sending else 'READ'}_TOKEN",
            )
        else:
            return await handler(request)
        refusals.refuse(health, "unauthorized", cause)
        if sending:
            return otlp_http.refusal(request, status, cause)
        return web.Response(status=status, text=cause, headers={"WWW-Authenticate": 'Basic realm="otel-cpt"'})

    return guard


def _tls(settings: ServerSettings) -> ssl.SSLContext | None:
    if not settings.tls_cert:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key)
    except OSError as error:
        raise UsageError(
            f"{settings.tls_cert} and {settings.tls_key} are no TLS certificate and key: {error}"
        ) from error
    return context
