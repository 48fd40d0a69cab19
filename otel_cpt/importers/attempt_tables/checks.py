"""One batch of rows, checked and put in the ledger's words."""

import unicodedata
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt import money
from otel_cpt.importers.attempt_tables.columns import Layout
from otel_cpt.importers.choices import Choices
from otel_cpt.importers.spans import EARLIEST, LATEST, micros
from otel_cpt.importers.tables import Rows
from otel_cpt.importers.tables.keywords import NO, YES, meanings, words
from otel_cpt.receiver.allowlist import MAX_TEXT_BYTES

_FAILED = f"fail failed failure incorrect unresolved unsolved rejected error errored timeout {NO}"
_PASSED = f"pass passed success succeeded correct resolved solved accepted ok {YES}"
_UNVERIFIED = "unverified unknown pending ungraded"
_WORDS: dict[str, Mapping[str, object]] = {
    "outcome": words({"pass": _PASSED, "fail": _FAILED, "unverified": _UNVERIFIED}),
    "acceptance_level": words({1: "l1 1", 2: "l2 2", 3: "l3 3", 0: "fail failed 0 l0"}),
    "graded_by": words(
        {"verifier": "verifier", "judge": "judge llm model", "human": "human", "self": "self"}
    ),
    "role": words({"agent": "agent", "judge": "judge", "simulator": "simulator"}),
    "control": words({True: YES, False: NO}),
}
_MOST = dict.fromkeys(("cost", "judge_cost", "simulator_cost"), money.LIMIT // money.PICO - 1) | {
    "quality": 1,
    "seconds": 10**8,
    "review_minutes": 10**5,
    "attempt": 10**9,
    "call_index": 10**9,
}
_TOTALS = pa.array(
    case(word) + end
    for word in ("total", "totals", "grand total", "subtotal")
    for case in (str.lower, str.upper, str.title, str.capitalize)
    for end in ("", ":")
)
_STRATUM = ("task_type", "config", "environment")


class Checker:
    def __init__(self, layout: Layout, choices: Choices) -> None:
        self._layout, self._choices = layout, choices
        self._spellings: dict[tuple[str, str], str] = {}

    def fields(self, rows: Rows) -> dict[str, pa.Array]:
        columns = self._layout.columns
        fields = {field: rows[column] for field, column in columns.items()}
        if "task_id" in columns:
            _refuse_totals(rows, columns["task_id"])
        for field, column in columns.items():
            if field in _WORDS:
                fields[field] = meanings(rows, column, _WORDS[field])
            elif field in _MOST:
                outside = pc.or_(pc.less(rows[column], 0), pc.greater(rows[column], _MOST[field]))
                rows.reject(outside, f"is not between 0 and {_MOST[field]:,}", column)
            elif field in ("start", "end"):
                outside = pc.or_(pc.less(rows[column], EARLIEST), pc.greater(rows[column], LATEST))
                rows.reject(outside, f"is not between the years {EARLIEST.year} and {LATEST.year}", column)
                fields[field] = rows[column].cast(pa.int64())
            elif pa.types.is_string(rows[column].type):
                too_long = pc.greater(pc.binary_length(rows[column]), MAX_TEXT_BYTES)
                rows.reject(too_long, f"{column} is over {MAX_TEXT_BYTES} bytes")
        self._check_together(rows, fields)
        self._refuse_near_misses(rows)
        _derive(fields)
        self._supply(len(rows), fields)
        if not self._layout.needs_runs:
            rows.reject(fields["task_id"].is_null(), "the row has no task_id")
        return fields

    def _check_together(self, rows: Rows, fields: dict[str, pa.Array]) -> None:
        columns = self._layout.columns
        if "start" in fields and "end" in fields:
            rows.reject(pc.less(fields["end"], fields["start"]), "is before the start", columns["end"])
        if "currency" in fields and "cost" in fields:
            foreign = pc.invert(pc.is_in(fields["currency"].fill_null("usd"), pa.array(["usd", "$", "us$"])))
            cause = "is not USD; convert the cost, or empty it to price the tokens"
            rows.reject(pc.and_(foreign, fields["cost"].is_valid()), cause, columns["currency"])
        if "cache_write_1h" in fields and "cache_write" in fields:
            excess = pc.greater(fields["cache_write_1h"], fields["cache_write"])
            rows.reject(excess, "is more than all cache writes", columns["cache_write_1h"])

    def _refuse_near_misses(self, rows: Rows) -> None:
        """A slip of the shift key would split one group's figures in two."""
        for field in _STRATUM:
            if (column := self._layout.columns.get(field)) and not self._choices.exact_labels:
                for spelling in rows[column].unique().drop_null().to_pylist():
                    plain = unicodedata.normalize("NFKC", spelling).casefold().rstrip(".")
                    first = self._spellings.setdefault((field, plain), spelling)
                    if first != spelling:
                        cause = f"is nearly {first!r}; spell them alike, or import with --exact-labels"
                        rows.reject(pc.equal(rows[column], spelling), cause, column)

    def _supply(self, count: int, fields: dict[str, pa.Array]) -> None:
        choices = self._choices
        start = choices.started_at and micros(choices.started_at)
        given = {**choices.labels, "outcome": choices.outcome, "model": choices.model, "start": start}
        for field, value in given.items():
            if value is not None:
                fields[field] = fields[field].fill_null(value) if field in fields else pa.repeat(value, count)


def _refuse_totals(rows: Rows, task: str) -> None:
    """A spreadsheet's row of sums would be read as one more, very dear, attempt."""
    if pc.any(total := pc.is_in(rows[task], _TOTALS)).as_py():
        for column, cells in rows.columns.items():
            if column != task and pa.types.is_string(cells.type):
                total = pc.and_not(total, pc.match_substring_regex(cells, r"\pL").fill_null(False))
        rows.reject(total, "this looks like a row of totals; delete it")


def _derive(fields: dict[str, pa.Array]) -> None:
    if (level := fields.get("acceptance_level")) is not None:
        reached = pc.greater(level, 0)
        fields["acceptance_level"] = pc.if_else(reached, level, None)
        implied = pc.if_else(reached, "pass", "fail")
        fields["outcome"] = pc.coalesce(fields.get("outcome", implied), implied)
    if "repeat" in fields and pc.any(pc.ends_with(fields["repeat"], "0")).as_py():
        fields["repeat"] = pc.replace_substring_regex(fields["repeat"], r"^(\d+)[.,]0+$", r"\1")
    if (authority := fields.pop("cost_authority", None)) is not None and "cost" in fields:
        fields["cost"] = pc.if_else(pc.equal(authority.fill_null(""), "unavailable"), None, fields["cost"])
    if (error := fields.pop("error_type", None)) is not None:
        fields["failed"] = pc.if_else(error.is_valid(), True, None)
    fields.pop("currency", None)
