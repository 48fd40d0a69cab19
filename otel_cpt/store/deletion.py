"""Deleting one run or task: its observations, what was derived from them, and what quotes them."""

import json
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.arrays import Hashes, Mask, contains, distinct, hash_rows, values_of
from otel_cpt.processor import parts
from otel_cpt.processor.derive import latest_copies
from otel_cpt.processor.excision import mended
from otel_cpt.processor.frame import Frame
from otel_cpt.processor.labels import ATTEMPT_KEY, Labels
from otel_cpt.processor.metering import BUCKET_NS, bucket_units
from otel_cpt.processor.tree import Forest
from otel_cpt.store import facts
from otel_cpt.store.database import Cursor, fetch, visible
from otel_cpt.store.ledger import Statement
from otel_cpt.store.settling import Settler

_UNITS_AT_ONCE = 20_000
_NO_POINTS = pa.schema([("unit", pa.uint64()), ("end_ns", pa.int64())]).empty_table()
_NO_UNITS: Hashes = np.zeros(0, np.uint64)

_SCOPE = "a.environment IS NOT DISTINCT FROM t.environment AND a.task_type = t.task_type"
_VANISHED = f"""EXISTS (FROM deleted_attempts a WHERE {_SCOPE})
    AND NOT EXISTS (FROM attempts a WHERE {_SCOPE} AND (t.config IS NULL OR a.config = t.config))"""
_QUOTES = f"""
DELETE FROM audit_ratings WHERE attempt_id IN (SELECT attempt_id FROM deleted_attempts);
DELETE FROM windows WHERE window_start::DATE IN (SELECT started_at::DATE FROM deleted_attempts);
DELETE FROM drift_checkpoints t WHERE EXISTS (FROM deleted_attempts a WHERE {_SCOPE});
UPDATE job_marks SET basis = '' WHERE job = 'rules';
DELETE FROM outbox WHERE alert_id IN (SELECT id FROM alerts t WHERE {_VANISHED});
DELETE FROM untold WHERE alert->>'id' IN (SELECT id FROM alerts t WHERE {_VANISHED});
DELETE FROM alerts t WHERE {_VANISHED};
DELETE FROM strata t WHERE {_VANISHED};
DELETE FROM rebaselines t WHERE {_VANISHED};
DELETE FROM profiles WHERE profile NOT IN (SELECT DISTINCT profile FROM cost_lines);
DELETE FROM shapes WHERE shape_number NOT IN (
    SELECT shape_number FROM observations UNION SELECT shape_number FROM metric_points)"""


