"""Reading and writing observations, with their shapes."""

import pyarrow as pa

from otel_cpt import observations as obs
from otel_cpt.arrays import Array, Groups, positions, values_of
from otel_cpt.observations import Observations
from otel_cpt.store.database import Cursor, fetch, insert, visible
from otel_cpt.store.numbering import Numbering

MAX_COUNTED_KEYS = 5000
COUNT_KEYS = f"""MERGE INTO attribute_keys k
    USING (SELECT *, (SELECT count(*) FROM attribute_keys) AS stored FROM seen_now
           ORDER BY seen DESC LIMIT {MAX_COUNTED_KEYS}) n ON k.key = n.key
    WHEN MATCHED THEN UPDATE SET seen = k.seen + n.seen
    WHEN NOT MATCHED AND stored < {MAX_COUNTED_KEYS} THEN INSERT VALUES (n.key, n.seen)"""
_COLUMNS = ", ".join(obs.SCHEMA.names).replace("shape", "shape_number")
_RECENT_NS = 900 * 10**9


def save(cursor: Cursor, into: str, new: Observations, shapes: Numbering, batch: int) -> None:
    used = Groups(values_of(new.table["shape"]))
    numbers, unseen = shapes.assign(used.keys)
    descriptions = [new.shapes[shape] for shape in used.keys[unseen].tolist()]
    insert(
        cursor,
        "shapes",
        pa.table({"shape_number": numbers[unseen], "hash": used.keys[unseen], "description": descriptions}),
    )
    rows = new.table.drop_columns("shape").append_column("shape_number", pa.array(numbers[used.of]))
    insert(cursor, into, rows, batch=batch)


def count_keys(cursor: Cursor, counts: dict[str, int]) -> None:
    if not counts:
        return
    with visible(cursor, seen_now=pa.table({"key": list(counts), "seen": list(counts.values())})):
        cursor.execute(COUNT_KEYS)


def with_shapes(cursor: Cursor, rows: pa.Table) -> Observations:
    """Stored rows as observations."""
    used = Groups(values_of(rows["shape_number"]))
    with visible(cursor, wanted=pa.table({"shape_number": used.keys})):
        found = fetch(cursor, "FROM shapes SEMI JOIN wanted USING (shape_number)")
    hashes = values_of(found["hash"])
    shape = hashes[positions(used.keys, values_of(found["shape_number"]))][used.of]
    table = rows.append_column("shape", pa.array(shape)).select(obs.SCHEMA.names).cast(obs.SCHEMA)
    return Observations(table, dict(zip(hashes.tolist(), found["description"].to_pylist(), strict=True)))


def points_since(cursor: Cursor, resources: Array, since: Array) -> pa.Table:
    """Each resource's metric points from its time on, and each of their series' last point before it."""
    with visible(cursor, touched=pa.table({"unit": resources, "since": since})):
        points = fetch(
            cursor,
            f"SELECT {_COLUMNS}, since FROM metric_points JOIN touched USING (unit) "
            f"WHERE end_ns >= since AND end_ns >= {since.min()}",
        )
    series = points.group_by(["span", "start_ns", "since"]).aggregate([])
    # Nearly every series was exported minutes ago. Only the others need the whole history read.
    recent = int(since.min()) - _RECENT_NS
    last = _last_points(cursor, _begun_before(series, values_of(series["since"])), recent)
    if not len(silent := _begun_before(series, recent)):
        return pa.concat_tables([points, last])
    silent = silent.join(last.select(["span", "start_ns"]), ["span", "start_ns"], join_type="left anti")
    return pa.concat_tables([points, last, _last_points(cursor, silent, 0)])


def _begun_before(series: pa.Table, time: Array | int) -> pa.Table:
    return series.filter(values_of(series["start_ns"]) < time)


def _last_points(cursor: Cursor, series: pa.Table, earliest: int) -> pa.Table:
    """Of each series, between `earliest` and its `since`."""
    earliest = max(earliest, int(values_of(series["start_ns"]).min(initial=2**63 - 1)))
    with visible(cursor, series=series):
        return fetch(
            cursor,
            f"""SELECT {_COLUMNS}, since FROM metric_points JOIN (
                    SELECT span, start_ns, since, max(end_ns) AS end_ns
                    FROM metric_points JOIN series USING (span, start_ns)
                    WHERE end_ns < since AND end_ns >= {earliest} GROUP BY ALL
                ) USING (span, start_ns, end_ns) WHERE end_ns >= {earliest}""",
        )
