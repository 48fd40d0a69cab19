"""Sonnet 5 costs $2 in, $0.20 cached, $2.50 written and $10 out per million; Opus 5 is 2.5 times that."""

import csv
import io

import pytest
from pytest import approx

from otel_cpt.reports.tool_output import context_use
from otel_cpt.store import Selection, open_ledger
from otel_cpt.store.views import Views
from tests.finops.builders import CACHE_READ, CACHE_WRITE, agent, store, task, token_metrics, tool, tool_loop
from tests.support import attempt, chat, cli, span, traces

# Filho, "Cost per Completed Task" (2026), section 7.3: dollars, output tokens and cache reads.
STAGES = {
    "extract": (0.67, 9_344, 792_255),
    "geo": (1.81, 4_454, 308_518),
    "integrity": (0.45, 7_348, 394_178),
    "osint": (0.46, 7_043, 374_040),
    "biometrics": (0.21, 768, 156_058),
    "synthesis": (3.82, 50_398, 2_238_068),
}


def explain(*arguments):
    return cli("explain", *arguments, "--format", "json").json()


def costs(document, label):
    return {row[label]: row["cost"] for row in document["rows"]}


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    """The paper's pipeline. Its table leaves out other input, which here makes up each stage's cost."""
    spans = [root := task("report")]
    for at, (stage, (cost, output, cached)) in enumerate(STAGES.items()):
        model, rate = ("claude-opus-4-8", 5) if stage == "synthesis" else ("claude-sonnet-4-6", 3)
        fresh = round(cost * 1e6 / rate - output * 5 - cached / 10)
        labels = {"cpt.stage": stage, CACHE_READ: cached}
        spans.append(chat(root, labels, tokens=(fresh + cached, output), model=model, at=2 * at))
    return store(tmp_path_factory.mktemp("pipeline"), spans)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Every kind of spend: $0.03 a call, a $0.50 sandbox, a judge, no task, and no price."""
    root = task("a", attributes={"cpt.dim.team": "=red", "cpt.config": "A"})
    lead = agent(root, "lead")
    helper = agent(lead, "helper", at=5, seconds=10)
    usage = {CACHE_READ: 5_000, CACHE_WRITE: 2_000, "gen_ai.usage.reasoning.output_tokens": 400}
    spans = [root, lead, helper, chat(lead, usage), chat(helper, at=6), chat(helper, at=8)]
    spans += [tool(lead, "sandbox", 20, {"cpt.cost.amount": 0.5, "cpt.cost.kind": "compute"})]
    spans += [chat(root, {"cpt.role": "judge"}, at=60), chat(at=70), chat(model="mystery", at=80)]
    return store(tmp_path_factory.mktemp("mixed"), spans + attempt("b", "fail", {"cpt.config": "B"}))


def test_the_stage_table_of_the_paper(pipeline):
    document = explain(*pipeline, "--by", "stage")
    assert costs(document, "stage") == approx({name: row[0] for name, row in STAGES.items()}, abs=1e-5)
    assert (document["rows"][0]["stage"], round(document["rows"][0]["share"], 3)) == ("synthesis", 0.515)
    assert document["total"] == approx(7.42, abs=1e-4)
    assert sum(row["tokens"]["visible_output"] for row in document["rows"]) == 79_355
    floor = document["groups"][0]["floor"]
    assert (floor["stage"], floor["per_solved_task"]) == ("synthesis", approx(3.82, abs=1e-5))
    assert "synthesis is 51.5% of agent cost" in cli("explain", *pipeline).out


def test_a_what_if_reprices_one_stage_and_says_what_it_assumes(pipeline):
    arguments = *pipeline, "--what-if", "stage=synthesis", "claude-sonnet-4-6"
    result = explain(*arguments)["what_if"]
    assert result["swaps"][0]["cost_after"] == approx(3.82 * 0.6, abs=1e-5)
    assert result["groups"][0]["cpt_after"] == approx(7.42 - 3.82 * 0.4, abs=1e-4)
    assert "success rate and token counts are assumed unchanged" in cli("explain", *arguments).out


def test_a_call_goes_to_the_first_what_if_that_fits(pipeline):
    swaps = "--what-if", "stage=geo", "claude-opus-5", "--what-if", "model=claude-sonnet-4-6", "gpt-5.6-luna"
    geo, rest = explain(*pipeline, *swaps)["what_if"]["swaps"]
    assert (geo["calls"], geo["cost_after"]) == (1, approx(1.81 * 5 / 3, abs=1e-5))
    assert (rest["calls"], rest["cost"]) == (4, approx(1.79, abs=1e-5))
    assert 0 < rest["cost_after"] < 0.3


def test_the_model_saving_agrees_with_the_what_if(pipeline):
    [saving] = explain(*pipeline)["groups"][0]["savings"]
    assert saving["action"] == "Run the stage synthesis on claude-sonnet-4-6 in place of claude-opus-4-8"
    assert (saving["per_solved_task"], saving["estimate"]) == (approx(3.82 * 0.4, abs=1e-5), True)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--what-if", "stage=nope", "claude-opus-5"], 2, "no agent call has the stage 'nope'"),
        (["--what-if", "stage=geo", "claude-opuss-5"], 2, "not in the price table; try claude-opus-5"),
        (["--what-if", "geo", "claude-opus-5"], 2, "write stage=NAME"),
        (["--by", "colour"], 2, "choose from stage"),
        (["--attempt", "report"], 2, "use --task"),
        (["--attempt", "0" * 16], 1, "no attempt with the id"),
        (["--task", "' OR 1=1"], 1, "no attempt of task"),
    ],
)
def test_a_wrong_request_is_named(pipeline, arguments, code, message):
    result = cli("explain", *pipeline, *arguments)
    assert (result.code, message in result.err) == (code, True), result.err


def test_every_table_sums_to_the_spend_in_the_report(mixed):
    total = cli("report", *mixed, "--format", "json").json()["totals"]["spend"]["total"]
    tables = [*explain(*mixed)["tables"].values()]
    tables += [explain(*mixed, "--brief", "--by", by)["rows"] for by in ("dim.team", "role,config,class")]
    for rows in tables:
        assert sum(row["cost"] or 0 for row in rows) == approx(total)
        assert sum(row["share"] or 0 for row in rows) == approx(1)


def test_each_label_gets_its_own_spend(mixed):
    tables = explain(*mixed, "--where", "config=A")["tables"]
    found = {label: {row[label]: row["cost"] for row in rows} for label, rows in tables.items()}
    assert found["agent"] == approx({"lead": 0.522, "helper": 0.06, None: 0.03})
    assert found["kind"] == approx({"compute": 0.5, "model": 0.112})
    assert found["tool"] == approx({"sandbox": 0.5, None: 0.112})
    by_class = {"fresh_input": 0.066, "cache_read": 0.001, "cache_write": 0.005, "reasoning": 0.004}
    assert found["token_class"] == approx(by_class | {"visible_output": 0.036, "other": 0.5})


def test_an_unpriced_model_is_unknown_and_not_free(mixed):
    document = explain(*mixed, "--by", "model")
    [row] = [row for row in document["rows"] if row["model"] == "mystery"]
    assert (row["cost"], row["share"], row["unpriced_calls"]) == (None, None, 1)
    assert "1 call with no price" in cli("explain", *mixed).out


def test_fan_out_is_all_agents_over_the_root_agent(mixed):
    with_helper, without_agents = explain(*mixed)["groups"]
    assert with_helper["fanout_amplification"] == approx(3)
    assert without_agents["fanout_amplification"] is None


def test_one_attempt_goes_down_to_tokens_times_rate(mixed):
    [found] = explain(*mixed, "--task", "a")["attempts"]
    rates = {c["token_class"]: (c["tokens"], c["usd_per_million"]) for c in found["calls"][0]["charges"]}
    assert rates == {
        "fresh_input": (3_000, 2),
        "cache_read": (5_000, 0.2),
        "cache_write": (2_000, 2.5),
        "reasoning": (400, 10),
        "visible_output": (600, 10),
    }
    assert sum(call["cost"] for call in found["calls"]) == approx(found["cost"] + found["judge_cost"])
    for name in found["id"], found["trace_id"], int(found["id"], 16):
        assert explain(*mixed, "--attempt", name)["attempts"] == [found]
    assert "cache write" in cli("explain", *mixed, "--task", "a").out


def test_csv_keeps_names_from_being_formulas(mixed):
    rows = list(
        csv.DictReader(io.StringIO(cli("explain", *mixed, "--by", "dim.team", "--format", "csv").out))
    )
    assert [(row["dim.team"], row["cost"]) for row in rows] == [("'=red", "0.612"), ("", "0.06")]


def test_other_prices_reprice_every_figure(tmp_path):
    root = task("a", attributes={"cpt.stage": "all"})
    luna = {"gen_ai.provider.name": "openai"}
    data = store(tmp_path, [root, chat(root, luna, model="gpt-5.6-luna")])
    then = explain(*data, "--prices-at", "2026-07-29", "--what-if", "stage=all", "claude-sonnet-5")
    assert explain(*data)["total"] == approx(0.0032)
    assert then["total"] == then["groups"][0]["floor"]["per_solved_task"] == approx(0.016)
    assert then["what_if"]["groups"][0]["cpt"] == approx(0.016)
    [one] = explain(*data, "--prices-at", "2026-07-29", "--task", "a")["attempts"]
    assert one["calls"][0]["charges"][0]["usd_per_million"] == 1


@pytest.fixture(scope="module")
def verbose(tmp_path_factory):
    spans = []
    for number in range(40):
        root = task(f"t{number}", at=number * 200)
        results = [("grep", 200), ("geolocate", 30_000), ("grep", 200), ("grep", 200), ("read_file", 40_000)]
        spans += [root, *tool_loop(root, results, at=number * 200)]
    return store(tmp_path_factory.mktemp("verbose"), spans)


def test_a_planted_verbose_tool_is_found(verbose):
    document = explain(*verbose, "--by", "tool")
    # read_file returns more, but only the last call reads it.
    assert document["tools"][0] == {
        "tool": "geolocate",
        "results": 40,
        "output_tokens": 40 * 30_000,
        "reread_tokens": 40 * 30_000 * 3,
        "cost": approx(40 * 30_000 * 4 * 2e-6),
    }
    assert [row["tool"] for row in document["rows"]] == ["geolocate", "read_file", "grep", None]
    savings = {saving["action"]: saving["per_solved_task"] for saving in document["groups"][0]["savings"]}
    assert savings["Halve the output of the tool geolocate"] == approx(0.12)
    assert "(estimate)" in cli("explain", *verbose).out.split("Largest savings")[1]


def test_the_caching_saving_is_what_the_same_calls_cost_with_a_cache(verbose):
    savings = {saving["kind"]: saving for saving in explain(*verbose)["groups"][0]["savings"]}
    inputs = [2_000, 2_300, 32_400, 32_700, 33_000, 73_100]
    cached = sum(inputs[:-1]) * 0.2e-6 + inputs[-1] * 2.5e-6
    assert savings["caching"]["per_solved_task"] == approx(sum(inputs) * 2e-6 - cached)


def test_a_sample_of_attempts_is_scaled_up(verbose):
    with open_ledger(verbose[1]) as ledger:
        use = context_use(Views(ledger), Selection(), max_calls=120)
    assert use.sampled
    assert use.tools()[0].tool == "geolocate"
    assert use.tools()[0].results == approx(40, rel=0.5)


def test_cached_rereads_cost_the_cache_rate_even_with_no_task(tmp_path):
    root = span(seconds=100)
    data = store(tmp_path, [root, *tool_loop(root, [("maps", 10_000), ("ls", 0), ("ls", 0)], cached=True)])
    assert explain(*data)["tools"][0]["cost"] == approx(10_000 * (2 + 0.2 + 0.2) * 1e-6)


def test_failures_and_retries(tmp_path):
    spans = attempt("a", "fail", calls=3) + attempt("a", "fail", calls=3, at=20) + attempt("a", "pass", at=40)
    spans += attempt("b", "pass") + attempt("c", None, calls=2)
    [group] = explain(*store(tmp_path, spans))["groups"]
    assert group["cpt"] == approx(0.15)
    assert group["failures"] == {"attempts": 2, "cost": approx(0.18), "share": approx(0.6)}
    assert group["unverified"]["cost"] == approx(0.06)
    assert group["retries"] == {"attempts": 2, "cost": approx(0.12), "share": approx(0.4)}
    assert group["retry_amplification"] == approx(10 / 4)


def test_runaway_failures_and_futile_retries_are_savings(tmp_path):
    spans = [one for number in range(5) for one in attempt(f"t{number}", "pass", calls=2)]
    spans += attempt("stuck", "fail", calls=12) + attempt("stuck", "fail", calls=7, at=20)
    savings = {
        s["kind"]: s["per_solved_task"] for s in explain(*store(tmp_path, spans))["groups"][0]["savings"]
    }
    assert (savings["attempt_cap"], savings["retries"]) == (approx(15 * 0.03 / 5), approx(7 * 0.03 / 5))


def test_the_context_tax_and_conditions(tmp_path):
    spans = []
    for number, size in enumerate([6_000, 7_000, 20_000]):
        root = task(f"ping{number}", attributes={"cpt.control": True, "cpt.task.type": "control"})
        spans += [root, chat(root, tokens=(size, 5))]
    runs = [("continued", 70_000, 0), ("warm", 28_000, 20_000), ("cold", 28_000, 0), ("cold", 5_000, 0)]
    for number, (condition, size, cached) in enumerate(runs):
        root = task(f"t{number}", attributes={"cpt.condition": condition, "cpt.task.type": "fix"})
        spans += [root, chat(root, {CACHE_READ: cached}, tokens=(size, 1_000))]
    data = store(tmp_path, spans)
    [group] = explain(*data, "--task-type", "fix")["groups"]
    assert group["context"] == {
        "tax": 7_000,
        "control_attempts": 3,
        "control_range": [6_000, 20_000],
        "median_processed_input": 28_000,
        "median_task_input": 21_000,
        "useful_ratio": approx(0.75),
    }
    assert [
        (c["condition"], c["useful_ratio"], c["median_cached_input"], c["cpt"]) for c in group["conditions"]
    ] == [
        ("cold", approx(0.375), 0, approx(0.043)),
        ("warm", approx(0.75), 20_000, approx(0.03)),
        ("continued", approx(0.9), 0, approx(0.15)),
    ]
    assert "Context tax: 7,000 tokens" in cli("explain", *data).out


def test_showback_carries_the_metered_excess(tmp_path):
    spans = attempt("a", "pass", {"cpt.dim.team": "red"})
    twice = [token_metrics((40_000, 4_000), scope=scope) for scope in ("one", "two")]
    red, excess = explain(*store(tmp_path, spans, twice), "--by", "dim.team")["rows"]
    assert (red["dim.team"], red["share"]) == ("red", approx(0.25))
    assert (excess["metered_excess"], excess["cost"]) == (True, approx(0.09))


def test_metrics_with_no_cache_detail_are_no_excess(tmp_path):
    data = store(tmp_path, [chat(attributes={CACHE_READ: 9_000})], [token_metrics((10_000, 1_000))])
    assert [row["cost"] for row in explain(*data, "--by", "dim.team")["rows"]] == [approx(0.0138)]


def test_an_empty_selection_says_so(mixed):
    assert cli("explain", *mixed, "--until", "2020-01-01").out == "No cost was recorded.\n"


def test_names_cannot_drive_the_terminal(tmp_path):
    root = task("\x1b[2Jtask", attributes={"cpt.stage": "\x1b[31m", "cpt.config": "\x1b]0;x\x07"})
    data = store(tmp_path, [root, *tool_loop(root, [("\x1b[1m", 9_000), ("ls", 0)])])
    for arguments in [], ["--task", "\x1b[2Jtask"]:
        result = cli("explain", *data, *arguments)
        assert "\\x1b" in result.out
        assert "\x1b" not in result.out


def test_a_stated_cost_moves_in_proportion_in_a_what_if(tmp_path):
    rows = ["task_id,stage,model,total_cost,output_tokens,success_level"]
    rows += [
        f"report,{stage},claude-opus-4-8,{cost},{output},L2" for stage, (cost, output, _) in STAGES.items()
    ]
    (table := tmp_path / "stages.csv").write_text("\n".join(rows))
    document = explain(table, "--by", "stage", "--what-if", "stage=synthesis", "claude-sonnet-4-6")
    assert document["rows"][0]["share"] == approx(3.82 / 7.42)
    assert document["what_if"]["swaps"][0]["cost_after"] == approx(3.82 * 0.6)


def test_self_hosted_and_sandbox_time_by_the_hour(tmp_path):
    root, vllm = task("a"), {"gen_ai.provider.name": "vllm"}
    spans = [root, chat(root, vllm, model="ours", seconds=36), tool(root, "sandbox", 40, seconds=18)]
    spans += [chat(root, vllm, model="ours", tokens=None, at=60, seconds=9)]
    (telemetry := tmp_path / "traces.pb").write_bytes(traces(spans))
    (settings := tmp_path / "otel-cpt.toml").write_text("[costs]\ntool_hourly_usd = { sandbox = 0.40 }")
    (prices := tmp_path / "prices.toml").write_text('[[model]]\nprovider = "vllm"\nname = "ours"\nhour = 2.0')
    arguments = telemetry, "--settings", settings, "--prices", prices
    document = explain(*arguments, "--by", "kind")
    assert costs(document, "kind") == approx({"model": 0.025, "compute": 0.002})
    assert document["groups"][0]["cpt"] == approx(0.027)
    charges = cli("export", *arguments, "--table", "focus", "--format", "json").json()["rows"]
    assert sum(row["BilledCost"] for row in charges) == approx(0.027)


def test_the_floor_covers_the_same_attempts_as_cpt(tmp_path):
    staged = {"cpt.stage": "work"}
    spans = attempt("a", "pass", staged) + attempt("ping", "pass", staged | {"cpt.control": True}, calls=9)
    uncosted = attempt("b", "pass", staged)
    [group] = explain(*store(tmp_path, [*spans, *uncosted, chat(uncosted[0], model="mystery", at=5)]))[
        "groups"
    ]
    assert (group["attempts"], group["uncosted"]) == (2, 1)
    assert group["floor"]["per_solved_task"] == group["cpt"] == approx(0.03)
