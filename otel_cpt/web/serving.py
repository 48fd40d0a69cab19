"""The page and the API over HTTP. Answers are computed off the event loop, a few at a time."""

import asyncio
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache, lru_cache

from aiohttp import web

from otel_cpt.cli.output import to_json
from otel_cpt.errors import Error, StoreError, UsageError
from otel_cpt.store import Ledger
from otel_cpt.web.page import page

AT_ONCE = 3
MAX_WAITING = 64
REUSE_S = 30
"""An answer also depends on the clock and on audit ratings, which the ledger's generation does not follow."""

_LIVE = ("alerts",)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

Params = tuple[tuple[str, str], ...]


class Site:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._page = cache(page)
        self._remembered = lru_cache(64)(lambda name, params, _version: self._compute(name, params))
        self._workers = asyncio.Semaphore(AT_ONCE)
        self._waiting = 0

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/", self._home), web.get("/api/{name}", self._api)]

    async def _home(self, _: web.Request) -> web.Response:
        home = await asyncio.to_thread(self._page)
        policy = {"Content-Security-Policy": f"{home.policy}; frame-ancestors 'none'"}
        return web.Response(text=home.html, content_type="text/html", headers=_HEADERS | policy)

    async def _api(self, request: web.Request) -> web.Response:
        if request.headers.get("Sec-Fetch-Dest") not in (None, "empty", "document"):
            # As an image or a script, another site could ask with no Origin, and keep the server busy.
            return _refusal(403, "the API cannot be embedded in a page")
        if self._waiting >= MAX_WAITING:
            return _refusal(503, "too many requests are waiting; try again shortly", {"Retry-After": "1"})
        self._waiting += 1
        try:
            async with self._workers:
                if request.transport is None:
                    return _refusal(408, "the client has gone")
                params = tuple(sorted(request.query.items()))
                body = await asyncio.to_thread(self._answer, request.match_info["name"], params)
        except Error as error:
            status = 400 if isinstance(error, UsageError) else 503 if isinstance(error, StoreError) else 404
            return _refusal(status, str(error))
        finally:
            self._waiting -= 1
        return web.json_response(text=body, headers=_HEADERS)

    def _answer(self, name: str, params: Params) -> str:
        if name in _LIVE:
            return self._compute(name, params)
        return self._remembered(name, params, (self._ledger.generation(), time.monotonic() // REUSE_S))

    def _compute(self, name: str, params: Params) -> str:
        # Imported at the first request, so that `serve` is ready sooner.
        from otel_cpt.reports.report import Request
        from otel_cpt.store.views import Views
        from otel_cpt.web.api import answer

        return to_json(answer(name, params, Views(self._ledger), Request(), datetime.now(UTC)), indent=None)


def _refusal(status: int, cause: str, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.json_response({"error": cause}, status=status, headers={**_HEADERS, **(headers or {})})