@dataclass(frozen=True)
class Target:
    """What has all of the given labels."""

    run_id: str | None = None
    task_id: str | None = None
    task_type: str | None = None
    environment: str | None = None

    def labels(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def where(self) -> tuple[str, list[str]]:
        columns = {"task_type": "coalesce(task_type, 'default')"}
        labels = self.labels()
        return " AND ".join(f"{columns.get(name, name)} = ?" for name in labels), list(labels.values())

    def summary(self) -> Statement:
        where, params = self.where()
        return (
            f"""SELECT count(*) AS attempts, count(DISTINCT task_id) AS tasks,
                       coalesce(sum(agent_cost_usd + judge_cost_usd + simulator_cost_usd), 0) AS spend
                FROM attempts WHERE {where}""",
            params,
        )


def delete(cursor: Cursor, settler: Settler, target: Target) -> bool:
    """Whether anything matched. The settler must not be used again."""
    where, params = target.where()
    attempts = fetch(
        cursor,
        f"SELECT attempt_id, environment, task_type, started_at, parts FROM attempt_rows WHERE {where}",
        params,
    )
    with visible(cursor, deleted_attempts=attempts):
        # A verdict or judge call from elsewhere goes with its attempt, whatever labels it carries.
        doomed = fetch(
            cursor,
            f"""SELECT unit, {", ".join(ATTEMPT_KEY)}, part, task_hash,
                       printf('%016x%016x', trace_high, trace_low) AS trace_id
                FROM parts WHERE ({where}) OR part IN (SELECT unnest(parts) FROM deleted_attempts)""",
            params,
        )
        settler.begin_batch(cursor)
        with visible(cursor, doomed=doomed):
            for table in ("cost_lines", "parts"):
                cursor.execute(f"DELETE FROM {table} WHERE part IN (SELECT part FROM doomed)")
        units = np.union1d(values_of(doomed["unit"]), _mentioning(cursor, "observations", target))
        keys = hash_rows(doomed.select(["unit", *ATTEMPT_KEY]))
        found = [
            _delete_records(cursor, settler, units[start : start + _UNITS_AT_ONCE], target, keys)
            for start in range(0, len(units), _UNITS_AT_ONCE)
        ]
        found += [_delete_points(cursor, settler, target), len(doomed) > 0]
        settler.update_attempts(cursor, doomed, parts.SCHEMA.empty_table())
        cursor.execute(_QUOTES)
    _drop_examples(cursor, doomed["trace_id"])
    return any(found)


def _mentioning(cursor: Cursor, table: str, target: Target) -> Hashes:
    """Also the units with no attempt, such as a run's spend outside any task."""
    value = target.task_id or target.run_id
    found = fetch(
        cursor,
        f"""SELECT DISTINCT unit FROM {table} WHERE list_contains(texts, ?)
            OR shape_number IN (SELECT shape_number FROM shapes WHERE contains(description, ?))""",
        [value, f":{json.dumps(value)}"],
    )
    return values_of(found["unit"])


def _matching(frame: Frame, labels: Labels, target: Target) -> Mask:
    found = np.ones(len(frame), bool)
    for name, value in target.labels().items():
        texts = frame.strings(labels[name]).fill_null("default" if name == "task_type" else "")
        found &= values_of(pc.equal(texts, value))
    return found


def _delete_records(cursor: Cursor, settler: Settler, units: Hashes, target: Target, keys: Hashes) -> bool:
    with settler.rows_of(cursor, "unit", units) as condition:
        stored = facts.with_shapes(cursor, fetch(cursor, f"FROM observations WHERE {condition or 'false'}"))
    if not len(stored):
        return False
    stored.table = stored.table.take(latest_copies(Frame(stored, settler.reader)))
    frame = Frame(stored, settler.reader)
    labels = Labels(frame, forest := Forest(frame))
    own = pa.table({"unit": frame.unit} | {name: frame.strings(labels[name]) for name in ATTEMPT_KEY})
    removed = _matching(frame, labels, target) | contains(hash_rows(own), keys)
    if not removed.any():
        return False
    changed, replacements = mended(stored, frame, forest, labels, removed)
    touched = distinct(frame.unit[removed])
    gone = stored.table.select(["unit", "span"]).filter(removed | changed)
    with settler.rows_of(cursor, "unit", touched) as condition, visible(cursor, gone=gone):
        cursor.execute(f"DELETE FROM observations WHERE {condition} AND (unit, span) IN (FROM gone)")
    settler.derive(cursor, touched, _NO_POINTS, replacements)
    settler.save_records(cursor, replacements)
    return True


def _delete_points(cursor: Cursor, settler: Settler, target: Target) -> bool:
    """Labels are part of a series' identity, so a series goes or stays as a whole."""
    with visible(cursor, resources=pa.table({"unit": _mentioning(cursor, "metric_points", target)})):
        series = fetch(
            cursor, "SELECT DISTINCT ON (span) * FROM metric_points SEMI JOIN resources USING (unit)"
        )
    if not len(series):
        return False
    frame = Frame(facts.with_shapes(cursor, series), settler.reader)
    frame.parent = np.zeros_like(frame.span)
    gone = series.select(["span"]).filter(_matching(frame, Labels(frame, Forest(frame)), target))
    with visible(cursor, gone=gone):
        points = fetch(
            cursor,
            f"SELECT unit, end_ns FROM metric_points SEMI JOIN gone USING (span) "
            f"WHERE end_ns >= {settler.retired_ns}",
        )
        cursor.execute("DELETE FROM metric_points WHERE span IN (FROM gone)")
    buckets = distinct(bucket_units(values_of(points["unit"]), values_of(points["end_ns"])))
    settler.derive(cursor, buckets, _NO_POINTS)
    with visible(cursor, touched=points):
        remaining = fetch(
            cursor,
            """SELECT unit, min(end_ns) AS end_ns FROM metric_points
               JOIN (SELECT unit, min(end_ns) // $bucket * $bucket AS since FROM touched GROUP BY unit)
               USING (unit) WHERE end_ns >= since GROUP BY unit""",
            {"bucket": BUCKET_NS},
        )
    settler.derive(cursor, _NO_UNITS, remaining)
    return len(gone) > 0


def _drop_examples(cursor: Cursor, traces: pa.ChunkedArray) -> None:
    """Alerts name a few traces, and so do the messages that wait to tell of them."""
    stored = "coalesce(from_json(alert->'example_traces', '[\"VARCHAR\"]'), [])"
    with visible(cursor, deleted=pa.table({"trace": traces})):
        ((named,),) = cursor.execute(
            f"""SELECT list(DISTINCT trace) FROM deleted WHERE trace IN (
                    SELECT unnest(example_traces) FROM alerts UNION SELECT unnest({stored}) FROM outbox
                    UNION SELECT unnest({stored}) FROM untold)"""
        ).fetchall()
    if named:
        others = "list_filter({}, lambda trace: NOT list_contains(?, trace))"
        cursor.execute(f"UPDATE alerts SET example_traces = {others.format('example_traces')}", [named])
        for table in ("outbox", "untold"):
            patch = f"json_object('example_traces', {others.format(stored)})"
            cursor.execute(f"UPDATE {table} SET alert = json_merge_patch(alert, {patch})", [named])
