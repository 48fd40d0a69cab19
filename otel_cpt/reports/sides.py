"""The baseline and the candidate, each split by task type and environment."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import pyarrow as pa

from otel_cpt.analysis.arrays import Bools, Ints
from otel_cpt.analysis.risk import Leak
from otel_cpt.analysis.sample import Sample
from otel_cpt.reports.baseline import Baseline
from otel_cpt.reports.groups import Document, Group, split
from otel_cpt.reports.leaks import leaks
from otel_cpt.reports.setups import Provenance, Setup
from otel_cpt.store import Repricing, Selection, provenance
from otel_cpt.store.baselines import sample_from
from otel_cpt.store.samples import STRATUM, names_in_use, read_sample
from otel_cpt.store.views import Views
from otel_cpt.wording import listed

Key = tuple[Any, ...]

_POOLED = ("task_type", "environment")
_MORE = ("task_id", "judge_cost", "unpriced_calls")


@dataclass(frozen=True)
class Side:
    sample: Sample
    setup: Setup
    leak: Leak | None
    ids: pa.ChunkedArray

    def task_ids(self, tasks: Ints | Bools | slice, within: Sample | None = None) -> pa.ChunkedArray:
        """The ids of the tasks at these positions, in the sample or in a part of it."""
        sample = self.sample if within is None else within
        return self.ids.take(sample.more["row"][sample.task_rows[tasks]])


@dataclass(frozen=True)
class Sides:
    views: Views
    """Those that the figures came from, repriced if the sides had to be."""
    names: tuple[str, ...]
    baseline: Mapping[Key, Side]
    candidate: Mapping[Key, Side]

    def __iter__(self) -> Iterator[tuple[Document, Side | None, Side | None]]:
        for key in sorted({*self.baseline, *self.candidate}, key=lambda key: [part or "" for part in key]):
            yield dict(zip(self.names, key, strict=True)), self.baseline.get(key), self.candidate.get(key)


def read_sides(
    views: Views,
    baseline: Selection | Baseline | None,
    candidate: Selection,
    now: datetime,
    *,
    same_rates: bool = False,
) -> Sides:
    """With `same_rates`, or a baseline file, both are priced at the rates of the candidate's last attempt."""
    ledger, sources = views.ledger, (baseline, candidate)

    def recorded(source: Selection | Baseline | None) -> Provenance:
        if isinstance(source, Selection):
            return Provenance(provenance.versions(ledger, source), [])
        return Provenance([], []) if source is None else source.provenance

    before, after = map(recorded, sources)
    names = STRATUM if _run_the_same_configs(before, after) else _POOLED
    at = (views.repricing and views.repricing.at) or after.setups(()).get((), Setup()).last_at or now
    if same_rates or isinstance(baseline, Baseline):
        views = replace(views, repricing=Repricing(views.prices(), at))

    def read(source: Selection | Baseline | None, known: Provenance) -> dict[Key, Side]:
        if source is None:
            return {}
        if isinstance(source, Baseline):
            strata = Selection(task_type=candidate.task_type, environment=candidate.environment)
            table = sample_from(source.priced(views.prices(), at), names, _MORE, strata)
            return _sides(table, split(table, names), known.setups(names), {})
        table = read_sample(views, names, _MORE, source)
        groups, audited = split(table, names), leaks(ledger, source, names)
        called = models.result()[stored.index(source)]
        return _sides(table, groups, replace(known, models=called).setups(names), audited)

    with ThreadPoolExecutor(2) as threads:
        # Finding the models scans every call, so it runs while NumPy sorts the attempts.
        stored = [source for source in sources if isinstance(source, Selection)]
        models = threads.submit(provenance.models, ledger, *stored)
        earlier, later = threads.submit(read, baseline, before), read(candidate, after)
        return Sides(views, names, earlier.result(), later)


def _run_the_same_configs(before: Provenance, after: Provenance) -> bool:
    """Two runs of several configs are compared config by config."""
    earlier = before.setups(_POOLED)
    return any(
        len(set(setup.configs) & set(earlier.get(key, Setup()).configs)) > 1
        for key, setup in after.setups(_POOLED).items()
    )


def _sides(
    table: pa.Table, groups: list[Group], setups: Mapping[Key, Setup], audited: Mapping[Key, Leak]
) -> dict[Key, Side]:
    samples = {tuple(group.labels.values()): group.sample for group in groups}
    return {
        key: Side(sample, setups.get(key, Setup()), audited.get(key), table["more_task_id"])
        for key, sample in samples.items()
    }


def why_empty(sides: Sides) -> str | None:
    """A sentence on a side that has no attempts, with what there is to choose from."""
    empty = [name for name in ("baseline", "candidate") if not getattr(sides, name)]
    if not empty:
        return None
    known = {label: names_in_use(sides.views.ledger, label) for label in ("config", "run")}
    choices = "; ".join(f"{label}s include {listed(names, 8)}" for label, names in known.items() if names)
    return f"no attempts match the {' or the '.join(empty)} ({choices or 'there are none at all'})"
