"""The store's side of a lake: which files hold what, and the one transaction that ends a round.

The store alone decides which files count. So a round that is killed leaves only files that nothing names.
"""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from otel_cpt.arrays import Hashes, unnest, values_of
from otel_cpt.cluster.lake import File
from otel_cpt.cluster.steps import Settled
from otel_cpt.pricing import PriceTable, builtin_table
from otel_cpt.processor.coverage import Covered
from otel_cpt.processor.rules import Rules
from otel_cpt.store import Ledger, facts, following, pins
from otel_cpt.store.ledger import Statement
from otel_cpt.store.local import pinning
from otel_cpt.store.settling import counted_in

Holders = dict[int, Hashes]
"""By segment, the keys that it holds."""

SEGMENTS_A_BATCH = 2**16
_FORGOTTEN = (
    "observations", "metric_points", "parts", "index_entries", "coverage", "lake_files", "lake_keys",
    "lake_series", "lake_rework", "next_cost_lines", "next_attempt_rows",
)  # fmt: skip
_POINTS = """
WITH stored AS (
    SELECT *, last_ns >= since AS later
    FROM lake_series
    JOIN (SELECT key AS unit, min(since) AS since FROM lake_wanted GROUP BY key) USING (unit)),
live AS (SELECT unit, series FROM stored WHERE later UNION SELECT key, series FROM lake_wanted)
SELECT segment, list(unit) AS keys FROM (
    SELECT segment, unit FROM stored WHERE later UNION
    SELECT arg_max(segment, last_ns), unit FROM stored SEMI JOIN live USING (unit, series)
    WHERE NOT later AND series <> 0 GROUP BY unit, series)
GROUP BY segment"""


@dataclass
class Found:
    holders: Holders
    keys: Hashes
    """Those that were known."""
    batch: int
    """None of the store's rows of them is older."""


@dataclass
class Round:
    settled: Sequence[Settled]
    """In the order of their segments."""
    replaced: Mapping[File, Sequence[File]]
    units: Found
    tasks: Found
    attempts: Sequence[pa.Table]
    covered: Sequence[Covered] = ()
    shapes: Mapping[int, str] = field(default_factory=dict)
    unkept_keys: Counter[str] = field(default_factory=Counter)
    retired_ns: int = 0


