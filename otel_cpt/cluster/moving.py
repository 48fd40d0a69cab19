"""Taking a single node's history to a lake. Doing it twice changes nothing."""

import json
import uuid
from dataclasses import asdict, dataclass

import pyarrow as pa

from otel_cpt import money
from otel_cpt.cluster.lake import RETIRED, File, Lake
from otel_cpt.observations import SCHEMA, Observations
from otel_cpt.processor import spend
from otel_cpt.processor.coverage import HOUR_NS, Covered
from otel_cpt.store import Ledger, following
from otel_cpt.store.copying import EVERYTHING
from otel_cpt.store.lines import unpack_details
from otel_cpt.store.reworking import batch_ranges


@dataclass
class Retired:
    """The notes of a file that holds lines, and then parts, whose observations retention has dropped."""

    before_ns: int
    covered: list[Covered]
    lines: int
    line_columns: list[str]
    part_columns: list[str]


def copy_history(ledger: Ledger, lake: Lake) -> bool:
    """Whether the store had any of its own."""
    if not len(ledger.query("SELECT 1 FROM index_entries UNION ALL SELECT 1 FROM metric_points LIMIT 1")):
        return False
    for condition in _ranges(ledger, EVERYTHING):
        rows, shapes = ledger.queries(
            [(f"{EVERYTHING} WHERE {condition}", None), ("SELECT hash, description FROM shapes", None)]
        )
        described = dict(zip(*shapes.to_pydict().values(), strict=True))
        lake.put([Observations(rows.select(SCHEMA.names).cast(SCHEMA), described)])
    if before_ns := int(following.setting(ledger, "retired_ns") or 0):
        _copy_retired(ledger, lake, before_ns)
    return True


def read_retired(lake: Lake, file: File) -> tuple[pa.Table, pa.Table, Retired]:
    table, text = lake.read_with_notes(file)
    notes = Retired(**json.loads(text))
    return (
        table[: notes.lines].select(notes.line_columns),
        table[notes.lines :].select(notes.part_columns),
        notes,
    )


def _copy_retired(ledger: Ledger, lake: Lake, before_ns: int) -> None:
    gone = f"unit NOT IN (SELECT unit FROM observations WHERE end_ns < {before_ns})"
    old_lines = (
        f"FROM cost_lines JOIN profiles USING (profile) WHERE epoch_ns(ended_at) < {before_ns} AND {gone}"
    )
    old_parts = f"FROM parts WHERE end_ns < {before_ns} AND {gone}"
    hours = ledger.query(f"SELECT sender, source, hour FROM coverage WHERE hour <= {before_ns // HOUR_NS}")
    covered = list(zip(*hours.to_pydict().values(), strict=True))
    for condition in _ranges(ledger, f"SELECT batch {old_lines} UNION ALL SELECT batch {old_parts}"):
        lines, parts = (
            ledger.query(f"SELECT * EXCLUDE (batch, {', '.join(derived)}) {rows} AND {condition}")
            for rows, derived in ((old_lines, ("profile", "hash", *spend.PRICED)), (old_parts, spend.SUMS))
        )
        cost = lines["reported_cost_usd"].cast(money.USD)
        lines = unpack_details(lines.drop_columns("reported_cost_usd"))
        lines = lines.append_column("reported_cost_usd", cost)
        notes = Retired(before_ns, covered, len(lines), lines.column_names, parts.column_names)
        both = pa.concat_tables([lines, parts], promote_options="default")
        # Unlike observations, these would count twice, so a second copy must take the first one's name.
        name = uuid.uuid5(uuid.NAMESPACE_OID, f"{before_ns} {condition} {min(both['unit'].to_numpy())}")
        lake.write(RETIRED, f"date=1970-01-01/{name}", both, json.dumps(asdict(notes)))


def _ranges(ledger: Ledger, query: str) -> list[str]:
    """By the query's rows alone, not by bulk: a second copy must find the same ranges."""
    sizes = f"SELECT batch, count(*) AS size FROM ({query}) GROUP BY batch"
    conditions: list[str] = ledger.query(batch_ranges(sizes))[0].to_pylist()
    return conditions
