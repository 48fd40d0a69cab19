"""The time before which a store takes no records, because it could no longer tell them from repeats."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import numpy as np

from otel_cpt.arrays import Mask, values_of
from otel_cpt.errors import InputError
from otel_cpt.observations import Observations


def before(records: Observations, horizon_ns: int) -> Mask:
    """A span counts from its start, as it may sum up children that are gone; a metric point from its end."""
    old: Mask = values_of(records.table["start_ns"]) < horizon_ns
    if old.any():
        old &= np.where(records.of_kind("metric"), values_of(records.table["end_ns"]) < horizon_ns, True)
    return old


def named(horizon_ns: int) -> str:
    return f"{datetime.fromtimestamp(horizon_ns // 10**9, UTC):%Y-%m-%d %H:%M} UTC, the retention horizon"


def checked(batches: Iterable[Observations], horizon_ns: int) -> Iterator[Observations]:
    for batch in batches:
        if horizon_ns and before(batch, horizon_ns).any():
            raise InputError(
                f"nothing was stored, because some records are from before {named(horizon_ns)}, and could be "
                "counted twice; leave them out, or give the files to `report` or to another store"
            )
        yield batch
