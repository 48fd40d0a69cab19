"""The baseline file: accepted attempts, with the tokens to price them again, and past decisions."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.arrays import rows_of, sum_by, unnest, values_of
from otel_cpt.errors import InputError, UsageError
from otel_cpt.money import PICO, to_pico
from otel_cpt.pricing import PriceTable
from otel_cpt.reports.documents import document
from otel_cpt.reports.groups import Document
from otel_cpt.reports.setups import Provenance
from otel_cpt.store import Selection
from otel_cpt.store.baselines import ATTEMPT, with_calls
from otel_cpt.store.provenance import MODELS, VERSIONS
from otel_cpt.store.samples import STRATUM
from otel_cpt.store.views import TOKEN_CLASSES, Row, Views

FORMAT = "otel-cpt baseline 1"
MAX_BYTES = 256 << 20


@dataclass(frozen=True)
class Baseline:
    attempts: pa.Table
    provenance: Provenance
    prices: Document
    """The version and hash of the table in force when it was written."""
    decisions: list[Document]

    @classmethod
    def of(cls, views: Views, selection: Selection) -> "Baseline":
        table = views.prices()
        prices = {"version": table.version, "sha256": table.sha256}
        return cls(with_calls(views, selection), Provenance.read(views.ledger, selection), prices, [])

    def moved(self, to: "Baseline", moves: Callable[[Row], bool]) -> "Baseline":
        """With the strata for which `moves` holds taken from `to`."""

        def merged(old: list[Row], new: list[Row]) -> list[Row]:
            return [row for row in old if not moves(row)] + [row for row in new if moves(row)]

        attempts = merged(self.attempts.to_pylist(), to.attempts.to_pylist())
        attempts.sort(key=lambda row: (row["task_type"], row["environment"] or "", row["config"]))
        provenance = Provenance(
            merged(self.provenance.versions, to.provenance.versions),
            merged(self.provenance.models, to.provenance.models),
        )
        table = pa.Table.from_pylist(attempts, ATTEMPT)
        return replace(self, attempts=table, provenance=provenance, prices=to.prices)

    def priced(self, table: PriceTable, at: datetime) -> pa.Table:
        """The attempts, with the cost columns of the ledger's view at the rates of `at`."""
        calls, offsets = unnest(self.attempts["calls"].fill_null([]))
        columns = dict(zip((field.name for field in calls.type), calls.flatten(), strict=True))
        columns |= {name: columns[name].fill_null(0) for name in TOKEN_CLASSES}
        start = pa.repeat(pa.scalar(at.astimezone(UTC).replace(tzinfo=None), pa.timestamp("us")), len(calls))
        columns["started_at"] = start
        columns["ended_at"] = pc.add(start, columns.pop("microseconds").cast(pa.duration("us")))
        columns["has_usage"] = pa.array(sum(values_of(columns[name]) for name in TOKEN_CLASSES) > 0)
        cost = table.price(pa.table(columns), at)["cost_usd"]
        owner, size = rows_of(offsets), self.attempts.num_rows
        unpriced = sum_by(owner, values_of(cost.is_null()), size)
        fixed = np.round(values_of(self.attempts["fixed_cost_usd"]) * PICO)
        added = {
            "agent_cost_usd": (sum_by(owner, to_pico(cost), size) + fixed) / PICO,
            "unpriced_calls": unpriced,
            "costed": values_of(self.attempts["costed"]) & (unpriced == 0),
            "control": np.zeros(size, bool),
        }
        kept = self.attempts.drop_columns(["calls", "costed"])
        return pa.table({**dict(zip(kept.column_names, kept.columns, strict=True)), **added})


def read_baseline(path: Path) -> Baseline:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        saved = json.loads(path.read_bytes())
        if not isinstance(saved, dict) or saved.get("format") != FORMAT:
            raise ValueError(f'it does not say "format": "{FORMAT}"')
        attempts = pa.Table.from_pylist(saved["attempts"], ATTEMPT)
        _check(attempts)
        versions = [
            row | {end: row.get(end) and datetime.fromisoformat(row[end]) for end in _TIMES}
            for row in saved["versions"]
        ]
        provenance = Provenance(_rows(versions, VERSIONS), _rows(saved["models"], MODELS))
        prices = {name: str(saved["prices"][name]) for name in ("version", "sha256")}
        return Baseline(attempts, provenance, prices, list(saved["decisions"]))
    except FileNotFoundError:
        raise UsageError(
            f"{str(path)!r} is neither a selector (config=NAME, run=ID) nor a file; "
            "`otel-cpt gate --save-baseline FILE` writes a first baseline"
        ) from None
    except KeyError as error:
        raise InputError(f"{path} is not a baseline file: it lacks {error}") from error
    except (OSError, ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is not a baseline file: {error}") from error


_TIMES = ("first_at", "last_at")


def _rows(rows: list[Row], schema: pa.Schema) -> list[Row]:
    checked: list[Row] = pa.Table.from_pylist(rows, schema).to_pylist()
    return checked


def _check(attempts: pa.Table) -> None:
    for field in ATTEMPT:
        if not field.nullable and attempts[field.name].null_count:
            raise ValueError(f"an attempt has no {field.name}")
    if strange := set(pc.unique(attempts["outcome"]).to_pylist()) - {"pass", "fail", "unverified"}:
        raise ValueError(f"{min(strange)!r} is not an outcome")
    calls = pa.Table.from_struct_array(pc.list_flatten(attempts["calls"]))
    for table in (attempts, calls):
        for name, column in zip(table.column_names, table.columns, strict=True):
            if column.type in (pa.int64(), pa.float64()) and name != "attempt":
                values = values_of(column, 1)
                if not ((values >= name.endswith("weight")) & (values < 1e15)).all():
                    raise ValueError(f"{name} is out of range")


def write_baseline(baseline: Baseline, path: Path) -> None:
    """One attempt a line, so that a change reads well in a diff. The file is replaced atomically."""

    def lines(rows: list[Row]) -> str:
        return "[" + ",".join(f"\n  {json.dumps(_sparse(document(row)))}" for row in rows) + "\n ]"

    def ordered(rows: list[Row]) -> list[Row]:
        return sorted(rows, key=lambda row: [str(row[name]) for name in (*STRATUM, *row)])

    parts = {
        "format": json.dumps(FORMAT),
        "prices": json.dumps(baseline.prices),
        "decisions": lines(baseline.decisions),
        "versions": lines(ordered(baseline.provenance.versions)),
        "models": lines(ordered(baseline.provenance.models)),
        "attempts": lines(baseline.attempts.to_pylist()),
    }
    text = "{\n" + ",\n".join(f' "{name}": {part}' for name, part in parts.items()) + "\n}\n"
    if len(text) > MAX_BYTES:
        raise UsageError(f"the baseline would exceed {MAX_BYTES >> 20} MiB; select fewer attempts")
    path = path.resolve()
    draft = path.with_name(f".{path.name}.new")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="ascii")
        draft.replace(path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error


def _sparse(value: object) -> object:
    """Without unknowns and empty token classes."""
    if isinstance(value, dict):
        return {
            name: _sparse(part)
            for name, part in value.items()
            if part is not None and (part or name not in TOKEN_CLASSES)
        }
    return [_sparse(part) for part in value] if isinstance(value, list) else value
