"""The price tables that a store has pinned, and the ways to name a table."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from otel_cpt.errors import UsageError
from otel_cpt.pricing import PriceTable, builtin_table, sources
from otel_cpt.store import Ledger, Repricing
from otel_cpt.store.views import Views

_SHORTEST_HASH = 6


@dataclass(frozen=True)
class Pin:
    pin: int
    pinned_at: datetime
    version: str
    sha256: str


@dataclass(frozen=True)
class Spend:
    spend: float
    unpriced_calls: int


def history(ledger: Ledger) -> list[Pin]:
    """Oldest first. The last is in force."""
    rows = ledger.query("SELECT pin, pinned_at, version, sha256 FROM price_pins ORDER BY pin")
    return [Pin(**row) for row in rows.to_pylist()]


def find_table(ledger: Ledger, name_or_path: str) -> PriceTable:
    """A pin by number, version or hash; `builtin`; `installed`; or a file laid over the pinned table."""
    if name_or_path == "builtin":
        return builtin_table()
    if name_or_path == "installed":
        return sources.installed(ledger.prices())
    pins = history(ledger)
    for pin in reversed(pins):
        by_hash = len(name_or_path) >= _SHORTEST_HASH and pin.sha256.startswith(name_or_path)
        if by_hash or name_or_path in (str(pin.pin), pin.version):
            content = ledger.query("SELECT content FROM price_pins WHERE pin = ?", [pin.pin])["content"]
            return PriceTable.loads(content[0].as_py())
    path = Path(name_or_path)
    if path.suffix.lower() not in (".toml", ".json") and not path.exists():
        known = ", ".join(f"{pin.pin} ({pin.version})" for pin in pins[-5:])
        raise UsageError(f"{name_or_path!r} is not a file, builtin, installed or a pin; the pins are {known}")
    return sources.read(path, ledger.prices())


def models_in_use(ledger: Ledger) -> list[tuple[str | None, str | None]]:
    """The provider and entry of the stored calls, or the names as sent if there is none. Dearest first."""
    rows = ledger.query(
        """
        SELECT coalesce(priced_provider, provider) AS provider, coalesce(priced_model, model) AS model
        FROM lines WHERE counted AND kind = 'model'
        GROUP BY 1, 2 ORDER BY sum(cost_usd) DESC NULLS LAST, 1, 2
        """
    )
    return [(row["provider"], row["model"]) for row in rows.to_pylist()]


def spend_under(ledger: Ledger, table: PriceTable) -> Spend:
    """What all that is stored comes to at these prices."""
    (row,) = Views(ledger, Repricing(table)).rows(
        """SELECT coalesce(sum(cost_usd), 0)::DOUBLE AS spend,
                  count(*) FILTER (has_usage AND cost_usd IS NULL) AS unpriced_calls
           FROM lines WHERE counted"""
    )
    return Spend(**row)
