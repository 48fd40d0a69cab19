"""Tables as people save them: CSV, JSON lines and Parquet, read in batches of typed columns.

table = open_table(path, lambda header: "cost_usd" in header)
for rows in table.read({"day": Kind.TIME, "cost_usd": Kind.MONEY}):
    rows.reject(pc.less(rows["cost_usd"], 0), "is negative", "cost_usd")
"""

from otel_cpt.importers.choices import Notation
from otel_cpt.importers.tables.header import Header
from otel_cpt.importers.tables.table import Kind, Rows, Table, open_table

__all__ = ["Header", "Kind", "Notation", "Rows", "Table", "open_table"]
