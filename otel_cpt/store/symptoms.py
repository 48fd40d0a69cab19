"""What the ledger shows of gaps in the telemetry, for `doctor`."""

from otel_cpt.store import Ledger, Selection
from otel_cpt.store.spend import counted_lines
from otel_cpt.store.views import TOKEN_CLASSES, Row

_KINDS = """kind, role, source, service, scope, provider, model, has_usage, failed, attributed, unknown,
    coalesce(string_split(flags, ','), []) AS flags,
    coalesce(string_split(assumptions, ','), []) AS assumptions"""
_AMOUNTS = [*TOKEN_CLASSES, "cost_usd", "fresh_input_usd", "cache_write_usd"]


def line_kinds(ledger: Ledger, selection: Selection) -> list[Row]:
    """Calls, tokens and money for each kind of counted line. `unknown` is true where there is no cost."""
    lines, params = counted_lines(selection, _AMOUNTS)
    amounts = ", ".join(f"coalesce(sum({name}), 0)::DOUBLE AS {name}" for name in _AMOUNTS)
    query = f"""SELECT {_KINDS}, sum(coalesce(requests, 1))::BIGINT AS calls, {amounts}
                FROM ({lines}) GROUP BY ALL ORDER BY ALL"""
    rows: list[Row] = ledger.query(query, params).to_pylist()
    return rows


def attempt_gaps(ledger: Ledger, selection: Selection) -> Row:
    where, params = selection.where()
    silent = "cost_usd IS NULL AND model_calls = 0 AND agent_cost_usd = 0"
    gaps: Row = ledger.query(
        f"""SELECT count(*) FILTER (NOT held) AS attempts, count(*) FILTER (held) AS held,
                   count(*) FILTER (NOT held AND outcome = 'unverified') AS unverified,
                   count(self_outcome) FILTER (NOT held AND outcome = 'unverified') AS claimed,
                   coalesce(sum(agent_cost_usd) FILTER (outcome = 'unverified'), 0)::DOUBLE AS unverified_usd,
                   count(*) FILTER (NOT held AND {silent}) AS without_calls,
                   avg(cost_usd::DOUBLE) AS mean_usd,
                   coalesce(sum(review_minutes), 0) AS review_minutes
            FROM attempt_rows WHERE NOT control AND {where}""",
        params,
    ).to_pylist()[0]
    return gaps


def unkept_keys(ledger: Ledger) -> dict[str, int]:
    found = ledger.query("SELECT key, seen FROM attribute_keys ORDER BY seen DESC, key").to_pydict()
    return dict(zip(found["key"], found["seen"], strict=True))


def kept_keys(ledger: Ledger) -> set[str]:
    """The attributes whose values are stored row by row."""
    query = """SELECT DISTINCT unnest(list_concat(description->>'$.texts[*]', description->>'$.numbers[*]'))
               FROM shapes"""
    return set(ledger.query(query)[0].to_pylist())


def values_of_key(ledger: Ledger, key: str) -> list[str]:
    """The values seen of an attribute that has few."""
    query = "SELECT DISTINCT description->'fixed'->>? AS value FROM shapes WHERE value IS NOT NULL ORDER BY 1"
    values: list[str] = ledger.query(query, [key])[0].to_pylist()
    return values
