import itertools
import re
from contextlib import closing

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import traffic
from otel_cpt.errors import StoreError, UsageError
from otel_cpt.processor.tokens import DETAILS
from otel_cpt.receiver.decode import decode
from otel_cpt.store import Store, database, lines, migrations, open_ledger, settling
from otel_cpt.store.priority import Priority, running_as
from tests.support import attempt, chat, cli, key_values, log, logs, rows, send, span, traces


def test_migrations_run_in_order_and_a_failed_one_changes_nothing(tmp_path):
    connection = database.connect(tmp_path / "ledger.duckdb", tmp_path, None)
    steps = migrations.scripts()
    latest = max(steps)
    with database.transaction(connection) as cursor:
        assert migrations.migrate(cursor, steps) == 0
    steps |= {latest + 1: "CREATE TABLE later AS SELECT 1 AS n", latest + 2: "UPDATE later SET n = missing"}
    with pytest.raises(duckdb.BinderException), database.transaction(connection) as cursor:
        migrations.migrate(cursor, steps)
    with database.transaction(connection) as cursor:
        assert migrations.migrate(cursor, steps | {latest + 2: "UPDATE later SET n = 2"}) == latest
        assert cursor.execute("FROM later").fetchall() == [(2,)]
    connection.close()
    with pytest.raises(StoreError, match="a newer version wrote it"), open_ledger(tmp_path):
        pass


def test_what_was_acknowledged_and_not_yet_derived_is_there_after_a_restart(tmp_path):
    store = Store(tmp_path)
    store.inbox.put([decode("traces", [traces(attempt("t", "pass"))], store.rules()).observations])
    store.close()
    assert cli("report", "--data", tmp_path, "--format", "json").json()["groups"][0]["cpt"] == 0.03


def test_new_data_leaves_the_rows_of_other_traces_and_tasks_alone(tmp_path):
    with open_ledger(tmp_path, create=True) as ledger:
        send(ledger, traces=traces([*attempt("a", "fail"), *attempt("b")]))
        send(ledger, traces=traces(attempt("a", "pass", at=60)))
        send(ledger, logs=logs([log({"cpt.task.id": "b", "cpt.outcome": "pass"}, 30)]))
        assert rows(ledger, "SELECT task_id, batch FROM attempt_rows ORDER BY ALL") == [
            ("a", 1),
            ("a", 2),
            ("b", 3),
        ]
        assert rows(ledger, "SELECT batch FROM cost_lines ORDER BY 1") == [(1,), (1,), (2,)]


def test_a_request_that_cannot_be_derived_is_kept_and_blocks_no_other(tmp_path, monkeypatch, caplog):
    assemble = settling.assemble

    def faulty(parts):
        assert "poison" not in parts["task_id"].to_pylist()
        return assemble(parts)

    with monkeypatch.context() as patch, open_ledger(tmp_path, create=True) as ledger:
        patch.setattr(settling, "assemble", faulty)
        ledger.append(
            decode("traces", [traces(attempt(t))], ledger.rules()).observations for t in ("a", "poison", "b")
        )
        assert rows(ledger, "SELECT task_id FROM attempts ORDER BY 1") == [("a",), ("b",)]
    assert "missing from every figure" in caplog.text
    with open_ledger(tmp_path) as ledger:
        assert rows(ledger, "SELECT count(*) FROM attempts") == [(3,)]


