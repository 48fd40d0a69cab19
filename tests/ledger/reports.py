"""Short forms of a report, and of what coding agents and token metrics send."""

from tests.support import point

CLAUDE_CODE = "com.anthropic.claude_code.events"
API_REQUEST = {
    "event.name": "api_request",
    "model": "claude-sonnet-5",
    "input_tokens": 10_000,
    "output_tokens": 1_000,
    "session.id": "s",
}
ONE_PASS = [("default", 1, 1, 0, 0.03)]


def groups_of(report):
    return [
        (g["config"], g["attempts"], g["passed"], g["uncosted"], g["cpt"] and round(g["cpt"], 9))
        for g in report["groups"]
    ]


def classes(report):
    return list(report["totals"]["tokens"].values())


def usage_points(given, output, at, attributes=(), count=1, **timing):
    return [
        point(
            "gen_ai.client.token.usage",
            tokens,
            at,
            {"gen_ai.token.type": side, **dict(attributes)},
            count=count,
            **timing,
        )
        for side, tokens in (("input", given), ("output", output))
    ]
