"""Exact money: whole picodollars in NumPy, DECIMAL(18, 12) dollars in Arrow and DuckDB."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from otel_cpt.arrays import flat, values_of

PICO = 10**12
LIMIT = 10**18
"""One line or attempt must cost less than this, a million dollars, to fit the type."""
USD = pa.decimal64(18, 12)


def to_usd(pico: NDArray[np.int64], known: NDArray[np.bool_] | None = None) -> pa.Array:
    """A money column, null where `known` is false."""
    return pa.array(pico, pa.int64(), mask=None if known is None else ~known).view(USD)


def to_pico(usd: pa.Array | pa.ChunkedArray) -> NDArray[np.int64]:
    """Picodollars of a money column. Nulls become 0, so read `usd.is_valid()` beside it."""
    return values_of(flat(usd).cast(USD).view(pa.int64()))
