"""Amounts, counts and lists as they are written in sentences and tables."""

from collections.abc import Sequence
from decimal import Decimal


def dollars(amount: float | Decimal | None) -> str:
    """An amount for people: cents from $10 up, and three significant digits at least below."""
    if amount is None:
        return "-"
    size = abs(float(amount))
    digits = f"{size:,.2f}" if size >= 10 or size == 0 else f"{size:.4f}" if size >= 0.01 else f"{size:.6f}"
    return f"{'-' if amount < 0 else ''}${digits}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def listed(names: Sequence[str], most: int = 5, total: int | None = None) -> str:
    """The first few names. `total` is their number, where `names` is not all of them."""
    others = (len(names) if total is None else total) - len(names[:most])
    return ", ".join(names[:most]) + (f" and {others:,} more" if others else "")
