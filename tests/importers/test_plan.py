import math
import random
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare
from statsmodels.stats.power import TTestPower

from otel_cpt.analysis.power import assumed_noise
from otel_cpt.analysis.sampling import draw
from otel_cpt.arrays import Groups
from tests.support import cli

STRATA = {("code", "easy"): 70, ("code", "hard"): 25, ("code", ""): 5, ("support", "easy"): 8}


def plan(*arguments):
    return cli("plan", *arguments, "--format", "json").json()


def corpus(path, seed=0):
    rows = [f"{level}{n},{kind},{level}" for (kind, level), count in STRATA.items() for n in range(count)]
    random.Random(seed).shuffle(rows)
    path.write_text("\n".join(["task_id,task_type,dim.level", *rows]))
    return path


def strata_of(rows):
    return Counter((row["task_type"], row["dim.level"] or "") for row in rows)


def test_every_item_is_as_likely_to_be_drawn():
    ids, strata = np.arange(20, dtype=np.uint64), Groups(np.zeros(20, int))
    drawn = np.concatenate([draw(ids, strata, np.array([5]), seed) for seed in range(400)])
    assert chisquare(np.bincount(drawn)).pvalue > 0.01


def test_a_sample_keeps_each_types_mix_whatever_the_order_of_rows(tmp_path):
    options = ["--by", "dim.level", "--size", 21]
    rows = plan("sample", corpus(tmp_path / "a.csv"), *options)["rows"]
    assert strata_of(rows) == dict(zip(STRATA, [15, 5, 1, 8], strict=True))
    assert plan("sample", corpus(tmp_path / "b.csv", seed=1), *options)["rows"] == rows
    assert plan("sample", tmp_path / "a.csv", *options, "--seed", 1)["rows"] != rows
    equal = plan("sample", tmp_path / "a.csv", *options, "--equal")["rows"]
    assert strata_of(equal) == dict(zip(STRATA, [21, 21, 5, 8], strict=True))
    cli("import", tmp_path / "a.csv", "--data", tmp_path / "store")
    assert plan("sample", "--data", tmp_path / "store", *options)["rows"] == rows


def test_the_run_order_is_paired_shuffled_and_balanced(tmp_path):
    tasks = tmp_path / "tasks.csv"
    cli("plan", "sample", corpus(tmp_path / "a.csv"), "--size", 6, "-o", tasks)
    rows = plan("order", tasks, "--configs", "old,new")["rows"]
    assert len({(row["task_type"], row["task_id"], row["config"], row["repeat"]) for row in rows}) == 96
    assert [row["position"] for row in rows] == list(range(1, 97))
    firsts, seconds = rows[::2], rows[1::2]
    for first, second in zip(firsts, seconds, strict=True):
        assert {name for name in first if first[name] != second[name]} == {"position", "config"}
    assert set(Counter((row["repeat"], row["config"]) for row in firsts).values()) == {6}
    assert set(Counter((row["task_type"], row["task_id"], row["config"]) for row in firsts).values()) == {2}
    assert (
        len({tuple(row["task_id"] for row in firsts[start : start + 12]) for start in (0, 12, 24, 36)}) == 4
    )
    assert len({row["seed"] for row in rows}) == 48
    assert plan("order", tasks, "--configs", "old,new", "--seed", 1)["rows"] != rows


@pytest.mark.parametrize("change", [0.1, 0.3, -0.2])
def test_sizes_agree_with_the_power_of_a_paired_t_test(change):
    for design in plan("size", f"--change={change}")["groups"][0]["designs"]:
        effect = abs(math.log1p(change)) / math.sqrt(assumed_noise().within / design["repeats"])
        assert design["tasks"] == pytest.approx(
            TTestPower().solve_power(effect, alpha=0.05, power=0.8), abs=1.1
        )
        assert 0.95 < design["detectable_change"] / change <= 1


def test_a_pilot_gives_the_noise_and_the_price(tmp_path):
    rows = [f"t{task},{repeat},pass,{cost}" for task in range(10) for repeat, cost in enumerate((1, 3))]
    (tmp_path / "pilot.csv").write_text("\n".join(["task_id,repeat,outcome,cost_usd", *rows]))
    (group,) = plan("size", tmp_path / "pilot.csv", "--tasks", 50, "--change", "20%")["groups"]
    # Costs of 0.5 and 1.5 times the mean vary by 0.5 within a task, so by 1 between two sides.
    repeats = math.ceil((TTestPower().solve_power(nobs=50, alpha=0.05, power=0.8) / math.log(1.2)) ** 2)
    assert (group["designs"][0]["repeats"], group["designs"][0]["cost_per_config"]) == (
        repeats,
        repeats * 100,
    )
    assert "from 20 runs of 10 tasks" in cli("plan", "size", tmp_path / "pilot.csv").out


@pytest.mark.parametrize(
    "arguments",
    [["--change", "0"], ["--change", "1e-9"], ["--power", "1"], ["--tasks", "2"], ["--success-rate", "0"]],
)
def test_an_impossible_size_is_a_usage_error(arguments):
    assert cli("plan", "size", *arguments).code == 2
