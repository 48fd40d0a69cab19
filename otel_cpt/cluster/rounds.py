"""One round: new observations are shuffled by trace and then by task, beside the history that they touch."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa

from otel_cpt.arrays import Groups, Hashes, distinct, values_of
from otel_cpt.cluster import steps
from otel_cpt.cluster.catalogue import Catalogue, Found, Round, rules_text
from otel_cpt.cluster.engine import Ref, results, share, shuffle, start
from otel_cpt.cluster.lake import CALLS, OBSERVATIONS, PARTS, File, Lake, new_stem
from otel_cpt.processor.coverage import Covered
from otel_cpt.processor.metering import BUCKET_NS

T = TypeVar("T")


def run_round(catalogue: Catalogue, lake: Lake, inputs: Sequence[Sequence[File]], limit: int) -> list[File]:
    """Each group of `inputs` is read by one worker, and a partition has about `limit` rows.

    Returns the files that the store no longer needs.
    """
    rules = rules_text(catalogue.rules)
    tables, surveys = _each(steps.load, ((lake, rules, files) for files in inputs))
    known = catalogue.coverage()
    covered = sorted({each for survey in surveys for each in survey.covered}.difference(known))
    units, wanted = _touched(catalogue, surveys, covered)

    earlier = catalogue.find(units)
    holders = dict(earlier.holders)
    for segment, resources in (catalogue.find_points(wanted) if len(wanted) else {}).items():
        holders[segment] = np.concatenate([holders.get(segment, units[:0]), resources])
    recalled, sizes = _each(
        steps.recall, ((lake, *each) for each in catalogue.files_of(holders, OBSERVATIONS))
    )

    new_shapes = {shape: text for survey in surveys for shape, text in survey.shapes.items()}
    shapes = new_shapes | {shape: text for _, own in sizes for shape, text in own.items()}
    metered = Groups(values_of(wanted["key"]))
    terms = _terms(catalogue, lake)
    terms.shapes, terms.covered, terms.resources = shapes, known + covered, metered.keys
    terms.since = metered.min(values_of(wanted["since"]))
    if terms.retired_ns:
        terms.retired_units = ~catalogue.find(~units).keys
    rows = sum(survey.rows for survey in surveys) + sum(size for size, _ in sizes)
    shared, partitions = share(terms), shuffle(tables + recalled, "unit", math.ceil(rows / limit))
    parts, settled = _each(steps.derive, ((shared, new_stem(), *pieces) for pieces in partitions))
    del tables, recalled, partitions  # Ray frees what nothing refers to.

    if len(wanted):  # Only now are the units of metrics' lines known.
        earlier = catalogue.find(_union(each.units for each in settled))
    done = _by_task(catalogue, lake, parts, settled, earlier, limit)
    done.covered, done.shapes = covered, new_shapes
    done.unkept_keys = sum((survey.unkept_keys for survey in surveys), Counter[str]())
    catalogue.commit(done)
    return [*done.replaced, *(file for files in inputs for file in files)]


def inherit(catalogue: Catalogue, lake: Lake, files: Sequence[File], limit: int) -> None:
    """A round on history that has no observations. It has to precede the others."""
    terms = share(_terms(catalogue, lake))
    parts, found = _each(steps.inherit, ((terms, new_stem(), file) for file in files))
    done = _by_task(
        catalogue, lake, parts, [settled for settled, _ in found], Found({}, steps.no_keys(), 0), limit
    )
    covered = {(sender, source, hour) for _, notes in found for sender, source, hour in notes.covered}
    done.covered = sorted(covered.difference(catalogue.coverage()))
    done.retired_ns = max(notes.before_ns for _, notes in found)
    catalogue.commit(done)


def _terms(catalogue: Catalogue, lake: Lake) -> steps.Terms:
    rules, prices = rules_text(catalogue.rules), catalogue.prices.dumps()
    return steps.Terms(lake, rules, prices, catalogue.sizes, catalogue.batch, catalogue.retired_ns)


def _by_task(
    catalogue: Catalogue,
    lake: Lake,
    parts: list[Ref],
    settled: Sequence[steps.Settled],
    units: Found,
    limit: int,
) -> Round:
    """The attempts of every task that gains parts, or loses those that `units` had."""
    replaced, lost = _retract(catalogue, lake, units)
    tasks = catalogue.find(_union([*lost, *(each.tasks for each in settled)]))
    holding = catalogue.files_of(tasks.holders, PARTS)
    gathered, counts = _each(
        steps.gather, ((lake, file, keys) for old, keys in holding for file in replaced.get(old, [old]))
    )
    rows = sum(counts) + sum(file.rows for each in settled for file in each.files if file.folder == PARTS)
    partitions = shuffle(parts + gathered, "task_hash", math.ceil(rows / limit))
    attempts = results([start(steps.attempts, *pieces) for pieces in partitions])
    return Round(settled, replaced, units, tasks, [table for table in attempts if table])


def _touched(
    catalogue: Catalogue, surveys: Sequence[steps.Survey], covered: Sequence[Covered]
) -> tuple[Hashes, pa.Table]:
    """The units to derive, and the metric series with the time to derive them from.

    Besides the new, these are the logs and metrics that counted in an hour which now has better evidence.
    """
    units, series = (
        [survey.units for survey in surveys],
        pa.concat_tables(survey.series for survey in surveys),
    )
    wanted = [values_of(series[name]) for name in ("unit", "series", "first_ns")]
    if covered:
        counted = catalogue.counted_in(covered)
        metered = values_of(counted["source"]) == "metric"
        units.append(values_of(counted["unit"])[~metered])
        if metered.any():
            earliest = int(values_of(counted["end_ns"])[metered].min())
            resources = catalogue.resources_since(earliest)
            more = (resources, np.zeros_like(resources), np.full(len(resources), earliest))
            wanted = [np.concatenate(pair) for pair in zip(wanted, more, strict=True)]
    resources, series, first = wanted
    return _union(units), pa.table(
        {
            "key": resources,
            "series": series,
            "since": np.maximum(first // BUCKET_NS * BUCKET_NS, catalogue.retired_ns),
        }
    )


def _retract(catalogue: Catalogue, lake: Lake, units: Found) -> tuple[dict[File, list[File]], list[Hashes]]:
    """Files are replaced, not superseded row by row, so that any engine can sum the calls as they lie."""
    holding = catalogue.files_of(units.holders, CALLS, PARTS)
    done = results([start(steps.retract, lake, file, keys, new_stem()) for file, keys in holding])
    replaced = {old: new for (old, _), (new, _) in zip(holding, done, strict=True) if new != [old]}
    return replaced, [tasks for _, tasks in done]


def _each(
    step: Callable[..., tuple[pa.Table, T]], calls: Iterable[Sequence[object]]
) -> tuple[list[Ref], list[T]]:
    """The tables stay on the cluster, and only what is said of them comes here."""
    pairs = [start(step, *arguments, returns=2) for arguments in calls]
    return [table for table, _ in pairs], results([summary for _, summary in pairs])


def _union(keys: Iterable[Hashes]) -> Hashes:
    return distinct(np.concatenate([steps.no_keys(), *keys]))
