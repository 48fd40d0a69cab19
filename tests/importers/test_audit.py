import csv
import io
from collections import Counter

import pytest
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import proportion_confint

from tests.support import cli


@pytest.fixture
def runs(tmp_path):
    rows = [f"t{task},old,{'pass' if task < 60 else 'fail'},1" for task in range(80)]
    rows += [f"=t{task},new,pass,1" for task in range(5)]
    path = tmp_path / "runs.csv"
    path.write_text("\n".join(["task_id,config,outcome,cost_usd", *rows]))
    return path


def sample(*arguments):
    result = cli("audit", "sample", *arguments)
    assert result.code == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out)))


def save(path, rows, **dialect):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def test_the_sample_is_seeded_and_holds_only_passes(runs):
    sheet = sample(runs, "--size", 20, "--raters", "ana,bo")
    assert Counter(row["config"] for row in sheet) == {"old": 20, "new": 5}
    assert all(row["task_id"].startswith("'=") or int(row["task_id"][1:]) < 60 for row in sheet)
    assert list(sheet[0])[-3:] == ["rater_ana", "rater_bo", "notes"]
    ids = [row["audit_id"] for row in sheet]
    assert [row["audit_id"] for row in sample(runs, "--size", 30) if row["audit_id"] in ids] == ids
    assert {row["audit_id"] for row in sample(runs, "--size", 20, "--seed", 1)} != set(ids)


def test_ratings_give_kappa_and_the_leak_rate_and_reach_the_report(runs, tmp_path):
    store = ["--data", tmp_path / "store"]
    cli("import", runs, *store)
    sheet = sample(*store, "--size", 42, "--where", "config=old")
    first = [{**row, "rater_a": "Reject" if n < 8 else "accept"} for n, row in enumerate(sheet[:40])]
    second = [{**row, "rater_b": "no" if 1 <= n < 8 else "TRUE"} for n, row in enumerate(sheet[:40])]
    sheets = [save(tmp_path / "a.csv", first + sheet[40:]), save(tmp_path / "b.csv", second, delimiter=";")]

    assert "it needs a second rater" in cli("audit", "score", *store, "--ratings", sheets[0]).out
    (group,) = cli("audit", "score", *store, "--ratings", *sheets, "--format", "json").json()["groups"]
    leak = group["leak"]
    assert (group["config"], leak["audited"], leak["rate"], leak["trusted"]) == ("old", 40, 0.2, True)
    assert leak["kappa"] == pytest.approx(cohens_kappa([[7, 1], [0, 32]]).kappa)
    assert leak["ci"] == pytest.approx(proportion_confint(8, 40, method="wilson"))
    reported = cli("report", *store, "--cleanup-cost", 10, "--format", "json").json()["groups"][1]
    assert (reported["leak"], reported["passed"]) == (leak, 60)
    assert cli("audit", "score", runs, "--ratings", *sheets, "--format", "json").json()["groups"] == [group]

    second_thoughts = [{"audit_id": sheet[0]["audit_id"], "rater": "A", "rating": "accept"}]
    cli("audit", "score", *store, "--ratings", save(tmp_path / "c.csv", second_thoughts))
    leak = cli("audit", "score", *store, "--format", "json").json()["groups"][0]["leak"]
    assert (leak["rejected"], leak["kappa"]) == (7, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rater_a": "meh"}, "line 3: rater_a 'meh' is not one of accept, reject"),
        ({"rater_a": "reject"}, "line 3: rater a both accepts and rejects this pass"),
        ({"audit_id": "p" + "0" * 16}, "line 3: p0000000000000000 is no attempt here"),
        ({"audit_id": "1.2E+15"}, "line 3: audit_id '1.2E+15' was edited"),
    ],
)
def test_a_bad_sheet_stores_nothing(runs, tmp_path, change, message):
    store = ["--data", tmp_path / "store"]
    cli("import", runs, *store)
    good = {**sample(*store)[0], "rater_a": "accept"}
    result = cli("audit", "score", *store, "--ratings", save(tmp_path / "a.csv", [good, good | change]))
    assert (result.code, message in result.err) == (1, True), result.err
    assert "No pass has been rated" in cli("audit", "score", *store).out


def test_a_sheet_is_never_overwritten(runs, tmp_path):
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("an afternoon's ratings")
    assert cli("audit", "sample", runs, "-o", sheet).code == 2
    assert sheet.read_text() == "an afternoon's ratings"
