"""One config: its place in the line of configs, and the baselines that it is watched against."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from otel_cpt.analysis.drift.attempts import DAY, NEVER, Attempts, History
from otel_cpt.analysis.drift.baseline import GROWTH, MIN_ATTEMPTS, Tuning, fit
from otel_cpt.analysis.drift.rules import RULES, Rule
from otel_cpt.analysis.drift.watch import PENDING, Episode, Watch

WARM_UP = DAY
_TRIALS = 10
_AMPLE = 5000
_STRETCH = 8
"""A baseline with fewer attempts than `_AMPLE` reaches up to this many times further back."""


@dataclass(frozen=True)
class Context:
    history: History
    tracks: Mapping[str, "Track"]
    tuning: Tuning
    settled: int
    """Attempts before this time have had long enough to get their verdicts."""


@dataclass
class Track:
    config: str
    born: int
    since: int
    """No baseline reaches back further."""
    parent: str | None = None
    """The config whose attempts before `born` count as this one's."""
    pinned: bool = False
    watches: dict[str, Watch] = field(default_factory=dict)
    due: int = MIN_ATTEMPTS
    due_at: int = NEVER
    """The baselines are fitted again after `due` more attempts, or at this time."""
    last_seen: int = 0

    def heir(self, config: str, born: int) -> "Track":
        watches = {kind: watch.inherited(born) for kind, watch in self.watches.items()}
        return replace(self, config=config, born=born, parent=self.config, watches=watches)

    def advance(self, attempts: Attempts, context: Context) -> list[Episode]:
        """Take in this config's next attempts. Returns the episodes that ended."""
        ended = []
        while len(attempts):
            # Attempts with one start stay together, as a baseline is a span of time.
            filled = attempts.start[min(self.due, len(attempts)) - 1] if self.due > 0 else self.last_seen
            count = attempts.index(min(int(filled) + 1, self.due_at))
            if count == 0:
                self._refit(int(attempts.start[0]), context)
                continue
            batch, attempts = attempts[:count], attempts[count:]
            for kind, watch in self.watches.items():
                ended += self._scan(RULES[kind], watch, batch, context)
            self.due -= count
            self.last_seen = int(batch.start[-1])
        return ended

    def restart(self, since: int, until: int | None, context: Context) -> None:
        """Forget all before `since`. With `until`, the span between them is the baseline from now on."""
        self.since, self.pinned, self.watches = since, until is not None, {}
        self.due, self.due_at = MIN_ATTEMPTS, NEVER
        if until is not None:
            sample = self.attempts(since, until, context)
            self.watches = {kind: Watch(fit(rule, sample, context.tuning)) for kind, rule in RULES.items()}

    def episodes(self) -> list[Episode]:
        """Those that are firing or pending."""
        episodes = []
        for kind, watch in self.watches.items():
            if watch.episode:
                episodes.append(watch.episode)
            elif watch.baseline and watch.evidence and watch.strength()[0] >= PENDING:
                episodes.append(Episode(kind, self.config, watch.baseline, watch.strength()[1]))
        return episodes

    def attempts(self, since: int, until: int, context: Context) -> Attempts:
        """Its own, and those of the configs that it succeeded."""
        attempts = context.history(since, until)
        counts_until = np.full(len(attempts.configs), -NEVER)
        track: Track | None = self
        end = NEVER
        while track and end > since:
            if track.config in attempts.configs:
                counts_until[attempts.configs[track.config]] = end
            end, track = track.born, context.tracks[track.parent] if track.parent is not None else None
        return attempts.where(attempts.start < counts_until[attempts.config])

    def _scan(self, rule: Rule, watch: Watch, attempts: Attempts, context: Context) -> list[Episode]:
        ended = []
        if rule.awaits_verdicts:
            attempts = attempts.between(-NEVER, context.settled)
        while (position := watch.scan(rule, attempts)) is not None and watch.baseline:
            time, onset = int(attempts.start[position]), watch.strength()[1]
            if watch.episode:
                ended.append(replace(watch.episode, ended=time, resolution="recovered"))
                watch.close(onset)
            else:
                baseline = watch.baseline
                if baseline.until > onset and not self.pinned:
                    earlier = watch.ordinary(self._trailing(onset, context))
                    baseline = fit(rule, earlier, context.tuning) or baseline
                watch.open(Episode(rule.kind, self.config, baseline, onset, fired=time))
            attempts = attempts[position + 1 :]
        return ended

    def _refit(self, time: int, context: Context) -> None:
        if self.pinned:
            self.due, self.due_at = _AMPLE, NEVER
            return
        if not self.watches and self._parent_lives_on(time, context):
            self.parent, self.since = None, max(self.since, self.born)
        sample = self._trailing(time, context)
        self.due = max(round(GROWTH * len(sample)), MIN_ATTEMPTS - len(sample), 50)
        self.due_at = time + context.tuning.span * (1 if len(sample) >= _AMPLE else _STRETCH // 2)
        if len(sample) < MIN_ATTEMPTS:
            return
        # A few trial runs, long before the real traffic, are no history.
        began = int(sample.start[_TRIALS])
        if not self.watches and time < began + WARM_UP:
            self.due, self.due_at = NEVER, began + WARM_UP
            return
        full = time - self.since >= context.tuning.span and time - began >= context.tuning.span // 2
        for kind, rule in RULES.items():
            watch = self.watches.setdefault(kind, Watch())
            if not watch.episode:
                watch.adopt(fit(rule, watch.ordinary(sample), context.tuning), full=full)

    def _trailing(self, until: int, context: Context) -> Attempts:
        span = context.tuning.span
        sample = self.attempts(max(self.since, until - span), until, context)
        if len(sample) >= _AMPLE or self.since >= until - span:
            return sample
        longer = self.attempts(max(self.since, until - _STRETCH * span), until, context)
        return longer.between(int(longer.start[-_AMPLE]), until) if len(longer) > _AMPLE else longer

    def _parent_lives_on(self, time: int, context: Context) -> bool:
        """Configs that take turns, as in a nightly evaluation, look at first like a succession."""
        if self.parent is None:
            return False
        recent = context.history(max((self.born + time) // 2, self.born + WARM_UP // 2), time)
        return bool((recent.config == recent.configs.get(self.parent, -1)).any())
