"""Which rows of a table make one attempt, when a row is a call or a stage."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.arrays import Groups, Hashes, Mask, hash_texts, mix, take, values_of
from otel_cpt.attributes import DIM_PREFIX
from otel_cpt.importers.attempt_tables.staging import Staged, hash_cells
from otel_cpt.importers.attempt_tables.tokens import Columns, counts
from otel_cpt.importers.spans import LABELS, OF_ATTEMPT

_SEPARATE = "add a repeat, attempt or config column to tell the attempts apart"


def key_of(table: Staged, fields: list[str]) -> Hashes:
    batches = table.rows.to_batches()
    return np.concatenate([hash_cells(len(b), {field: b[field] for field in fields}) for b in batches])


def reject(table: Staged, bad: Mask, cause: str) -> None:
    if bad.any():
        raise table.source.error(table.rows["index"][int(bad.argmax())].as_py(), cause)


def repeated(keys: Hashes) -> Mask:
    """True for every row but the first with its key."""
    groups = Groups(keys)
    return np.asarray(groups.first[groups.of] != np.arange(len(keys)))


def attempts_of(table: Staged) -> Groups | None:
    """None when every row is an attempt or a verdict of its own."""
    rows, names = table.rows, table.rows.column_names
    parts = [field for field in ("call_id", "call_index", "stage", "role") if field in names]
    if not parts or table.layout.verdicts_only:
        return None
    key = key_of(table, [field for field in (*LABELS, "scaffold") if field in names])
    part, groups = key_of(table, parts), Groups(key)
    if table.layout.of_calls:
        agent = key_of(table, ["agent"] if "agent" in names else [])
        named = key_of(table, [field for field in parts if field.startswith("call_")]) != 0
        reject(table, repeated(mix(key, part, agent)) & named, f"this call is listed twice; {_SEPARATE}")
        if "outcome" in names:
            passed, failed = (values_of(pc.equal(rows["outcome"], word), False) for word in ("pass", "fail"))
            reject(
                table, passed & groups.any(failed)[groups.of], f"another call's row says fail; {_SEPARATE}"
            )
        return groups
    several = (groups.min(part) != groups.max(part))[groups.of]
    if "outcome" in names:
        graded = several & values_of(rows["outcome"].is_valid())
        again = repeated(np.where(graded, mix(key, part), values_of(rows["id"])))
        reject(table, again, f"this stage is graded twice; {_SEPARATE}")
    return Groups(np.where(several, key, values_of(rows["id"])))


def roots_of(parts: Columns, groups: Groups) -> Columns:
    """One row for each attempt. It passes if none of its parts failed, at the lowest level among them."""
    ids = values_of(parts["id"])
    roots = {"id": pa.array(mix(groups.sum(ids)))}
    for name, column in parts.items():
        if name in LABELS or name in OF_ATTEMPT or name == "scaffold" or name.startswith(DIM_PREFIX):
            rank = -counts(parts, name) if name in ("acceptance_level", "quality") else np.zeros(len(ids))
            if name == "outcome":
                rank = -values_of(pc.index_in(column, pa.array(["fail", "pass", "unverified"])))
            roots[name] = take(column, groups.best(values_of(column.is_valid()), rank, ids))
    if "review_minutes" in parts and "stage" in parts and "call_index" not in parts:
        minutes = counts(parts, "review_minutes")
        roots["review_minutes"] = pa.array(groups.sum(np.nan_to_num(minutes)), mask=~groups.any(minutes >= 0))
    if "model" in parts:
        models = hash_texts(parts["model"])
        roots["model"] = take(
            parts["model"], np.where(groups.min(models) == groups.max(models), groups.first, -1)
        )
    return roots
