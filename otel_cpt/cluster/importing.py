"""Files to a lake."""

import tempfile
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from otel_cpt.cluster.lake import INCOMING, Lake, new_stem, packed
from otel_cpt.importers import Choices, Imported, import_files
from otel_cpt.observations import Observations
from otel_cpt.processor.rules import Rules
from otel_cpt.store import temporary_ledger
from otel_cpt.store.reworking import ROWS_AT_ONCE

TOTALS = "running-totals"
"""A copy of the logs whose usage is one growing total. A later total has to name the one that it replaces."""


def import_to_lake(lake: Lake, rules: Rules, paths: Sequence[Path], choices: Choices) -> list[Imported]:
    """Nothing reaches the lake until every file has been read."""
    with temporary_ledger(rules) as ledger, tempfile.TemporaryDirectory(prefix="otel-cpt-") as folder:
        staged = Lake(folder)
        files = import_files(ledger, paths, choices, partial(_stage, staged))
        growing = any(file.format == "Codex output" for file in files)
        if growing and (earlier := lake.list(TOTALS)):
            staged.delete(staged.list(INCOMING))
            ledger.append([lake.read_observations(earlier)])
            files = import_files(ledger, paths, choices, partial(_stage, staged))
        for file in staged.list(INCOMING):
            batch = staged.read_observations([file])
            for target in (INCOMING, TOTALS) if growing else (INCOMING,):
                lake.write_observations(target, new_stem(), batch)
    return files


def _stage(staged: Lake, batches: Iterable[Observations]) -> None:
    staged.put(map(Observations.concat, packed(batches, len, ROWS_AT_ONCE)))
