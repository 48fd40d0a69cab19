"""Tables of attempts, of their calls or stages, and of verdicts."""

from otel_cpt.importers.attempt_tables.staging import stage
from otel_cpt.importers.attempt_tables.traces import spans_of_tables

__all__ = ["spans_of_tables", "stage"]
