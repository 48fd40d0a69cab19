import csv
import io
import random
from datetime import UTC, datetime, time

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from otel_cpt.config import Config
from otel_cpt.errors import InputError
from otel_cpt.importers import import_files
from otel_cpt.importers.attempt_tables import traces
from otel_cpt.importers.tables import sources
from otel_cpt.server import running
from otel_cpt.store import Repricing, read_attempts, temporary_ledger
from tests import support
from tests.support import cli, public

TOKENS = "fresh_input, cache_read, cache_write, reasoning, visible_output"
TABLE = """task_id,task_type,config,outcome,cost_usd
a,support,old,pass,0.25
a,support,old,fail,0.5
b,support,old,,1
b,support,old,,1
c,support,new,pass,
d,support,new,pass,0
"""


def shuffled(table, seed=1):
    header, *rows = table.splitlines()
    random.Random(seed).shuffle(rows)
    return "\n".join([header, *rows])


def test_each_row_is_an_attempt_and_an_empty_cell_is_unknown(bench):
    (file,) = bench.add(TABLE)
    assert (file.format, file.attempts) == ("attempt table", 6)
    assert bench.rows("task_id, attempt, outcome, cost_usd, chain_cost_usd") == [
        ("a", 1, "fail", 0.5, None),
        ("a", 2, "pass", 0.25, 0.75),
        ("b", 1, "unverified", 1, None),
        ("b", 2, "unverified", 1, None),
        ("c", 1, "pass", None, None),
        ("d", 1, "pass", 0, 0),
    ]
    assert bench.one("min(started_at)") == (datetime.combine(bench.ledger.prices().date, time()),)


def test_the_same_rows_change_nothing_in_any_order_or_format(bench):
    bench.add(TABLE)
    before = bench.rows("*")
    parquet = pa.BufferOutputStream()
    pq.write_table(pyarrow.csv.read_csv(io.BytesIO(TABLE.encode())), parquet)
    respelled = shuffled(TABLE, 2).replace(",", ";").replace(".", ",").replace("pass", "TRUE")
    bench.add(TABLE, shuffled(TABLE), respelled)
    bench.add(parquet.getvalue().to_pybytes(), list(csv.DictReader(io.StringIO(TABLE))))
    assert bench.rows("*") == before
    with temporary_ledger() as other:
        import_files(other, [bench.file(shuffled(TABLE))])
        assert other.query("FROM attempts ORDER BY ALL") == bench.ledger.query("FROM attempts ORDER BY ALL")


def test_different_tables_do_not_share_rows_that_have_no_time_or_run(bench):
    bench.add("task_id,outcome,cost_usd\na,pass,1\nb,pass,1", "task_id,outcome,cost_usd\na,pass,1\nb,fail,1")
    bench.add("task_id,cost_usd,worker\nc,1,east", "task_id,cost_usd,worker\nc,1,west")
    assert bench.rows("task_id, count(*)", "attempts GROUP BY ALL") == [("a", 2), ("b", 2), ("c", 2)]


@pytest.mark.parametrize("column", ["started_at", "run_id"])
def test_a_table_that_grew_adds_only_its_new_rows(bench, column):
    first = f"task_id,{column},cost_usd\na,2026-12-01T10:00Z,1\na,2026-12-01T10:00Z,1\n"
    bench.add(first)
    bench.add(first + "b,2026-12-01T10:00Z,4\n")
    assert bench.one("count(*), sum(cost_usd)") == (3, 6)


def test_a_stated_cost_outranks_the_price_of_its_tokens(bench):
    bench.add(
        "task_id,cost_usd,model,input_tokens,output_tokens,model_calls\n"
        "stated,9,claude-sonnet-5,10000,1000,3\n"
        "free,0,claude-sonnet-5,10000,1000,\n"
        "priced,,claude-sonnet-5,10000,1000,\n"
        "half,,claude-sonnet-5,10000,,\n"
        "model,2,claude-sonnet-5,,,\n"
        "zero,0,claude-sonnet-5,,,\n"
        "unpriced,,no-such-model,10000,1000,\n"
    )
    costs = {"stated": 9, "free": 0, "priced": 0.03, "half": None, "model": 2, "zero": 0, "unpriced": None}
    assert dict(bench.rows("task_id, cost_usd")) == costs
    assert bench.one("model_calls, fresh_input", "attempts WHERE task_id = 'stated'") == (3, 10_000)
    repriced = read_attempts(
        bench.ledger, ["task_id", "cost_usd"], repricing=Repricing(bench.ledger.prices())
    )
    assert dict(zip(*repriced.to_pydict().values(), strict=True)) == pytest.approx(costs)


