"""The logs of eval harnesses and coding agents. Only ids, counts and verdicts are read from them."""

from otel_cpt.importers.logs.formats import read_log
from otel_cpt.importers.logs.traces import spans_of_logs

__all__ = ["read_log", "spans_of_logs"]
