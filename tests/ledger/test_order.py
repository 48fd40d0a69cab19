"""Any order, batching, repetition or restart gives the same ledger."""

import itertools
import random

import pytest

from otel_cpt.pricing import builtin_table, sources
from otel_cpt.receiver.decode import decode
from otel_cpt.store import Repricing, open_ledger, read_attempts, temporary_ledger
from tests.support import chat, log, logs, metrics, point, rows, span, traces

VIEWS = ("attempts", "tasks", "held_verdicts", "costs", "metered")
CHANCES = {"d": (0.5, 0.5, 0.5), "e": (0.9, 0, 1), "f": (1, 0, 0), "g": (0, 1, 0), "h": (1, 1, 1)}


def random_labels(rng, chance):
    options = {
        "cpt.task.id": "abc",
        "cpt.config": "AB",
        "cpt.attempt": [1, 2],
        "cpt.role": ["judge", "simulator", "agent"],
        "cpt.stage": ["plan", "act"],
        "cpt.outcome": ["pass", "fail"],
        "cpt.graded_by": ["human", "self"],
        "cpt.cost.amount": [0.25],
        "cpt.review.minutes": [3],
        "cpt.dim.team": "xy",
        "cpt.attempt.opens": [True],
    }
    return {key: rng.choice(values) for key, values in options.items() if rng.random() < chance}


def random_run(rng, task):
    """Some tasks always name their run, type or config, some never, and some now and then."""
    options = {"cpt.run.id": "rs", "cpt.task.type": ["x", "y", "x", "y", "default"], "cpt.config": "AB"}
    chances = CHANCES.get(task, (0, 0, 0))
    return {
        key: rng.choice(values)
        for (key, values), chance in zip(options.items(), chances, strict=True)
        if rng.random() < chance
    }


def random_trace(rng):
    at = rng.choice([0, 0, 5, 100, 4000, 90_000]) + rng.randrange(3)
    root = {"cpt.task.id": rng.choice("abcdefgh"), "cpt.outcome": rng.choice(["pass", "fail", None])}
    root |= random_run(rng, root["cpt.task.id"])
    spans = [span(random_labels(rng, 0.15) | root, at=at, seconds=10)]
    for _ in range(rng.randrange(9)):
        timing = {"at": at + rng.randrange(3), "seconds": rng.randrange(1, 5), "failed": rng.random() < 0.1}
        labels, parent = random_labels(rng, 0.04), rng.choice(spans)
        if rng.random() < 0.4:
            names = {
                "gen_ai.tool.name": rng.choice("pq"),
                "gen_ai.usage.input_tokens": rng.choice([None, 500]),
            }
            operation = {"gen_ai.operation.name": rng.choice(["execute_tool", "invoke_agent"])}
            spans.append(span(labels | names | operation, parent, **timing))
        else:
            labels["gen_ai.response.id"] = rng.choice([None, None, "r1", "r2"])
            labels["gen_ai.usage.cache_read.input_tokens"] = rng.choice([None, 100])
            tokens = rng.choice([None, (1000, 10), (1000, 20), (3000, 30), (3000, 30)])
            model = rng.choices(["claude-sonnet-5", "unknown"], [20, 1])[0]
            spans.append(chat(parent, labels, tokens=tokens, model=model, **timing))
    return [one for one in spans if rng.random() < 0.93]


def random_records(rng):
    """Each with its signal, resource and scope."""
    spans = [one for _ in range(25) for one in random_trace(rng)]
    found = [("traces", rng.choice("st"), rng.choice("uv"), one) for one in spans]
    for _ in range(20):
        at, task = rng.choice([3, 50, 4100, 8000, 95_000]), {"cpt.task.id": rng.choice("abcdefghi")}
        task |= random_run(rng, task["cpt.task.id"])
        usage = {
            "gen_ai.request.model": "claude-sonnet-5",
            "gen_ai.usage.input_tokens": rng.randrange(1, 900),
        }
        said = rng.choice([usage, {"cpt.outcome": rng.choice(["pass", "fail"])}]) | random_labels(rng, 0.1)
        found.append(
            (
                "logs",
                rng.choice("stw"),
                "u",
                log(task | said, at, rng.choice([None, None, rng.choice(spans)])),
            )
        )
    for service in "swx":
        for index, at in enumerate([60, 400, 4200, 8000, 12_000], 1):
            name, task = "gen_ai.client.inference.usage.input_tokens", {"cpt.task.id": "a"}
            found.append(("metrics", service, "u", point(name, 100 * index**2, at, task)))
    return found


def observations(ledger, records):
    builders = {"traces": traces, "logs": logs, "metrics": metrics}
    for signal, build in builders.items():
        bodies = [
            build([item], {"service.name": name}, scope)
            for kind, name, scope, item in records
            if kind == signal
        ]
        yield decode(signal, bodies, ledger.rules()).observations


def contents(ledger):
    return {view: sorted(rows(ledger, f"FROM {view}"), key=repr) for view in VIEWS}


@pytest.mark.parametrize("seed", range(12))
def test_the_ledger_never_depends_on_arrival(seed, tmp_path):
    rng = random.Random(seed)
    records = random_records(rng)
    with temporary_ledger() as ledger:
        ledger.append(observations(ledger, records))
        expected = contents(ledger)
        attributed = "SELECT sum(cost_usd) FROM costs WHERE role = 'agent' AND attempt_id IS NOT NULL"
        assert rows(ledger, attributed) == rows(ledger, "SELECT sum(agent_cost_usd) FROM attempts")
    assert len(expected["attempts"]) > 10

    arriving = records + rng.sample(records, len(records) // 3)
    rng.shuffle(arriving)
    cuts = [0, *sorted(rng.sample(range(len(arriving)), 5)), len(arriving)]
    batches = [arriving[start:end] for start, end in itertools.pairwise(cuts)]
    for before_a_restart in (batches[:3], batches[3:]):
        with open_ledger(tmp_path, create=True) as ledger:
            for batch in before_a_restart:
                ledger.append(observations(ledger, batch))
    with open_ledger(tmp_path) as ledger:
        assert contents(ledger) == expected
        if seed % 2:
            ledger.rebuild(ledger.rules())
        else:
            (deal := tmp_path / "deal.toml").write_text("[[discount]]\npercent = 10")
            for table in (sources.read(deal, ledger.prices()), builtin_table()):
                ledger.pin(table)
        assert contents(ledger) == expected
        columns = ["attempt_id", "costed", "cost_usd", "chain_cost_usd", "judge_cost_usd", "other_usd"]
        stored, repriced = (
            read_attempts(ledger, columns, repricing=prices).sort_by("attempt_id").to_pylist()
            for prices in (None, Repricing(builtin_table()))
        )
        assert repriced == stored
