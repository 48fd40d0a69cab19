"""SQL on the ledger's views, at the pinned prices or at others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import duckdb
import pyarrow as pa

from otel_cpt.pricing import PriceTable
from otel_cpt.processor.tokens import CLASSES
from otel_cpt.store import Ledger, Repricing, Selection, read_attempts, repriced_lines

Row = dict[str, Any]

INPUT_CLASSES, OUTPUT_CLASSES = CLASSES[:3], CLASSES[3:]
TOKEN_CLASSES = INPUT_CLASSES + OUTPUT_CLASSES
PROCESSED = f"({' + '.join(INPUT_CLASSES)})"
OUTPUT = f"({' + '.join(OUTPUT_CLASSES)})"
TOKENS = f"({PROCESSED} + {OUTPUT})"
INPUT_USD = "(fresh_input_usd + cache_read_usd + cache_write_usd)::DOUBLE"

_REPRICED = ("attempts", "costs", "lines", "metered")


@dataclass(frozen=True)
class Views:
    """Queries may read `attempts`, `costs`, `lines` and `metered`, and must name the columns they need."""

    ledger: Ledger
    repricing: Repricing | None = None

    @cached_property
    def reprices(self) -> bool:
        """Whether any figure can differ from the stored one."""
        return self.repricing is not None and self.repricing.changes(self.ledger)

    def prices(self) -> PriceTable:
        return self.repricing.table if self.repricing else self.ledger.prices()

    def rows(self, sql: str, params: Sequence[object] = ()) -> list[Row]:
        rows: list[Row] = self.query(sql, params).to_pylist()
        return rows

    def query(self, sql: str, params: Sequence[object] = (), within: Selection | None = None) -> pa.Table:
        """`within` promises that the query reads no other rows, which spares repricing them."""
        if not (self.repricing and self.reprices):
            return self.ledger.query(sql, params)
        words = set(re.findall(r"\w+", sql))
        with scratch_database() as scratch:
            for view in set(re.findall(r"(?:FROM|JOIN) (\w+)", sql)).intersection(_REPRICED):
                columns = [name for name in self.columns(view) if name in words]
                scratch.register(
                    f"repriced_{view}", self._read(view, columns, within or Selection(), self.repricing)
                )
                exact = [
                    f'"{c}"::DECIMAL(18, 12) AS {c}' if c.endswith("_usd") else f'"{c}"' for c in columns
                ]
                scratch.execute(f"CREATE VIEW {view} AS SELECT {', '.join(exact)} FROM repriced_{view}")
            return scratch.sql(sql, params=list(params)).to_arrow_table()

    def columns(self, view: str) -> list[str]:
        names: list[str] = self.ledger.query(f"FROM {view} LIMIT 0").column_names
        return names

    def _read(self, view: str, columns: list[str], within: Selection, repricing: Repricing) -> pa.Table:
        if view == "attempts":
            return read_attempts(self.ledger, columns, within, repricing)
        return repriced_lines(self.ledger, view, columns, within, repricing)


def scratch_database() -> duckdb.DuckDBPyConnection:
    """An empty database in memory, for SQL on Arrow tables."""
    return duckdb.connect(config={"enable_external_access": False, "temp_directory": ""})


def sums(columns: Sequence[str], factor: str = "") -> str:
    """`sum(a) AS a, ...`. Counts come back as integers and money as decimals."""
    return ", ".join(
        f"sum({name}{factor}){'' if factor or name.endswith('_usd') else '::BIGINT'} AS {name}"
        for name in columns
    )


def money_of(classes: Sequence[str]) -> list[str]:
    return [f"{name}_usd" for name in classes]
