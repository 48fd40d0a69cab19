"""The one path from a request's bytes to a durable commit, for every transport.

Requests that arrive while a commit is under way are decoded and committed together. A failure is
an InputError, which is permanent, or a StoreError, which the sender should retry.
"""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from otel_cpt.errors import Error, InputError, StoreError, TooLargeError
from otel_cpt.health import Health
from otel_cpt.observations import Observations
from otel_cpt.processor.rules import Rules
from otel_cpt.receiver import limits
from otel_cpt.receiver.allowlist import AllowList
from otel_cpt.receiver.compression import decompress
from otel_cpt.receiver.decode import MAX_REQUEST_BYTES, decode
from otel_cpt.receiver.records import Receipt
from otel_cpt.receiver.wire import Signal
from otel_cpt.server import refusals
from otel_cpt.server.keeper import Keeper
from otel_cpt.server.screening import Screen, without

RETRY_AFTER_S = 1
_GROUP_BYTES = 4 * 2**20
_GATHER_S = 0.012
_MOST_GATHERED = 16

log = logging.getLogger(__name__)


class BusyError(StoreError):
    """The queue is full."""


class SlowError(StoreError):
    """A request took too long to arrive."""


_REASONS: dict[type, str] = {
    TooLargeError: "too_large",
    InputError: "damaged",
    BusyError: "busy",
    SlowError: "slow",
}


@asynccontextmanager
async def within(seconds: float) -> AsyncIterator[None]:
    """Around the reading of one request, so that a stalled sender gives its room back."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise SlowError(f"the request took over {seconds:g} s to arrive; send smaller batches") from None


@dataclass
class _Request:
    signal: Signal
    body: bytes
    json: bool
    encoding: str | None
    reply: asyncio.Future[Receipt]
    outcome: Receipt | Error | None = None


class Room:
    """One request's share of the queue."""

    def __init__(self, health: Health, limit: int) -> None:
        self._health, self._limit = health, limit
        self.size = 0

    def expect(self, size: int) -> None:
        """Refuse now what would be refused once this much more had been read."""
        if self.size + size > MAX_REQUEST_BYTES:
            raise TooLargeError(f"the request is over {MAX_REQUEST_BYTES >> 20} MiB")
        # A request that is alone always fits, or it would be retried for ever.
        if self._health.queued_bytes + size > self._limit and self._health.queued_bytes > self.size:
            raise BusyError("the queue is full; send it again shortly")

    def grow(self, size: int) -> None:
        self.expect(size)
        self.size += size
        self._health.queued_bytes += size


class Intake:
    def __init__(
        self,
        keeper: Keeper,
        configured: Rules,
        health: Health,
        queue_bytes: int,
        screen: Screen | None = None,
    ) -> None:
        """Values are kept for the `configured` rules too, so that a later rebuild can use them."""
        self._keeper, self._configured, self._health, self._queue_bytes = (
            keeper,
            configured,
            health,
            queue_bytes,
        )
        self._allowed = AllowList(keeper.store.rules(), configured)
        self._screen = screen or Screen()
        self._waiting: deque[_Request] = deque()
        self._arrived = threading.Condition()
        self._expected = 1
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="intake", daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._arrived:
            self._closing = True
            self._arrived.notify()
        self._thread.join()

    @contextmanager
    def admitting(self) -> Iterator[Room]:
        """Around one request, on the event loop. Counts its refusal."""
        room = Room(self._health, self._queue_bytes)
        try:
            yield room
        except Error as error:
            refusals.refuse(self._health, _REASONS.get(type(error), "storage"), error)
            raise
        finally:
            self._health.queued_bytes -= room.size

    async def submit(
        self, signal: Signal, body: bytes, json: bool = False, encoding: str | None = None
    ) -> Receipt:
        """Returns once the request is durable."""
        request = _Request(signal, body, json, encoding, asyncio.get_running_loop().create_future())
        with self._arrived:
            self._waiting.append(request)
            if len(self._waiting) >= self._expected:
                self._arrived.notify()
        receipt = await request.reply
        refusals.acknowledge(self._health, signal, receipt)
        return receipt

    def _work(self) -> None:
        senders = 1
        while True:
            with self._arrived:
                self._arrived.wait_for(lambda: self._waiting or self._closing)
                # Senders that were just answered are about to send again, and one group costs less than two.
                self._expected = senders
                self._arrived.wait_for(lambda: len(self._waiting) >= self._expected, _GATHER_S)
                self._expected = 1
            if not self._waiting:
                return
            self._keeper.wait_for_room()
            group: list[_Request] = []
            try:
                self._take(group)
                self._keeper.accept(self._decode(group))
            except Exception as error:
                if not isinstance(error, StoreError):
                    log.exception("a request could not be stored")
                    error = StoreError("the request could not be stored; see the server's log")
                for request in group:
                    request.outcome = request.outcome if isinstance(request.outcome, Error) else error
            senders = min(len(group) + len(self._waiting), _MOST_GATHERED)
            if group and not (loop := group[0].reply.get_loop()).is_closed():
                loop.call_soon_threadsafe(_reply, group)

    def _take(self, group: list[_Request]) -> None:
        size = 0
        while self._waiting and size < _GROUP_BYTES:
            request = self._waiting.popleft()
            # A sender that has given up will send it again, and its room in the queue is already free.
            if request.reply.cancelled():
                continue
            group.append(request)
            try:
                request.body = decompress(request.body, request.encoding, MAX_REQUEST_BYTES)
                limits.check(request.signal, request.body, json=request.json)
                size += len(request.body)
            except InputError as error:
                request.body, request.outcome = b"", error

    def _decode(self, group: list[_Request]) -> Observations:
        if self._allowed.reader.rules is not (pinned := self._keeper.store.rules()):
            self._allowed = AllowList(pinned, self._configured)
        alike: dict[tuple[Signal, bool], list[_Request]] = {}
        for request in group:
            if request.outcome is None:
                alike.setdefault((request.signal, request.json), []).append(request)
        return Observations.concat(
            found for requests in alike.values() for found in self._decode_alike(requests)
        )

    def _decode_alike(self, requests: list[_Request]) -> Iterator[Observations]:
        first = requests[0]
        try:
            decoded = decode(
                first.signal, [request.body for request in requests], self._allowed, json=first.json
            )
        except Exception as error:
            if len(requests) > 1:
                yield from self._decode_alike(requests[: len(requests) // 2])
                yield from self._decode_alike(requests[len(requests) // 2 :])
            elif isinstance(error, InputError):
                first.outcome = error
            else:
                # The message is left out, since it could quote the request.
                log.error("decoding a %s request failed with %s", first.signal, type(error).__name__)
                first.outcome = StoreError("the request could not be decoded; see the server's log")
            return
        faults = self._screen.faults(decoded.observations)
        if faults and len(requests) > 1:
            # Observations do not tell which request brought them.
            for request in requests:
                yield from self._decode_alike([request])
            return
        for request, receipt in zip(requests, decoded.receipts, strict=True):
            request.outcome = receipt
        yield without(decoded.observations, faults, decoded.receipts[0]) if faults else decoded.observations


def _reply(group: list[_Request]) -> None:
    for request in group:
        request.body = b""
        if request.reply.done():
            continue
        if isinstance(request.outcome, Receipt):
            request.reply.set_result(request.outcome)
        elif request.outcome:
            request.reply.set_exception(type(request.outcome)(str(request.outcome)))
