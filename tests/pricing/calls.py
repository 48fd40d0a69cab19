"""Tables of calls in the shape that the ledger gives to `PriceTable.price`."""

from datetime import datetime

import pyarrow as pa

from otel_cpt.money import USD
from otel_cpt.pricing import builtin_table

DECEMBER = datetime(2026, 12, 10, 11)
CLASSES = ("fresh_input", "cache_read", "cache_write", "reasoning", "visible_output")
TEXT = ("provider", "model", "request_model", "service_tier", "speed", "region", "reported_by")
PARTS = ("cache_write_1h", "audio_input", "audio_cache_read", "audio_output")
PARTS += ("image_input", "image_cache_read", "image_output", "web_searches", "file_searches")
SCHEMA = pa.schema(
    {
        **dict.fromkeys(TEXT, pa.string()),
        **dict.fromkeys(("started_at", "ended_at"), pa.timestamp("us")),
        **dict.fromkeys(("requests", *CLASSES, *PARTS), pa.int64()),
        "has_usage": pa.bool_(),
        "reported_cost_usd": USD,
    }
)
DEFAULTS = {"started_at": DECEMBER, "requests": 1, "has_usage": True, **dict.fromkeys(CLASSES, 0)}
DEFAULTS |= {"fresh_input": 10_000, "visible_output": 1_000}


def calls(rows):
    return pa.Table.from_pylist([DEFAULTS | row for row in rows], SCHEMA)


def priced(provider, model, table=None, **columns):
    """One priced call, of 10,000 tokens in and 1,000 out by default."""
    row = {"provider": provider, "model": model, **columns}
    return (table or builtin_table()).price(calls([row])).to_pylist()[0]
