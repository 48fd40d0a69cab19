"""Cloud billing files: FOCUS, AWS's Cost and Usage Report and Google Cloud's BigQuery export.

They can hold millions of lines, so each batch is summed by day and wording before Python sees it.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.errors import InputError
from otel_cpt.finops.bills import wording
from otel_cpt.finops.bills.charge import Bill, Charge, Currencies, whole_days
from otel_cpt.finops.bills.vendors import classified
from otel_cpt.importers.tables import Kind, Table
from otel_cpt.store.views import scratch_database

_PROVIDERS = {
    "aws": r"\b(aws|amazon)\b",
    "google": r"\b(google|gcp|vertex)\b",
    "azure": r"\b(azure|microsoft)\b",
    "anthropic": r"\banthropic\b",
    "openai": r"\bopen ?ai\b",
}
_MODEL_SERVICES = re.compile(
    r"\b(bedrock|vertex|gemini|generative|anthropic|open ?ai|foundry|agent platform)\b"
)
_SUMMED = """
SELECT CASE WHEN within_day THEN date_trunc('day', start) ELSE start END AS start,
       CASE WHEN within_day THEN date_trunc('day', start) + INTERVAL 1 DAY ELSE stop END AS stop,
       seller, service, texts, category, unit, currency, quantity IS NULL AS uncounted,
       fsum(quantity) AS quantity, fsum(cost) AS cost, bool_or(cost IS NULL) AS unreadable
FROM (SELECT *, coalesce(stop <= date_trunc('day', start) + INTERVAL 1 DAY, true) AS within_day
      FROM ({lines}))