class Catalogue:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.batch = int(following.setting(ledger, "batch") or 0) + 1
        """That of the next commit."""
        self.retired_ns = int(following.setting(ledger, "retired_ns") or 0)
        """Before this, a node had dropped its observations."""
        rows = ledger.query("FROM lake_files").to_pylist()
        self.files = {File(row["path"], row["rows"]): row["segment"] for row in rows}
        rework = ledger.query("FROM lake_rework").to_pylist()
        self.reworking = bool(rework)
        self.rules = Rules.model_validate_json(rework[0]["rules"]) if rework else ledger.rules()
        self.prices = PriceTable.loads(rework[0]["prices"]) if rework else ledger.prices()
        self.sizes = rework[0]["sizes"] if rework else following.sizes(ledger) or []
        self._lines, self._attempts = (
            "next_" * self.reworking + name for name in ("cost_lines", "attempt_rows")
        )

    def follow(self, lake: str, ray: str) -> None:
        """From now on the store takes no telemetry of its own."""
        settings = {"lake": lake, "lake_ray": ray}
        if following.lake_of(self._ledger) is None:
            # Alerts and `--prices` go back to earlier pins, so their sizes keep calls apart too.
            earlier = [pin for pin in pins.history(self._ledger) if pin.sha256 != builtin_table().sha256]
            sizes = (pins.find_table(self._ledger, str(pin.pin)).sizes for pin in earlier)
            settings["lake_sizes"] = json.dumps(sorted(builtin_table().sizes.union(*sizes)))
        if any(following.setting(self._ledger, name) != value for name, value in settings.items()):
            # Until this is written the store settles for itself, so its batch may have moved on.
            bump = "UPDATE settings SET value = value::INTEGER + 1 WHERE name = 'batch'"
            first = "INSERT INTO settings SELECT 'batch', 0 WHERE 'batch' NOT IN (SELECT name FROM settings)"
            self._ledger.write([*_setting(settings), (first, None), (bump, None)])

    def begin_rework(self, rules: Rules, prices: PriceTable) -> None:
        """Forget the lake, so that all of it is new. Readers keep the old figures until `end_rework`."""
        sizes = sorted(prices.sizes.union(self.sizes))
        terms = ("INSERT INTO lake_rework VALUES (?, ?, ?)", [rules_text(rules), prices.dumps(), sizes])
        self._commit([*((f"DELETE FROM {table}", None) for table in _FORGOTTEN), terms])

    def end_rework(self) -> None:
        statements = _setting({"rules": rules_text(self.rules), "lake_sizes": json.dumps(self.sizes)})
        for table in ("cost_lines", "attempt_rows"):
            swap = f"DELETE FROM {table}; INSERT INTO {table} FROM next_{table}; DELETE FROM next_{table}"
            statements.append((swap, None))
        if self.prices.sha256 != self._ledger.prices().sha256:
            statements.append(pinning(self.prices))
        self._commit([*statements, ("DELETE FROM lake_rework", None)])

    def coverage(self) -> list[Covered]:
        rows = self._ledger.query("SELECT sender, source, hour FROM coverage")
        return list(zip(*rows.to_pydict().values(), strict=True))

    def counted_in(self, covered: Sequence[Covered]) -> pa.Table:
        return self._ledger.query(*counted_in(covered, self._lines, self.retired_ns))

    def resources_since(self, time_ns: int) -> Hashes:
        found = self._ledger.query("SELECT DISTINCT unit FROM lake_series WHERE last_ns >= ?", [time_ns])
        return values_of(found["unit"])

    def find(self, keys: Hashes) -> Found:
        """Units or tasks."""
        rows = self._look_up(
            pa.table({"key": keys}),
            """SELECT segment, list(key) AS keys, min(batch) AS batch
               FROM lake_keys SEMI JOIN lake_wanted USING (key) GROUP BY segment""",
        )
        return Found(
            _holders(rows), values_of(unnest(rows["keys"])[0]), min(rows["batch"].to_pylist(), default=0)
        )

    def find_points(self, wanted: pa.Table) -> Holders:
        """Each resource's points from `since` on, and each live series' last point before that."""
        return _holders(self._look_up(wanted, _POINTS))

    def files_of(self, holders: Holders, *folders: str) -> list[tuple[File, Hashes]]:
        held = ((file, segment) for file, segment in self.files.items() if segment in holders)
        return [(file, holders[segment]) for file, segment in held if file.folder in folders]

    def commit(self, done: Round) -> None:
        segments = range(self.batch * SEGMENTS_A_BATCH, self.batch * SEGMENTS_A_BATCH + len(done.settled))
        added = {new: self.files[old] for old, successors in done.replaced.items() for new in successors}
        keys, series = (
            [pa.table({"key": done.tasks.keys, "segment": pa.nulls(len(done.tasks.keys), pa.int64())})],
            [],
        )
        for segment, each in zip(segments, done.settled, strict=True):
            added |= dict.fromkeys(each.files, segment)
            keys.append(_in_segment(pa.table({"key": np.concatenate([each.units, each.tasks])}), segment))
            series.append(_in_segment(each.series.drop_columns("first_ns"), segment))
        rollups = [rollup for each in done.settled for rollup in each.rollups]
        statements, tables = _refiling(done.replaced, added)
        for name, pieces, sql in (
            ("new_keys", keys, f"INSERT INTO lake_keys SELECT *, {self.batch} FROM new_keys"),
            ("new_series", series, "INSERT INTO lake_series BY NAME FROM new_series"),
            (
                "new_covered",
                [_table(done.covered, sender="string", source="string", hour="int64")],
                "INSERT INTO coverage BY NAME FROM new_covered",
            ),
            (
                "new_shapes",
                [_table(done.shapes.items(), hash="uint64", description="string")],
                _numbering("shapes", "shape_number"),
            ),
            ("seen_now", [_table(done.unkept_keys.items(), key="string", seen="int64")], facts.COUNT_KEYS),
            ("new_profiles", [profiles for _, profiles in rollups], _numbering("profiles", "profile")),
            ("old_units", [pa.table({"key": done.units.keys})], self._without_old_lines(done)),
            ("new_lines", [lines for lines, _ in rollups], self._with_new_lines()),
            ("old_tasks", [pa.table({"key": done.tasks.keys})], self._without_old_attempts(done)),
            ("new_attempts", done.attempts, self._with_new_attempts(done)),
        ):
            if any(map(len, pieces)):
                tables[name] = pa.concat_tables(pieces)
                statements.append((sql, None))
        if done.retired_ns > self.retired_ns:
            statements += _setting({"retired_ns": str(done.retired_ns)})
        self._commit(statements, tables)

    def commit_merges(self, merges: Sequence[tuple[Sequence[File], Sequence[File]]]) -> None:
        """Each pair is the files of some whole segments, and those that take their place."""
        moved: dict[int, int] = {}
        added: dict[File, int] = {}
        for segment, (old, new) in enumerate(merges, self.batch * SEGMENTS_A_BATCH):
            moved |= {self.files[file]: segment for file in old}
            added |= dict.fromkeys(new, segment)
        statements, tables = _refiling((file for old, _ in merges for file in old), added)
        for table in ("lake_keys", "lake_series"):
            statements.append(
                (f"UPDATE {table} SET segment = target FROM moved WHERE segment = origin", None)
            )
        self._commit(statements, tables | {"moved": _table(moved.items(), origin="int64", target="int64")})

    def _without_old_lines(self, done: Round) -> str:
        return f"DELETE FROM {self._lines} WHERE batch >= {done.units.batch} AND unit IN (FROM old_units)"

    def _with_new_lines(self) -> str:
        return f"""INSERT INTO {self._lines} BY NAME
                   SELECT new_lines.* EXCLUDE (hash), profile, {self.batch} AS batch
                   FROM new_lines JOIN profiles USING (hash)"""

    def _without_old_attempts(self, done: Round) -> str:
        """An attempt that has not changed stays, so that alerts need not look at it again."""
        changed = " AND digest NOT IN (SELECT digest FROM new_attempts)" if done.attempts else ""
        return f"""DELETE FROM {self._attempts}
                   WHERE batch >= {done.tasks.batch} AND task_hash IN (FROM old_tasks){changed}"""

    def _with_new_attempts(self, done: Round) -> str:
        insert = f"INSERT INTO {self._attempts} BY NAME SELECT *, {self.batch} AS batch FROM new_attempts"
        kept = f"""SELECT digest FROM {self._attempts}
                   WHERE batch >= {done.tasks.batch} AND task_hash IN (FROM old_tasks)"""
        return f"{insert} WHERE digest NOT IN ({kept})" if len(done.tasks.keys) else insert

    def _look_up(self, wanted: pa.Table, query: str) -> pa.Table:
        fill = "DELETE FROM lake_wanted; INSERT INTO lake_wanted BY NAME FROM wanted"
        self._ledger.write([(fill, None)], {"wanted": wanted})
        return self._ledger.query(query)

    def _commit(self, statements: Sequence[Statement], tables: Mapping[str, pa.Table] | None = None) -> None:
        self._ledger.write([*statements, *_setting({"batch": str(self.batch)})], tables)