def test_no_content_or_address_reaches_the_disk(tmp_path):
    content = {
        "gen_ai.input.messages": "SECRET prompt",
        "gen_ai.tool.call.arguments": "SECRET",
        "user.email": "SECRET@example.com",
        "access_token": "SECRET",
        "a SECRET as a key": 1,
        "error.type": "SECRET",
        "cpt.dim.customer": "SECRET@example.com",
        "cpt.stage": "mail SECRET@example.com",
        "llm.provider": "anthropic",
        "output.value": '{"input": {"speed": "SECRET"}, "text": "\\"speed\\": \\"SECRET\\"", "usage": {}}',
    }
    call = chat(span(), content | {"cpt.task.id": "ticket of SECRET@example.com"})
    call.name = call.status.message = "SECRET"
    call.events.add(name="SECRET", attributes=key_values(content | {"cpt.outcome": "pass"}))
    record = log(content | {"cpt.outcome": "pass"}, event="a SECRET")
    record.body.string_value = "SECRET"
    with open_ledger(tmp_path, create=True) as ledger:
        send(
            ledger,
            traces=traces([call], content, "openinference.instrumentation.anthropic"),
            logs=logs([record]),
        )
        # Before the store is closed nothing is compressed, so a search of its bytes is a real one.
        stored = b"".join(file.read_bytes() for file in tmp_path.glob("*.*"))
        assert b"ticket of email-" in stored
        assert b"SECRET" not in stored
        assert ("gen_ai.input.messages",) in rows(ledger, "SELECT key FROM attribute_keys")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM attempt_rows",
        "SELECT 1; DROP TABLE observations",
        "COPY attempts TO '{}/out.csv'",
        "FROM read_text('{}/secret.txt')",
        "ATTACH '{}/other.db'",
        "SET enable_external_access = true",
        "INSTALL httpfs",
        "SELECT missing FROM attempts",
    ],
)
def test_a_query_cannot_write_or_reach_a_file(tmp_path, query):
    (tmp_path / "secret.txt").write_text("secret")
    with open_ledger(tmp_path, create=True) as ledger, pytest.raises(UsageError):
        ledger.query(query.format(tmp_path))


def test_rebuild_applies_a_new_mapping_and_dialect_to_history(tmp_path):
    root = span({"session.id": "s1", "cpt.outcome": "pass"})
    counts = {"gen_ai.request.model": "claude-sonnet-5", "acme.tokens.in": 10_000, "acme.tokens.out": 1000}
    with open_ledger(tmp_path, create=True) as ledger:
        send(ledger, traces=traces([root, span(counts, root)]))
    (tmp_path / "otel-cpt.toml").write_text(
        '[labels]\ntask_id = ["session.id"]\n'
        '[[dialects]]\nname = "Acme"\nkeys = { input = ["acme.tokens.in"], output = ["acme.tokens.out"] }\n'
    )
    assert cli("rebuild", "--data", tmp_path, "--format", "json").json() == {
        "before": {"attempts": 0, "model_calls": 0, "spend": 0},
        "after": {"attempts": 1, "model_calls": 1, "spend": 0.03},
    }


def test_a_response_id_is_kept_as_text_only_once_it_is_mapped_to_a_label(tmp_path):
    def call(at):
        return chat(span(), {"gen_ai.response.id": f"msg_{at}"}, at=at)

    first, second = call(0), call(5)
    with open_ledger(tmp_path, create=True) as ledger:
        send(ledger, traces=traces([first]))
    (tmp_path / "otel-cpt.toml").write_text('[labels]\ntask_id = ["gen_ai.response.id"]\n')
    assert cli("rebuild", "--data", tmp_path).code == 0
    with open_ledger(tmp_path) as ledger:
        again = chat(first, {"gen_ai.response.id": "msg_0"}, at=20)
        send(ledger, traces=traces([second]))
        assert rows(ledger, "SELECT task_id FROM calls ORDER BY started_at") == [(None,), ("msg_5",)]
        send(ledger, traces=traces([again]))
        assert rows(ledger, "SELECT count(*) FROM calls") == [(2,)]


def test_sql_prints_every_type(tmp_path):
    (tmp_path / "traces.pb").write_bytes(traces(attempt("=1+1\x1b[2J", "pass")))
    query = (
        "SELECT task_id, cost_usd, sum(model_calls) OVER () AS calls, [1] AS list, started_at FROM attempts"
    )
    assert cli("sql", query, tmp_path / "traces.pb", "--format", "json").json() == [
        {
            "task_id": "=1+1\x1b[2J",
            "cost_usd": 0.03,
            "calls": 1,
            "list": [1],
            "started_at": "2026-12-10T11:00:00Z",
        }
    ]
    assert "=1+1\\x1b[2J  0.03" in cli("sql", query, tmp_path / "traces.pb").out
    assert "\"'=1+1" in cli("sql", query, tmp_path / "traces.pb", "--format", "csv").out


def test_a_missing_store_is_not_created_by_reading(tmp_path):
    result = cli("report", "--data", tmp_path / "typo")
    assert (result.code, "there is no store" in result.err, (tmp_path / "typo").exists()) == (2, True, False)


