"""tests/data/logs holds what Inspect AI and promptfoo wrote against a mock provider.

It served gpt-4o 1,000 tokens in (400 cached) and 100 out (30 reasoning), which cost $0.003, and the
judge, gpt-4o-mini, 200 in and 10 out, which cost $0.000036. Every prompt contains SECRET.
"""

import json

import pytest

from otel_cpt.errors import InputError
from tests.support import DATA, public

LOGS = DATA / "logs"
CLAUDE = DATA / "captures" / "claude-code" / "stdout.jsonl"
CODEX = DATA / "captures" / "codex-cli" / "stdout.jsonl"
TOKENS = "fresh_input, cache_read, cache_write, reasoning, visible_output"


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_logs_are_known_by_content_stored_once_and_without_prompts(bench):
    paths = [LOGS / "inspect.eval", LOGS / "promptfoo.json", CLAUDE, CODEX]
    files = bench.add(*(path.read_bytes() for path in paths))
    formats = ["Inspect AI log", "promptfoo results", "Claude Code output", "Codex output"]
    assert [(file.format, file.attempts) for file in files] == list(zip(formats, [5, 12, 1, 1], strict=True))
    before = bench.rows("*")
    bench.add(*reversed(paths), *paths)
    assert bench.rows("*") == before
    stored = str([bench.rows("*", table) for table in ("observations", "shapes")])
    assert "capital" in stored
    assert not any(word in stored for word in ("SECRET", "Paris", "sunny"))


def test_inspect_counts_the_judge_apart_and_a_retried_error_as_a_failure(bench):
    bench.add(LOGS / "inspect.eval")
    assert bench.rows("task_id, repeat, attempt, outcome, graded_by, judge_cost_usd") == [
        ("capital", "1", 1, "fail", "verifier", 0),
        ("capital", "1", 2, "pass", "judge", 0.000036),
        ("capital", "2", 1, "pass", "judge", 0.000036),
        ("river", "1", 1, "fail", "judge", 0.000036),
        ("river", "2", 1, "fail", "judge", 0.000036),
    ]
    described = f"DISTINCT task_type, config, cost_usd, {TOKENS}"
    assert bench.one(described) == ("quiz", "openai/gpt-4o", 0.003, 600, 400, 0, 30, 70)


def inspect_log(*samples):
    run = {"task": "t", "task_id": "x", "model": "openai/gpt-4o", "created": "2026-12-10T10:00:00Z"}
    return {"eval": run, "samples": [{"id": number, **sample} for number, sample in enumerate(samples)]}


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({}, ["pass", "fail", "fail", "unverified", "pass", "fail", "unverified"]),
        ({"pass_score": 0.5}, ["pass", "pass", "pass", "pass", "pass", "fail", "unverified"]),
        ({"scorer": "other/safe"}, ["fail"] * 6 + ["unverified"]),
    ],
)
def test_inspect_scores(bench, choices, expected):
    values = ["C", "P", 0.8, 7, True]
    scored = [{"scores": {"main": {"value": value}, "other": {"value": {"safe": 0}}}} for value in values]
    bench.add(inspect_log(*scored, {"error": {"message": "boom"}}, {}), **choices)
    assert [outcome for _, outcome in bench.rows("task_id, outcome")] == expected


def test_a_log_that_was_scored_later_grades_its_attempts(bench):
    usage = {"model_usage": {"openai/gpt-4o": {"input_tokens": 1000, "output_tokens": 0}}}
    bench.add(inspect_log(usage))
    bench.add(inspect_log({**usage, "scores": {"match": {"value": "C"}}}))
    assert bench.one("outcome, cost_usd") == ("pass", 0.0025)


@pytest.mark.parametrize(("given", "output"), [(600, 100), (1000, 100), (1000, 70)])
def test_inspect_counts_overlap_differently_by_version_and_provider(bench, given, output):
    counts = {"input_tokens": given, "output_tokens": output, "total_tokens": 1100}
    counts |= {"input_tokens_cache_read": 400, "reasoning_tokens": 30}
    bench.add(inspect_log({"model_usage": {"openai/gpt-4o": counts}}))
    assert bench.one(TOKENS) == (600, 400, 0, 30, 70)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("log_streaming.eval", (4, 3, 252, 6)),
        ("popularity_scored.eval", (10, 8, 620, 20)),
        ("popularity_unscored.eval", (10, 0, 620, 20)),
        ("popularity.json", (3, 2, 192, 6)),
        ("arc_sonnet.json", (5, 5, 529, 851)),
        ("websearch_addition.eval", (1, 1, 587, 33)),
    ],
)
def test_public_inspect_logs_match_their_headers(bench, name, expected):
    bench.add(public(f"formats/inspect/{name}"))
    assert (
        bench.one("count(*), count_if(outcome = 'pass'), sum(fresh_input), sum(visible_output)") == expected
    )


def test_promptfoo(bench):
    document = json.loads((LOGS / "promptfoo.json").read_text())
    bench.add(LOGS / "promptfoo.json", document["results"]["results"])
    assert bench.rows("DISTINCT config") == [("openai:gpt-4o/prompt-1",), ("openai:gpt-4o/prompt-2",)]
    assert bench.one("count(*), count(DISTINCT task_id), max(repeat), sum(cost_usd)") == (12, 3, "1", 0.036)
    assert bench.rows("DISTINCT outcome, task_id = 'capital', judge_cost_usd") == [
        ("fail", False, 0),
        ("pass", True, 0.000036),
        ("unverified", False, 0),
    ]


