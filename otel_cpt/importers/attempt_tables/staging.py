"""The first pass over a table: check every row, set it aside on disk, and give it an identity."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.arrays import Hashes, Mask, hash_rows, hash_texts, mix, values_of
from otel_cpt.errors import InputError
from otel_cpt.importers.attempt_tables.checks import Checker
from otel_cpt.importers.attempt_tables.columns import KINDS, Layout, is_header, layout_of
from otel_cpt.importers.choices import Choices, Imported
from otel_cpt.importers.tables import Kind, Table, open_table


@dataclass
class Staged:
    file: Imported
    source: Table
    layout: Layout
    rows: pa.Table
    """The fields, with `index`, each row's place in the source, and `id`."""
    digest: int
    """Equal for tables with the same rows, in any order and spelling."""


def stage(file: Imported, choices: Choices) -> Staged:
    fits = partial(is_header, task_given="task_id" in choices.labels)
    source = open_table(file.path, fits, choices.notation)
    layout = layout_of(source.header)
    if not fits(source.header):
        raise InputError(
            f"{file.path}: not OTLP, not a known eval log, and not a table with a task_id column; "
            "name that column task_id, or import with --task-id if all rows are one task"
        )
    file.format = "verdict table" if layout.verdicts_only else "attempt table"
    file.ignored_columns = source.header.others(layout.columns.values())
    rows = _spooled(_checked(source, layout, choices, file.ignored_columns))
    content = values_of(rows["id"])
    digest = int(mix(content).sum())
    ids = _identities(content, values_of(rows["placed"]), digest)
    rows = rows.drop_columns(["id", "placed"]).append_column("id", pa.array(ids))
    return Staged(file, source, layout, rows, digest)


def hash_cells(count: int, columns: Mapping[str, pa.Array]) -> Hashes:
    """One hash a row, to which the order of columns, and an empty or absent one, make no difference."""
    total = np.zeros(count, np.uint64)
    for name, cells in columns.items():
        coded = cells.dictionary_encode() if pa.types.is_string(cells.type) else cells
        hashes = mix(hash_rows(pa.table({name: coded})) + hash_texts(pa.array([name])))
        total += hashes * values_of(cells.is_valid())
    return total


def _checked(source: Table, layout: Layout, choices: Choices, ignored: list[str]) -> Iterator[pa.Table]:
    kinds = {column: KINDS.get(field, Kind.TEXT) for field, column in layout.columns.items()}
    ignored = [name for name in ignored if len(source.header.positions(name)) == 1]
    checker = Checker(layout, choices)
    for rows in source.read(kinds | dict.fromkeys(ignored, Kind.RAW)):
        fields = checker.fields(rows)
        timed, in_run = (
            values_of(fields[field].is_valid()) if field in fields else np.zeros(len(rows), bool)
            for field in ("start", "run_id")
        )
        # Without a time, a column that is not read may be all that tells two runs' files apart.
        others = {name.lower(): _as_text(rows[name]) for name in ignored if not timed.all()}
        content = hash_cells(len(rows), fields) + hash_cells(len(rows), others) * ~timed
        yield pa.table(fields | {"index": rows.index, "id": content, "placed": timed | in_run})


def _as_text(cells: pa.Array) -> pa.Array:
    if not (pa.types.is_primitive(cells.type) or cells.type in (pa.string(), pa.large_string())):
        return pa.nulls(len(cells), pa.string())
    text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    return pc.if_else(pc.equal(text, ""), None, text)


def _spooled(batches: Iterable[pa.Table]) -> pa.Table:
    """All the batches as one table that lives in a temporary file, not in memory."""
    with tempfile.TemporaryFile() as spool:
        writer = None
        for batch in batches:
            writer = writer or pa.ipc.new_stream(spool, batch.schema)
            writer.write_table(batch)
        if writer is None:
            return pa.table({"id": pa.array([], pa.uint64()), "placed": pa.array([], pa.bool_())})
        writer.close()
        spool.flush()
        mapped = mmap.mmap(spool.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()


def _identities(content: Hashes, placed: Mask, digest: int) -> Hashes:
    """A row with a time or a run is the same row in any table; any other belongs to its own table.

    Equal rows in one table are numbered, so they stay apart whatever their order.
    """
    order = np.argsort(content)
    ranks = np.arange(len(content))
    ordered = content[order]
    is_first = np.append(True, ordered[1:] != ordered[:-1])[: len(content)]
    copy = np.empty_like(ranks)
    copy[order] = ranks - np.maximum.accumulate(ranks * is_first)
    return mix(content, copy, np.uint64(digest) * ~placed)