def test_the_sum_of_many_calls_is_not_priced_as_one_long_prompt(bench):
    header = "task_id,started_at,model,input_tokens,output_tokens,model_calls\n"
    bench.add(header + "".join(f"{n},2026-12-10,gpt-5.6-terra,1000000,0,{n}\n" for n in ("1", "40")))
    bench.add(header + "unknown,2026-12-10,gpt-5.6-terra,1000000,0,\n")
    assert bench.rows("task_id, cost_usd") == [("1", 4), ("40", 2), ("unknown", 2)]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("input_tokens,cache_read_tokens,output_tokens,reasoning_tokens", ["500,100,30,10"]),
        ("fresh_input_tokens,cache_read,visible_output,reasoning", ["400,100,20,10"]),
        ("input_tokens,cache_read,output_tokens,reasoning_tokens,total_tokens", ["400,100,20,10,530"]),
        ("input_tokens,cache_read,output_tokens,reasoning_tokens", ["400,100,20,10", "1,100,1,10"]),
        (
            "input_tokens,cache_read,cache_creation_input_tokens,output_tokens,reasoning_tokens",
            ["400,100,0,30,10"],
        ),
    ],
)
def test_overlapping_token_columns_are_told_from_separate_ones(bench, header, rows):
    lines = [f"{number},claude-sonnet-5,{row}" for number, row in enumerate(rows)]
    bench.add("\n".join([f"task_id,model,{header}", *lines]))
    assert bench.rows(f"task_id, {TOKENS}")[0] == ("0", 400, 100, 0, 10, 20)


def test_a_row_is_not_taken_for_the_header(bench):
    bench.add(",task_id,config,outcome,cost\n0,a,control,pass,1")
    bench.add(",config,outcome,cost\n0,control,pass,2", labels={"task_id": "b"})
    assert bench.rows("task_id, config, cost_usd") == [("a", "control", 1), ("b", "control", 2)]


def test_further_columns_and_options(bench):
    (file,) = bench.add(
        "Task ID,config,repeat,outcome,cost,judge_cost_usd,dim.team,graded_by,quality,duration_s,prompt\n"
        "a,,1.0,Passed.,$2,0.5,red,Human,0.7,90,SECRET\n",
        labels={"config": "new", "run_id": "7"},
        started_at=datetime(2026, 12, 1, tzinfo=UTC),
    )
    assert file.ignored_columns == ["prompt"]
    columns = "config, run_id, repeat, outcome, cost_usd, judge_cost_usd, dims->>'team', graded_by, quality"
    assert bench.one(columns) == ("new", "7", "1", "pass", 2, 0.5, "red", "human", 0.7)
    assert bench.one("ended_at") == (datetime(2026, 12, 1, 0, 1, 30),)
    assert "SECRET" not in str([bench.rows("*", table) for table in ("observations", "shapes")])


@pytest.mark.parametrize("verdicts_first", [False, True])
def test_a_verdict_table_grades_attempts_from_telemetry(bench, verdicts_first):
    spans = support.traces(
        [span for task in "abc" for span in support.attempt(task, None, {"cpt.config": "x"})]
    )
    files = [spans, "task_id,passed,model\na,yes,m\nb,no,m\nc,,m\n"]
    for content in files[::-1] if verdicts_first else files:
        bench.add(content)
    assert bench.rows("task_id, config, outcome, cost_usd") == [
        ("a", "x", "pass", 0.03),
        ("b", "x", "fail", 0.03),
        ("c", "x", "unverified", 0.03),
    ]


@pytest.mark.parametrize("written", ["2026-12-10", "2026-12-10 11:00:00"])
def test_a_verdict_with_a_rounded_time_finds_its_attempt(bench, written):
    bench.add(
        "task_id,started_at,cost_usd\na,2026-12-10 11:00:00.4,1", f"task_id,date,outcome\na,{written},pass"
    )
    assert bench.rows("cost_usd, outcome") == [(1, "pass")]


def test_importing_verdicts_again_does_not_grade_a_later_attempt(bench):
    bench.add("task_id,cost_usd\na,1", "task_id,outcome\na,pass")
    bench.add(f"task_id,cost_usd,started_at\na,2,{datetime.now(UTC).isoformat()}")
    bench.add("task_id,outcome\na,pass")
    assert bench.rows("cost_usd, outcome") == [(1, "pass"), (2, "unverified")]


def test_verdicts_with_nothing_to_grade_are_uncosted_attempts(bench):
    bench.add("task_id,outcome\na,pass\na,pass\na,fail\nb,unverified\nc,")
    outcomes = ["fail", "pass", "pass", "unverified", "unverified"]
    assert bench.rows("outcome, costed") == [(outcome, False) for outcome in outcomes]


