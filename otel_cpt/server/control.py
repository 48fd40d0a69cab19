"""Answers the commands that run while `serve` holds their store. See store/protocol.py."""

import asyncio
import json
import secrets
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import asdict, dataclass
from typing import IO

import pyarrow as pa
from aiohttp import web
from pydantic import SecretStr

from otel_cpt import housekeeping
from otel_cpt.config import Config
from otel_cpt.errors import Error
from otel_cpt.jobs import Pause
from otel_cpt.pricing import PriceTable
from otel_cpt.processor.rules import Rules
from otel_cpt.server.access import authorized
from otel_cpt.server.queries import BoundedQueries
from otel_cpt.store import Store
from otel_cpt.store.deletion import Target
from otel_cpt.store.packing import pack_table, unpack, unpack_table
from otel_cpt.store.protocol import CONTROL_FILE, STATUSES, dump, framed, load, unframed

Frames = Iterator[bytes]
Answer = Iterable[bytes | pa.Buffer] | None


@dataclass
class _Call:
    store: Store
    config: Config
    without_jobs: Pause
    frames: Frames
    queries: BoundedQueries


def _write(call: _Call) -> None:
    statements, names = load(next(call.frames))
    call.store.write(statements, dict(zip(names, map(unpack_table, call.frames), strict=True)))


def _delete(call: _Call) -> Answer:
    target = Target(**load(next(call.frames)))
    # A job under way could write back what it had read of the target.
    with call.without_jobs():
        return [dump(asdict(housekeeping.delete(call.store, target, call.config.publish)))]


OPERATIONS: dict[str, Callable[[_Call], Answer]] = {
    "queries": lambda call: call.queries.run(load(next(call.frames))),
    "write": _write,
    "append": lambda call: call.store.append(map(unpack, call.frames)),
    "prices": lambda call: [call.store.prices().dumps()],
    "pin": lambda call: call.store.pin(PriceTable.loads(next(call.frames))),
    "rules": lambda call: [call.store.rules().model_dump_json().encode()],
    "rebuild": lambda call: call.store.rebuild(Rules.model_validate_json(next(call.frames))),
    "generation": lambda call: [dump(call.store.generation())],
    "contents": lambda call: (pack_table(rows) for rows in call.store.contents()),
    "delete": _delete,
}


@asynccontextmanager
async def controlled(store: Store, config: Config, without_jobs: Pause) -> AsyncIterator[None]:
    token = secrets.token_urlsafe(32)

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        if not authorized(request.headers.get("Authorization"), SecretStr(token)):
            return web.Response(status=401, text="this port is for otel-cpt's own commands")
        if (operation := OPERATIONS.get(request.path.removeprefix("/"))) is None:
            return web.Response(status=404, text="the running `serve` is another version; restart it")
        with ExitStack() as stack:

            def spool() -> IO[bytes]:
                return stack.enter_context(tempfile.SpooledTemporaryFile(2**24, dir=str(store.directory)))

            queries = BoundedQueries(store, config.server, spool())
            call = _Call(store, config, without_jobs, unframed(received := spool()), queries)
            try:
                # An import is all or nothing, so none of it is stored until all of it has arrived.
                async for chunk in request.content.iter_any():
                    received.write(chunk)
                received.seek(0)
                answer = await _watched(request, operation, call)
            except (Error, OSError) as error:
                return web.Response(status=STATUSES.get(type(error), 503), text=str(error))
            return await _respond(request, answer)

    runner, file = (
        web.ServerRunner(web.Server(handle, access_log=None), shutdown_timeout=5),
        store.directory / CONTROL_FILE,
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        file.unlink(missing_ok=True)
        file.touch(mode=0o600)
        file.write_text(json.dumps({"port": runner.addresses[0][1], "token": token}))
        yield
    finally:
        file.unlink(missing_ok=True)
        await runner.cleanup()


async def _watched(request: web.BaseRequest, operation: Callable[[_Call], Answer], call: _Call) -> Answer:
    work = asyncio.ensure_future(asyncio.to_thread(operation, call))
    try:
        while not (await asyncio.wait([work], timeout=0.1))[0]:
            call.queries.watch(abandoned=request.transport is None)
    finally:
        # When the server stops, this handler is cancelled and its query must not live on.
        call.queries.watch(abandoned=True)
    return work.result()


async def _respond(request: web.BaseRequest, answer: Answer) -> web.StreamResponse:
    """A failure on the way breaks the connection, so a part never passes for the whole."""
    response, pieces = web.StreamResponse(), framed(answer or ())
    await response.prepare(request)
    try:
        while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
            for start in range(0, len(piece), 2**20):
                await response.write(piece[start : start + 2**20])
    except ConnectionError:
        pass
    finally:
        if close := getattr(answer, "close", None):
            close()
    return response
