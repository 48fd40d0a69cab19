"""The ledger of a running `serve`, as another process sees it."""

import http.client
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Self

import pyarrow as pa

from otel_cpt.errors import StoreError, UsageError
from otel_cpt.observations import Observations
from otel_cpt.pricing import PriceTable
from otel_cpt.processor.rules import Rules
from otel_cpt.store.ledger import Ledger, Statement
from otel_cpt.store.packing import pack, pack_table, unpack_table
from otel_cpt.store.protocol import CONTROL_FILE, dump, framed, load, unframed


class RemoteLedger(Ledger):
    def __init__(self, port: int, token: str) -> None:
        self._port, self._token = port, token
        self._rules: Rules | None = None
        self._prices: PriceTable | None = None

    @classmethod
    def find(cls, directory: Path) -> Self | None:
        """The server that holds the store, if one answers."""
        try:
            ledger = cls(**json.loads((directory / CONTROL_FILE).read_text()))
            ledger.rules()
        except (OSError, ValueError, StoreError):
            return None
        return ledger

    def queries(self, statements: Sequence[Statement]) -> list[pa.Table]:
        return [unpack_table(frame) for frame in self.call("queries", [dump(statements)])]

    def write(self, statements: Sequence[Statement], tables: Mapping[str, pa.Table] | None = None) -> None:
        tables = tables or {}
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

    def call(self, operation: str, frames: Iterable[bytes | pa.Buffer] = ()) -> list[bytes]:
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self._port)) as connection:
                connection.request(
                    "POST", f"/{operation}", framed(frames), {"Authorization": f"Bearer {self._token}"}
                )
                response = connection.getresponse()
                if response.status == 200:
                    return list(unframed(response))
                raise (UsageError if response.status == 400 else StoreError)(response.read().decode())
        except (ConnectionError, EOFError, http.client.HTTPException) as error:
            raise StoreError(f"the `serve` that holds the store stopped answering: {error}") from error