def test_calls_make_attempts_whatever_the_batch_size(bench, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK", 128)
    monkeypatch.setattr(traces, "BATCH_SPANS", 4)
    rows = [
        f"t{task},{call},{'pass' if call == 2 else ''},0.{task}" for task in range(1, 6) for call in range(3)
    ]
    table = "\n".join(["task_id,call_index,outcome,cost_usd", *rows])
    bench.add(shuffled(table), table)
    expected = [(f"t{task}", "pass", 3, pytest.approx(task * 0.3)) for task in range(1, 6)]
    assert bench.rows("task_id, outcome, model_calls, cost_usd") == expected


CPCT = (
    "task_id,stage,model,agent_scaffold,input_tokens,output_tokens,cache_read,cache_write,runtime_seconds,"
    "success_level,review_minutes,review_score,total_cost\n"
)


def test_the_cpct_schema_with_a_row_for_each_run(bench):
    rows = [
        "claude-sonnet-5,s,900,10,100,0,60,L2,5,0.7,1.18",
        "claude-sonnet-5,s,24,10,5000,0,60,fail,,,7.93",
    ]
    bench.add(CPCT + "\n".join(f"a,all,{row}" for row in rows))
    assert bench.rows("config, outcome, acceptance_level, quality, cost_usd, fresh_input") == [
        ("s/claude-sonnet-5", "fail", None, None, 7.93, 24),
        ("s/claude-sonnet-5", "pass", 2, 0.7, 1.18, 900),
    ]


def test_the_cpct_schema_with_a_row_for_each_stage(bench):
    bench.add(
        CPCT + "a,extract,claude-sonnet-5,s,1,9,0,0,100,L3,1,,0.67\n"
        "a,write,claude-opus-5,s,1,9,0,0,200,L2,2,,3.82\n"
        "b,extract,claude-sonnet-5,s,1,9,0,0,100,L1,,,1\nb,write,claude-opus-5,s,,,,,200,fail,,,\n"
    )
    columns = "task_id, config, outcome, cost_usd, epoch(ended_at - started_at)"
    assert bench.rows(columns) == [("a", "s", "pass", 4.49, 300), ("b", "s", "fail", None, 300)]
    assert bench.one("acceptance_level", "attempts WHERE task_id = 'a'") == (2,)
    assert bench.rows("stage, cost_usd", "costs WHERE task_id = 'a'") == [("extract", 0.67), ("write", 3.82)]


RUNS = """experiment_id,run_id,configuration_id,vendor,cli_version,model,task_prompt_hash,condition,\
started_at_utc,total_model_calls,raw_input_tokens,raw_cache_read_tokens,raw_output_tokens,\
normalized_processed_input_tokens,reported_cost,cost_currency,cost_authority,verified_completion,notes
e1,r1,lean,anthropic,2.1,claude-sonnet-5,9f,cold,2026-12-10 10:00,2,3000,1000,200,4000,0.5,USD,vendor_bill,1,x
e1,r2,lean,openai,0.1,gpt-5.6-terra,9f,warm,2026-12-10 11:00,2,4000,1000,200,4000,,,unavailable,0,
"""
CALLS = """experiment_id,run_id,call_id,sequence_index,model,raw_input_tokens,raw_cache_read_tokens,\
raw_output_tokens,reported_cost
e1,r1,c1,0,claude-sonnet-5,2000,0,100,0.2
e1,r1,c2,1,claude-sonnet-5,1000,1000,100,0.3
e1,r2,c1,0,gpt-5.6-terra,2000,0,100,
e1,r2,c2,1,gpt-5.6-terra,2000,1000,100,
"""


def test_the_protocol_schemas_count_a_run_once_with_or_without_its_calls(bench):
    columns = f"run_id, repeat, config, task_id, condition, outcome, cost_usd, model_calls, {TOKENS}"
    expected = [
        ("e1", "r1", "lean", "9f", "cold", "pass", 0.5, 2, 3000, 1000, 0, 0, 200),
        ("e1", "r2", "lean", "9f", "warm", "fail", 0.0086, 2, 3000, 1000, 0, 0, 200),
    ]
    for files, lines in [([RUNS], 2), ([CALLS, RUNS], 4), ([RUNS], 4)]:
        bench.add(*files)
        assert (bench.rows(columns), bench.one("count(*)", "calls")) == (expected, (lines,))


def test_calls_that_do_not_add_up_leave_their_run_as_it_is(bench):
    _, calls = bench.add(RUNS, CALLS.replace("0.3", "0.1").rsplit("e1", 1)[0])
    assert "left out 3 calls" in calls.notes[0]
    assert bench.rows("cost_usd") == [(0.0086,), (0.5,)]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("task_id,outcome\na,pass\nb,maybe", "line 3: outcome 'maybe' is not one of pass, fail, unverified"),
        ("task_id,cost_usd\na,1\n\n,2", "line 4: the row has no task_id"),
        ("task_id,cost_usd\na,-1", "line 2: cost_usd '-1' is not between 0 and 999,999"),
        ("task_id,repeat,outcome,cost\na,1,pass,1\nTotal,1,,1", "line 3: this looks like a row of totals"),
        ("task_id,cost,currency\na,1,EUR", "line 2: currency 'EUR' is not USD"),
        ("task_id,config\na,New\nb,new", "line 3: config 'new' is nearly 'New'"),
        ("task_id,date\na,0001-01-01", "line 2: date '0001-01-01' is not between the years"),
        (f"task_id\n{'a' * 5000}", "line 2: task_id is over"),
        ("task_id,call_index,cost\na,0,1\na,0,2", "line 3: this call is listed twice"),
        ("task_id,stage,outcome,cost\na,x,1,1\na,y,1,1\na,x,0,1", "line 4: this stage is graded twice"),
        ("name,cost_usd\na,1", "not a table with a task_id column"),
        (CALLS, "import the run table with them"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_imported(empty, table, message):
    with pytest.raises(InputError, match=f"file2.*{message}"):
        empty.add(support.traces(support.attempt("ok")), TABLE, table)
    assert empty.rows("task_id") == []


def test_the_command(tmp_path):
    (tmp_path / "runs.csv").write_text(
        "task_id;date;outcome;cost_usd;\x1b[2J\na;01/02/2027 09:00;pass;1,500;x\n"
    )
    command = ["import", tmp_path / "runs.csv", "--data", tmp_path / "store", "--config", "new"]
    assert "--date-order" in cli(*command).err
    result = cli(*command, "--date-order", "dmy", "--decimal", "comma", "--timezone", "Europe/Paris")
    assert result.out.endswith("runs.csv: attempt table, 1 attempt\n")
    assert result.err == "otel-cpt: ignored columns: \\x1b[2J\n"
    query = "SELECT config, started_at, cost_usd FROM attempts"
    assert cli("sql", query, "--data", tmp_path / "store", "--format", "json").json() == [
        {"config": "new", "started_at": "2027-02-01T08:00:00Z", "cost_usd": 1.5}
    ]
    assert "no such file" in cli("import", tmp_path / "absent", "--data", tmp_path / "store").err


@pytest.mark.parametrize("tables", [["attempts"], ["calls"], ["runs", "run-calls"]])
def test_exports_read_back_to_the_same_figures(bench, tmp_path, tables):
    spans = [*support.attempt("a", "fail", calls=3), *support.attempt("a", "pass", calls=2, at=60)]
    source = bench.file(support.traces(spans))
    for table in tables:
        assert cli("export", source, "--table", table, "-o", tmp_path / f"{table}.csv").code == 0
    bench.add(*(tmp_path / f"{table}.csv" for table in tables))
    assert bench.one("count_if(outcome = 'pass'), sum(cost_usd), sum(model_calls)") == (1, 0.15, 5)


def test_importing_while_the_server_holds_the_store(tmp_path):
    (tmp_path / "runs.csv").write_text(TABLE)
    files = [tmp_path / "runs.csv", support.DATA / "captures/codex-cli/stdout.jsonl"]
    with running(tmp_path / "store", Config()) as server:
        for _ in range(2):
            assert cli("import", *files, "--model", "gpt-5", "--data", tmp_path / "store").code == 0
        (totals,) = server.store.query("SELECT count(*), sum(cost_usd)::DOUBLE FROM attempts").to_pylist()
    assert tuple(totals.values()) == (7, 2.7650465)


def test_published_runs_come_out_as_published(bench):
    bench.add(public("runs/humaneval_agents.csv"))
    with public("published/humaneval_agents.csv").open() as file:
        published = sorted(csv.DictReader(file), key=lambda row: (row["config"], row["repeat"]))
    found = bench.rows("config, repeat, avg((outcome = 'pass')::INT), sum(cost_usd)", "attempts GROUP BY ALL")
    expected = [(float(row["accuracy"]), float(row["total_cost_usd"])) for row in published]
    assert [row[2:] for row in found] == [pytest.approx(figures) for figures in expected]


def test_published_calls_add_up_to_their_attempts(bench):
    bench.add(public("usage/tau2_airline_sonnet45_calls.csv"))
    figures = "count(*), sum(model_calls), avg((outcome = 'pass')::INT), avg(cost_usd)"
    assert bench.one(figures) == pytest.approx((50, 467, 0.72, 0.28886496))