def rules_text(rules: Rules) -> str:
    return rules.model_dump_json(exclude_none=True)


def _setting(settings: Mapping[str, str]) -> list[Statement]:
    return [
        ("DELETE FROM settings WHERE list_contains(?, name)", [list(settings)]),
        *(("INSERT INTO settings VALUES (?, ?)", list(pair)) for pair in settings.items()),
    ]


def _numbering(table: str, number: str) -> str:
    return f"""INSERT INTO {table} BY NAME
        SELECT *, (SELECT coalesce(max({number}), 0) FROM {table}) + row_number() OVER () AS {number}
        FROM (SELECT DISTINCT ON (hash) * FROM new_{table} ANTI JOIN {table} USING (hash))"""


def _refiling(gone: Iterable[File], added: Mapping[File, int]) -> tuple[list[Statement], dict[str, pa.Table]]:
    sql = """DELETE FROM lake_files WHERE path IN (SELECT path FROM old_files);
             INSERT INTO lake_files FROM new_files"""
    new = ((*file, segment) for file, segment in added.items())
    return [(sql, None)], {
        "old_files": _table(gone, path="string", rows="int64"),
        "new_files": _table(new, path="string", rows="int64", segment="int64"),
    }


def _table(rows: Iterable[Sequence[object]], /, **types: str) -> pa.Table:
    named = [dict(zip(types, row, strict=True)) for row in rows]
    return pa.Table.from_pylist(named, pa.schema(types))


def _in_segment(rows: pa.Table, segment: int) -> pa.Table:
    return rows.append_column("segment", pa.repeat(pa.scalar(segment, pa.int64()), len(rows)))


def _holders(rows: pa.Table) -> Holders:
    return {
        segment: values_of(keys.values)
        for segment, keys in zip(rows["segment"].to_pylist(), rows["keys"], strict=True)
    }
