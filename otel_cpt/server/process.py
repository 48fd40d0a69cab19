"""Starting and stopping the server's parts in the right order."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    closing,
    contextmanager,
)
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from otel_cpt import dashboards, housekeeping
from otel_cpt.alerting import outbox, schedule
from otel_cpt.config import Config
from otel_cpt.errors import StoreError
from otel_cpt.health import Health
from otel_cpt.jobs import Pause, scheduled
from otel_cpt.server import otlp_grpc, site
from otel_cpt.server.access import Address, require_tokens
from otel_cpt.server.control import controlled
from otel_cpt.server.intake import Intake
from otel_cpt.server.keeper import Keeper, Outlet
from otel_cpt.server.screening import Screen
from otel_cpt.store import Store, temporary_ledger
from otel_cpt.store.opening import reach

T = TypeVar("T")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Server:
    grpc: str
    """HOST:PORT, as bound."""
    http: str
    store: Store
    health: Health


@contextmanager
def running(
    data: Path | None,
    config: Config | None = None,
    grpc: str = "127.0.0.1:0",
    http: str = "127.0.0.1:0",
    *,
    jobs: bool = True,
    lake: Outlet | None = None,
) -> Iterator[Server]:
    """A server on threads of its own. On leaving, it answers the requests under way and settles them.

    With a `lake`, telemetry goes there. Only then may `data` be None, for a receiver that keeps nothing.
    """
    config, health = config or Config(), Health()
    addresses = Address.parse(grpc), Address.parse(http)
    require_tokens(config.server, *addresses)
    with ExitStack() as stack:
        store = stack.enter_context(
            closing(_hold(Path(data), config)) if data else temporary_ledger(config.rules())
        )
        work = [
            *schedule.jobs(store, config.alerts, config.hooks),
            *outbox.jobs(store, config.hooks),
            *dashboards.jobs(store, store.directory, config.publish, health),
            *housekeeping.retention_jobs(store, config.server.retention_days),
        ]
        keeper = stack.enter_context(closing(Keeper(store, health, lake)))
        screen = Screen(lambda: store.horizon_ns)
        intake = stack.enter_context(
            closing(Intake(keeper, config.rules(), health, config.server.queue_mb << 20, screen))
        )
        pause = stack.enter_context(scheduled(work if jobs and data else (), health))
        on_grpc, on_http = stack.enter_context(
            _on_a_loop(_listening(store, intake, *addresses, config, health, pause))
        )
        yield Server(str(on_grpc), str(on_http), store, health)


def _hold(data: Path, config: Config) -> Store:
    rules = config.rules()
    store = reach(data, create=True, rules=rules, memory_mb=config.server.memory_mb)
    if not isinstance(store, Store):
        raise StoreError(f"another `otel-cpt serve` is running on {data}; stop it, or choose another --data")
    if store.rules() != rules:
        if store.generation():
            log.warning(
                "the store keeps its pinned dialects and mappings, which differ from the configured ones; "
                "`otel-cpt rebuild` applies these to new data and to history"
            )
        else:
            store.rebuild(rules)
    return store


@asynccontextmanager
async def _listening(
    store: Store, intake: Intake, grpc: Address, http: Address, config: Config, health: Health, pause: Pause
) -> AsyncIterator[tuple[Address, Address]]:
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(controlled(store, config, pause))
        http = await stack.enter_async_context(site.serving(store, intake, http, config, health))
        server, grpc = await otlp_grpc.start(intake, grpc, config.server, health)
        stack.push_async_callback(server.stop, site.DRAIN_S)
        yield grpc, http


@contextmanager
def _on_a_loop(context: AbstractAsyncContextManager[T]) -> Iterator[T]:
    """Hold an asynchronous context open on an event loop in another thread."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="network", daemon=True)
    thread.start()
    try:
        entered = asyncio.run_coroutine_threadsafe(context.__aenter__(), loop).result()
        try:
            yield entered
        finally:
            asyncio.run_coroutine_threadsafe(context.__aexit__(None, None, None), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(_wind_down(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _wind_down() -> None:
    """Connections can still be open, to senders that never finished a request."""
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    await asyncio.get_running_loop().shutdown_default_executor()
