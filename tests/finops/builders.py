"""Telemetry for the tests of explain, reconcile and export."""

from otel_cpt.store import open_ledger
from tests.support import chat, metrics, point, send, span, traces

DAY = 86_400
CACHE_READ = "gen_ai.usage.cache_read.input_tokens"
CACHE_WRITE = "gen_ai.usage.cache_write.input_tokens"


def store(folder, spans, metered=()):
    """The arguments that name a store holding these spans and metric requests."""
    with open_ledger(folder / "store", create=True) as ledger:
        send(ledger, traces=traces(spans))
        for body in metered:
            send(ledger, metrics=body)
    return "--data", folder / "store"


def task(name, outcome="pass", attributes=(), at=0, seconds=100):
    return span({"cpt.task.id": name, "cpt.outcome": outcome, **dict(attributes)}, at=at, seconds=seconds)


def tool(parent, name, at, attributes=(), seconds=1):
    named = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return span(named | dict(attributes), parent, at=at, seconds=seconds)


def agent(parent, name, at=0, seconds=50):
    return span({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}, parent, at, seconds)


def tool_loop(root, results, *, at=0, prompt=2_000, output=100, cached=False):
    """A conversation in which each (tool, tokens) result joins the input of every later call."""
    spans, size = [chat(root, tokens=(prompt, output), at=at)], prompt
    for step, (name, tokens) in enumerate(results, 1):
        cache = {CACHE_READ: size} if cached else {}
        size += output + tokens
        spans.append(tool(root, name, at + 4 * step - 2))
        spans.append(chat(root, cache, tokens=(size, output), at=at + 4 * step))
    return spans


def token_metrics(tokens, labels=(), **sender):
    """A minute of the token histogram, which does not tell cached input from fresh."""
    points = [
        point("gen_ai.client.token.usage", amount, 60, {"gen_ai.token.type": side, **dict(labels)}, count=100)
        for side, amount in zip(("input", "output"), tokens, strict=True)
    ]
    return metrics(points, **sender)
