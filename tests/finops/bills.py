"""Billing files in the shapes that providers document. Day 0 is 2026-12-10."""

import csv
import json
from datetime import UTC, datetime, timedelta


def at(day, hour=0):
    return datetime(2026, 12, 10, tzinfo=UTC) + timedelta(days=day, hours=hour)


def iso(day, hour=0):
    return f"{at(day, hour):%Y-%m-%dT%H:%M:%SZ}"


def anthropic_page(days, has_more=False):
    buckets = [
        {"starting_at": iso(d), "ending_at": iso(d + 1), "results": found} for d, found in days.items()
    ]
    return {"data": buckets, "has_more": has_more, "next_page": "page_2" if has_more else None}


def anthropic_usage(fresh=0, output=0, *, model="claude-sonnet-5", tier="standard", **more):
    return {
        "uncached_input_tokens": fresh,
        "cache_creation": {
            "ephemeral_5m_input_tokens": more.get("written", 0),
            "ephemeral_1h_input_tokens": more.get("written_1h", 0),
        },
        "cache_read_input_tokens": more.get("read", 0),
        "output_tokens": output,
        "server_tool_use": {"web_search_requests": more.get("searches", 0)},
        "workspace_id": more.get("workspace"),
        "model": model,
        "service_tier": tier,
    }


def anthropic_cost(cents, token_type, *, model="claude-sonnet-5", tier="standard"):
    return {
        "currency": "USD",
        "amount": cents,
        "description": f"{model} Usage - {token_type}",
        "cost_type": "tokens",
        "model": model,
        "service_tier": tier,
        "token_type": token_type,
    }


def anthropic_fee(cents, description, cost_type):
    return {"currency": "USD", "amount": cents, "description": description, "cost_type": cost_type}


def openai_page(days):
    buckets = [
        {"object": "bucket", "start_time": int(at(d).timestamp()), "end_time": int(at(d + 1).timestamp())}
        | {"results": found}
        for d, found in days.items()
    ]
    return {"object": "page", "data": buckets, "has_more": False, "next_page": None}


def openai_cost(dollars, line_item, **more):
    amount = {"value": dollars, "currency": "usd"}
    return {"object": "organization.costs.result", "amount": amount, "line_item": line_item, **more}


def write(path, *documents):
    """JSON documents one a line, or for a .csv path rows."""
    with path.open("w", newline="", encoding="utf-8") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, dict.fromkeys(name for row in documents for name in row))
            writer.writeheader()
            writer.writerows(documents)
        else:
            file.writelines(json.dumps(document) + "\n" for document in documents)
    return path
