"""Checks on the numbers that a user sets."""

from otel_cpt.errors import UsageError


def require(name: str, value: float | None, low: float, high: float = 1e12) -> None:
    if value is not None and not low <= value <= high:
        hint = "; write 5% as 0.05 or 5%" if high == 1 and 1 < value <= 100 else ""
        raise UsageError(f"{name} must be from {low:,.10g} to {high:,.0f}, not {value:g}{hint}")