def test_an_answer_from_promptfoos_cache_is_not_free(bench):
    (file,) = bench.add(LOGS / "promptfoo-cached.json")
    assert bench.one("count(*), count_if(costed)") == (6, 0)
    assert "--no-cache" in file.notes[0]


def test_the_address_of_a_promptfoo_provider_is_not_stored(bench):
    provider = {"id": "https://agent.example/run?key=SECRET"}
    bench.add([{"testIdx": 0, "promptIdx": 0, "success": True, "provider": provider, "cost": 0.25}])
    assert bench.one("cost_usd") == (0.25,)
    assert "SECRET" not in str([bench.rows("*", table) for table in ("observations", "shapes")])


def trajectory(session, *prompts, **more):
    steps = [
        {"step_id": number, "message": "SECRET", "metrics": {"prompt_tokens": tokens, "completion_tokens": 0}}
        for number, tokens in enumerate(prompts)
    ]
    agent = {"name": "terminus", "model_name": "openai/gpt-4o"}
    return {"schema_version": "ATIF-v1.6", "session_id": session, "agent": agent, "steps": steps, **more}


def test_atif_continuations_and_sub_agents_join_their_attempt(bench):
    first, continued = trajectory("s", 1000, 1000), trajectory("s-cont-1", 1000, 2000)
    first["steps"][1]["observation"] = {"results": [{"subagent_trajectory_ref": [{"session_id": "helper"}]}]}
    continued["steps"][0]["is_copied_context"] = True
    bench.add(continued, labels={"task_id": "t"})
    bench.add(trajectory("helper", 4000), first, continued, outcome="pass")
    assert bench.one("task_id, outcome, model_calls, cost_usd") == ("t", "pass", 4, 0.02)


def test_atif_with_only_totals(bench):
    bench.add(trajectory("s", final_metrics={"total_prompt_tokens": 2000, "total_cached_tokens": 400}))
    assert bench.one("fresh_input, cache_read, cost_usd") == (1600, 400, 0.0045)


def test_public_atif_trajectories_match_their_steps(bench):
    bench.add(*public("formats/atif").iterdir())
    assert bench.rows("cost_usd") == [(0.00135,), (0.0080425,), (pytest.approx(0.00723 + 0.015925),)]


@pytest.mark.parametrize("form", ["stream", "result", "array"])
def test_claude_code(bench, form):
    lines = lines_of(CLAUDE)
    content = {"stream": lines, "result": lines[-1], "array": json.dumps(lines)}[form]
    bench.add(content, labels={"task_id": "t"})
    assert bench.one(f"task_id, cost_usd, {TOKENS}") == ("t", 0.0527046, 1314, 13312, 5431, 1024, 150)
    assert bench.one("outcome, self_outcome") == ("unverified", "pass")
    bench.add(CLAUDE, labels={"task_id": "t"}, outcome="fail")
    assert bench.one("outcome, cost_usd") == ("fail", 0.0527046)
    with pytest.raises(InputError, match="already in the store with task_id 't', not 'other'"):
        bench.add(CLAUDE, labels={"task_id": "other"})


def result(uuid, so_far, **more):
    used = {model: {"inputTokens": 0, "outputTokens": tokens} for model, tokens in so_far.items()}
    return {"type": "result", "session_id": "s", "uuid": uuid, "modelUsage": used, **more}


def test_claude_code_totals_run_on_over_turns_and_include_sub_agents(bench):
    turn = {"usage": {"output_tokens": 1000}}
    second = result("b", {"claude-sonnet-5": 2000, "claude-opus-5": 1000}, **turn)
    bench.add([result("a", {"claude-sonnet-5": 1000}, **turn), second])
    assert bench.one("visible_output, cost_usd") == (3000, 0.045)
    own = {"model_usage_since_last_result": {"claude-sonnet-5": {"outputTokens": 500}}, "result_index": 0}
    bench.add(result("resumed", {"claude-sonnet-5": 2500}, **own))
    assert bench.rows("cost_usd") == [(0.005,), (0.045,)]


def test_output_that_was_cut_short_is_uncosted(bench):
    files = bench.add(lines_of(CLAUDE)[:-1], lines_of(CODEX)[:-1])
    assert bench.rows("costed") == [(False,), (False,)]
    assert all("the cost is unknown" in file.notes[-1] for file in files)


def test_codex_totals_replace_each_other(bench):
    (file,) = bench.add(CODEX)
    assert "--model" in file.notes[0]
    assert bench.one(f"cost_usd, {TOKENS}") == (None, 1314, 13312, 0, 1024, 150)
    bench.add(CODEX, model="gpt-5")
    assert bench.one("cost_usd") == (0.0150465,)
    *events, last = lines_of(CODEX)
    resumed = [*events, {**last, "usage": {name: 2 * count for name, count in last["usage"].items()}}]
    bench.add(resumed)
    bench.add(CODEX, resumed, model="gpt-5")
    assert bench.one("cost_usd") == (0.030093,)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CODEX.read_text()[:-20], "line 7: not valid JSON"),
        (trajectory("s", -5), "steps.0.metrics.prompt_tokens: Input should be greater than or equal to 0$"),
        (trajectory("s", "SECRET"), "steps.0.metrics.prompt_tokens: [^S]*$"),
        (inspect_log(), "the log holds no samples"),
        ((LOGS / "inspect.eval").read_bytes()[:9000], "a damaged archive"),
    ],
    ids=range(5),
)
def test_a_bad_log_is_named_and_nothing_is_imported(empty, content, message):
    with pytest.raises(InputError, match=f"file0.*{message}"):
        empty.add(CLAUDE, content)
    assert empty.rows("task_id") == []
