"""What the rules make of one shape: where each field is, and how its counts relate."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache

from otel_cpt import attributes as cpt
from otel_cpt import observations as obs
from otel_cpt.observations import Kind, Shape
from otel_cpt.processor.rules import AMOUNT_KEYS, COUNTS, Dialect, Keys, Rules

OUTCOMES = dict.fromkeys(("pass", "passed", "success", "true", "1"), "pass") | dict.fromkeys(
    ("fail", "failed", "failure", "false", "0"), "fail"
)
_TRUE = ("true", "1", "yes")
_NOT_INHERITED = ("outcome", "opens", "whole", "cost_kind", "evaluation", "evaluation_label")
_SWITCHES = (
    "input_includes_cache",
    "output_includes_reasoning",
    "total_excess",
    "only_requests",
    "model_from_ancestor",
    "logs_by_session",
    "hides_tool_rounds",
    "gateway",
)


@dataclass
class Reading:
    kind: Kind
    texts: dict[str, str | int] = field(default_factory=dict)
    """Each text field's value, or its position in the row's texts."""
    numbers: dict[str, int] = field(default_factory=dict)
    """Each numeric field's position in the row's numbers."""
    operation: str | None = None
    """request, embeddings, agent or tool."""
    failed: bool = False
    opens: bool = False
    whole: bool = False
    weight: float = 1.0
    flags: list[str] = field(default_factory=list)
    pass_score: float = math.nan
    """The least evaluation score that passes, where the score is this record's verdict."""

    input_includes_cache: bool | None = None
    output_includes_reasoning: bool | None = None
    total_excess: str | None = None
    only_requests: bool | None = None
    model_from_ancestor: bool | None = None
    logs_by_session: bool | None = None
    hides_tool_rounds: bool | None = None
    gateway: bool | None = None

    measures: tuple[str, ...] = ()
    """The counts that a metric adds to."""
    family: int = 0
    """Which dialect's metric it is; the lower is preferred."""
    cumulative: bool = False

    @property
    def has_counts(self) -> bool:
        return any(name in COUNTS or name == "cost" for name in self.numbers)


def matches(value: str, patterns: Keys) -> bool:
    """Shell patterns, in any letter case. A leading `!` negates one."""
    return (_matches if len(value) <= 256 else _matches.__wrapped__)(value, patterns)


@lru_cache(maxsize=20_000)
def _matches(value: str, patterns: Keys) -> bool:
    return any(
        fnmatchcase(value.lower(), pattern.removeprefix("!").lower()) != pattern.startswith("!")
        for pattern in patterns
    )


def fits(dialect: Dialect, present: Mapping[str, object]) -> bool:
    """Whether a record with these attributes is in the dialect."""
    return (
        (not dialect.scopes or matches(str(present.get(obs.SCOPE_NAME, "")), dialect.scopes))
        and all(key in present and matches(str(present[key]), found) for key, found in dialect.when.items())
        and not any(key in present for key in dialect.unless)
        and (not dialect.metrics or present.get(obs.METRIC_NAME) in metric_names(dialect))
    )


def label_field(label: str, choice: int) -> str:
    """The field for one of a label's attributes, counted from the best."""
    return f"fallback {choice} {label}" if choice else label


def metric_names(dialect: Dialect) -> set[str]:
    return {name.partition(":")[0] for name in dialect.metrics}


