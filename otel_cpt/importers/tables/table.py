"""A table's columns as typed arrays, with errors that name the file, line and cause."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC
from enum import Enum, auto
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.errors import InputError
from otel_cpt.importers.choices import Notation
from otel_cpt.importers.tables import numbers, times
from otel_cpt.importers.tables.cells import BadCell, blank_where, refuse, to_text, to_value
from otel_cpt.importers.tables.header import Header, squash
from otel_cpt.importers.tables.sources import Source, open_source


class Kind(Enum):
    TEXT = auto()  # string, trimmed
    KEYWORD = auto()  # string, in lower case; n/a and the like are null
    NUMBER = auto()  # float64
    MONEY = auto()  # float64 US dollars, with or without $ or USD
    COUNT = auto()  # int64, never negative
    TIME = auto()  # timestamp[us] in UTC
    RAW = auto()  # as stored: nested in Parquet, JSON text in JSON


class Rows:
    """A batch of rows. An empty cell, and every cell of a column that the table lacks, is null."""

    def __init__(self, table: "Table", index: pa.Array, cells: dict[str, pa.Array]) -> None:
        self.index = index
        """Each row's place in the table, for `Table.error`."""
        self.cells = cells
        """The cells before parsing."""
        self.columns: dict[str, pa.Array] = {}
        self._table = table

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, name: str) -> pa.Array:
        return self.columns[name]

    def reject(self, bad: pa.Array, cause: str, column: str | None = None) -> None:
        """Raise for the first row at which `bad` is true, quoting its cell in `column`."""
        if (row := pc.index(bad, True).as_py()) >= 0:
            raise self.error(row, cause, column)

    def error(self, row: int, cause: str, column: str | None = None) -> InputError:
        if column:
            cell = self.cells[column][row]
            # Python's own times end with the year 9999.
            text = cell.cast(pa.string()) if pa.types.is_temporal(cell.type) else cell
            cause = f"{column} {str(text.as_py())[:60]!r} {cause}"
        return self._table.error(self.index[row].as_py(), cause)


class Table:
    def __init__(self, path: Path, source: Source, notation: Notation) -> None:
        self.path, self.header = path, source.header
        self._source, self._notation = source, notation
        self._shown: dict[tuple[str, ...], set[str]] = {}

    def read(self, kinds: Mapping[str, Kind]) -> Iterator[Rows]:
        """The named columns, without the rows that are empty in all of them."""
        done = 0
        for cells in self._cells(kinds):
            filled = np.logical_or.reduce([np.asarray(column.is_valid()) for column in cells.values()])
            index = pa.array(done + np.flatnonzero(filled))
            done += len(filled)
            if len(index) < len(filled):
                cells = {name: column.filter(filled) for name, column in cells.items()}
            rows = Rows(self, index, dict.fromkeys(kinds, pa.nulls(len(index), pa.string())) | cells)
            for name in kinds:
                try:
                    rows.columns[name] = self._parse(rows.cells[name], name, kinds)
                except BadCell as bad:
                    raise rows.error(bad.row, str(bad), name) from None
            if rows:
                yield rows

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}, {self._source.locate(row)}: {cause}")

    def _cells(self, kinds: Mapping[str, Kind]) -> Iterator[dict[str, pa.Array]]:
        names = [name for name in kinds if name in self.header]
        for name in names:
            if len(self.header.positions(name)) > 1:
                raise InputError(f"{self.path}: more than one column is called {name}")
        if not names:
            return
        with _reading(self.path):
            for batch in self._source.batches([self.header.positions(name)[0] for name in names]):
                yield {
                    name: cells if _is_ready(cells.type, kinds[name]) else to_text(cells)
                    for name, cells in zip(names, batch, strict=True)
                }

    def _parse(self, cells: pa.Array, name: str, kinds: Mapping[str, Kind]) -> pa.Array:
        kind = kinds[name]
        if kind in (Kind.TEXT, Kind.RAW):
            return cells
        if kind is Kind.KEYWORD:
            return to_value(cells)
        if kind is Kind.TIME:
            zone = UTC if squash(name).endswith("utc") else self._notation.timezone
            return times.to_times(cells, zone, lambda: self._date_order(kinds))
        if pa.types.is_string(cells.type):
            cells = numbers.to_numbers(
                cells, lambda seen: self._decimal(seen, name, kinds), money=kind is Kind.MONEY
            )
        values = cells.cast(pa.float64(), safe=False)
        values = blank_where(pc.is_nan(values), values)
        refuse(pc.is_inf(values), "is not a finite number")
        if kind is not Kind.COUNT:
            return values
        refuse(pc.not_equal(values, pc.abs(pc.floor(values))), "is not a whole number of zero or more")
        refuse(pc.greater(values, 1e15), "is too large")
        return values.cast(pa.int64())

    def _decimal(self, seen: str, name: str, kinds: Mapping[str, Kind]) -> str | None:
        if self._notation.decimal:
            return self._notation.decimal
        numeric = [other for other in kinds if kinds[other] in (Kind.NUMBER, Kind.MONEY, Kind.COUNT)]
        shown = self._evidence([name], numbers.marks_shown) or self._evidence(numeric, numbers.marks_shown)
        if shown:
            return _only(shown)
        if seen == ",":
            return "." if kinds[name] is Kind.COUNT else None
        return self._source.decimal

    def _date_order(self, kinds: Mapping[str, Kind]) -> str | None:
        dated = [other for other in kinds if kinds[other] is Kind.TIME]
        return self._notation.date_order or _only(self._evidence(dated, times.orders_shown))

    def _evidence(self, names: list[str], shown_by: Callable[[pa.Array], set[str]]) -> set[str]:
        """What these columns prove about their notation, reading ahead as far as needed."""
        if (key := tuple(names)) not in self._shown:
            shown: set[str] = set()
            for cells in self._cells(dict.fromkeys(names, Kind.TEXT)):
                if shown := shown.union(*map(shown_by, cells.values())):
                    break
            self._shown[key] = shown
        return self._shown[key]


def open_table(path: Path, is_header: Callable[[Header], bool], notation: Notation | None = None) -> Table:
    """`is_header` finds the header below any title. If no line fits, check `Table.header` and say why."""
    with _reading(path):
        return Table(path, open_source(path, is_header), notation or Notation())


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: cannot be read: {error}") from error
    except duckdb.InvalidInputException as error:
        raise InputError(f"{path}: not valid JSON") from error


def _is_ready(stored: pa.DataType, kind: Kind) -> bool:
    if kind in (Kind.NUMBER, Kind.MONEY, Kind.COUNT):
        return bool(pa.types.is_integer(stored) or pa.types.is_floating(stored))
    return kind is Kind.RAW or (
        kind is Kind.TIME and (pa.types.is_timestamp(stored) or pa.types.is_date(stored))
    )


def _only(found: set[str]) -> str | None:
    return next(iter(found)) if len(found) == 1 else None
