"""What the telemetry lacks, ordered by the dollars at stake, each with its fix."""

import math
from dataclasses import asdict
from datetime import datetime
from typing import Any

from otel_cpt.reports.doctor import calls, tasks
from otel_cpt.reports.doctor.finding import Finding
from otel_cpt.store import Ledger, Selection, symptoms


def diagnose(ledger: Ledger, selection: Selection, now: datetime) -> dict[str, Any]:
    lines, gaps = symptoms.line_kinds(ledger, selection), symptoms.attempt_gaps(ledger, selection)
    findings = [*calls.findings(ledger, selection, lines), *tasks.findings(ledger, lines, gaps)]
    if stale := ledger.prices().staleness(now):
        findings.append(Finding("stale_prices", "The pinned price table is out of date.", 0, stale))
    # What cannot be estimated may be the largest.
    findings.sort(key=lambda found: (-math.inf if found.dollars is None else -found.dollars, found.kind))
    return {
        "spend": sum(line["cost_usd"] for line in lines),
        "model_calls": sum(line["calls"] for line in lines if line["kind"] == "model"),
        "attempts": gaps["attempts"],
        "findings": [asdict(finding) for finding in findings],
    }
