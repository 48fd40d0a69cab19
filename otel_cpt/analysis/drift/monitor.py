"""One task type in one environment: its configs as they come and go, and their episodes.

The state after some attempts does not depend on how they were divided among calls to `advance`, so
it can be saved and resumed: a live run and a replay agree.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from otel_cpt.analysis.arrays import run_starts
from otel_cpt.analysis.drift.attempts import DAY, HOUR, NEVER, Attempts, History
from otel_cpt.analysis.drift.baseline import Tuning
from otel_cpt.analysis.drift.track import Context, Track
from otel_cpt.analysis.drift.watch import Episode

_NEIGHBOURS = 200
"""The attempts on either side of a new config's first, which show what it replaced."""
_MISSED = 50
"""A config has retired when others have run for an hour, and it would have had this many attempts."""


@dataclass(frozen=True)
class Rebaseline:
    """A person's decision. Without `until` the baseline trails from `since`; with it, it is pinned."""

    since: int
    until: int | None = None
    config: str | None = None
    """None for every config."""

    @property
    def time(self) -> int:
        return self.since if self.until is None else self.until


@dataclass
class Traffic:
    """A config's number of attempts, and the positions of its first and last among all attempts."""

    first: int
    last: int = 0
    attempts: int = 0


@dataclass
class Monitor:
    cursor: int = -NEVER
    """Every attempt before this time has been taken in."""
    horizon: int = -NEVER
    """No attempt from this time on has had any effect."""
    seen: int = 0
    last_seen: int = -NEVER
    recent: list[str] = field(default_factory=list)
    tracks: dict[str, Track] = field(default_factory=dict)
    traffic: dict[str, Traffic] = field(default_factory=dict)

    def context(self, history: History, tuning: Tuning, settled: int) -> Context:
        return Context(history, self.tracks, tuning, settled)

    def advance(self, until: int, context: Context, decisions: Sequence[Rebaseline] = ()) -> list[Episode]:
        """Take in the attempts before `until`. Returns the episodes that ended."""
        attempts = context.history(self.cursor, until)
        names = list(attempts.configs)
        codes, firsts = np.unique(attempts.config, return_index=True)
        births = [
            (int(attempts.start[first]), names[code])
            for code, first in zip(codes.tolist(), firsts.tolist(), strict=True)
            if names[code] not in self.tracks
        ]
        due = [(decision.time, decision) for decision in decisions if self.cursor <= decision.time < until]
        ended = []
        for time, event in sorted([*sorted(births), *due], key=lambda timed: timed[0]):
            ended += self._take_in(attempts.between(self.cursor, time), names, context)
            self.cursor = time
            if isinstance(event, str):
                self._welcome(event, time, context)
                # An onset, and so a decision, can precede the first attempt of the config it is about.
                for decision in decisions:
                    if decision.config == event and decision.time < time:
                        self._rebaseline(decision, context)
            else:
                ended += self._rebaseline(event, context)
        ended += self._take_in(attempts.between(self.cursor, until), names, context)
        self.cursor, self.horizon = until, max(self.horizon, until)
        return ended

    def episodes(self) -> list[Episode]:
        """Those not yet recovered. A retired config's have ended all the same."""
        episodes = []
        for track in self.tracks.values():
            retired = self.retired(track)
            episodes += _cut_short(track, track.last_seen + HOUR, "retired") if retired else track.episodes()
        return episodes

    def retired(self, track: Track) -> bool:
        traffic = self.traffic[track.config]
        share = traffic.attempts / (traffic.last - traffic.first + 1)
        return self.last_seen - track.last_seen >= HOUR and (self.seen - traffic.last) * share >= _MISSED

    def forget(self, before: int) -> list[Episode]:
        """Drop the baselines and episodes of configs that retired before this time: states stay small."""
        ended = []
        for track in self.tracks.values():
            if track.last_seen < before and track.watches and self.retired(track):
                ended += _cut_short(track, track.last_seen + HOUR, "retired")
                track.watches, track.pinned, track.due = {}, False, 0
        return ended

    def _take_in(self, attempts: Attempts, names: list[str], context: Context) -> list[Episode]:
        if not len(attempts):
            return []
        order = np.argsort(attempts.config, kind="stable")
        ended = []
        for rows in np.split(order, np.flatnonzero(run_starts(attempts.config[order]))[1:]):
            config = names[attempts.config[rows[0]]]
            own = attempts if len(rows) == len(attempts) else attempts[rows]
            ended += self.tracks[config].advance(own, context)
            traffic = self.traffic[config]
            traffic.attempts, traffic.last = traffic.attempts + len(rows), self.seen + int(rows[-1])
        self.seen, self.last_seen = self.seen + len(attempts), int(attempts.start[-1])
        self.recent = (self.recent + [names[code] for code in attempts.config[-_NEIGHBOURS:]])[-_NEIGHBOURS:]
        return ended

    def _welcome(self, config: str, born: int, context: Context) -> None:
        following = context.history(born, born + DAY)[:_NEIGHBOURS]
        looked_until = int(following.start[-1]) + 1 if len(following) == _NEIGHBOURS else born + DAY
        self.horizon = max(self.horizon, looked_until)
        parent = self._predecessor(following)
        self.tracks[config] = parent.heir(config, born) if parent else Track(config, born, since=born)
        self.traffic[config] = Traffic(self.seen, self.seen)

    def _predecessor(self, following: Attempts) -> Track | None:
        """The config that lost its traffic to the new one, else the dearest that has a baseline."""
        before = {config: count / len(self.recent) for config, count in Counter(self.recent).items()}
        after = np.bincount(following.config, minlength=len(following.configs) + 1) / len(following)
        lost = {
            config: share - now
            for config, share in before.items()
            if (now := after[following.configs.get(config, -1)]) < share / 4 and share >= 0.05
        }
        if lost:
            return self.tracks[max(lost, key=lost.__getitem__)]
        warm = [self.tracks[config] for config in before if self.tracks[config].watches]
        return max(warm, key=_usual_cpt, default=None)

    def _rebaseline(self, decision: Rebaseline, context: Context) -> list[Episode]:
        ended = []
        for track in self.tracks.values():
            if decision.config in (None, track.config):
                ended += _cut_short(track, decision.time, "rebaselined")
                track.restart(decision.since, decision.until, context)
        return ended


def _cut_short(track: Track, time: int, resolution: str) -> list[Episode]:
    fired = (episode for episode in track.episodes() if episode.fired is not None)
    return [replace(episode, ended=time, resolution=resolution) for episode in fired]


def _usual_cpt(track: Track) -> float:
    baseline = track.watches["cpt"].baseline
    return baseline.height if baseline else 0
