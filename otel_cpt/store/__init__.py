"""The ledger in DuckDB: opening it, reading it and keeping it up to date."""

from otel_cpt.store.ledger import Ledger, Selection
from otel_cpt.store.local import Store
from otel_cpt.store.opening import open_ledger, temporary_ledger
from otel_cpt.store.reading import read_attempts
from otel_cpt.store.repricing import Repricing, repriced_lines

__all__ = [
    "Ledger",
    "Repricing",
    "Selection",
    "Store",
    "open_ledger",
    "read_attempts",
    "repriced_lines",
    "temporary_ledger",
]
