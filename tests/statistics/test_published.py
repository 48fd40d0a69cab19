"""The worked examples of the papers behind the method, and figures that others have published."""

import csv

import pytest
from pytest import approx

from tests.statistics.samples import codes, rows, run_json, store, write_table
from tests.support import cli, public

LEAKS = ["--leak-rate", "claude=0.04", "--leak-rate", "gpt=9%", "--cleanup-cost", 25]


@pytest.fixture(scope="module")
def papers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("papers")
    claimed = rows("claimed", 172, 200, 1.08, task_type="suite")
    for row in claimed[:10]:
        row["graded_by"] = "self"
    records = [
        *rows("sol", 77, 100, 1.20, task_type="coding"),
        *rows("opus", 75, 100, 2.30, task_type="coding"),
        *rows("claude", 64, 100, 0.94, task_type="tools"),
        *rows("gpt", 58, 100, 1.53, task_type="tools"),
        *rows("baseline", 180, 200, 1.00, task_type="suite"),
        *rows("candidate", 172, 200, 1.08, task_type="suite"),
        *claimed,
    ]
    return store(folder, write_table(folder / "papers.csv", records))


def test_cpt_and_risk_adjusted_cpt(papers):
    groups = {g["config"]: g for g in run_json("report", "--data", papers, *LEAKS, "--value", 10)["groups"]}
    assert {name: round(group["cpt"], 2) for name, group in groups.items()} == {
        **{"sol": 1.56, "opus": 3.07, "claude": 1.47, "gpt": 2.64},
        **{"baseline": 1.11, "candidate": 1.26, "claimed": 1.33},
    }
    assert [round(groups[name]["risk_adjusted_cpt"], 2) for name in ("claude", "gpt")] == [2.47, 4.89]
    assert groups["claude"]["value"] == approx(
        {"per_task": 10, "net": 10 - 2.46875, "ratio": 10 / 2.46875, "risk_adjusted": True}
    )
    assert groups["sol"]["risk_adjusted_cpt"] is None


def test_the_cheaper_and_safer_model_has_a_negative_break_even(papers):
    sides = ["--baseline", "config=gpt", "--candidate", "config=claude"]
    (group,) = run_json("compare", "--data", papers, *sides, *LEAKS)["groups"]
    assert group["break_even"] == approx((0.94 / 0.64 - 1.53 / 0.58) / 0.05)
    assert group["break_even_sentence"].endswith("so it wins at any cleanup cost.")


@pytest.mark.parametrize("strict", [[], ["--strict"]])
def test_the_200_case_example_fails_as_dominated(papers, strict):
    sides = ["--baseline", "config=baseline", "--candidate", "config=candidate"]
    result = cli("gate", "--data", papers, *sides, *strict, "--format", "json")
    (group,) = result.json()["groups"]
    assert (result.code, result.json()["verdict"], codes(group, "reasons")) == (1, "fail", ["dominated"])
    assert (round(group["cpt_change"], 2), group["success_move"]["direction"]) == (0.13, "same")


def published(name):
    with public(f"published/{name}").open() as file:
        return list(csv.DictReader(file))


def test_accuracy_and_cost_of_the_25_humaneval_runs():
    report = run_json("report", public("runs/humaneval_agents.csv"), "--by", "repeat", "--resamples", 0)
    ours = {(group["config"], group["repeat"]): group for group in report["groups"]}
    assert len(ours) == 25
    for run in published("humaneval_agents.csv"):
        group = ours[run["config"], run["repeat"]]
        assert group["success_rate"] == approx(float(run["accuracy"]))
        assert group["agent_cost"] == approx(float(run["total_cost_usd"]))


def test_pass_k_of_tau_bench_whose_cost_is_unknown():
    (group,) = run_json("report", public("runs/tau_bench_airline_gpt4o.csv"))["groups"]
    (expected,) = published("tau_bench_airline_gpt4o.csv")
    assert {f"pass_{k}": f"{rate:.3f}" for k, rate in group["pass_k"].items()}.items() < expected.items()
    assert len(group["pass_k"]) == 4
    assert (group["cpt"], group["cpt_floor"], group["uncosted"]) == (None, None, 200)


def test_success_and_mean_cost_of_tau2():
    (group,) = run_json("report", public("runs/tau2_airline_sonnet45.csv"))["groups"]
    assert (group["success_rate"], group["attempt_cost_mean"]) == approx((0.72, 0.28886496))
