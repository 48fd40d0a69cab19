"""What produced a stratum's attempts: models, effort, versions and verifiers."""

from otel_cpt.store import Ledger, Selection
from otel_cpt.store.samples import STRATUM
from otel_cpt.store.views import PROCESSED, Row

VERSIONS = ("harness_version", "prompt_version", "verifier", "graded_by")
_STRATUM = ", ".join(STRATUM)


def versions(ledger: Ledger, selection: Selection) -> list[Row]:
    """Each combination of `VERSIONS` in each stratum, with its input tokens and its span of time."""
    where, params = selection.where()
    rows: list[Row] = ledger.query(
        f"""SELECT {_STRATUM}, {", ".join(VERSIONS)},
                   sum(cache_read)::BIGINT AS cache_read, sum({PROCESSED})::BIGINT AS processed_input,
                   min(nullif(started_at, TIMESTAMP 'epoch')) AS first_at,
                   max(nullif(started_at, TIMESTAMP 'epoch')) AS last_at
            FROM attempts WHERE NOT control AND {where} GROUP BY ALL""",
        params,
    ).to_pylist()
    return rows


def models(ledger: Ledger, selection: Selection) -> list[Row]:
    """The models that each role called in each stratum."""
    where, params = selection.where()
    rows: list[Row] = ledger.query(
        f"""WITH chosen AS NOT MATERIALIZED (
                SELECT hash({_STRATUM}) AS stratum, * FROM attempt_rows
                WHERE NOT held AND NOT control AND {where})
            SELECT DISTINCT {_STRATUM}, role, model, priced_provider, priced_model, effort, cost_source
            FROM (SELECT DISTINCT stratum, profile FROM cost_lines
                  JOIN (SELECT stratum, unnest(parts) AS part FROM chosen) USING (part) WHERE counted)
            JOIN (SELECT DISTINCT stratum, {_STRATUM} FROM chosen) USING (stratum)
            JOIN (SELECT * EXCLUDE (environment) FROM profiles WHERE kind = 'model') USING (profile)""",
        params,
    ).to_pylist()
    return rows
