"""Results as JSON-ready documents."""

import math
from dataclasses import is_dataclass
from datetime import date
from typing import Any


def document(result: object) -> Any:
    """Dataclasses become dictionaries, and floats lose the noise of their last bits: 0.09, not 0.0899…97."""
    if isinstance(result, float):
        return float(f"{result:.14g}") if math.isfinite(result) else None
    if result is None or isinstance(result, str | int):
        return result
    if isinstance(result, dict):
        return {key: document(value) for key, value in result.items()}
    if isinstance(result, list | tuple):
        return [document(value) for value in result]
    if is_dataclass(result):
        return document(vars(result))
    return result.isoformat().replace("+00:00", "Z") if isinstance(result, date) else result
