"""A small ledger with something of everything that the page shows."""

import json
import random
from datetime import UTC, datetime
from urllib.parse import urlencode

from otel_cpt.alerting.alert import Alert, State
from otel_cpt.store.alerts import insertion
from tests.server.clients import request
from tests.support import T0, chat, send, span, traces

SUPPORT = {"task_type": "support", "environment": "prod"}
IN_PROD = ("--task-type", "support", "--environment", "prod")
MARKUP = '</script><img src=x onerror="document.title=1">&amp;=#${x}'
DAY = 86_400


def attempt(task, outcome, labels, at, inputs, model="claude-sonnet-5"):
    """Each call follows a run of the tool `search`."""
    root = span({"cpt.task.id": task, "cpt.outcome": outcome, **labels}, at=at, seconds=60)
    spans = [root]
    for step, tokens in enumerate(inputs):
        tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": labels.get("tool", "search")}
        stage = {"cpt.stage": labels.get("cpt.stage", "answer" if step else "plan")}
        spans.append(span(tool, root, at=at + 4 * step))
        spans.append(chat(root, stage, tokens=(tokens, 100), model=model, at=at + 4 * step + 2))
    return spans


def populate(ledger):
    rng, spans = random.Random(0), []
    for config, size, success in (("v1", 9_000, 0.9), ("v2", 3_000, 0.7), ("v3", 20_000, 0.5)):
        labels = {"cpt.task.type": "support", "cpt.config": config}
        for task in range(36):
            first = round(size * rng.uniform(0.5, 2))
            outcome = "pass" if rng.random() < success else "fail"
            at = task // 12 * DAY + task * 60 + int(config[1])
            spans += attempt(f"ticket-{task}", outcome, labels, at, [first, first + 2_100, first + 5_200])
            spans.append(chat(spans[-7], {"cpt.role": "judge"}, tokens=(500, 10), at=at + 30))
    send(ledger, traces=traces(spans, {"deployment.environment.name": "prod"}))

    elsewhere = {"cpt.task.type": "support", "cpt.config": "v1"}
    spans = attempt("local-1", "pass", elsewhere, 0, [49_500])
    spans += attempt("local-2", "pass", elsewhere, 0, [1_000], model="homemade-7b")
    spans += attempt("local-3", None, elsewhere, 0, [9_500])
    for config in (MARKUP, "__proto__"):
        labels = dict.fromkeys(("cpt.task.type", "cpt.stage", "tool"), MARKUP) | {"cpt.config": config}
        spans += attempt(MARKUP + "\u202e", "pass", labels, 0, [len(config) * 100, 20_000])
    spans += attempt("stuck", "fail", {"cpt.task.type": "unsolved"}, 0, [1_000], model=MARKUP)
    send(ledger, traces=traces(spans))

    began = datetime.fromtimestamp(T0 + DAY, UTC)
    alert = Alert("a1", "cpt", State.FIRING, began, began, "support", "v3", "prod", fired_at=began)
    sentences = {"summary": "Cost per solved task rose by half.", "cause": "Prompts grew."}
    ledger.write([insertion(alert.to_row() | sentences)])


def get(server, name, headers=(), **params):
    return request(server.http, "GET", f"/api/{name}?{urlencode(params)}", headers=headers)


def api(server, name, **params):
    reply = get(server, name, **params)
    assert reply.status == 200, reply.body
    return json.loads(reply.body)
