"""Findings about model calls: prices, lost usage and instrumentation."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from decimal import Decimal

from otel_cpt.pricing import PriceTable
from otel_cpt.pricing.billing import ASSUMPTIONS
from otel_cpt.reports.cautions import LOW_COVERAGE
from otel_cpt.reports.doctor.finding import Finding, toml_text
from otel_cpt.reports.totals import metering
from otel_cpt.store import Ledger, Selection
from otel_cpt.store.views import TOKEN_CLASSES, Row, Views
from otel_cpt.wording import counted, listed

_RATES = dict(zip(TOKEN_CLASSES, ("input", "cache_read", "cache_write", "reasoning", "output"), strict=True))
_MOST_MODELS = 20

# By flag: what is wrong, the dollars that it may move, and the fix.
_FLAGS: dict[str, tuple[str, str, Callable[[Row], float], str]] = {
    "overwrites_caller": (
        "litellm_overwrites_span",
        "LiteLLM wrote {calls} onto its caller's span, where each overwrites the last; streamed ones are "
        "lost.",
        lambda line: line["cost_usd"],
        "Set USE_OTEL_LITELLM_REQUEST_SPAN=true, or LITELLM_OTEL_V2=true, where the agent runs.",
    ),
    "merged": (
        "double_instrumentation",
        "Two libraries recorded {calls}. Each is counted once here, but other tools may count it twice.",
        lambda line: 0,
        "Keep one instrumentation for each client. The Anthropic SDK's own spans are the most complete; "
        "ANTHROPIC_OPEN_TELEMETRY=false turns them off.",
    ),
    "partial_usage": (
        "partial_usage",
        "Only input or only output tokens were sent for {calls}, so their cost is too low.",
        lambda line: line["cost_usd"],
        "Send both gen_ai.usage.input_tokens and gen_ai.usage.output_tokens, and read streams to their end.",
    ),
    "tool_rounds_lost": (
        "tool_rounds_lost",
        "Automatic function calling made several requests for {calls}, and reported only the last.",
        lambda line: line["cost_usd"],
        "Pass automatic_function_calling={'disable': True} to google-genai, and call the functions yourself.",
    ),
    "no_cache_detail": (
        "no_cache_detail",
        "Metrics alone describe {calls}, and they do not tell cached input from fresh: all is priced as "
        "fresh.",
        lambda line: 0.9 * line["fresh_input_usd"],
        "Export traces too, or the gen_ai.client.inference.usage.* counters.",
    ),
    "cache_writes_lost": (
        "cache_writes_lost",
        "OpenLLMetry for LangChain reports no cache writes for {calls}; any are priced as fresh input.",
        lambda line: 0.25 * line["fresh_input_usd"],
        "Leave the Anthropic SDK's own spans on (unset ANTHROPIC_OPEN_TELEMETRY); the two are merged.",
    ),
}
_ASSUMED_FIXES = {
    "cache_lifetime": "If you use one-hour caching, set cpt.usage.cache_write_1h.input_tokens on the call's "
    "span, or use an instrumentation that sends the lifetime.",
    "provider": "Set gen_ai.provider.name to the host that bills you.",
    "context_length": "Export traces too: long-context rates depend on each request's size.",
    "cached_modality": "Send gen_ai.usage.audio.cache_read.input_tokens, or its image counterpart.",
}


def findings(ledger: Ledger, selection: Selection, lines: list[Row]) -> Iterator[Finding]:
    calls = [line for line in lines if line["kind"] == "model"]
    priced = [line for line in calls if line["has_usage"] and not line["unknown"]]
    yield from _unpriced(
        [line for line in calls if line["has_usage"] and line["unknown"]], priced, ledger.prices()
    )
    lost = [line for line in calls if line["unknown"] and not line["has_usage"] and not line["failed"]]
    yield from _lost_usage(lost, priced)
    for flag, (kind, title, at_stake, fix) in _FLAGS.items():
        flagged = [line for line in calls if flag in line["flags"]]
        if flag == "cache_writes_lost":
            flagged = [line for line in flagged if not line["cache_write"] and "merged" not in line["flags"]]
        if flagged:
            dollars = sum(map(at_stake, flagged))
            yield Finding(kind, title.format(calls=_calls(flagged)), dollars, fix, estimated=dollars > 0)
    yield from _assumed_rates(priced)
    yield from _low_coverage(ledger, selection, lines)


def _calls(lines: Iterable[Row]) -> str:
    return counted(sum(line["calls"] for line in lines), "call")


def _grouped(lines: list[Row], key: Callable[[Row], tuple[str, ...]]) -> dict[tuple[str, ...], list[Row]]:
    groups: dict[tuple[str, ...], list[Row]] = {}
    for line in lines:
        groups.setdefault(key(line), []).append(line)
    return groups


def _tokens(lines: list[Row]) -> float:
    return float(sum(line[name] for line in lines for name in TOKEN_CLASSES))


def _unpriced(unpriced: list[Row], priced: list[Row], prices: PriceTable) -> Iterator[Finding]:
    """Estimated at the suggested model's rates, else at the mean rate of the calls that have a price."""
    models = _grouped(unpriced, lambda line: (line["provider"] or "", line["model"] or ""))
    by_size = sorted(models.items(), key=lambda item: -_tokens(item[1]))
    mean_rate = sum(line["cost_usd"] for line in priced) / _tokens(priced) if priced else None
    for (provider, model), lines in by_size[:_MOST_MODELS]:
        suggestion = prices.suggest(provider or None, model) if model else None
        rates = prices.rates(provider or None, suggestion, datetime.now(UTC)) if suggestion else None
        dollars = None if mean_rate is None else mean_rate * _tokens(lines)
        if rates:
            dollars = sum(line[name] * rates[rate] for line in lines for name, rate in _RATES.items()) / 1e6
        if not model:
            title, fix = f"No model is named by {_calls(lines)}.", "Set gen_ai.request.model on each call."
            yield Finding("unpriced_model", title, dollars, fix, estimated=True)
            continue
        fix = (
            f"If it is {suggestion}, add this alias"
            if suggestion
            else "Add its rates in USD per million tokens"
        )
        entry = f"[[alias]]\nname = {toml_text(model)}\nmodel = {toml_text(suggestion or '')}"
        yield Finding(
            "unpriced_model",
            f"{json.dumps(model, ensure_ascii=False)} has no price, which leaves {_calls(lines)} out of the "
            "spend.",
            dollars,
            f"{fix} to a price file, then run `otel-cpt prices pin prices.toml`. History is priced too.",
            entry if suggestion else f"[[model]]\nname = {toml_text(model)}\ninput = ...\noutput = ...",
            estimated=True,
        )
    if others := [line for _, lines in by_size[_MOST_MODELS:] for line in lines]:
        title = f"{len(by_size) - _MOST_MODELS:,} more models have no price, with {_calls(others)}."
        fix = (
            'List them: otel-cpt sql "SELECT DISTINCT model FROM calls WHERE has_usage AND cost_usd IS NULL"'
        )
        yield Finding("unpriced_model", title, mean_rate and mean_rate * _tokens(others), fix, estimated=True)


