"""The ledger as FOCUS 1.2 charges: one row for each UTC day, model, token class and set of labels."""

import pyarrow as pa

from otel_cpt.store import Selection
from otel_cpt.store.metered import metered_excess
from otel_cpt.store.views import TOKEN_CLASSES, Views, money_of, scratch_database, sums

_LABELS = ("provider", "model", "environment", "billing", "dims", "service")
_SELLERS = """MAP {'anthropic': 'Anthropic', 'openai': 'OpenAI', 'aws': 'AWS', 'google': 'Google',
                   'azure': 'Microsoft'}"""
_SERVICES = """MAP {'anthropic': 'Anthropic API', 'openai': 'OpenAI API', 'aws': 'Amazon Bedrock',
                    'google': 'Vertex AI', 'azure': 'Azure OpenAI'}"""

_DAYS = f"""
SELECT date_trunc('day', started_at) AS day, coalesce(priced_provider, provider) AS provider,
       coalesce(priced_model, model) AS model, environment, billing, dims, service, kind, service_tier, role,
       task_type, config, stage, cost_source, has_usage, sum(coalesce(requests, 1))::BIGINT AS requests,
       {sums([*TOKEN_CLASSES, *money_of(TOKEN_CLASSES), "fees_usd", "cost_usd"])},
       sum(coalesce(web_searches, 0) + coalesce(file_searches, 0))::BIGINT AS searches
FROM costs WHERE (has_usage OR cost_usd NOTNULL OR NOT failed) AND {{where}} GROUP BY ALL"""

_BY_CLASS = "has_usage AND cost_source IS DISTINCT FROM 'reported'"
_METERS = " UNION ALL BY NAME ".join(
    f"""SELECT *, {meter} AS meter, {quantity} AS quantity, {unit} AS unit, {cost} AS cost
        FROM days WHERE {condition}"""
    for meter, quantity, unit, cost, condition in [
        *((f"'{n}'", n, "'Tokens'", f"{n}_usd", f"{_BY_CLASS} AND {n} > 0") for n in TOKEN_CLASSES),
        (
            "'web_search'",
            "searches",
            "'Requests'",
            "fees_usd",
            f"{_BY_CLASS} AND fees_usd > 0 AND searches > 0",
        ),
        ("'fees'", "requests", "'Requests'", "fees_usd", f"{_BY_CLASS} AND fees_usd > 0 AND searches = 0"),
        ("if(kind = 'model', 'calls', kind)", "requests", "'Requests'", "cost_usd", f"NOT ({_BY_CLASS})"),
    ]
)

# Subscription use costs nothing more than the plan, so its list-price equivalent is only the ListCost.
_CHARGES = f"""
WITH charges AS (
    SELECT *, if(billing = 'subscription' AND kind = 'model', 0, cost) AS billed,
           coalesce({_SELLERS}[provider], provider, if(kind = 'model', 'Unknown', 'Internal')) AS seller
    FROM ({_METERS} UNION ALL BY NAME
          SELECT * EXCLUDE (hour, token_class, tokens, cost), date_trunc('day', hour) AS day, 'model' AS kind,
                 token_class AS meter, 'Tokens' AS unit, 'metered_excess' AS cost_source,
                 round(sum(tokens))::BIGINT AS quantity, sum(cost::DECIMAL(38, 12)) AS cost
          FROM excess GROUP BY ALL))
SELECT billed AS BilledCost, billed AS EffectiveCost, billed AS ContractedCost, cost AS ListCost,
       'USD' AS BillingCurrency, 'otel-cpt' AS BillingAccountId, 'otel-cpt' AS BillingAccountName,
       date_trunc('month', day) AS BillingPeriodStart,
       date_trunc('month', day) + INTERVAL 1 MONTH AS BillingPeriodEnd,
       day AS ChargePeriodStart, day + INTERVAL 1 DAY AS ChargePeriodEnd,
       'Usage' AS ChargeCategory, NULL::VARCHAR AS ChargeClass, 'Usage-Based' AS ChargeFrequency,
       concat_ws(', ', model, replace(meter, '_', ' '), service_tier) AS ChargeDescription,
       quantity::DECIMAL(28, 6) AS ConsumedQuantity, unit AS ConsumedUnit,
       (quantity::DECIMAL(28, 0) * if(unit = 'Tokens', 0.000001, 1))::DECIMAL(28, 6) AS PricingQuantity,
       if(unit = 'Tokens', '1000000 Tokens', unit) AS PricingUnit, NULL::VARCHAR AS InvoiceId,
       seller AS InvoiceIssuerName, seller AS ProviderName, seller AS PublisherName,
       if(kind = 'model', coalesce({_SERVICES}[provider], seller), 'Agent ' || kind) AS ServiceName,
       if(kind = 'model', 'AI and Machine Learning', 'Other') AS ServiceCategory,
       if(kind = 'model', 'Generative AI', 'Other (Other)') AS ServiceSubcategory,
       dims AS Tags, model AS x_Model, meter AS x_Meter, task_type AS x_TaskType, config AS x_Config,
       environment AS x_Environment, role AS x_Role, stage AS x_Stage, service AS x_Service,
       billing AS x_Billing, cost_source AS x_CostSource
FROM charges ORDER BY ChargePeriodStart, ProviderName, ChargeDescription, x_TaskType, x_Config,
    x_Environment, x_Role, x_Stage, x_Service, x_Billing, x_CostSource, Tags"""

_EXCESS = pa.schema(
    [
        ("hour", pa.timestamp("us")),
        *((name, pa.string()) for name in (*_LABELS, "token_class")),
        *((name, pa.float64()) for name in ("tokens", "cost")),
    ]
)


def charges(views: Views, selection: Selection) -> pa.Table:
    where, params = selection.where()
    excess = [
        row | {"tokens": float(row["tokens"]), "cost": None if row["cost"] is None else float(row["cost"])}
        for row in metered_excess(views, selection)
    ]
    with scratch_database() as scratch:
        scratch.register("days", views.query(_DAYS.format(where=where), params, selection))
        scratch.register("excess", pa.Table.from_pylist(excess, _EXCESS))
        return scratch.sql(_CHARGES).to_arrow_table()
