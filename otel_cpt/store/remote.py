"""The ledger of a running `serve`, as another process sees it."""

import http.client
import itertools
import json
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from otel_cpt.errors import StoreError
from otel_cpt.observations import Observations
from otel_cpt.pricing import PriceTable
from otel_cpt.processor.rules import Rules
from otel_cpt.store.ledger import Ledger, Results, Statement
from otel_cpt.store.packing import pack, pack_table, unpack_table
from otel_cpt.store.protocol import CONTROL_FILE, ERRORS, dump, framed, load, unframed


class RemoteLedger(Ledger):
    def __init__(self, port: int, token: str) -> None:
        self._port, self._token = port, token
        self._timeout_s: float | None = None
        self._rules: Rules | None = None
        self._prices: PriceTable | None = None

    @classmethod
    def find(cls, directory: Path) -> Self | None:
        """The server that holds the store, if one answers."""
        try:
            ledger = cls(**json.loads((directory / CONTROL_FILE).read_text()))
            # After a crash the port may be another program's, which need not answer.
            ledger._timeout_s = 10
            ledger.rules()
            ledger._timeout_s = None
        except (OSError, ValueError, StoreError):
            return None
        return ledger

    @contextmanager
    def streams(self, statements: Sequence[Statement]) -> Iterator[Results]:
        with closing(self._stream("queries", [dump(statements)])) as frames:
            yield (map(unpack_table, some) for has_rows, some in itertools.groupby(frames, bool) if has_rows)

    def write(self, statements: Sequence[Statement], tables: Mapping[str, pa.Table] | None = None) -> None:
        tables, self._rules, self._prices = tables or {}, None, None  # `settle` pins them by writing.
        self.call("write", [dump([statements, list(tables)]), *map(pack_table, tables.values())])

    def append(self, batches: Iterable[Observations]) -> None:
        self.call("append", map(pack, batches))

    def prices(self) -> PriceTable:
        self._prices = self._prices or PriceTable.loads(self.call("prices")[0])
        return self._prices

    def pin(self, table: PriceTable) -> None:
        self.call("pin", [table.dumps()])
        self._prices = table

    def rules(self) -> Rules:
        self._rules = self._rules or Rules.model_validate_json(self.call("rules")[0])
        return self._rules

    def rebuild(self, rules: Rules) -> None:
        self.call("rebuild", [rules.model_dump_json().encode()])
        self._rules = rules

    def generation(self) -> int:
        return int(load(self.call("generation")[0]))

    def contents(self) -> Iterator[pa.Table]:
        return map(unpack_table, self._stream("contents"))

    def delete(self, labels: Mapping[str, str | None]) -> dict[str, Any]:
        deleted: dict[str, Any] = load(self.call("delete", [dump(labels)])[0])
        return deleted

    def call(self, operation: str, frames: Iterable[bytes | pa.Buffer] = ()) -> list[bytes]:
        return list(self._stream(operation, frames))

    def _stream(self, operation: str, frames: Iterable[bytes | pa.Buffer] = ()) -> Generator[bytes]:
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self._port, self._timeout_s)) as connection:
                connection.request(
                    "POST", f"/{operation}", framed(frames), {"Authorization": f"Bearer {self._token}"}
                )
                response = connection.getresponse()
                if response.status != 200:
                    raise ERRORS.get(response.status, StoreError)(response.read().decode(errors="replace"))
                yield from unframed(response)
        except (ConnectionError, EOFError, http.client.HTTPException) as error:
            raise StoreError(f"the `serve` that holds the store stopped answering: {error}") from error
