"""A store's observations, in the form in which another store takes them."""

from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

from otel_cpt.observations import SCHEMA, Observations
from otel_cpt.store.local import Store

_ROWS = 100_000
EVERYTHING = """SELECT *, hash AS shape FROM (FROM observations UNION ALL FROM metric_points)
    JOIN (SELECT shape_number, hash FROM shapes) USING (shape_number)"""


def observations_of(store: Store) -> Iterator[Observations]:
    with store.reading() as cursor:
        shapes = dict(cursor.execute("SELECT hash, description FROM shapes").fetchall())
        keys = Counter(dict(cursor.execute("SELECT key, seen FROM attribute_keys").fetchall()))
        for rows in cursor.sql(EVERYTHING).to_arrow_reader(_ROWS):
            yield Observations(pa.table(rows).select(SCHEMA.names).cast(SCHEMA), shapes, keys)
            keys = Counter()
