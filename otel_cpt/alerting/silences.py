"""Findings of the kind `no_data`."""

from otel_cpt.alerting.findings import Finding, sighting
from otel_cpt.alerting.histories import Scope, instant
from otel_cpt.analysis.arrays import Ints
from otel_cpt.analysis.drift.attempts import HOUR
from otel_cpt.analysis.drift.silence import GIVE_UP_H, silences


def findings(scope: Scope, hours: Ints, counts: Ints, now: int, *, arriving: bool = False) -> list[Finding]:
    """While old attempts are still `arriving`, a silence may only be a backlog, and stays pending."""
    # An attempt is reported when it ends, so the last hour may yet fill.
    settled = now // HOUR - 1
    found = []
    for first, fired, end in silences(hours, counts, settled):
        given_up = (settled if end is None else end) >= fired + GIVE_UP_H
        ended = (fired + GIVE_UP_H) if given_up else end
        alert = sighting(
            ("no_data", *scope, None),
            first * HOUR,
            None if arriving and ended is None else min(fired + 1, end or fired + 1) * HOUR,
            ended and ended * HOUR,
            resolution=None if ended is None else "expired" if given_up else "recovered",
            value=float(fired - first),
            summary=f"No attempt has arrived since {instant(first * HOUR):%Y-%m-%d %H:%M} UTC.",
            cause="The agent has stopped, or its telemetry no longer reaches otel-cpt under this task type.",
        )
        found.append(Finding(alert))
    return found
