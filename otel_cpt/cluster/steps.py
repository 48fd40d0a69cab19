"""What the workers do. A step writes only files with new names, so it can be repeated or abandoned."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pyarrow as pa

from otel_cpt.arrays import Array, Hashes, contains, distinct, flat, mix, positions, take, values_of
from otel_cpt.cluster.lake import CALLS, OBSERVATIONS, PARTS, File, Lake
from otel_cpt.cluster.moving import Retired, read_retired
from otel_cpt.cluster.rollups import roll_up
from otel_cpt.observations import Observations, Shape
from otel_cpt.pricing import PriceTable
from otel_cpt.processor import parts as part_rows
from otel_cpt.processor.attempts import assemble
from otel_cpt.processor.calls import record_coverage
from otel_cpt.processor.coverage import Coverage, Covered
from otel_cpt.processor.derive import Derived, derive_metrics, derive_traces
from otel_cpt.processor.frame import Frame
from otel_cpt.processor.labels import ATTEMPT_KEY
from otel_cpt.processor.metering import bucket_units
from otel_cpt.processor.reading import Reader
from otel_cpt.processor.rules import Rules
from otel_cpt.store.reworking import repriced

_LABELS = [name for name in ATTEMPT_KEY if name != "environment"]


def no_keys() -> Hashes:
    return np.zeros(0, np.uint64)


@dataclass
class Survey:
    """What the driver needs to know of some observations."""

    rows: int
    shapes: dict[int, str]
    units: Hashes
    """Without metrics' resources."""
    series: pa.Table
    covered: list[Covered] = field(default_factory=list)
    unkept_keys: Counter[str] = field(default_factory=Counter)


@dataclass
class Terms:
    """What every partition of a round is derived under."""

    lake: Lake
    rules: str
    prices: bytes
    sizes: list[int]
    batch: int
    retired_ns: int
    retired_units: Hashes = field(default_factory=no_keys)
    shapes: dict[int, str] = field(default_factory=dict)
    covered: list[Covered] = field(default_factory=list)
    resources: Hashes = field(default_factory=no_keys)
    since: Array = field(default_factory=no_keys)
    """For each of `resources`, the time from which its metrics are derived again."""


@dataclass
class Settled:
    """What a partition adds to the store."""

    files: list[File]
    units: Hashes
    """Those whose lines and parts it replaces."""
    series: pa.Table
    tasks: Hashes = field(default_factory=no_keys)
    rollups: list[tuple[pa.Table, pa.Table]] = field(default_factory=list)


def load(lake: Lake, rules: str, files: Sequence[File]) -> tuple[pa.Table, Survey]:
    new, coverage = lake.read_observations(files), Coverage()
    frame = Frame(new, _reader(rules))
    is_point = frame.kind_is("metric")
    record_coverage(frame, coverage)
    units, series = distinct(frame.unit[~is_point]), _series(frame.take(np.flatnonzero(is_point)))
    return _marked(new.table, True), Survey(
        len(new), new.shapes, units, series, coverage.added, new.unkept_keys
    )


def recall(lake: Lake, file: File, units: Hashes) -> tuple[pa.Table, tuple[int, dict[int, str]]]:
    """What an earlier round stored of these units; then its size and shapes."""
    stored = lake.read_observations([file])
    rows = _having(stored.table, "unit", units)
    return _marked(rows, False), (len(rows), stored.shapes)


def derive(terms: Terms, stem: str, *pieces: pa.Table) -> tuple[pa.Table, Settled]:
    """Whole units to parts. Their new observations, calls and parts are each stored as one file."""
    rows, reader = pa.concat_tables(pieces).combine_chunks(), _reader(terms.rules)
    metrics = [shape for shape, text in terms.shapes.items() if reader.read(text).kind == "metric"]
    is_point, is_new = (
        contains(values_of(rows["shape"]), np.array(metrics, np.uint64)),
        values_of(rows["new"]),
    )

    def only(mask: Array) -> Observations:
        return Observations((rows if mask.all() else rows.filter(mask)).drop_columns("new"), terms.shapes)

    found, units = _account(terms, only(~is_point & ~_retired(rows, terms)), only(is_point))
    files = [terms.lake.write_observations(OBSERVATIONS, stem, only(is_new))] if is_new.any() else []
    series = _series(Frame(only(is_point & is_new), reader))
    return _stored(terms, stem, found, Settled(files, units, series))


def inherit(terms: Terms, stem: str, file: File) -> tuple[pa.Table, tuple[Settled, Retired]]:
    """History from a node that had dropped its observations: it can only be priced again."""
    lines, parts, notes = read_retired(terms.lake, file)
    lines, parts = repriced(lines, parts, _prices(terms.prices))
    found = Derived(lines, parts.select(part_rows.SCHEMA.names).cast(part_rows.SCHEMA))
    units = distinct(np.concatenate([values_of(lines["unit"]), values_of(parts["unit"])]))
    no_series = _series(Frame(Observations(), _reader(terms.rules)))
    parts, settled = _stored(terms, stem, [found], Settled([file], units, no_series))
    return parts, (settled, notes)


