"""Pinned price tables, model matching and the cost of each call."""

from otel_cpt.pricing.table import PriceTable, builtin_table

__all__ = ["PriceTable", "builtin_table"]
