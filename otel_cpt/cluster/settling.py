"""Bringing a store up to date with a lake. It may be killed at any point, and run again.

A file of observations is deleted only once its rows are in a newer one, and one that the store does not
know is read as new. Since repeats change nothing, no crash can lose or double anything.
"""

import fcntl
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from otel_cpt.cluster import moving, steps
from otel_cpt.cluster.catalogue import Catalogue
from otel_cpt.cluster.engine import connected, results, start
from otel_cpt.cluster.lake import (
    CALLS,
    INCOMING,
    OBSERVATIONS,
    PARTS,
    RETIRED,
    File,
    Lake,
    new_stem,
    packed,
    writable,
)
from otel_cpt.cluster.rounds import inherit, run_round
from otel_cpt.errors import StoreError
from otel_cpt.pricing import PriceTable
from otel_cpt.processor.rules import Rules
from otel_cpt.store import Ledger, following
from otel_cpt.store.reworking import ROWS_AT_ONCE

PARTITIONS_A_ROUND = 64
"""This bounds the driver's memory, and the shuffle's pieces, whose number is its square."""
SMALL_SEGMENTS = 8
"""So many may wait to be merged."""


@dataclass
class Progress:
    files: int = 0
    observations: int = 0
    rounds: int = 0


@contextmanager
def only_settler(directory: Path) -> Iterator[None]:
    """A second would take the first one's unfinished files for leftovers."""
    with (directory / "settle.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StoreError(
                f"another `otel-cpt settle`, `rebuild` or pin is running on {directory}"
            ) from None
        yield


def settle(
    ledger: Ledger,
    lake: Lake,
    ray: str,
    *,
    terms: tuple[Rules, PriceTable] | None = None,
    limit: int = ROWS_AT_ONCE,
) -> Progress:
    """Needs `engine.connected` and `only_settler`. With `terms`, all is derived again under them."""
    catalogue = Catalogue(ledger)
    stored = {file for folder in (OBSERVATIONS, CALLS, PARTS, RETIRED) for file in lake.list(folder)}
    if (missing := catalogue.files.keys() - stored) and not (terms and stored):
        raise StoreError(
            f"the lake {lake.url} lacks {len(missing):,} of the files that this store's figures come "
            f"from, such as {min(missing).path}. If it is the right lake, another store has settled it or "
            "they were deleted; `otel-cpt rebuild` derives the store from what the lake holds now"
        )
    catalogue.follow(lake.url, ray)
    if moving.copy_history(ledger, lake) or terms:
        Catalogue(ledger).begin_rework(*(terms or (catalogue.rules, catalogue.prices)))
        stored.update(lake.list(RETIRED))

    unknown = sorted(stored - Catalogue(ledger).files.keys())
    lake.delete(file for file in unknown if file.folder in (CALLS, PARTS))
    for files in packed(
        (file for file in unknown if file.folder == RETIRED), lambda _: 1, PARTITIONS_A_ROUND
    ):
        inherit(Catalogue(ledger), lake, files, limit)
    inputs = [file for file in unknown if file.folder == OBSERVATIONS] + lake.list(INCOMING)
    progress = Progress(len(inputs), sum(file.rows for file in inputs))
    for groups in packed(packed(inputs, lambda file: file.rows, limit), lambda _: 1, PARTITIONS_A_ROUND):
        lake.delete(run_round(Catalogue(ledger), lake, groups, limit))
        progress.rounds += 1
    if (catalogue := Catalogue(ledger)).reworking:
        catalogue.end_rework()
    _compact(Catalogue(ledger), lake, limit)
    return progress


def rework(ledger: Ledger, directory: Path, ray: str | None, rules: Rules, prices: PriceTable) -> None:
    """`rebuild` and `pin`, for a store that follows a lake. `settle` finishes one that was killed."""
    lake = writable(following.lake_of(ledger) or "")
    ray = ray or following.setting(ledger, "lake_ray") or "local"
    with only_settler(directory), connected(ray):
        settle(ledger, lake, ray, terms=(rules, prices))


def _compact(catalogue: Catalogue, lake: Lake, limit: int) -> None:
    segments = defaultdict(list)
    for file, segment in sorted(catalogue.files.items()):
        segments[segment].append(file)
    small = [files for files in segments.values() if _rows(files) < limit / 4]
    small = [files for files in small if all(file.folder != RETIRED for file in files)]
    if len(small) < SMALL_SEGMENTS:
        return
    merging = []
    for group in packed(small, _rows, limit):
        old = [file for files in group for file in files]
        folders = ([file for file in old if file.folder == name] for name in {file.folder for file in old})
        merging.append((old, [start(steps.merge, lake, files, new_stem()) for files in folders]))
    catalogue.commit_merges([(old, [file for new in results(refs) for file in new]) for old, refs in merging])
    lake.delete(file for old, _ in merging for file in old)


def _rows(files: list[File]) -> int:
    return max(file.rows for file in files)
