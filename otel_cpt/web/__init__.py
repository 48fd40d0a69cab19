"""The web page and its JSON API, served by `serve` or written as one file."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiohttp.web import RouteDef

    from otel_cpt.store import Ledger


def routes(ledger: Ledger) -> list[RouteDef]:
    # Imported here, because writing the file needs no HTTP server.
    from otel_cpt.web.serving import Site

    return Site(ledger).routes()
