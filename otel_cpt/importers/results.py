"""Everything that is not OTLP. Files are read and checked first, so that they can refer to each other."""

import itertools
from collections.abc import Iterator, Sequence

from otel_cpt import progress
from otel_cpt.importers.attempt_tables import spans_of_tables, stage
from otel_cpt.importers.choices import Choices, Imported
from otel_cpt.importers.logs import read_log, spans_of_logs
from otel_cpt.importers.spans import to_observations
from otel_cpt.observations import Observations
from otel_cpt.store import Ledger


def read_results(ledger: Ledger, files: Sequence[Imported], choices: Choices) -> Iterator[Observations]:
    """Fills in what each file held. The iterator never calls the ledger, so `append` can consume it."""
    logged, tables = [], []
    for file in progress.through("Checking files", files):
        if (attempts := read_log(file, choices)) is None:
            tables.append(stage(file, choices))
        else:
            logged += attempts
    spans = itertools.chain(spans_of_logs(ledger, logged, choices), spans_of_tables(ledger, tables))
    rules = ledger.rules()
    return (to_observations(rules, batch) for batch in spans)
