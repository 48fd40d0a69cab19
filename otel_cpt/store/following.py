"""A store that follows a lake holds attempts and sums of like calls. This is what it then cannot do."""

import json

from otel_cpt.errors import UsageError
from otel_cpt.pricing import PriceTable
from otel_cpt.store.ledger import Ledger


def setting(ledger: Ledger, name: str) -> str | None:
    found = ledger.query("SELECT value FROM settings WHERE name = ?", [name])["value"].to_pylist()
    return found[0] if found else None


def lake_of(ledger: Ledger) -> str | None:
    return setting(ledger, "lake")


def refusal(lake: str) -> str:
    return (
        f"this store follows the lake {lake}, and only the cluster changes it; "
        "telemetry goes to `serve --lake` or `import --lake`, and `settle` brings it here"
    )


def refuse(lake: str | None) -> None:
    if lake:
        raise UsageError(refusal(lake))


def sizes(ledger: Ledger) -> list[int] | None:
    """The input sizes across which no calls were summed. None if every call has its own line."""
    stored = setting(ledger, "lake_sizes")
    return None if stored is None else [int(size) for size in json.loads(stored)]


def check_repricing(ledger: Ledger, table: PriceTable) -> None:
    if table.sha256 == ledger.prices().sha256:
        return
    if (kept := sizes(ledger)) is not None and (new := table.sizes - set(kept)):
        raise UsageError(
            f"the prices {table.version} change above {min(new):,} input tokens, and this store has only "
            "sums of calls on both sides of that; `otel-cpt prices pin` prices each call, on the cluster"
        )
