"""The SDK's keyword arguments, checked and turned into attributes."""

import difflib
import math
from collections.abc import Mapping
from enum import Enum
from numbers import Integral
from typing import Any, Literal, SupportsFloat, TypedDict
from uuid import UUID

from otel_cpt import attributes as cpt
from otel_cpt.errors import UsageError
from otel_cpt.sdk.environment import parse_pairs

ENVIRONMENT = "deployment.environment.name"
MAX_LABEL_BYTES = 1024
"""The receiver rejects a span with a longer label, and exporters do not pass that on."""

Attributes = dict[str, str | int | float | bool]
Name = str | int | UUID | Enum
Grader = Literal["verifier", "judge", "human"]


class Labels(TypedDict, total=False):
    """What a task is filed under. None is the same as leaving a label out."""

    type: Name | None
    config: Name | None
    environment: Name | None
    run: Name | None
    repeat: Name | None
    attempt: int | None
    harness_version: Name | None
    prompt_version: Name | None
    verifier: Name | None
    control: bool | None
    condition: Literal["cold", "warm", "continued", "fanout"] | None
    retry_reason: Name | None
    billing: Literal["subscription"] | None
    dims: Mapping[str, Name | None] | None


class Grades(TypedDict, total=False):
    """What a verdict may say beyond pass or fail."""

    quality: SupportsFloat | None
    acceptance_level: int | None
    review_minutes: SupportsFloat | None
    value: SupportsFloat | None


KEYS = {
    "type": cpt.TASK_TYPE,
    "config": cpt.CONFIG,
    "environment": ENVIRONMENT,
    "run": cpt.RUN_ID,
    "repeat": cpt.REPEAT,
    "attempt": cpt.ATTEMPT,
    "harness_version": cpt.HARNESS_VERSION,
    "prompt_version": cpt.PROMPT_VERSION,
    "verifier": cpt.VERIFIER,
    "control": cpt.CONTROL,
    "condition": cpt.CONDITION,
    "retry_reason": cpt.RETRY_REASON,
    "billing": cpt.BILLING,
    "quality": cpt.QUALITY,
    "acceptance_level": cpt.ACCEPTANCE_LEVEL,
    "review_minutes": cpt.REVIEW_MINUTES,
    "value": cpt.VALUE,
}
CHOICES: dict[str, tuple[object, ...]] = {
    cpt.CONDITION: ("cold", "warm", "continued", "fanout"),
    cpt.BILLING: ("subscription",),
    cpt.ACCEPTANCE_LEVEL: (1, 2, 3),
    cpt.COST_KIND: ("tool", "compute", "review", "other"),
    cpt.GRADED_BY: ("verifier", "judge", "human"),
}
_RANGES = {
    cpt.QUALITY: (0, 1),
    cpt.REVIEW_MINUTES: (0, math.inf),
    cpt.COST_AMOUNT: (0, math.inf),
    cpt.VALUE: (-math.inf, math.inf),
}

ATTEMPT_KEY = frozenset(
    {ENVIRONMENT, cpt.TASK_TYPE, cpt.RUN_ID, cpt.CONFIG, cpt.TASK_ID, cpt.REPEAT, cpt.ATTEMPT}
)
"""The labels that say which attempt something belongs to."""
_INHERITED = frozenset(
    {cpt.TASK_ID, cpt.ROLE, cpt.STAGE, *(KEYS[name] for name in Labels.__annotations__ if name in KEYS)}
)


def labels_among(attributes: Mapping[str, Any]) -> Attributes:
    """The attributes that spans inherit, as opposed to verdicts, costs and everything else."""
    return {
        key: value for key, value in attributes.items() if key in _INHERITED or key.startswith(cpt.DIM_PREFIX)
    }


def labels_in(text: str) -> Attributes:
    """The labels in `key=value,key=value` text, with their own types."""
    labels = labels_among(parse_pairs(text))
    if str(labels.get(cpt.ATTEMPT)).isdecimal():
        labels[cpt.ATTEMPT] = int(labels[cpt.ATTEMPT])
    if cpt.CONTROL in labels:
        labels[cpt.CONTROL] = str(labels[cpt.CONTROL]).lower() == "true"
    return labels


def task_label(task_id: object) -> Attributes:
    return {cpt.TASK_ID: checked(cpt.TASK_ID, task_id, "the task id")}


def to_attributes(arguments: Mapping[str, Any], *kinds: type) -> Attributes:
    """`kinds` are the TypedDicts whose keys the caller accepts."""
    allowed = [name for kind in kinds for name in kind.__annotations__]
    attributes: Attributes = {}
    for name, value in arguments.items():
        if name not in allowed:
            near = difflib.get_close_matches(name, allowed, 1, 0.5)
            raise UsageError(f"{name!r} is not an argument here; use {', '.join(near or allowed)}")
        if value is None:
            continue
        if name == "dims":
            attributes |= _dims(value)
        else:
            attributes[KEYS[name]] = checked(KEYS[name], value, name)
    return attributes


def checked(key: str, value: Any, name: str) -> str | int | float | bool:
    """`value` as the attribute `key` holds it. `name` is the argument, for the message."""
    if key in _RANGES:
        return _number(value, name, *_RANGES[key])
    if key == cpt.CONTROL:
        return truth(value, name)
    if key in CHOICES and value not in CHOICES[key]:
        raise UsageError(f"{name} must be one of {', '.join(map(str, CHOICES[key]))}")
    if key in (cpt.ATTEMPT, cpt.ACCEPTANCE_LEVEL):
        if not isinstance(value, Integral) or int(value) < 0:
            raise UsageError(f"{name} must be a whole number, 0 or more")
        return int(value)
    if isinstance(value, Enum):
        value = value.value if isinstance(value.value, str) else value.name
    # Other objects are refused: their text may hold a prompt, or an address that differs in every run.
    if not isinstance(value, str | Integral | UUID):
        raise UsageError(f"{name} must be a string, an integer or a UUID, not {type(value).__name__}")
    if not (text := str(value)).strip():
        raise UsageError(f"{name} is empty")
    # One lone surrogate, as in an undecodable file name, would make the exporter drop its whole batch.
    encoded = text.encode(errors="backslashreplace")
    if len(encoded) > MAX_LABEL_BYTES:
        raise UsageError(f"{name} is over {MAX_LABEL_BYTES} bytes; give a short name, never the prompt")
    return encoded.decode()


def truth(value: Any, name: str) -> bool:
    """Only booleans: "fail", an exit status of 1 and a coroutine nobody awaited are all truthy."""
    if getattr(value, "shape", None) == ():
        value = value.item()
    if not isinstance(value, bool):
        raise UsageError(f"{name} must be True or False, not {type(value).__name__}")
    return value


def _number(value: Any, name: str, low: float, high: float) -> float:
    number = float(value) if isinstance(value, SupportsFloat) else math.nan
    if not (math.isfinite(number) and low <= number <= high):
        raise UsageError(f"{name} must be a finite number from {low:g} to {high:g}")
    return number


def _dims(dims: object) -> Attributes:
    if not isinstance(dims, Mapping):
        raise UsageError('dims must be a mapping, such as {"team": "billing"}')
    return {
        f"{cpt.DIM_PREFIX}{name}": checked(cpt.DIM_PREFIX, value, f"dims[{name!r}]")
        for name, value in dims.items()
        if value is not None
    }
