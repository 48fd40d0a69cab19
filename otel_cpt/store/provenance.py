"""What produced a stratum's attempts: models, effort, versions and verifiers."""

import pyarrow as pa

from otel_cpt.store import Ledger, Selection
from otel_cpt.store.samples import STRATUM
from otel_cpt.store.views import PROCESSED, Row

_STRATUM = ", ".join(STRATUM)
_VERSIONS = ("harness_version", "prompt_version", "verifier", "graded_by")
_MODELS = ("role", "model", "priced_provider", "priced_model", "effort", "cost_source")

VERSIONS = pa.schema(
    {name: pa.string() for name in (*STRATUM, *_VERSIONS)}
    | {name: pa.int64() for name in ("cache_read", "processed_input")}
    | {name: pa.timestamp("us") for name in ("first_at", "last_at")}
)
MODELS = pa.schema({name: pa.string() for name in (*STRATUM, *_MODELS)})


def versions(ledger: Ledger, selection: Selection) -> list[Row]:
    """Each combination of versions in each stratum, with its input tokens and its span of time."""
    where, params = selection.where()
    rows: list[Row] = ledger.query(
        f"""SELECT {_STRATUM}, {", ".join(_VERSIONS)},
                   sum(cache_read)::BIGINT AS cache_read, sum({PROCESSED})::BIGINT AS processed_input,
                   min(nullif(started_at, TIMESTAMP 'epoch')) AS first_at,
                   max(nullif(started_at, TIMESTAMP 'epoch')) AS last_at
            FROM attempts WHERE NOT control AND {where} GROUP BY ALL""",
        params,
    ).to_pylist()
    return rows


def models(ledger: Ledger, *selections: Selection) -> list[list[Row]]:
    """For each selection, the models that each role called in each stratum. The calls are scanned once."""
    conditions = [selection.where() for selection in selections]
    chosen = " UNION ALL ".join(
        f"""SELECT {side} AS side, hash({side}, {_STRATUM}) AS stratum, {_STRATUM}, parts FROM attempt_rows
            WHERE NOT held AND NOT control AND {where}"""
        for side, (where, _) in enumerate(conditions)
    )
    found: list[list[Row]] = [[] for _ in selections]
    for row in ledger.query(
        f"""WITH chosen AS NOT MATERIALIZED ({chosen})
            SELECT DISTINCT side, {_STRATUM}, {", ".join(_MODELS)}
            FROM (SELECT DISTINCT stratum, profile FROM cost_lines
                  JOIN (SELECT stratum, unnest(parts) AS part FROM chosen) USING (part) WHERE counted)
            JOIN (SELECT DISTINCT side, stratum, {_STRATUM} FROM chosen) USING (stratum)
            JOIN (SELECT * EXCLUDE (environment) FROM profiles WHERE kind = 'model') USING (profile)""",
        [param for _, params in conditions for param in params],
    ).to_pylist():
        found[row.pop("side")].append(row)
    return found
