"""A small ledger with a bit of everything."""

import random
from datetime import UTC, datetime

from otel_cpt.alerting.evaluation import evaluate
from otel_cpt.alerting.settings import AlertSettings
from otel_cpt.dashboards.settings import PublishSettings
from otel_cpt.dashboards.snapshot import Publisher
from otel_cpt.reports.report import Request, report
from otel_cpt.store.views import Views
from tests.support import T0, attempt, chat, send, span, traces

LATER = datetime.fromtimestamp(T0 + 3 * 3600, UTC)
AWKWARD = 'it\'s "$__timeFilter(x)" \\ ${config}\n日本語'


def fill(store):
    """In config v1: $0.30 of costed spend, two costed passes, and very unequal hours."""
    v1 = {"cpt.task.type": "support", "cpt.config": "v1"}
    judged = attempt("d", "pass", v1 | {"cpt.config": "v2"}, calls=2, at=60)
    unpriced = span({"cpt.task.id": "e", "cpt.outcome": "pass", **v1}, at=3800)
    spans = [
        *attempt("a", "pass", v1),
        *attempt("b", "fail", v1, calls=5, at=3600),
        *attempt("b", "pass", v1, calls=3, at=3700),
        *attempt("c", None, v1, at=7300),
        unpriced,
        chat(unpriced, model="no-such-model", at=3800),
        *judged,
        chat(judged[0], {"cpt.role": "judge"}, at=65),
        *attempt("f", "fail", {"cpt.task.type": AWKWARD, "deployment.environment.name": "prod"}),
        *attempt("control", "pass", v1 | {"cpt.control": True}),
        chat(model="gpt-5.6-luna", attributes={"gen_ai.provider.name": "openai"}, tokens=None),
        chat(),
    ]
    send(store, traces=traces(spans))


def random_attempts(store, count, sampled=False):
    rng = random.Random(1)
    spans = []
    for index in range(count):
        outcome = rng.choice(["pass", "pass", "fail", None])
        labels = {"cpt.config": rng.choice("ab"), "cpt.attempt": index}
        made = attempt(f"t{rng.randrange(count // 3)}", outcome, labels, calls=rng.randrange(9), at=index)
        state = rng.choice(["", "ot=th:8", "ot=th:c"]) if sampled else ""
        for each in made:
            each.trace_state = state
        spans += made
    send(store, traces=traces(spans))


def run_rules(store, now=LATER):
    evaluate(store, AlertSettings(), (), now)


def reported(store):
    return report(Views(store), Request(), LATER)["groups"]


def publisher_of(store, **settings):
    return Publisher(store, store.directory, PublishSettings(cpu_share=1, **settings))
