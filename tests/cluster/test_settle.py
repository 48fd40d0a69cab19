"""A lake settled on Ray gives what one node gives, however the telemetry arrives."""

import itertools
import json
import random
from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import pytest

from otel_cpt.cluster import settling
from otel_cpt.cluster.lake import CALLS, INCOMING, OBSERVATIONS, Lake
from otel_cpt.errors import StoreError
from otel_cpt.importers import import_files
from otel_cpt.processor.rules import Rules
from otel_cpt.receiver.decode import decode
from otel_cpt.server import running
from otel_cpt.store import Store, open_ledger, temporary_ledger
from otel_cpt.store.pins import find_table
from tests.cluster.programs import needs_ray
from tests.deploy.programs import wait_until
from tests.ledger.test_examples import CAPTURES, CASES
from tests.ledger.test_order import observations, random_records
from tests.server.clients import post, request
from tests.support import T0, attempt, chat, cli, log, logs, metrics, point, rows, send, span, traces

pytestmark = needs_ray

SUMS = """SELECT date_trunc('minute', started_at), attempt_id, kind, source, role, stage, model, dims,
    has_usage, assumptions, sum(requests), sum(fresh_input), sum(cache_read), sum(cost_usd),
    sum(cache_read_usd) FROM costs GROUP BY ALL"""


class Fleet:
    def __init__(self, folder, ray):
        self.folder, self.data, self.ray = folder / "lake", folder / "store", ray
        self.lake = Lake(str(self.folder))

    def send(self, **bodies):
        self.lake.put(decode(signal, [body], Rules()).observations for signal, body in bodies.items())

    def try_settling(self, *options):
        return self.run("settle", "--lake", self.folder, "--ray", self.ray, *options)

    def settle(self, *options):
        result = self.try_settling(*options)
        assert result.code == 0, result.err
        return result.json()

    def run(self, *arguments):
        return cli(*arguments, "--data", self.data, "--format", "json")

    def rows(self, sql):
        with open_ledger(self.data) as ledger:
            return rows(ledger, sql)

    def contents(self):
        with open_ledger(self.data) as ledger:
            return contents(ledger)

    def calls(self, columns="sum(cost_usd)"):
        """As another engine reads them."""
        return duckdb.sql(f"SELECT {columns} FROM '{self.folder}/calls/*/*.parquet'").fetchall()


@pytest.fixture
def fleet(tmp_path, ray):
    return Fleet(tmp_path, ray)


def contents(ledger):
    queries = ("FROM attempts", "FROM held_verdicts", "FROM metered", SUMS)
    found = [ledger.query(query) for query in queries]
    found[2] = found[2].drop_columns("flags")
    return [sorted(table.to_pylist(), key=repr) for table in found]


def on_one_node(records):
    with temporary_ledger() as ledger:
        ledger.append(observations(ledger, records))
        return contents(ledger), ledger.query("SELECT sum(cost_usd) FROM costs")[0][0].as_py()


def put(fleet, records):
    with temporary_ledger() as ledger:
        fleet.lake.put(observations(ledger, records))


@pytest.mark.parametrize("folder", CASES + CAPTURES, ids=lambda folder: folder.name)
def test_cases_and_captures_give_the_same_ledger(fleet, folder):
    files = sorted(folder.glob("[0-9]*"))
    with temporary_ledger() as node, temporary_ledger() as follower:
        import_files(node, files)
        import_files(follower, files, into=fleet.lake.put)
        settling.settle(follower, fleet.lake, fleet.ray)
        assert contents(follower) == contents(node) != [[]] * 4


