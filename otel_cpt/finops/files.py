"""Writing tables as CSV, JSON or Parquet. A file appears whole or not at all."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from otel_cpt.errors import Error
from otel_cpt.reports.query_results import as_cells
from otel_cpt.reports.spreadsheet import csv_text, write_csv
from otel_cpt.store.views import scratch_database


def csv_chunks(batches: Iterable[pa.Table]) -> Iterator[bytes]:
    for index, batch in enumerate(batches):
        sink = pa.BufferOutputStream()
        write_csv(_with_iso_times(as_cells(batch)), sink, header=not index)
        yield sink.getvalue().to_pybytes()


def json_chunks(batches: Iterable[pa.Table]) -> Iterator[bytes]:
    """`{"rows": [...]}`, one row a line."""
    yield b'{"rows": ['
    separator = b"\n"
    with scratch_database() as scratch:
        for batch in filter(len, batches):
            scratch.register("batch", _with_iso_times(batch))
            rows = scratch.sql("SELECT to_json(batch)::VARCHAR FROM batch").to_arrow_table().column(0)
            yield separator + ",\n".join(rows.to_pylist()).encode()
            separator = b",\n"
    yield b"\n]}\n"


def write_parquet(batches: Iterable[pa.Table], sink: IO[bytes]) -> None:
    zoned = (batch.cast(_in_utc(batch.schema)) for batch in batches)
    first = next(zoned)
    with pyarrow.parquet.ParquetWriter(sink, first.schema, compression="zstd") as writer:
        for batch in chain([first], zoned):
            writer.write_table(batch)


def rows_as_csv(rows: Sequence[Mapping[str, object]], first: Sequence[str]) -> str:
    """A small result. The columns are `first`, then all others that any row has."""
    names = dict.fromkeys([*first, *(name for row in rows for name in row)])
    columns = {name: [row.get(name) for row in rows] for name in names}
    for name, cells in columns.items():
        columns[name] = [float(cell) if isinstance(cell, Decimal) else cell for cell in cells]
    return csv_text(_with_iso_times(pa.table(columns)))


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """An export that fails leaves the previous file as it was. Pipes and devices are written directly."""
    direct = path.exists() and not path.is_file()
    target = path if direct else path.resolve()
    draft = target if direct else target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with draft.open("wb") as sink:
            yield sink
        if not direct:
            draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if not direct:
            draft.unlink(missing_ok=True)


def _in_utc(schema: pa.Schema) -> pa.Schema:
    zoned = pa.timestamp("us", "UTC")
    return pa.schema(
        field.with_type(zoned) if pa.types.is_timestamp(field.type) else field for field in schema
    )


def _with_iso_times(table: pa.Table) -> pa.Table:
    for index, column in enumerate(table.columns):
        if pa.types.is_timestamp(column.type):
            text = pc.utf8_replace_slice(column.cast(pa.string()), 10, 11, "T")
            text = pc.binary_join_element_wise(pc.replace_substring(text, ".000000", ""), "Z", "")
            table = table.set_column(index, table.column_names[index], text)
    return table