class Reader:
    """Reads shapes under one set of rules, remembering the recent ones."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._label_keys = rules.label_keys()
        self.read = lru_cache(maxsize=50_000)(self._read)

    def _read(self, description: str) -> Reading:
        shape = Shape.read(description)
        texts: dict[str, str | int] = {key: at for at, key in enumerate(shape.texts)} | shape.fixed
        numbers = {key: at for at, key in enumerate(shape.numbers)}
        if name := texts.get(obs.EVENT_NAME):
            texts.setdefault("event.name", name)
        dialects = [dialect for dialect in self.rules.dialects if fits(dialect, numbers | texts)]
        reading = Reading(shape.kind)
        for dialect in reversed(dialects):
            for switch in _SWITCHES:
                if getattr(dialect, switch) is not None:
                    setattr(reading, switch, getattr(dialect, switch))
        _locate_usage(reading, dialects, texts, numbers)
        self._locate_labels(reading, texts, numbers)
        self._read_verdict(reading)
        _read_circumstances(reading, shape, dialects)
        if shape.kind == "metric":
            self._read_metric(reading, shape, dialects)
        return reading

    def _locate_labels(self, reading: Reading, texts: dict[str, str | int], numbers: dict[str, int]) -> None:
        dims = [key.removeprefix(obs.RESOURCE) for key in texts if cpt.DIM_PREFIX in key]
        own_dims = {key.removeprefix("cpt."): (key,) for key in dims if key.startswith(cpt.DIM_PREFIX)}
        for label, keys in (own_dims | self._label_keys).items():
            if label in _NOT_INHERITED:
                if found := _first(keys, texts):
                    reading.texts[label] = texts[found]
                continue
            for choice, key in enumerate(keys):
                for prefix in (prefix for prefix in ("", obs.RESOURCE) if prefix + key in texts):
                    source = texts[prefix + key]
                    reading.texts[prefix + label_field(label, choice)] = (
                        self._role(str(source)) if label == "role" else source
                    )
        reading.numbers |= {name: numbers[key] for name, key in AMOUNT_KEYS.items() if key in numbers}

    def _role(self, value: str) -> str:
        if matches(value, ("judge", *self.rules.labels.judge_values)):
            return "judge"
        return "simulator" if matches(value, ("simulator", *self.rules.labels.simulator_values)) else "agent"

    def _read_verdict(self, reading: Reading) -> None:
        texts = reading.texts
        outcome = OUTCOMES.get(str(texts.pop("outcome", "")).strip().lower())
        name, label = str(texts.pop("evaluation", "")), texts.pop("evaluation_label", None)
        if not outcome and (evaluation := self.rules.evaluations.get(name)):
            texts.setdefault("graded_by", evaluation.graded_by)
            if evaluation.pass_score is not None and "evaluation_score" in reading.numbers:
                reading.pass_score = evaluation.pass_score
            elif label is not None:
                outcome = "pass" if matches(str(label), evaluation.pass_labels) else "fail"
        if outcome and reading.kind != "metric":
            texts["outcome"] = outcome
        for prefix in ("", obs.RESOURCE):
            for name in ("graded_by", "billing", "condition", "cost_kind", "control"):
                if isinstance(value := texts.get(prefix + name), str):
                    value = value.strip().lower()
                    texts[prefix + name] = str(value in _TRUE).lower() if name == "control" else value
        reading.opens = str(texts.pop("opens", "")).lower() in _TRUE
        reading.whole = str(texts.pop("whole", "")).lower() in _TRUE

    def _read_metric(self, reading: Reading, shape: Shape, dialects: list[Dialect]) -> None:
        name = shape.fixed[obs.METRIC_NAME]
        typed = f"{name}:{reading.texts.get('token_type')}"
        reading.cumulative = obs.CUMULATIVE in shape.fixed
        reading.numbers = {key: at for at, key in enumerate(shape.numbers) if key.startswith("otel.")}
        for dialect in dialects:
            if count := dialect.metrics.get(typed) or dialect.metrics.get(name):
                modal = f"{reading.texts.get('modality')}_{count}"
                reading.measures = (count, modal) if modal in COUNTS else (count,)
                reading.family = self.rules.dialects.index(dialect)
                return


def _first(keys: Iterable[str], present: Mapping[str, object]) -> str | None:
    return next((key for key in keys if key in present), None)


def _locate_usage(
    reading: Reading, dialects: list[Dialect], texts: dict[str, str | int], numbers: dict[str, int]
) -> None:
    keys: dict[str, Keys] = {}
    for dialect in dialects:
        keys |= {name: keys.get(name, ()) + more for name, more in dialect.keys.items()}
    for name, candidates in keys.items():
        if name in COUNTS or name == "cost":
            if key := _first(candidates, numbers):
                reading.numbers[name] = numbers[key]
        elif name == "response_id" and (key := _first(candidates, numbers | texts)) in numbers:
            reading.numbers[name] = numbers[key]
        elif key := _first(candidates, texts):
            reading.texts[name] = texts[key]
    for dialect in dialects:
        for name, value in dialect.assume.items():
            reading.texts.setdefault(name, value)
    if "request_model" in reading.texts:
        reading.texts.setdefault("model", reading.texts["request_model"])

    # An agent's span may be relabelled by a library that writes its call there, so every name counts.
    named = [str(texts[key]) for key in keys.get("operation", ()) if key in texts]
    for value in named or [str(reading.texts.get("operation", ""))]:
        kinds = (k for d in dialects for k, patterns in d.operations.items() if matches(value, patterns))
        reading.operation = reading.operation or next(kinds, None)
    # Some backends file a whole trace under one scope. How the operation is named tells libraries apart.
    scope = str(texts.get(obs.SCOPE_NAME, ""))
    reading.texts["recorder"] = f"{scope} {_first(keys.get('operation', ()), texts)}"
    if scope:
        reading.texts["scope"] = scope


def _read_circumstances(reading: Reading, shape: Shape, dialects: list[Dialect]) -> None:
    reading.failed = obs.FAILED in shape.fixed or "error.type" in shape.fixed
    reading.flags = [dialect.flag for dialect in dialects if dialect.flag]
    if str(reading.texts.pop("streamed", "")).lower() in _TRUE:
        reading.flags.append("streamed")
    if obs.DROPPED in shape.fixed:
        reading.flags.append("attributes_dropped")
    if re.fullmatch("[0-9a-f]{1,14}", threshold := shape.fixed.get(obs.THRESHOLD, "")):
        reading.weight = 2**56 / (2**56 - int(threshold.ljust(14, "0"), 16))
