"""`config=A`, `run=7` and their combinations, as selections."""

import re
from dataclasses import replace
from typing import Any

from otel_cpt.errors import UsageError
from otel_cpt.store import Selection

_FIELDS = {"config": "config", "run": "run_id", "environment": "environment", "task_type": "task_type"}
_NAME = "|".join(_FIELDS)


def is_selector(text: str) -> bool:
    return re.match(f"(?:{_NAME})=", text) is not None


def narrowed(selection: Selection, selector: str) -> Selection:
    """Narrow by `NAME=VALUE`, or by several joined with commas. A value may hold commas too."""
    if not is_selector(selector):
        raise UsageError(f"{selector!r} is not a selector; write config=NAME, run=ID or config=NAME,run=ID")
    changes: dict[str, Any] = {}
    for term in re.split(f",(?=(?:{_NAME})=)", selector):
        name, _, value = term.partition("=")
        field = _FIELDS[name]
        earlier = changes.get(field, getattr(selection, field))
        if not value:
            raise UsageError(f"{selector!r} gives no value for {name}")
        if earlier not in (None, value):
            raise UsageError(f"{name} cannot be both {earlier!r} and {value!r}")
        changes[field] = value
    return replace(selection, **changes)
