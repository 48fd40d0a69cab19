"""Bringing the derived tables up to date with new observations, reading only what those touch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.arrays import Array, Groups, Hashes, contains, distinct, positions, values_of
from otel_cpt.observations import Observations
from otel_cpt.pricing import PriceTable
from otel_cpt.processor import parts
from otel_cpt.processor.attempts import assemble
from otel_cpt.processor.coverage import EVERYONE, HOUR_NS, Coverage, Covered
from otel_cpt.processor.derive import Derived, derive_metrics, derive_traces
from otel_cpt.processor.metering import BUCKET_NS, bucket_units
from otel_cpt.processor.reading import Reader
from otel_cpt.store import facts, lines
from otel_cpt.store.database import Cursor, fetch, insert, set_setting, setting, visible
from otel_cpt.store.index import KeyIndex
from otel_cpt.store.ledger import Statement
from otel_cpt.store.numbering import Numbering

_NONE: Hashes = np.zeros(0, np.uint64)
_SEPARATING = ("run_id", "task_type", "config")
"""A part affects only the attempts that have the labels it carries, so the others need not be read."""
_CHANGED = ", ".join(["task_hash", *_SEPARATING])


class Settler:
    """It mirrors some of the store in memory, so it must be thrown away when a transaction fails."""

    def __init__(self, cursor: Cursor, reader: Reader, prices: PriceTable) -> None:
        self.reader, self.prices = reader, prices
        self.batch = int(setting(cursor, "batch") or 0)
        self.retired_ns = int(setting(cursor, "retired_ns") or 0)
        """What ended before this may have lost its observations, and is not derived again."""
        self.coverage = Coverage(cursor.execute("SELECT sender, source, hour FROM coverage").fetchall())
        self._index = KeyIndex(cursor.execute("SELECT entry FROM index_entries").fetchnumpy()["entry"])
        self._shapes = Numbering(cursor, "shapes", "shape_number")
        self._profiles = Numbering(cursor, "profiles", "profile")

    def add(self, cursor: Cursor, new: Observations) -> None:
        facts.count_keys(cursor, new.unkept_keys)
        records, points = new.table.combine_chunks(), new.table[:0]
        if (is_point := new.of_kind("metric")).any():
            records, points = records.filter(~is_point), records.filter(is_point)
        facts.save(cursor, "metric_points", Observations(points, new.shapes), self._shapes, self.batch + 1)
        units = Groups(values_of(records["unit"]))
        # Exporters interleave their traces. Rows that stand together derive faster and compress better.
        if np.count_nonzero(np.diff(units.of)) > 1.5 * units.count:
            records = records.take(np.argsort(units.of, kind="stable"))
        self.derive(cursor, units.keys, points.select(["unit", "end_ns"]), Observations(records, new.shapes))
        self.save_records(cursor, Observations(records, new.shapes))

    def save_records(self, cursor: Cursor, records: Observations) -> None:
        facts.save(cursor, "observations", records, self._shapes, self.batch)

    def derive(
        self, cursor: Cursor, units: Hashes, points: pa.Table, new: Observations | None = None
    ) -> None:
        """Derive these traces again, with `new` beside what is stored, and these points' metrics."""
        self.begin_batch(cursor)
        self.coverage.added = []
        found = self._traces(cursor, units, new or Observations())
        logs, repeated_points = self._newly_covered(cursor, points[:0])
        logs = logs[~contains(logs, units)]
        found += self._traces(cursor, logs, Observations())
        metrics, buckets = self._metrics(cursor, pa.concat_tables([points, repeated_points]))
        units = np.concatenate([units, logs, buckets])

        new_parts = pa.concat_tables([parts.SCHEMA.empty_table(), *(one.parts for one in found + metrics)])
        changed = [new_parts.select(["task_hash", *_SEPARATING])]
        with self.rows_of(cursor, "unit", units) as condition:
            if condition:
                changed.append(fetch(cursor, f"SELECT {_CHANGED} FROM parts WHERE {condition}"))
                for table in ("cost_lines", "parts"):
                    cursor.execute(f"DELETE FROM {table} WHERE {condition}")
        for derived in found + metrics:
            self.save_lines(cursor, derived.lines, batch=self.batch)
        self.update_attempts(cursor, pa.concat_tables(changed), new_parts)
        insert(cursor, "parts", new_parts, batch=self.batch)
        self.index(cursor, units)

    def begin_batch(self, cursor: Cursor) -> None:
        self.batch += 1
        set_setting(cursor, "batch", self.batch)

    def index(self, cursor: Cursor, keys: Hashes) -> None:
        insert(cursor, "index_entries", pa.table({"entry": self._index.add(keys, self.batch)}))

    def save_lines(self, cursor: Cursor, priced: pa.Table, **constants: int) -> None:
        if len(priced):
            narrow, new_profiles = lines.split(priced, self._profiles)
            insert(cursor, "profiles", new_profiles)
            insert(cursor, "cost_lines", narrow, **constants)

    @contextmanager
    def rows_of(self, cursor: Cursor, column: str, keys: Hashes) -> Iterator[str | None]:
        """A condition for the stored rows with these keys; None if there are none."""
        known, batches = self._index.find(keys)
        if not len(batches):
            yield None
            return
        span = f"batch BETWEEN {batches[0]} AND {batches[-1]}"
        listed = f" AND batch IN ({', '.join(map(str, batches))})" if len(batches) <= 256 else ""
        with visible(cursor, wanted_keys=pa.table({"key": known})):
            yield f"{span}{listed} AND {column} IN (SELECT key FROM wanted_keys)"

    def _traces(self, cursor: Cursor, units: Hashes, new: Observations) -> list[Derived]:
        with self.rows_of(cursor, "unit", units) as condition:
            if condition:
                earlier = facts.with_shapes(cursor, fetch(cursor, f"FROM observations WHERE {condition}"))
                new = Observations.concat([earlier, new])
        return [derive_traces(new, self.reader, self.prices, self.coverage)] if len(new) else []

    def _newly_covered(self, cursor: Cursor, no_points: pa.Table) -> tuple[Hashes, pa.Table]:
        """The log units and metric points that were counted in an hour which now has better evidence."""
        if not self.coverage.added:
            return _NONE, no_points
        senders, sources, hours = zip(*self.coverage.added, strict=True)
        insert(cursor, "coverage", pa.table({"sender": senders, "source": sources, "hour": hours}))
        counted = fetch(cursor, *counted_in(self.coverage.added, since_ns=self.retired_ns))
        units, metered = values_of(counted["unit"]), values_of(counted["source"]) == "metric"
        if not metered.any():
            return units, no_points
        earliest = values_of(counted["end_ns"])[metered].min()
        points = fetch(
            cursor,
            f"SELECT unit, min(end_ns) AS end_ns FROM metric_points WHERE end_ns >= {earliest} "
            f"GROUP BY unit, end_ns // {BUCKET_NS}",
        )
        buckets = bucket_units(values_of(points["unit"]), values_of(points["end_ns"]))
        return units[~metered], points.filter(contains(buckets, units[metered]))

    def _metrics(self, cursor: Cursor, touched: pa.Table) -> tuple[list[Derived], Hashes]:
        """A point changes the growth of the next one, so everything later is derived again too."""
        if not len(touched):
            return [], _NONE
        resources = Groups(values_of(touched["unit"]))
        first: Array = resources.min(values_of(touched["end_ns"])) // BUCKET_NS * BUCKET_NS
        rows = facts.points_since(cursor, resources.keys, first)
        since, end = values_of(rows["since"]), values_of(rows["end_ns"])
        derived = derive_metrics(
            facts.with_shapes(cursor, rows), since, self.reader, self.prices, self.coverage
        )
        return [derived], distinct(bucket_units(values_of(rows["unit"]), end)[end >= since])

    def update_attempts(self, cursor: Cursor, changed: pa.Table, new_parts: pa.Table) -> None:
        """`changed` has the `task_hash` and `_SEPARATING` labels of every part that is new or removed."""
        tasks = Groups(values_of(changed["task_hash"]))
        lacking = self._lacking(cursor, changed, tasks)
        for bits in distinct(lacking).tolist():
            some = tasks.keys[lacking == bits]
            names = [name for place, name in enumerate(_SEPARATING) if not bits >> place & 1]
            own = contains(values_of(new_parts["task_hash"]), some)
            with visible(cursor, changed=changed.filter(lacking[tasks.of] == bits).select(list(_SEPARATING))):
                within = "".join(f" AND {name} IN (SELECT {name} FROM changed)" for name in names)
                self._assemble(cursor, some, new_parts if own.all() else new_parts.filter(own), within)

    def _lacking(self, cursor: Cursor, changed: pa.Table, tasks: Groups) -> Array:
        """For each task, a bit for each label that a changed part, or one from elsewhere, does not carry."""
        with self.rows_of(cursor, "task_hash", tasks.keys) as condition:
            if not condition:
                return np.zeros(tasks.count, np.int64)
            loose = fetch(cursor, f"SELECT DISTINCT {_CHANGED} FROM parts WHERE {condition} AND NOT works")
        both = pa.concat_tables([changed.select(loose.column_names), loose])
        task, lacking = positions(values_of(both["task_hash"]), tasks.keys), np.zeros(tasks.count, np.int64)
        for place, name in enumerate(_SEPARATING):
            # A part with no type or config is in the one named default.
            lacking[task[values_of(pc.equal(both[name], "default"), True)]] |= 1 << place
        return lacking

    def _assemble(self, cursor: Cursor, tasks: Hashes, new_parts: pa.Table, within: str) -> None:
        members = new_parts.append_column(
            "batch", pa.repeat(pa.scalar(self.batch, pa.int32()), len(new_parts))
        )
        with self.rows_of(cursor, "task_hash", tasks) as condition:
            stored = _NONE
            if condition := condition and condition + within:
                earlier = fetch(cursor, f"FROM parts WHERE {condition}")
                members = pa.concat_tables([members, earlier.select(members.column_names)])
                stored = values_of(
                    fetch(cursor, f"SELECT digest FROM attempt_rows WHERE {condition}")["digest"]
                )
            attempts = assemble(members) if len(members) else pa.table({"digest": _NONE})
            digests = values_of(attempts["digest"])
            if len(gone := stored[~contains(stored, digests)]):
                with visible(cursor, gone=pa.table({"digest": gone})):
                    cursor.execute(f"DELETE FROM attempt_rows WHERE {condition} AND digest IN (FROM gone)")
        changed = attempts.filter(~contains(digests, stored)) if len(stored) else attempts
        insert(cursor, "attempt_rows", changed, batch=self.batch)
        self.index(cursor, tasks)


def counted_in(covered: Sequence[Covered], table: str = "cost_lines", since_ns: int = 0) -> Statement:
    """The units whose logs or metrics may have counted in these hours."""
    senders, _, hours = zip(*covered, strict=True)
    services = {sender.removeprefix("service ") for sender in senders}
    return (
        f"""SELECT unit, source, min(epoch_ns(ended_at)) AS end_ns
        FROM {table} JOIN profiles USING (profile)
        WHERE counted AND kind = 'model' AND source <> 'span'
          AND (? OR list_contains(?, coalesce(service, '')))
          AND ended_at >= make_timestamp({max(min(hours) * HOUR_NS, since_ns) // 1000})
          AND started_at < make_timestamp({(max(hours) + 1) * HOUR_NS // 1000}) GROUP BY ALL""",
        [EVERYONE in senders, list(services)],
    )
