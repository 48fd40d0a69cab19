"""Taking a single node's history to a lake."""

from otel_cpt.cluster.lake import Lake
from otel_cpt.errors import UsageError
from otel_cpt.observations import SCHEMA, Observations
from otel_cpt.store import Ledger, following
from otel_cpt.store.copying import EVERYTHING
from otel_cpt.store.reworking import batch_ranges


def check(ledger: Ledger) -> None:
    if following.setting(ledger, "retired_ns"):
        raise UsageError("retention has dropped observations that this store's figures come from")


def copy_history(ledger: Ledger, lake: Lake) -> bool:
    """Whether the store had any of its own. Copying it twice changes nothing."""
    conditions = ledger.query(batch_ranges(f"({EVERYTHING})"))[0].to_pylist()
    for condition in conditions:
        rows, shapes = ledger.queries(
            [(f"{EVERYTHING} WHERE {condition}", None), ("SELECT hash, description FROM shapes", None)]
        )
        described = dict(zip(*shapes.to_pydict().values(), strict=True))
        lake.put([Observations(rows.select(SCHEMA.names).cast(SCHEMA), described)])
    return bool(conditions)