@pytest.mark.parametrize("folder", ["o'brien", 'a "b" c; --', "sqlite:x", "*[é]"])
def test_a_store_opens_in_a_folder_of_any_name(tmp_path, folder):
    with open_ledger(tmp_path / folder, create=True) as ledger:
        send(ledger, traces=traces(attempt("t", "pass")))
    with open_ledger(tmp_path / folder) as ledger:
        assert rows(ledger, "SELECT task_id FROM attempts") == [("t",)]


@pytest.mark.parametrize("character", "?\\")
def test_a_folder_whose_name_duckdb_would_misread_is_refused(tmp_path, character):
    refused = pytest.raises(StoreError, match=re.escape(f"with {character} in it"))
    with refused, open_ledger(tmp_path / f"a{character}b", create=True):
        pass


def test_interleaved_traces_are_stored_together(tmp_path):
    tasks = [attempt(f"t{number}", "pass", calls=3) for number in range(5)]
    with open_ledger(tmp_path, create=True) as ledger:
        send(ledger, traces=traces([one for step in zip(*tasks, strict=True) for one in step]))
        units = ledger.query("SELECT unit FROM observations")["unit"].to_pylist()
        assert len(list(itertools.groupby(units))) == 5
        assert rows(ledger, "SELECT DISTINCT model_calls FROM attempts") == [(3,)]


@given(st.lists(st.tuples(*[st.none() | st.integers(0, 9)] * len(DETAILS)), min_size=1), st.integers(0, 3))
def test_packed_details_unpack_to_the_same(counts, skipped):
    sent = pa.table([pa.array(column, pa.int64()) for column in zip(*counts, strict=True)], names=DETAILS)
    packed = lines.pack_details(sent)
    stored = duckdb.from_arrow(packed).to_arrow_table()
    assert lines.unpack_details(stored[skipped:]).to_pylist() == sent[skipped:].to_pylist()


def test_the_views_name_each_detail(tmp_path):
    with open_ledger(tmp_path, create=True) as ledger:
        keys = next(each.keys for each in ledger.rules().dialects if set(DETAILS) <= set(each.keys))
        sent = {keys[name][0]: count for count, name in enumerate(DETAILS, 1)}
        send(ledger, traces=traces([chat(attributes=sent), chat(at=5)]))
        found = rows(ledger, f"SELECT {', '.join(DETAILS)} FROM calls ORDER BY started_at")
    assert found == [tuple(sent.values()), (None,) * len(DETAILS)]


def test_a_query_has_its_memory_limit_and_threads_after_a_large_batch(tmp_path):
    settings = "SELECT current_setting('memory_limit'), current_setting('threads')"
    with closing(Store(tmp_path, memory_mb=200)) as store:
        before = rows(store, settings)
        for _ in range(2):
            with store.deriving(appending=True) as (cursor, _):
                assert cursor.execute(settings).fetchall() != before
                assert rows(store, settings)[0][0] == before[0][0]
            assert rows(store, settings) == before


@pytest.mark.parametrize(("priority", "limited"), [(Priority.SCHEDULED, True), (Priority.POLL, False)])
def test_a_job_reads_the_ledger_as_it_is_until_it_asks_for_the_generation(tmp_path, priority, limited):
    query = "SELECT count(*), current_setting('memory_limit'), current_setting('threads') FROM attempts"
    with closing(Store(tmp_path, memory_mb=200)) as store:
        ((_, limit, _),) = rows(store, query)
        with store.deriving(appending=True):
            store.inbox.put([decode("traces", [traces(attempt("t"))], store.rules()).observations])
        with running_as(priority):
            ((attempts, its_limit, threads),) = rows(store, query)
            assert (attempts, its_limit == limit, threads) == (0, limited, 1)
            store.generation()
            assert rows(store, query)[0][0] == 1


def test_the_inbox_gives_its_space_back_once_it_is_empty(tmp_path):
    def size():
        return sum(file.stat().st_size for file in tmp_path.glob("inbox*"))

    with closing(Store(tmp_path)) as store:
        batch = decode("traces", traffic.spans(2000).bodies, store.rules()).observations
        store.inbox.put([batch] * 20)
        assert size() > 2_000_000
        store.settle()
        assert size() < 200_000
