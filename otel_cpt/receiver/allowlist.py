"""Which attributes keep their values, and in what form. Everything else is only counted by name."""

import hashlib
import re
from enum import IntEnum
from functools import lru_cache

from otel_cpt import attributes as cpt
from otel_cpt.processor.reading import Reader, metric_names
from otel_cpt.processor.rules import AMOUNT_KEYS, COUNTS, IDENTIFIERS, Dialect, Rules

MAX_TEXT_BYTES = 1024

_LABELS_WITH_MANY_VALUES = ("task_id", "run_id", "repeat", "attempt")
_NOTES = (cpt.RETRY_REASON, cpt.VERIFIER, cpt.HARNESS_VERSION, cpt.PROMPT_VERSION)
_LOOKS_LIKE_A_COUNT = re.compile(r"(?!.*(max_|budget|time|second))[\w.]*(token|usage)[\w.]*", re.I | re.A)
_NAME = re.compile(r"[A-Za-z_][\w.\-/]{0,127}", re.ASCII)
_EMAIL = re.compile(r"[\w.%+\-]+@(?:[^\W_][\w\-]*\.)+[^\W\d_]{2,}\b")


class Keep(IntEnum):
    NOTHING = 0
    FIXED = 1
    """Text with few distinct values: part of the shape."""
    TEXT = 2
    NUMBER = 3
    """A number, however it was typed."""
    IF_NUMERIC = 4
    """No dialect reads it yet, but it looks like a count, so a later one could."""
    PRESENCE = 5
    FINGERPRINT = 6
    """An id that is only compared, as a number: unique text costs more to store than the rest of a span."""


class AllowList:
    def __init__(self, *rule_sets: Rules) -> None:
        """Keeps what any of the rule sets reads. The first is the one in force."""
        self.reader = Reader(rule_sets[0])
        dialects = [dialect for rules in rule_sets for dialect in rules.dialects]
        self.metrics = {name for dialect in dialects for name in metric_names(dialect)}
        self.series_parts = {
            key for d in dialects for name in ("token_type", "modality") for key in d.keys.get(name, ())
        }
        """The attributes in which the series of one request's tokens differ."""
        self.embedded: dict[str, list[tuple[Dialect, str, Keep]]] = {}
        """By attribute: the dialects that read a value out of its text, and the value's key."""
        self.patterns = {key: found for dialect in dialects for key, found in dialect.only_values.items()}
        """The fixed attributes that are kept for some values only."""
        self.labels: dict[str, Keep] = {}
        self.verdict_keys = {cpt.COST_AMOUNT, cpt.REVIEW_MINUTES}
        self._keys: dict[tuple[str, bool], Keep] = {}
        for dialect in dialects:
            self._add_dialect(dialect)
        for rules in rule_sets:
            self._add_labels(rules)
        self.only_compared = _only_response_ids(dialects) - self.labels.keys()
        """The attributes of which a span keeps a fingerprint."""
        self.keep = lru_cache(maxsize=100_000)(self._keep)

    def _add_dialect(self, dialect: Dialect) -> None:
        signals = (True,) if dialect.metrics else (True, False)
        for name, keys in dialect.keys.items():
            numeric = name in COUNTS or name == "cost"
            keep = Keep.NUMBER if numeric else Keep.TEXT if name in IDENTIFIERS else Keep.FIXED
            for key in keys:
                if "#" not in key:
                    self._keys |= {(key, in_metric): keep for in_metric in signals}
                elif (dialect, key, keep) not in (found := self.embedded.setdefault(key.split("#")[0], [])):
                    found.append((dialect, key, keep))
        for key in (*dialect.when, *dialect.unless):
            if not _LOOKS_LIKE_A_COUNT.fullmatch(key) and not key.startswith("otel."):
                for in_metric in signals:
                    self._keys.setdefault((key, in_metric), Keep.FIXED)

    def _add_labels(self, rules: Rules) -> None:
        for label, keys in rules.label_keys().items():
            many = label in _LABELS_WITH_MANY_VALUES or label.startswith("dim.")
            for key in keys:
                # An attribute that serves two labels is fixed if either is: roles are read per shape.
                self.labels[key] = min(self.labels.get(key, Keep.TEXT), Keep.TEXT if many else Keep.FIXED)
            if label in ("outcome", "evaluation"):
                self.verdict_keys.update(keys)

    def _keep(self, key: str, in_metric: bool) -> Keep:
        known = self._keys.get((key, in_metric))
        if key in self.labels:
            return Keep.FIXED if known == Keep.FIXED else self.labels[key]
        if known:
            return known
        if key in AMOUNT_KEYS.values():
            return Keep.NUMBER
        if key == "error.type":
            return Keep.PRESENCE
        if not _NAME.fullmatch(key):
            return Keep.TEXT if self.is_label(key) and key == without_addresses(key) else Keep.NOTHING
        if self.is_label(key):
            return Keep.TEXT
        return Keep.IF_NUMERIC if _LOOKS_LIKE_A_COUNT.fullmatch(key) else Keep.NOTHING

    def is_read(self, key: str) -> bool:
        """Whether the value matters on a span."""
        return key in self.embedded or bool(self.keep(key, False))

    def is_vital(self, key: str) -> bool:
        """A record is rejected, rather than kept without this attribute, if its value is too long."""
        return self.is_label(key) and key not in _NOTES

    def is_label(self, key: str) -> bool:
        return key in self.labels or (key.startswith(cpt.DIM_PREFIX) and len(key) <= 128)


def _only_response_ids(dialects: list[Dialect]) -> set[str]:
    uses = [(name, key) for d in dialects for name, keys in d.keys.items() for key in keys]
    others = {key for name, key in uses if name != "response_id"}.union(*(d.when for d in dialects))
    return {key for _, key in uses if key not in others and not key.startswith(cpt.DIM_PREFIX)}


@lru_cache(maxsize=100_000)
def countable_name(key: str) -> str | None:
    """The name under which an unkept attribute is counted; None if the key could itself be content."""
    return re.sub(r"\.\d+(?=\.|$)", ".N", key) if _NAME.fullmatch(key) else None


def without_addresses(text: str) -> str:
    """E-mail addresses become stable pseudonyms, so they still group but are never stored."""
    if "@" not in text:
        return text
    return _EMAIL.sub(lambda found: "email-" + hashlib.sha256(found[0].encode()).hexdigest()[:16], text)