def _stored(terms: Terms, stem: str, found: Sequence[Derived], settled: Settled) -> tuple[pa.Table, Settled]:
    parts = pa.concat_tables([part_rows.SCHEMA.empty_table(), *(each.parts for each in found)])
    parts = parts.append_column("batch", pa.repeat(pa.scalar(terms.batch, pa.int32()), len(parts)))
    settled.files += _saved(terms.lake, PARTS, stem, parts)
    if lines := [each.lines for each in found if len(each.lines)]:
        settled.files += _saved(terms.lake, CALLS, stem, _calls(pa.concat_tables(lines), parts))
    settled.tasks = distinct(values_of(parts["task_hash"]))
    settled.rollups = [roll_up(each, terms.sizes) for each in lines]
    return parts, settled


def _retired(rows: pa.Table, terms: Terms) -> Array:
    """Old records of a retired trace, which cannot be told from repeats. They are kept, and do not count."""
    if not len(terms.retired_units):
        return np.zeros(len(rows), bool)
    # Retention's stand-ins, which lend such a trace its labels, are the spans with nothing else.
    real = np.array([shape for shape, text in terms.shapes.items() if Shape.read(text).fixed], np.uint64)
    old: Array = (values_of(rows["start_ns"]) < terms.retired_ns) & contains(values_of(rows["shape"]), real)
    return old & contains(values_of(rows["unit"]), terms.retired_units)


def retract(lake: Lake, file: File, units: Hashes, stem: str) -> tuple[list[File], Hashes]:
    """What replaces a file of calls or parts, without these units; and the tasks that lose parts."""
    table = lake.read(file)
    gone = contains(values_of(table["unit"]), units)
    tasks = distinct(values_of(table["task_hash"])[gone]) if file.folder == PARTS else units[:0]
    return _saved(lake, file.folder, stem, table.filter(~gone)) if gone.any() else [file], tasks


def gather(lake: Lake, file: File, tasks: Hashes) -> tuple[pa.Table, int]:
    parts = _having(lake.read(file), "task_hash", tasks)
    return parts, len(parts)


def attempts(*pieces: pa.Table) -> pa.Table | None:
    parts = pa.concat_tables(pieces)
    return assemble(parts) if len(parts) else None


def merge(lake: Lake, files: Sequence[File], stem: str) -> list[File]:
    """Files of one folder, as one."""
    if files[0].folder == OBSERVATIONS:
        return [lake.write_observations(OBSERVATIONS, stem, lake.read_observations(files))]
    return _saved(lake, files[0].folder, stem, pa.concat_tables(map(lake.read, files)))


def _account(terms: Terms, records: Observations, points: Observations) -> tuple[list[Derived], Hashes]:
    basis = _reader(terms.rules), _prices(terms.prices), Coverage(terms.covered)
    found, units = [], [values_of(records.table["unit"])]
    if len(records):
        found.append(derive_traces(records, *basis))
    if len(points):
        resources, end = values_of(points.table["unit"]), values_of(points.table["end_ns"])
        since = terms.since[positions(resources, terms.resources)]
        found.append(derive_metrics(points, since, *basis))
        units.append(bucket_units(resources, end)[end >= since])
    return found, distinct(np.concatenate(units))


def _series(points: Frame) -> pa.Table:
    """The span of time of each cumulative series. Delta points need no predecessor, so they are series 0."""
    series = mix(points.span, points.start) * points.each("cumulative", bool)
    spans = pa.table({"unit": points.unit, "series": series, "end": points.end})
    spans = spans.group_by(["unit", "series"], use_threads=False).aggregate([("end", "min"), ("end", "max")])
    return spans.rename_columns({"end_min": "first_ns", "end_max": "last_ns"})


def _calls(lines: pa.Table, parts: pa.Table) -> pa.Table:
    """Every dollar once, with the labels that it was sent under."""
    if not values_of(lines["counted"]).all():
        lines = lines.filter(lines["counted"])
    part = positions(values_of(lines["part"]), values_of(parts["part"]))
    for name in _LABELS:
        lines = lines.append_column(name, take(flat(parts[name]).dictionary_encode(), part))
    return lines.drop_columns("counted")


def _saved(lake: Lake, folder: str, stem: str, table: pa.Table) -> list[File]:
    texts = [
        each.name for each in table.schema if each.type == pa.string() or pa.types.is_dictionary(each.type)
    ]
    if not len(table):
        return []
    return [lake.write(folder, stem, table, use_dictionary=texts, write_statistics=["started_at"])]


def _having(table: pa.Table, column: str, keys: Hashes) -> pa.Table:
    return table.filter(contains(values_of(table[column]), keys))


def _marked(rows: pa.Table, new: bool) -> pa.Table:
    return rows.append_column("new", pa.repeat(new, len(rows)))


@lru_cache(maxsize=1)
def _reader(rules: str) -> Reader:
    return Reader(Rules.model_validate_json(rules))


_prices = lru_cache(maxsize=1)(PriceTable.loads)
