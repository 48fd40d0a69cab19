"""Answers the commands that run while `serve` holds their store. See store/protocol.py."""

import asyncio
import json
import secrets
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager

import pyarrow as pa
from aiohttp import web
from pydantic import SecretStr

from otel_cpt.errors import Error, UsageError
from otel_cpt.pricing import PriceTable
from otel_cpt.processor.rules import Rules
from otel_cpt.server.access import authorized
from otel_cpt.store import Store
from otel_cpt.store.packing import pack_table, unpack, unpack_table
from otel_cpt.store.protocol import CONTROL_FILE, dump, framed, load, unframed

Frames = Iterator[bytes]


def _write(store: Store, frames: Frames) -> None:
    statements, names = load(next(frames))
    store.write(statements, dict(zip(names, map(unpack_table, frames), strict=True)))


OPERATIONS: dict[str, Callable[[Store, Frames], Iterable[bytes | pa.Buffer] | None]] = {
    "queries": lambda store, frames: [pack_table(table) for table in store.queries(load(next(frames)))],
    "write": _write,
    "append": lambda store, frames: store.append(map(unpack, frames)),
    "prices": lambda store, _: [store.prices().dumps()],
    "pin": lambda store, frames: store.pin(PriceTable.loads(next(frames))),
    "rules": lambda store, _: [store.rules().model_dump_json().encode()],
    "rebuild": lambda store, frames: store.rebuild(Rules.model_validate_json(next(frames))),
    "generation": lambda store, _: [dump(store.generation())],
}


@asynccontextmanager
async def controlled(store: Store) -> AsyncIterator[None]:
    token = secrets.token_urlsafe(32)

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        if not authorized(request.headers.get("Authorization"), SecretStr(token)):
            return web.Response(status=401, text="this port is for otel-cpt's own commands")
        return await _answer(store, request)

    runner, file = web.ServerRunner(web.Server(handle, access_log=None)), store.directory / CONTROL_FILE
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


async def _answer(store: Store, request: web.BaseRequest) -> web.StreamResponse:
    if (operation := OPERATIONS.get(request.path.removeprefix("/"))) is None:
        return web.Response(status=404, text="the running `serve` is another version; restart it")
    try:
        # An import is all or nothing, so none of it is stored until all of it has arrived.
        with tempfile.SpooledTemporaryFile(2**24, dir=str(store.directory)) as spool:
            async for chunk in request.content.iter_any():
                spool.write(chunk)
            spool.seek(0)
            frames = await asyncio.to_thread(operation, store, unframed(spool))
    except (Error, OSError) as error:
        return web.Response(status=400 if isinstance(error, UsageError) else 503, text=str(error))
    response = web.StreamResponse()
    await response.prepare(request)
    for piece in framed(frames or ()):
        for start in range(0, len(piece), 2**20):
            await response.write(piece[start : start + 2**20])
    return response
