"""The two sides of a comparison, from what the user wrote."""

from pathlib import Path

from otel_cpt.errors import UsageError
from otel_cpt.reports.baseline import Baseline, read_baseline
from otel_cpt.reports.selectors import is_selector, narrowed
from otel_cpt.store import Ledger, Selection
from otel_cpt.store.samples import alternatives
from otel_cpt.wording import listed


def baseline_of(text: str | Path, within: Selection) -> Selection | Baseline:
    return (
        narrowed(within, text) if isinstance(text, str) and is_selector(text) else read_baseline(Path(text))
    )


def candidate_of(text: str | None, within: Selection, ledger: Ledger) -> Selection:
    """With no selector it is everything, unless that mixes builds: an old one would dilute a regression."""
    if text is not None:
        return narrowed(within, text)
    for label in ("config", "run"):
        if names := alternatives(ledger, label, within):
            raise UsageError(
                f"there are several {label}s ({listed(names)}); choose with --candidate {label}=NAME"
            )
    return within
