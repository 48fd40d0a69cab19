"""One rule on one config: the evidence so far, and the episode that it may be in."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from otel_cpt.analysis.arrays import Floats, Ints
from otel_cpt.analysis.drift.attempts import NEVER, Attempts
from otel_cpt.analysis.drift.baseline import Baseline
from otel_cpt.analysis.drift.cusum import cusum
from otel_cpt.analysis.drift.cycle import follow
from otel_cpt.analysis.drift.rules import Rule

PENDING = 0.6
"""The share of the evidence for an alert from which it shows as pending."""
_SUSPICIOUS = 0.35


@dataclass(frozen=True)
class Episode:
    kind: str
    config: str
    baseline: Baseline
    onset: int
    fired: int | None = None
    """The start of the attempt that completed the evidence. None while pending."""
    ended: int | None = None
    resolution: str | None = None


@dataclass
class Watch:
    baseline: Baseline | None = None
    ceiling: float | None = None
    """The lowest ceiling of any full baseline. A trailing baseline stops there, so a creep shows."""
    episode: Episode | None = None
    excluded: list[tuple[int, int]] = field(default_factory=list)
    """Past episodes, which no baseline includes."""
    evidence: list[list[float]] = field(default_factory=list)
    """By denominator and chart: of a rise, or during an episode of recovery."""
    onsets: list[list[int]] = field(default_factory=list)

    def adopt(self, baseline: Baseline | None, *, full: bool) -> None:
        if baseline is None or (self.ceiling is not None and baseline.height > self.ceiling):
            return
        # A quiet stratum gathers evidence so slowly that its baseline would otherwise catch up first.
        if full and self.evidence and self.strength()[0] > _SUSPICIOUS:
            return
        self.baseline = baseline
        # One denominator may have run far ahead of the other, which must not count for ever.
        self.evidence = [[min(chart, 1.0) for chart in charts] for charts in self.evidence]
        if full:
            self._lower_ceiling(baseline)

    def scan(self, rule: Rule, attempts: Attempts) -> int | None:
        """Take in attempts up to the one that completes the evidence, and return its position."""
        if self.baseline is None or not len(attempts):
            return None
        charts = [self.baseline.recovering] if self.episode else self.baseline.rising
        references, scales = np.array([(chart.reference, chart.scale) for chart in charts]).T[:, :, None]
        top, bottoms = rule.terms(attempts, self.baseline.marks)
        scores = scales * (
            top - references * follow(self.baseline.cycle, attempts, np.array(bottoms))[:, None]
        )
        if scores.max() <= 0 and not np.any(self.evidence):
            return None
        climb = cusum(scores, np.array(self.evidence) if self.evidence else 0)
        complete = climb.max(axis=1).min(axis=0) >= 1
        last = int(complete.argmax()) if complete.any() else len(attempts) - 1
        self._note_onsets(climb[:, :, : last + 1], attempts.start[: last + 1])
        self.evidence = climb[:, :, last].tolist()
        return last if complete[last] else None

    def strength(self) -> tuple[float, int]:
        """The evidence by the denominator that shows least, and when it began to build."""
        return min(
            max(zip(evidence, onsets, strict=True))
            for evidence, onsets in zip(self.evidence, self.onsets, strict=True)
        )

    def open(self, episode: Episode) -> None:
        self.baseline, self.episode = episode.baseline, episode
        self._lower_ceiling(episode.baseline)
        self.evidence, self.onsets = [], []

    def close(self, time: int) -> None:
        if self.episode:
            self.excluded = [*self.excluded[-99:], (self.episode.onset, time)]
        self.episode, self.evidence, self.onsets = None, [], []

    def inherited(self, time: int) -> Self:
        """For a new config, which keeps the baseline but is not blamed for its parent's episode."""
        heir = replace(self)
        if heir.episode:
            heir.close(time)
        return heir

    def ordinary(self, attempts: Attempts) -> Attempts:
        """Without those of past episodes."""
        keep = np.ones(len(attempts), bool)
        for since, until in self.excluded:
            keep[attempts.index(since) : attempts.index(until)] = False
        return attempts.where(keep)

    def _note_onsets(self, climb: Floats, starts: Ints) -> None:
        """An onset is the attempt after a chart's last zero, or NEVER while that has yet to come."""
        at_zero = climb[:, :, ::-1] <= 0
        following = np.append(starts, NEVER)[len(starts) - at_zero.argmax(axis=2)]
        earlier = np.minimum(self.onsets or NEVER, starts[0])
        self.onsets = np.where(at_zero.any(axis=2), following, earlier).tolist()

    def _lower_ceiling(self, baseline: Baseline) -> None:
        self.ceiling = baseline.ceiling if self.ceiling is None else min(self.ceiling, baseline.ceiling)
