"""Dropping old observations while all that was derived from them stays.

A trace is *retired* once the whole of it is old: its observations go, and the `unit` of its cost
lines and parts is inverted, so that no later derivation replaces them.
"""

import pyarrow as pa

from otel_cpt import observations as obs
from otel_cpt.arrays import Hashes, distinct, mix, values_of
from otel_cpt.observations import Observations, Shape
from otel_cpt.processor.labels import ATTEMPT_KEY
from otel_cpt.store import horizon
from otel_cpt.store.database import Cursor, fetch, set_setting
from otel_cpt.store.reworking import ROWS_AT_ONCE
from otel_cpt.store.settling import Settler


def old_units(cursor: Cursor, before_ns: int) -> list[Hashes]:
    """The traces with an old record, in shares."""
    found = fetch(
        cursor,
        f"""SELECT list(unit) AS units FROM (
                SELECT unit, sum(count(*)) OVER (ORDER BY min(batch), unit) // {4 * ROWS_AT_ONCE} AS share
                FROM observations WHERE end_ns < {before_ns} GROUP BY unit) GROUP BY share ORDER BY share""",
    )
    return [values_of(share.values) for share in found["units"]]


def retire_points(cursor: Cursor, settler: Settler, before_ns: int) -> None:
    """A cumulative series keeps its last old point, from which the next one's growth is measured."""
    settler.retired_ns = before_ns
    set_setting(cursor, "retired_ns", before_ns)
    cursor.execute(
        f"""DELETE FROM metric_points WHERE end_ns < {before_ns} AND (span, start_ns, end_ns) NOT IN (
                SELECT (span, start_ns, max(end_ns)) FROM metric_points JOIN shapes USING (shape_number)
                WHERE end_ns < {before_ns} AND contains(description, '"{obs.CUMULATIVE}":')
                GROUP BY span, start_ns)"""
    )


def retire_traces(cursor: Cursor, settler: Settler, units: Hashes) -> None:
    """Those of them that have no newer record."""
    with settler.rows_of(cursor, "unit", units) as condition:
        old = fetch(
            cursor,
            f"SELECT unit FROM observations WHERE {condition or 'false'} "
            f"GROUP BY unit HAVING max(end_ns) < {settler.retired_ns}",
        )
    with settler.rows_of(cursor, "unit", values_of(old["unit"])) as condition:
        if condition:
            cursor.execute(f"DELETE FROM observations WHERE {condition}")
            for table in ("cost_lines", "parts"):
                cursor.execute(f"UPDATE {table} SET unit = ~unit WHERE {condition}")


def admitted(cursor: Cursor, settler: Settler, new: Observations) -> Observations:
    """New records as they are to be derived, in a store that has retired some."""
    if not settler.retired_ns:
        return new
    # Only what was set aside long ago can be this old.
    if (old := horizon.before(new, settler.retired_ns)).any():
        new = Observations(new.table.filter(~old), new.shapes, new.unkept_keys)
    with settler.rows_of(cursor, "(~unit)", distinct(values_of(new.table["unit"]))) as condition:
        if not condition:
            return new
        key = ", ".join(ATTEMPT_KEY)
        attempts = fetch(
            cursor,
            f"""SELECT ~unit AS unit, trace_high, trace_low, {key}, min(start_ns) AS start_ns,
                       bit_xor(part) AS parts
                FROM (SELECT * REPLACE (coalesce(task_type, 'default') AS task_type,
                                        coalesce(config, 'default') AS config)
                      FROM parts WHERE {condition}) retired
                GROUP BY unit, trace_high, trace_low, {key}
                QUALIFY count(*) OVER (PARTITION BY retired.unit) = 1""",
        )
    return Observations.concat([new, _stand_ins(attempts, settler)]) if len(attempts) else new


def _stand_ins(attempts: pa.Table, settler: Settler) -> Observations:
    """For each retired trace of one attempt, a span with its labels, which a late record can inherit."""
    keys = settler.reader.rules.label_keys()
    rows, shapes = [], {}
    spans = mix(values_of(attempts["parts"])).tolist()
    for attempt, span in zip(attempts.to_pylist(), spans, strict=True):
        labels = {keys[name][0]: attempt[name] for name in ATTEMPT_KEY if attempt[name]}
        shape, shapes[shape] = Shape("span", {}, list(labels), []).describe()
        own = {"span": span, "parent": 0, "end_ns": attempt["start_ns"], "shape": shape}
        rows.append(attempt | own | {"texts": list(labels.values()), "numbers": []})
    return Observations(pa.Table.from_pylist(rows, obs.SCHEMA), shapes)
