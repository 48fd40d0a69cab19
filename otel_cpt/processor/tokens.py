"""From counts as sent, which overlap in ways that differ by library, to five exclusive classes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from otel_cpt.arrays import Array, Mask
from otel_cpt.processor.frame import Frame
from otel_cpt.processor.rules import COUNTS

CLASSES = ("fresh_input", "cache_read", "cache_write", "reasoning", "visible_output")
DETAILS = COUNTS[COUNTS.index("audio_input") :]
"""With `cache_write_1h`, the counts that change a price without being a class."""
MAX_TOKENS = 10**9
"""A span or log record that claims more has no usable usage."""


@dataclass
class Usage:
    classes: Array
    """One row per class, one column per record."""
    details: dict[str, Array]
    """NaN where not sent."""
    partial: Mask
    """Only one of input and output was sent."""

    @cached_property
    def known(self) -> Mask:
        """Zero in and zero out is no usage."""
        return np.asarray(self.classes.any(axis=0))

    @property
    def processed_input(self) -> Array:
        total: Array = self.classes[:3].sum(axis=0)
        return total

    def take(self, rows: Array) -> Self:
        if len(rows) == len(self.partial) and (rows[1:] > rows[:-1]).all():
            return self
        details = {name: counts[rows] for name, counts in self.details.items()}
        return type(self)(self.classes.take(rows, axis=1), details, self.partial[rows])


def sent_counts(frame: Frame) -> dict[str, Array]:
    """A record with one negative or absurd count has none that can be trusted."""
    counts: dict[str, Array] = {name: frame.number(name) for name in COUNTS if frame.has(name)}
    damaged = np.zeros(len(frame), bool)
    for name, values in counts.items():
        bad = (values < 0) | (values > MAX_TOKENS)
        values[bad] = np.nan
        damaged |= bad & (name in ("input", "output", "cache_read", "cache_write"))
    if damaged.any():
        for values in counts.values():
            values[damaged] = np.nan
    return counts


def classify(frame: Frame, sent: dict[str, Array]) -> Usage:
    """What a count includes follows from the dialect, else a total, else from what is possible."""
    absent, zero = np.full(len(frame), np.nan), np.zeros(len(frame), np.int64)
    given, output, read, write, write_1h, reasoning, total = (
        np.rint(np.fmax(sent[name], 0)).astype(np.int64) if name in sent else zero
        for name in ("input", "output", "cache_read", "cache_write", "cache_write_1h", "reasoning", "total")
    )
    write = np.maximum(write, write_1h)
    cache, excess = read + write, total - given - output
    has_input, has_output = (~np.isnan(sent.get(name, absent)) for name in ("input", "output"))

    total_adds_cache = (excess == cache + reasoning) | ((excess == cache) & (output >= reasoning))
    cache_apart = (given < cache) | _decided(frame, "input_includes_cache", otherwise=total_adds_cache)
    processed = given + cache * cache_apart
    reasoning_apart = (output < reasoning) | _decided(
        frame, "output_includes_reasoning", otherwise=total - processed - output >= reasoning
    )
    produced = output + reasoning * reasoning_apart

    embeddings = frame.operation_is("embeddings")
    # A total alone says nothing about how it splits, unless all of it is input.
    unaccounted = np.maximum(total - processed - produced, 0) * (has_input | has_output | embeddings)
    as_input = embeddings | ~has_input | frame.each(lambda reading: reading.total_excess == "input", bool)
    fresh, thought = processed - cache + unaccounted * as_input, reasoning + unaccounted * ~as_input
    classes = np.stack([fresh, read, write, thought, produced - reasoning])
    details: dict[str, Array] = {name: sent[name] for name in ("cache_write_1h", *DETAILS) if name in sent}
    return Usage(classes, details, partial=(has_input != has_output) & ~embeddings & (total == 0))


def _decided(frame: Frame, includes: str, otherwise: Mask) -> Mask:
    """Whether the subset comes on top: as the dialect says, or `otherwise` where it does not say."""
    said = frame.each(lambda reading: {True: 1, False: 0, None: -1}[getattr(reading, includes)], np.int8)
    return np.where(said < 0, otherwise, said == 0)
