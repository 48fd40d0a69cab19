"""CPU time to load the price table and to price calls, beside genai-prices one call at a time."""

import argparse
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial

import numpy as np
import pyarrow as pa

from otel_cpt.pricing import PriceTable, builtin_table

MODELS = [
    ("anthropic", "claude-sonnet-5"),
    ("anthropic", "claude-sonnet-4-5-20250929"),
    ("openai", "gpt-5.6-sol"),
    ("openai.responses", "gpt-5-2025-08-07"),
    ("gcp.gemini", "gemini-2.5-flash"),
    ("aws.bedrock", "eu.anthropic.claude-sonnet-5"),
    ("openrouter", "anthropic/claude-sonnet-5"),
    ("azure.ai.openai", "team-prod"),
]


def random_calls(count: int, models: list[tuple[str, str]]) -> pa.Table:
    """Half a year of calls, across dated changes and long-context thresholds."""
    rng = np.random.default_rng(0)
    chosen = pa.array(rng.integers(len(models), size=count, dtype=np.int32))
    providers, names = (pa.array(each).dictionary_encode().take(chosen) for each in zip(*models, strict=True))
    start = np.datetime64("2026-07-01", "us")
    limits = {"fresh_input": 30_000, "cache_read": 280_000, "cache_write": 9_000, "reasoning": 4_000}
    return pa.table(
        {
            "provider": providers,
            "model": names,
            "request_model": names,
            "started_at": start + rng.integers(183 * 86_400 * 10**6, size=count),
            "requests": np.ones(count, np.int64),
            "has_usage": np.ones(count, np.bool_),
            "visible_output": rng.integers(2_000, size=count),
            **{name: rng.integers(limit, size=count) for name, limit in limits.items()},
        }
    )


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats


def genai_prices_rate() -> float:
    from genai_prices import Usage, calc_price

    def one_call() -> None:
        usage = Usage(input_tokens=50_000, cache_read_tokens=30_000, output_tokens=900)
        calc_price(usage, "gpt-5.6-sol", provider_id="openai", genai_request_timestamp=datetime(2026, 9, 1))

    one_call()
    return 1 / cpu_seconds(one_call, 2_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=10_000_000)
    count = parser.parse_args().calls

    few = random_calls(100, MODELS)
    print(f"load and first price: {cpu_seconds(lambda: builtin_table().price(few)) * 1e3:.0f} ms")
    table = builtin_table()
    print(f"loads:                {cpu_seconds(lambda: PriceTable.loads(table.dumps()), 10) * 1e3:.0f} ms")
    print(f"100 calls:            {cpu_seconds(lambda: table.price(few), 200) * 1e3:.2f} ms")

    baseline = genai_prices_rate()
    every = [(name, model) for name, each in table.document["providers"].items() for model in each["models"]]
    for models in MODELS, every:
        calls = random_calls(count, models)
        seconds = cpu_seconds(partial(table.price, calls))
        ratio = count / seconds / baseline
        print(f"{count:,} calls to {len(models):,} models: {seconds:.2f} s, {ratio:,.0f} x genai-prices")


if __name__ == "__main__":
    main()
