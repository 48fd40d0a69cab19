"""A call's usage as disjoint quantities, one for each rate."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from otel_cpt.arrays import values_of

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Usage:
    """Columns are read only if something was sent in them, as most are null on most traffic."""

    def __init__(self, calls: pa.Table) -> None:
        self._calls, self._columns = calls, set(calls.column_names)
        fresh, read, write = (self.count(name) for name in ("fresh_input", "cache_read", "cache_write"))
        self.input = fresh + read + write
        self.requests = self.count("requests")
        self.quantities: dict[str, Integers] = {
            "input": fresh,
            "cache_read": read,
            "cache_write": write,
            "reasoning": self.count("reasoning"),
            "output": self.count("visible_output"),
        }
        self.cached_modality: Flags | None = None
        self._carve("cache_write_1h", "cache_write")
        for modality in "audio", "image":
            self._carve_input(modality)
            self._carve(f"{modality}_output", "output")
        for rate, column in ("web_search", "web_searches"), ("file_search", "file_searches"):
            if self._sent(column):
                self.quantities[rate] = self.count(column)

    def count(self, column: str) -> Integers:
        """Nulls become 0."""
        if not self._sent(column):
            return np.zeros(len(self._calls), np.int64)
        return values_of(self._calls[column].cast(pa.int64()), 0)

    def missing(self, column: str) -> Flags:
        if not self._sent(column):
            return np.ones(len(self._calls), np.bool_)
        return values_of(self._calls[column].is_null())

    def _sent(self, column: str) -> bool:
        return column in self._columns and self._calls[column].null_count < len(self._calls)

    def _carve(self, part: str, whole: str, count: Integers | None = None) -> None:
        """Move a part out of the quantity that includes it. A part is never larger than its whole."""
        if count is None and not self._sent(part):
            return
        count = np.clip(self.count(part) if count is None else count, 0, self.quantities[whole])
        self.quantities[part] = count
        self.quantities[whole] = self.quantities[whole] - count

    def _carve_input(self, modality: str) -> None:
        whole, cached = f"{modality}_input", f"{modality}_cache_read"
        if not self._sent(whole):
            self._carve(cached, "cache_read")
            return
        count = self.count(whole)
        unsure = self.missing(cached) & (count > 0) & (self.quantities["cache_read"] > 0)
        self.cached_modality = unsure if self.cached_modality is None else self.cached_modality | unsure
        # What does not fit in fresh input must have come from the cache.
        self._carve(cached, "cache_read", np.maximum(self.count(cached), count - self.quantities["input"]))
        self._carve(whole, "input", count - self.quantities[cached])
