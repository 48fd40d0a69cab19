"""Which parts of one task make one attempt. This is the only step that depends on their order in time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

GAP_NS = 24 * 3600 * 10**9
"""Silence that closes an attempt."""
HELD = -1
DROPPED = -2

Key = tuple[int, ...]
"""Codes of environment, task type, config, run, repeat and attempt. 0 is a label that was not sent."""
DEFAULT = 1
"""The code of the task type and the config `default`."""
_NEVER = 2**63


class Part(NamedTuple):
    row: int
    unit: int
    time: int
    end: int
    verdict_time: int
    """0 without a verdict that counts."""
    works: bool
    whole: bool
    observer: bool
    stranded: bool
    key: Key


@dataclass(slots=True)
class _Attempt:
    row: int
    end: int
    whole: bool
    closed_at: int = _NEVER
    graded_itself: bool = False


@dataclass(slots=True)
class _Match:
    latest: _Attempt
    strata: set[Key] = field(default_factory=set)


def sequence(parts: Sequence[Part]) -> list[int]:
    """For one task id's parts, in time order: the row of each one's attempt, HELD or DROPPED."""
    task = _Task({tuple(code != 0 for code in part.key) for part in parts if not part.works})
    return [task.work(part) if part.works else task.attach(part) for part in parts]


def _completed(key: Key) -> Key:
    return (key[0], key[1] or DEFAULT, key[2] or DEFAULT, *key[3:])


class _Task:
    def __init__(self, masks: set[tuple[bool, ...]]) -> None:
        self._masks = masks
        """The sets of labels that parts from elsewhere carry."""
        self._current: dict[Key, _Attempt] = {}
        self._matches: dict[tuple[int, Key], _Match] = {}

    def work(self, part: Part) -> int:
        key = _completed(part.key)
        attempt = self._current.get(key)
        if attempt is None or not _continues(attempt, part):
            attempt = self._current[key] = _Attempt(part.row, part.end, part.whole)
        attempt.end = max(attempt.end, part.end)
        if part.verdict_time:
            attempt.closed_at, attempt.graded_itself = min(attempt.closed_at, part.verdict_time), True
        self._offer(attempt, key, part.unit)
        return attempt.row

    def attach(self, part: Part) -> int:
        """A verdict, a judge call or a bare label goes to the latest attempt with the labels it carries."""
        match = self._matches.get((part.unit, part.key)) or self._matches.get((0, part.key))
        if match and part.stranded and match.latest.closed_at < part.time:
            # The work that it grades was in its own trace, which was sampled away.
            return part.row
        if match and len(match.strata) > 1:
            return HELD
        if match:
            attempt = match.latest
        elif part.observer and not part.verdict_time:
            return DROPPED
        else:
            attempt = _Attempt(part.row, part.end, part.whole)
            if not part.whole:
                self._current[_completed(part.key)] = attempt
                self._offer(attempt, _completed(part.key), part.unit)
        if part.verdict_time:
            attempt.closed_at = min(attempt.closed_at, part.time)
        return attempt.row

    def _offer(self, attempt: _Attempt, key: Key, unit: int) -> None:
        for mask in self._masks:
            carried = tuple([code * kept for code, kept in zip(key, mask, strict=True)])
            for scope in (unit, 0):
                match = self._matches.setdefault((scope, carried), _Match(attempt))
                match.latest = attempt
                match.strata.add(key[:3])


def _continues(attempt: _Attempt, part: Part) -> bool:
    if attempt.whole or part.whole:
        return False
    if part.key[-1]:
        return True
    both_graded = attempt.graded_itself and part.verdict_time
    return not both_graded and part.time < attempt.closed_at and part.time - attempt.end < GAP_NS