@pytest.mark.parametrize("seed", range(2))
def test_any_order_repetition_and_partitioning(fleet, seed):
    rng = random.Random(seed)
    records = random_records(rng)
    expected, spend = on_one_node(records)
    arriving = records + rng.sample(records, len(records) // 3)
    rng.shuffle(arriving)
    cuts = [0, *sorted(rng.sample(range(len(arriving)), 5)), len(arriving)]
    for start, end in itertools.pairwise(cuts):
        put(fleet, arriving[start:end])
        fleet.settle("--partition-rows", rng.choice([60, 1000]))
    assert fleet.contents() == expected
    assert fleet.calls() == [(spend,)]
    assert fleet.run("rebuild").code == 0
    assert fleet.contents() == expected
    assert fleet.calls() == [(spend,)]


def test_late_spans_and_verdicts_change_only_their_attempts(fleet):
    root, first, late = attempt("a", calls=2)
    fleet.send(traces=traces([first, *attempt("b", "pass")]))
    fleet.settle()
    assert fleet.run("report").json()["totals"]["spend"]["unattributed"] == 0.03
    (untouched,) = fleet.rows("SELECT batch FROM attempt_rows")
    fleet.send(traces=traces([root, late]))
    assert fleet.settle() == {"files": 1, "observations": 2, "rounds": 1}
    fleet.send(logs=logs([log({"cpt.task.id": "a", "cpt.outcome": "pass"}, at=9000)]))
    fleet.settle()
    assert fleet.rows("SELECT outcome, cost_usd FROM attempts ORDER BY task_id") == [
        ("pass", 0.06),
        ("pass", 0.03),
    ]
    assert fleet.rows("SELECT batch FROM attempt_rows WHERE task_id = 'b'") == [untouched]
    assert fleet.rows("SELECT requests FROM calls WHERE task_id = 'a'") == [(2,)]
    assert sorted(fleet.calls("task_id, cost_usd::DOUBLE")) == [("a", 0.03), ("a", 0.03), ("b", 0.03)]
    assert fleet.settle() == {"files": 0, "observations": 0, "rounds": 0}


def test_history_that_new_data_does_not_touch_is_not_read(fleet):
    name = "gen_ai.client.inference.usage.input_tokens"
    oldest = []
    for hour in range(1, 5):
        if hour == 4:
            for file in oldest:
                (fleet.folder / file.path).write_bytes(b"unreadable")
        counter = metrics([point(name, hour * 10**6, hour * 3600)], {"service.name": "metered"})
        fleet.send(traces=traces(attempt(f"t{hour}", "pass", at=hour * 3600)), metrics=counter)
        fleet.settle()
        if hour == 2:
            oldest = [file for folder in (OBSERVATIONS, CALLS, "parts") for file in fleet.lake.list(folder)]
    assert fleet.rows("SELECT sum(cost_usd) FROM costs") == [(4 * 2.03,)]


def test_small_files_are_merged_and_still_found(fleet):
    tasks = [attempt(f"t{number}", "pass", calls=2) for number in range(settling.SMALL_SEGMENTS)]
    for root, first, _ in tasks:
        fleet.send(traces=traces([root, first]))
        fleet.settle()
    assert [len(fleet.lake.list(folder)) for folder in (INCOMING, OBSERVATIONS, CALLS)] == [0, 1, 1]
    fleet.send(traces=traces([late for *_, late in tasks]))
    fleet.settle()
    assert fleet.rows("SELECT cost_usd, count(*) FROM attempts GROUP BY ALL") == [(0.06, len(tasks))]


@pytest.mark.parametrize("command", ["settle", "rebuild"])
def test_it_can_be_killed_at_any_step(fleet, monkeypatch, command):
    records = random_records(random.Random(7))
    half = records[::2]
    put(fleet, half)
    fleet.settle()
    put(fleet, records)
    (before, _), (expected, spend) = on_one_node(half), on_one_node(records)
    monkeypatch.setattr(settling, "SMALL_SEGMENTS", 2)
    monkeypatch.setattr(settling, "PARTITIONS_A_ROUND", 64 if command == "settle" else 1)

    def dying(function):
        def wrapped(*arguments):
            if next(lives) == 0:
                raise StoreError("killed")
            return function(*arguments)

        return wrapped

    monkeypatch.setattr(Store, "write", dying(Store.write))
    monkeypatch.setattr(Lake, "delete", dying(Lake.delete))
    for survived in range(50):
        lives = itertools.count(survived, -1)
        if (fleet.try_settling() if command == "settle" else fleet.run("rebuild")).code == 0:
            break
        assert fleet.contents() in (before, expected)
    assert survived > 4
    assert fleet.contents() == expected
    assert fleet.calls() == [(spend,)]


def test_a_single_nodes_history_moves_to_the_lake(fleet, monkeypatch):
    monkeypatch.setattr(settling, "PARTITIONS_A_ROUND", 1)
    records = random_records(random.Random(8))
    with open_ledger(fleet.data, create=True) as ledger:
        ledger.append(observations(ledger, records[::2]))
    put(fleet, records[1::2])
    fleet.settle("--partition-rows", 50)
    expected, spend = on_one_node(records)
    assert fleet.contents() == expected
    assert (fleet.calls(), fleet.rows("SELECT count(*) FROM observations")) == ([(spend,)], [(0,)])


def test_history_whose_observations_were_dropped_moves_too(fleet, tmp_path):
    records, root = random_records(random.Random(9)), attempt("kept", "pass")
    later = attempt("a", "pass", at=200_000)
    with open_ledger(fleet.data, create=True) as ledger, temporary_ledger() as whole:
        for each in (ledger, whole):
            each.append(observations(each, records))
            send(each, traces=traces(root))
        ledger.raise_horizon(datetime.fromtimestamp(T0 + 3 * 3600, UTC))
        ledger.retire()
        assert 0 < rows(ledger, "SELECT count(*) FROM observations")[0][0] < len(records) / 2
        send(whole, traces=traces(later))
        expected = contents(whole)
        whole.pin(find_table(whole, str(prices := price_file(tmp_path, "input = 4\noutput = 20"))))
        repriced = contents(whole)
    fleet.send(traces=traces(root + later))
    fleet.settle()
    assert fleet.contents() == expected
    fleet.data = tmp_path / "second"
    fleet.settle()
    assert fleet.contents() == expected
    assert fleet.run("prices", "pin", prices).code == 0
    assert fleet.contents() == repriced


def test_a_lost_store_is_made_again_and_the_old_one_says_so(fleet, tmp_path):
    fleet.send(traces=traces(attempt("a", "pass")))
    fleet.settle()
    expected, first = fleet.contents(), fleet.data
    fleet.data = tmp_path / "second"
    fleet.settle()
    assert fleet.contents() == expected
    fleet.data = first
    assert "another store has settled it" in fleet.try_settling().err
    assert fleet.run("rebuild").code == 0
    assert fleet.contents() == expected


def test_a_running_server_shows_what_is_settled_and_takes_no_telemetry(fleet, tmp_path):
    body = traces(attempt("a", "pass"))
    (tmp_path / "a.pb").write_bytes(body)
    fleet.send(traces=body)
    with running(fleet.data, jobs=False) as server:
        generation = server.store.generation()
        fleet.settle()
        assert server.store.generation() > generation
        assert b'"cpt":0.03' in request(server.http, "GET", "/api/summary?task_type=default").body.replace(
            b" ", b""
        )
        refusal = post(server.http, body)
        assert (refusal.status, b"follows the lake" in refusal.body) == (503, True)
        assert "import --lake" in fleet.run("import", tmp_path / "a.pb").err
        pinned = fleet.run("prices", "pin", price_file(tmp_path, "input = 4\noutput = 20")).json()
        assert (pinned["old"]["spend"], pinned["new"]["spend"]) == (0.03, 0.06)
        assert server.store.prices().sha256 == pinned["sha256"]
    with running(fleet.data, jobs=False, lake=fleet.lake) as server:
        assert post(server.http, traces(attempt("b", "pass"))).status == 200
        fleet.settle()
    assert fleet.rows("SELECT cost_usd FROM attempts") == [(0.06,), (0.06,)]


def price_file(folder, rates):
    path = folder / "prices.toml"
    path.write_text(f'[[model]]\nprovider = "anthropic"\nname = "claude-sonnet-5"\n{rates}\n')
    return path


def mixed_sizes(tmp_path, model):
    root = span({"cpt.task.id": "a", "cpt.outcome": "pass"})
    sizes = (1000, 2000, 40_000, 60_000, 210_000, 230_000)
    (tmp_path / "a.pb").write_bytes(
        traces([root, *(chat(root, tokens=(size, 10), model=model) for size in sizes)])
    )
    return tmp_path / "a.pb"


def test_sums_are_repriced_like_their_calls(fleet, tmp_path):
    file = mixed_sizes(tmp_path, "claude-sonnet-4-5")
    cli("import", file, "--lake", fleet.folder)
    fleet.settle()
    assert fleet.rows("SELECT requests FROM calls") == [(2,)] * 3
    options = ("report", "--prices-at", "2026-01-01")
    found, expected = fleet.run(*options).json(), cli(*options, file, "--format", "json").json()
    assert (found["totals"], found["groups"]) == (expected["totals"], expected["groups"])


def test_a_tier_that_sums_hide_is_refused_until_it_is_pinned(fleet, tmp_path):
    file = mixed_sizes(tmp_path, "claude-sonnet-5")
    cli("import", file, "--lake", fleet.folder)
    fleet.settle()
    prices = price_file(tmp_path, "input = { 0 = 1, 50000 = 3 }\noutput = 10")
    refused = fleet.run("report", "--prices", prices)
    assert (refused.code, "above 50,000 input tokens" in refused.err) == (2, True)
    assert fleet.run("prices", "pin", prices).code == 0
    assert fleet.calls() == [(Decimal("1.5436"),)]
    assert (
        fleet.run("report").json()["totals"]
        == cli("report", file, "--prices", prices, "--format", "json").json()["totals"]
    )


def test_the_other_commands_agree_with_one_node(fleet, tmp_path):
    rng, file, node = random.Random(1), tmp_path / "a.pb", tmp_path / "node"
    spans = [
        attempt(
            f"t{n}",
            rng.choice(["pass", "pass", "fail"]),
            {"cpt.config": config},
            calls=calls,
            at=n * 900 + calls,
        )
        for n in range(40)
        for config, calls in (("A", 2), ("B", 5))
    ]
    file.write_bytes(traces([one for trace in spans for one in trace]))
    cli("import", file, "--lake", fleet.folder)
    cli("import", file, "--data", node)
    fleet.settle()
    for command in (
        "gate --baseline config=A --candidate config=B",
        "compare --baseline config=A --candidate config=B",
        "report --by day --timezone Asia/Kathmandu --since 2026-12-10T17:07",
        "drift --replay",
        "doctor",
    ):
        assert (
            fleet.run(*command.split()).json()
            == cli(*command.split(), "--data", node, "--format", "json").json()
        ), command
    assert (
        fleet.run("explain").json()["tables"]
        == cli("explain", "--data", node, "--format", "json").json()["tables"]
    )
    snapshots = []
    for data in (fleet.data, node):
        with running(data):
            wait_until((data / "dashboard.duckdb").exists)
        with duckdb.connect(data / "dashboard.duckdb", read_only=True) as snapshot:
            snapshots.append(
                [
                    snapshot.sql(f"FROM {name} ORDER BY ALL").fetchall()
                    for name in ("attempts", "spend_hourly")
                ]
            )
    assert snapshots[0] == snapshots[1]
    assert len(snapshots[0][0]) == 80


def test_a_damaged_file_is_named_and_nothing_is_lost(fleet):
    fleet.send(traces=traces(attempt("a", "pass")))
    fleet.send(traces=traces(attempt("b", "pass")))
    damaged = fleet.folder / fleet.lake.list(INCOMING)[0].path
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[:100])
    result = fleet.try_settling()
    assert (result.code, f"{damaged.name} in the lake" in result.err, result.err.count("\n")) == (1, True, 1)
    damaged.write_bytes(whole)
    assert fleet.settle()["observations"] == 4


def test_a_log_that_has_grown_replaces_its_total(fleet, tmp_path):
    file, events = tmp_path / "codex.jsonl", [{"type": "thread.started", "thread_id": "one"}]
    for tokens in (1000, 3000):
        events.append({"type": "turn.completed", "usage": {"input_tokens": tokens, "output_tokens": 10}})
        file.write_text("\n".join(map(json.dumps, events)))
        assert cli("import", file, "--lake", fleet.folder, "--task-id", "a", "--model", "gpt-5").code == 0
    fleet.settle()
    assert fleet.rows("SELECT fresh_input FROM attempts") == [(3000,)]
