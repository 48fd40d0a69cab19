"""The tables that people fill in: ratings of audited passes, and lists of tasks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.errors import InputError
from otel_cpt.importers.attempt_tables.columns import is_header, layout_of
from otel_cpt.importers.tables import Kind, Table, open_table
from otel_cpt.importers.tables.keywords import NO, YES, meanings, words

ITEM = "audit_id"
RATER_PREFIX = "rater_"

_RATER = re.compile(r"rater[\W_]*(\w.*)", re.IGNORECASE)
_RATINGS = words(
    {
        True: f"accept accepted pass passed correct good ok {YES}",
        False: f"reject rejected fail failed incorrect wrong bad {NO}",
    }
)


@dataclass(frozen=True)
class Rating:
    attempt_id: int
    rater: str
    accepted: bool
    sheet: Table
    row: int

    def error(self, cause: str) -> InputError:
        return self.sheet.error(self.row, cause)


def item_name(attempt_id: int) -> str:
    """With a letter in front, so that no spreadsheet rounds it as a number."""
    return f"p{attempt_id:016x}"


def rater_name(text: str) -> str:
    return " ".join(text.casefold().split())


def read_ratings(paths: Sequence[Path]) -> list[Rating]:
    """Each rater's rating of each pass, once. An empty cell is no rating."""
    ratings: dict[tuple[int, str], Rating] = {}
    for rating in (rating for path in paths for rating in _ratings(path)):
        if ratings.setdefault((rating.attempt_id, rating.rater), rating).accepted != rating.accepted:
            cause = "both accepts and rejects this pass; give each person a column of their own"
            raise rating.error(f"rater {rating.rater} {cause}")
    return list(ratings.values())


def _ratings(path: Path) -> Iterator[Rating]:
    sheet = open_table(path, lambda header: ITEM in header)
    row_each = "rater" in sheet.header and "rating" in sheet.header
    named = {name: rater[1] for name in sheet.header.names if (rater := _RATER.fullmatch(name.strip()))}
    columns = ["rating"] if row_each else list(named)
    if ITEM not in sheet.header or not columns:
        raise InputError(
            f"{path}: not a sheet from `audit sample`; it needs {ITEM} and {RATER_PREFIX}NAME columns"
        )
    for rows in sheet.read({"rater": Kind.TEXT} | dict.fromkeys([ITEM, *columns], Kind.KEYWORD)):
        rows.reject(rows[ITEM].is_null(), f"the row has no {ITEM}")
        rows.reject(pc.invert(pc.match_substring_regex(rows[ITEM], "^p[0-9a-f]{16}$")), "was edited", ITEM)
        for column in columns:
            accepted = meanings(rows, column, _RATINGS)
            raters = rows["rater"] if row_each else pa.repeat(named[column], len(rows))
            rows.reject(pc.and_(accepted.is_valid(), raters.is_null()), "the rating has no rater")
            cells = (each.to_pylist() for each in (rows[ITEM], raters, accepted, rows.index))
            for item, rater, verdict, row in zip(*cells, strict=True):
                if verdict is not None:
                    yield Rating(int(item[1:], 16), rater_name(rater), verdict, sheet, row)


def read_tasks(path: Path, strata: Sequence[str] = ()) -> pa.Table:
    """Each task once: task_id, task_type and the named columns."""
    table = open_table(path, is_header)
    fields = layout_of(table.header).columns
    columns = {name: fields.get(name, name) for name in ("task_id", "task_type", *strata)}
    for name, column in columns.items():
        if name != "task_type" and column not in table.header:
            raise InputError(f"{path} has no column {name}; it has: {', '.join(table.header.others([]))}")
    batches = []
    for rows in table.read(dict.fromkeys(columns.values(), Kind.TEXT)):
        rows.reject(rows[columns["task_id"]].is_null(), "the row has no task_id")
        batches.append(pa.table({name: rows[column] for name, column in columns.items()}))
    if not batches:
        raise InputError(f"{path} lists no tasks")
    tasks = pa.concat_tables(batches)
    tasks = tasks.set_column(1, "task_type", tasks["task_type"].fill_null("default"))
    tasks = tasks.group_by(list(columns)).aggregate([])
    counts = tasks.group_by(["task_id", "task_type"]).aggregate([([], "count_all")])
    if (twice := counts.filter(pc.greater(counts["count_all"], 1))).num_rows:
        raise InputError(
            f"{path}: task {twice['task_id'][0].as_py()!r} has more than one {' or '.join(strata)}"
        )
    return tasks