def _lost_usage(lost: list[Row], priced: list[Row]) -> Iterator[Finding]:
    """Estimated at the mean cost of the same model's other calls, else of all calls."""
    means = {
        key: sum(line["cost_usd"] for line in lines) / sum(line["calls"] for line in lines)
        for key, lines in (
            _grouped(priced, lambda line: (line["model"],)) | _grouped(priced, lambda _: ())
        ).items()
    }
    for (kind,), lines in _grouped(lost, lambda line: (_cause_of_loss(line),)).items():
        dollars = (
            sum(line["calls"] * means.get((line["model"],), means[()]) for line in lines) if means else None
        )
        scopes = listed(sorted({line["scope"] or "an unnamed scope" for line in lines}), 3)
        if kind == "attribute_limit":
            title = (
                f"The limit of 128 attributes on a span dropped the usage of {_calls(lines)} from {scopes}."
            )
            fix = (
                "Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=4096 where the agent runs, or stop recording each "
                "message."
            )
        else:
            streamed = " (streamed)" if kind == "streamed_usage" else ""
            title = (
                f"No usage came with {_calls(lines)} from {scopes}{streamed}; their attempts are uncosted."
            )
            fix = (
                'For OpenAI streams pass stream_options={"include_usage": True}. Read every stream to its '
                "end, and upgrade the instrumentation: older ones lose the usage of streams."
            )
        yield Finding(kind, title, dollars, fix, estimated=True)


def _cause_of_loss(line: Row) -> str:
    if "attributes_dropped" in line["flags"]:
        return "attribute_limit"
    return "streamed_usage" if "streamed" in line["flags"] else "missing_usage"


def _assumed_rates(priced: list[Row]) -> Iterator[Finding]:
    for name, meaning in ASSUMPTIONS.items():
        if lines := [line for line in priced if name in line["assumptions"]]:
            # One-hour writes cost 1.6 times what five-minute ones do.
            dollars = sum(
                0.6 * row["cache_write_usd"] if name == "cache_lifetime" else row["cost_usd"] for row in lines
            )
            fix = _ASSUMED_FIXES.get(
                name, "State the rate in a price file, then run `otel-cpt prices pin prices.toml`."
            )
            title = f"A rate was assumed for {_calls(lines)}: {meaning}."
            yield Finding(f"assumed_{name}", title, dollars, fix, estimated=True)


def _low_coverage(ledger: Ledger, selection: Selection, lines: list[Row]) -> Iterator[Finding]:
    only_metered = Decimal(sum(line["cost_usd"] for line in lines if line["source"] == "metric"))
    metered = metering(Views(ledger), selection, only_metered)
    if (coverage := metered["span_coverage"]) is not None and coverage < LOW_COVERAGE:
        yield Finding(
            "low_span_coverage",
            f"Spans show {coverage:.0%} of the tokens that metrics measured.",
            metered["metered_excess"] + float(only_metered),
            "Send traces to otel-cpt before they are sampled (collector_config/tail-sampling.yaml). If "
            "none are "
            "sampled, the exporter is dropping them: raise OTEL_BSP_MAX_QUEUE_SIZE, and flush before exit.",
        )
