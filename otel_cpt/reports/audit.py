"""An audit of passes: the sheet that raters get, and what their ratings say."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pyarrow as pa

from otel_cpt.analysis.sampling import draw
from otel_cpt.arrays import Groups, positions, values_of
from otel_cpt.errors import Error, UsageError
from otel_cpt.importers.sheets import ITEM, RATER_PREFIX, Rating, item_name
from otel_cpt.importers.tables.header import squash
from otel_cpt.reports.documents import document
from otel_cpt.reports.groups import Document
from otel_cpt.reports.leaks import leaks
from otel_cpt.store import Ledger, Selection
from otel_cpt.store.audits import described, passes, store_ratings
from otel_cpt.store.samples import STRATUM


def sheet(ledger: Ledger, selection: Selection, size: int, raters: Sequence[str], seed: int) -> pa.Table:
    """Up to `size` passes of each task type, config and environment, mixed, with a column per rater."""
    if len({squash(rater) for rater in raters} - {""}) < len(raters):
        raise UsageError(f"raters need different names, not {', '.join(raters)}")
    found = passes(ledger, selection)
    if not found.num_rows:
        raise Error("there are no passes to audit in this selection")
    ids, strata = values_of(found["attempt_id"]), Groups(values_of(found["stratum"]))
    chosen = ids[draw(ids, strata, np.full(strata.count, min(size, len(ids))), seed)]
    rows = described(ledger, chosen.tolist())
    rows = rows.take(np.argsort(positions(values_of(rows["attempt_id"]), chosen)))
    items = pa.array(map(item_name, rows["attempt_id"].to_pylist()), pa.string())
    rows = rows.drop_columns(["attempt_id", "passed"]).add_column(0, ITEM, items)
    for name in (*(RATER_PREFIX + rater for rater in raters), "notes"):
        rows = rows.append_column(name, pa.nulls(len(rows), pa.string()))
    return rows


def record(ledger: Ledger, ratings: Sequence[Rating], now: datetime) -> int:
    """Store all the ratings, or none. Returns how many are of attempts that no longer count as passes."""
    if not ratings:
        raise Error("the sheets hold no ratings; raters write accept or reject in their columns")
    rows = described(ledger, [rating.attempt_id for rating in ratings])
    passed = dict(zip(rows["attempt_id"].to_pylist(), rows["passed"].to_pylist(), strict=True))
    for rating in ratings:
        if rating.attempt_id not in passed:
            cause = "is no attempt here; use the store or the files that the sheet was drawn from"
            raise rating.error(f"{item_name(rating.attempt_id)} {cause}")
    schema = pa.schema({"attempt_id": pa.uint64(), "rater": pa.string(), "accepted": pa.bool_()})
    store_ratings(ledger, pa.Table.from_pylist(list(map(vars, ratings)), schema), now)
    return sum(not passed[rating.attempt_id] for rating in ratings)


def findings(ledger: Ledger, selection: Selection) -> list[Document]:
    """The leak rate and κ of each group in which a pass was rated."""
    found = leaks(ledger, selection)
    keys = sorted(found, key=lambda key: [str(label or "") for label in key])
    return [dict(zip(STRATUM, key, strict=True)) | {"leak": document(found[key])} for key in keys]