GROUP BY ALL"""
_ALL_BATCHES = """
SELECT * REPLACE (fsum(quantity) AS quantity, fsum(cost) AS cost) FROM batches GROUP BY ALL ORDER BY ALL"""


@dataclass(frozen=True)
class Cloud:
    name: str
    needs: tuple[str, str]
    """The start and the cost of a line, which mark the format."""
    kinds: Mapping[str, Kind]
    lines: str
    """SQL from the table `cells` to the columns that _SUMMED reads."""

    def read(self, table: Table, currencies: Currencies) -> Bill:
        batches = []
        with scratch_database() as scratch:
            for rows in table.read({self.needs[0]: Kind.TIME, self.needs[1]: Kind.MONEY, **self.kinds}):
                for name in self.needs:
                    rows.reject(pc.is_null(rows[name]), f"{name} is empty")
                scratch.register("cells", pa.table(rows.columns))
                with _naming(table):
                    batches.append(scratch.sql(_SUMMED.format(lines=self.lines)).to_arrow_table())
            if not batches:
                return Bill(str(table.path), self.name)
            scratch.register("batches", pa.concat_tables(batches))
            lines = scratch.sql(_ALL_BATCHES).to_arrow_table().to_pylist()
        with _naming(table):
            charges = [_charge(line, currencies) for line in lines]
        return Bill(str(table.path), self.name, charges, whole_days(charges), in_parts=True)


@contextmanager
def _naming(table: Table) -> Iterator[None]:
    try:
        yield
    except (InputError, duckdb.Error) as error:
        raise InputError(f"{table.path}: {str(error).splitlines()[0]}") from None


def _charge(line: dict[str, Any], currencies: Currencies) -> Charge:
    texts, service = [text for text in line["texts"] if text], line["service"] or ""
    description = ": ".join(filter(None, [service, *texts[:1]])) or "(no description)"
    if line["unreadable"]:
        raise InputError(f"the credits or conversion rate of {description!r} cannot be read")
    seller = wording.words(f"{line['seller'] or ''} / {service}")
    known = (name for name, sign in _PROVIDERS.items() if re.search(sign, seller))
    provider = next(known, (line["seller"] or "unknown").lower())
    cost = currencies.dollars(Decimal(f"{line['cost']:.10f}"), line["currency"])
    charge = Charge(provider, "cost", line["start"], line["stop"], description, cost=cost)
    model = wording.model_named(*texts, service)
    category = wording.words(line["category"] or "usage")
    discount = "discount" in category.split()
    if not discount and category not in ("usage", "discounted usage", "regular"):
        return replace(charge, problem=f"not usage but {category}")
    token_class = wording.token_class(*texts)
    if not (_MODEL_SERVICES.search(seller) or (model and token_class)):
        return replace(charge, description=service or description, problem="another service")
    size = None if "char" in wording.words(texts[0] if texts else "") else wording.unit_size(line["unit"])
    tokens = None if line["uncounted"] or not size else round(Decimal(f"{line['quantity']:.9f}") * size, 0)
    charge = replace(
        charge, tokens=Decimal(0) if discount else tokens, variant=wording.variant(provider, *texts)
    )
    return classified(charge, model, token_class)


def _texts(*names: str) -> dict[str, Kind]:
    return dict.fromkeys(names, Kind.TEXT)


def _inside(column: str, key: str) -> str:
    """A field of a column that is nested in Parquet and JSON, and JSON text in CSV."""
    return f"(TRY_CAST({column} AS JSON)->>'{key}')"


FOCUS = Cloud(
    "FOCUS",
    ("ChargePeriodStart", "BilledCost"),
    {"ChargePeriodEnd": Kind.TIME, "PricingQuantity": Kind.NUMBER, "ConsumedQuantity": Kind.NUMBER}
    | _texts("InvoiceIssuerName", "HostProviderName", "ProviderName", "ServiceProviderName", "ServiceName")
    | _texts("ChargeDescription", "x_UsageType", "SkuMeter", "SkuId", "ChargeCategory", "BillingCurrency")
    | _texts("PricingUnit", "ConsumedUnit"),
    """SELECT ChargePeriodStart AS start, ChargePeriodEnd AS stop, ServiceName AS service,
              coalesce(HostProviderName, ProviderName, InvoiceIssuerName, ServiceProviderName) AS seller,
              [x_UsageType, ChargeDescription, SkuMeter, SkuId] AS texts, ChargeCategory AS category,
              CASE WHEN consumed THEN ConsumedQuantity ELSE PricingQuantity END AS quantity,
              CASE WHEN consumed THEN ConsumedUnit ELSE PricingUnit END AS unit,
              BilledCost AS cost, BillingCurrency AS currency
       FROM (SELECT *, PricingQuantity IS NULL OR (ConsumedQuantity NOTNULL AND ConsumedUnit ILIKE '%token%'
                       AND coalesce(PricingUnit, '') NOT ILIKE '%token%') AS consumed FROM cells)""",
)

CUR = Cloud(
    "AWS CUR",
    ("line_item_usage_start_date", "line_item_unblended_cost"),
    {"line_item_usage_end_date": Kind.TIME, "line_item_usage_amount": Kind.NUMBER}
    | {"line_item_net_unblended_cost": Kind.MONEY, "product": Kind.RAW}
    | _texts("line_item_usage_type", "line_item_line_item_type", "line_item_currency_code", "pricing_unit")
    | _texts("line_item_product_code", "product_product_name", "product_name"),
    f"""SELECT line_item_usage_start_date AS start, line_item_usage_end_date AS stop, 'AWS' AS seller,
               coalesce(product_product_name, product_name, {_inside("product", "product_name")},
                        line_item_product_code) AS service,
               [line_item_usage_type] AS texts, line_item_line_item_type AS category,
               line_item_usage_amount AS quantity, pricing_unit AS unit, line_item_currency_code AS currency,
               coalesce(line_item_net_unblended_cost, line_item_unblended_cost) AS cost
        FROM cells""",
)

# `usage.amount` is a plain count even where `usage.unit` says requests. The rate is units per dollar.
GCP = Cloud(
    "Google Cloud billing",
    ("usage_start_time", "cost"),
    {"usage_end_time": Kind.TIME, "credits_amount": Kind.MONEY, "currency_conversion_rate": Kind.NUMBER}
    | dict.fromkeys(("usage_amount", "usage_amount_in_pricing_units"), Kind.NUMBER)
    | dict.fromkeys(("service", "sku", "usage", "credits"), Kind.RAW)
    | _texts("service_description", "sku_description", "usage_unit", "usage_pricing_unit")
    | _texts("cost_type", "currency"),
    f"""SELECT usage_start_time AS start, usage_end_time AS stop, 'Google' AS seller, cost_type AS category,
               coalesce(service_description, {_inside("service", "description")}, service::VARCHAR)
                   AS service,
               [coalesce(sku_description, {_inside("sku", "description")}, sku::VARCHAR)] AS texts,
               coalesce(amount, usage_amount_in_pricing_units,
                        {_inside("usage", "amount_in_pricing_units")}::DOUBLE) AS quantity,
               CASE WHEN amount IS NULL THEN coalesce(usage_pricing_unit, {_inside("usage", "pricing_unit")})
                    ELSE coalesce(usage_unit, {_inside("usage", "unit")}, 'count') END AS unit,
               CASE WHEN currency_conversion_rate IS NULL THEN currency END AS currency,
               (cost + coalesce(credits_amount, credited)) / nullif(coalesce(currency_conversion_rate, 1), 0)
                   AS cost
        FROM (SELECT *, coalesce(usage_amount, {_inside("usage", "amount")}::DOUBLE) AS amount,
                     CASE WHEN coalesce(trim(credits::VARCHAR), '') = '' THEN 0
                          WHEN json_type(TRY_CAST(credits AS JSON)) = 'ARRAY'
                          THEN coalesce(list_sum((TRY_CAST(credits AS JSON)->>'$[*].amount')::DOUBLE[]), 0)
                          ELSE TRY_CAST(credits::VARCHAR AS DOUBLE) END AS credited
              FROM cells)""",
)

CLOUDS = (FOCUS, CUR, GCP)
