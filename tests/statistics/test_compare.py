import pytest
from pytest import approx

from otel_cpt import api
from otel_cpt.analysis.comparison import contributions, pair
from otel_cpt.errors import UsageError
from tests.statistics.samples import codes, rows, run_json, sample, store, write_table
from tests.support import attempt, chat, cli, span, traces

SIDES = ["--baseline", "config=a", "--candidate", "config=b"]


def judged(config, judge, harness):
    labels = {"cpt.task.type": "judged", "cpt.config": config, "cpt.harness.version": harness}
    spans = attempt("t0", "pass", labels)
    return [*spans, chat(span({"cpt.task.id": "t0", **labels}, spans[0]), {"cpt.role": "judge"}, model=judge)]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    dated = {"model": "gpt-5.6-sol", "input_tokens": 10_000, "output_tokens": 1_000, "task_type": "dated"}
    records = [
        *rows("a", 30, 42, lambda task: 1 + task % 3, task_type="suite"),
        *rows("b", 28, 41, lambda task: 30 if task == 5 else 1 + (task + 2) % 3, first=2, task_type="suite"),
        *rows("c", 20, 42, 9, task_type="suite"),
        *rows("d", 0, 42, 0.1, task_type="suite"),
        *rows("a", 150, 200, lambda task: 1 + task % 3, task_type="live"),
        *rows("b", 30, 40, lambda task: 2 + 2 * (task % 3), first=199, task_type="live"),
        *rows("a", 1, 1, task_type="retired"),
        *rows("a", 6, 6, None, started_at="2026-08-15T10:00:00Z", **dated),
        *rows("b", 6, 6, None, started_at="2026-09-15T10:00:00Z", **dated),
        *(
            row
            for run, cost in (("1", 1), ("2", 2))
            for config in "xy"
            for row in rows(config, 6, 6, cost, run_id=run, task_type="runs")
        ),
    ]
    judges = folder / "judged.pb"
    judges.write_bytes(traces([*judged("a", "claude-sonnet-5", "1"), *judged("b", "claude-haiku-4-5", "2")]))
    return store(folder, write_table(folder / "runs.csv", records), judges)


@pytest.fixture(scope="module")
def result(data):
    return run_json("compare", "--data", data, *SIDES, "--leak-rate", "0.1", "--leak-rate", "b=0.05")


def of_type(result, task_type):
    return next(group for group in result["groups"] if group["task_type"] == task_type)


def test_it_pairs_on_shared_tasks_and_names_the_rest(result):
    group = of_type(result, "suite")
    assert (group["paired"], group["shared_tasks"], group["baseline"]["tasks"]) == (True, 40, 40)
    assert [side["tasks"] for side in group["left_out"].values()] == [["t0", "t1"], ["t42"]]
    assert (group["cpt_difference"], group["success_difference"]) == (approx(1), 0)
    assert [(task["task_id"], task["cpt_difference"]) for task in group["movers"]] == [("t7", approx(1))]
    assert result["unmatched"] == [{"task_type": "retired", "environment": None, "only_in": "baseline"}]


def test_the_break_even_is_a_sentence(result):
    group = of_type(result, "suite")
    assert group["break_even"] == approx(20)
    assert group["break_even_sentence"] == (
        "The candidate is the cheaper choice if cleaning up one wrong pass costs more than $20.00; "
        "below that, the baseline is."
    )


def test_a_canary_is_unpaired_and_says_so(result):
    group = of_type(result, "live")
    assert (group["paired"], group["baseline"]["tasks"], group["candidate"]["tasks"]) == (False, 200, 40)
    assert 0 < group["cpt_change_ci"][0] < 1 < group["cpt_change_ci"][1]
    assert "unpaired" in codes(group)


def test_a_different_judge_or_harness_is_pointed_out(result):
    group = of_type(result, "judged")
    assert codes(group)[:2] == ["judge_differs", "harness_differs"]
    assert (group["cpt_difference"], group["cpt_difference_ci"]) == (0, None)


def test_a_price_change_between_the_sides_is_pointed_out_and_can_be_removed(data, result):
    assert of_type(result, "dated")["cpt_change"] == approx(-0.25)
    assert "prices_differ" in codes(of_type(result, "dated"))
    (group,) = run_json("compare", "--data", data, *SIDES, "--task-type=dated", "--prices-at=2026-09-15")[
        "groups"
    ]
    assert (group["cpt_change"], "prices_differ" in codes(group)) == (0, False)


def test_the_gate_prices_both_sides_alike(data):
    (group,) = run_json("gate", "--data", data, *SIDES, "--task-type=dated")["groups"]
    assert (group["baseline"]["cpt"], group["candidate"]["cpt"]) == (0.06, 0.06)


def test_the_frontier_of_many_configs(data, result):
    (front,) = result["frontier"]
    standing = {point["config"]: (point["on_frontier"], point["dominated_by"]) for point in front["configs"]}
    assert standing == {"a": (True, None), "b": (False, "a"), "c": (False, "a"), "d": (False, None)}
    assert run_json("compare", "--data", data, "--task-type", "suite")["frontier"] == [front]


def test_two_runs_of_several_configs_are_compared_config_by_config(data):
    groups = run_json("compare", "--data", data, "--baseline", "run=1", "--candidate", "run=2")["groups"]
    assert [(group["config"], group["cpt_change"]) for group in groups] == [("x", 1), ("y", 1)]


def test_text_fits_80_columns(data):
    text = cli("compare", "--data", data, *SIDES).out
    assert max(map(len, text.splitlines())) <= 80
    assert "Task type live: unpaired" in text
    assert "left out, as only the baseline ran them: t0, t1" in text


def test_a_side_that_matches_nothing_lists_what_there_is(data):
    result = cli("compare", "--data", data, "--baseline", "config=a", "--candidate", "config=B")
    assert result.code == 2
    assert "no attempts match the candidate (configs include a, b," in result.err


def test_the_parts_of_the_tasks_sum_to_the_difference():
    sides = pair(
        sample([1, 2, 3], [1, 0, 1]), sample(range(6), [1, 1, 0, 1, 0, 0], [0, 0, 1, 1, 2, 2], [0, 1] * 3)
    )
    assert contributions(sides).sum() == approx(15 / 3 - 6 / 2)


def test_the_python_api_gives_the_same_figures(data, result):
    suite = api.Selection(task_type="suite")
    with api.open_store(data) as results:
        (compared,) = results.compare("config=a", "config=b", suite)
        groups = results.report(suite, by="repeat").groups
        assert results.attempts(suite).num_rows == 167
        assert results.frontier(suite)["on_frontier"].to_pylist() == [True, False, False, False]
        assert results.gate("config=a", "config=c", suite).exit_code == 1
        with pytest.raises(UsageError, match="several configs"):
            results.compare("config=a")
    assert compared.cpt_difference_ci == tuple(of_type(result, "suite")["cpt_difference_ci"])
    assert compared.candidate.cpt - compared.baseline.cpt == approx(1)
    assert groups["cpt"].to_pylist()[::3] == [2.8, None]


def test_the_python_api_reads_files(tmp_path):
    with api.read_files(write_table(tmp_path / "runs.csv", rows("a", 1, 2, 0.5))) as results:
        report = results.report(assumptions=api.Assumptions(cleanup_cost=10, leak_rates={"a": 0.1}))
    assert (report.spend, report.groups["risk_adjusted_cpt"].to_pylist()) == (1, [2])
