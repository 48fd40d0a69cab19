"""Real parts: an S3 server, two receivers, and a Ray head with two worker nodes."""

import os
import random
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import traffic
from otel_cpt.cluster.lake import INCOMING, PARTS, Lake
from otel_cpt.server import running
from tests.cluster.programs import needs_ray, ray_cluster, receiver, without
from tests.deploy.programs import OTEL_CPT, free_addresses, output, wait_until
from tests.server.clients import export, post, request
from tests.support import attempt, chat, cli, traces


def report(*source):
    return cli("report", *source, "--format", "json").json()


@needs_ray
def test_losing_a_receiver_a_worker_and_the_driver_changes_no_figure(s3, tmp_path):
    url, rng = f"s3://costs/fleet?endpoint_override={s3}", random.Random(1)
    made = [traffic.spans(20_000), traffic.log_events(1000), traffic.token_metrics(1000)]
    requests = [(each.signal, body) for each in made for body in each.bodies]
    with running(tmp_path / "node", jobs=False) as node:
        assert {post(node.http, body, kind).status for kind, body in requests} == {200}
    requests += rng.sample(requests, len(requests) // 3)
    rng.shuffle(requests)

    def deliver(number):
        """As an exporter does behind a load balancer: it sends again until it is acknowledged."""
        if number == len(requests) // 2:
            first.kill()
        kind, body = requests[number]
        try:
            assert post((first, second)[number % 2].http, body, kind).status == 200
        except OSError:
            export(second.grpc, body, kind)

    with receiver(url) as first, receiver(url) as second, ThreadPoolExecutor(4) as senders:
        list(senders.map(deliver, range(len(requests))))

    lake, data = Lake(url), tmp_path / "store"
    with ray_cluster(workers=2) as cluster:
        command = [*OTEL_CPT, "settle", "--lake", url, "--ray", cluster.address, "--data", data]
        for victim in ("driver", "worker"):
            written = set(lake.list(PARTS))
            with subprocess.Popen([*command, "--partition-rows=3000"]) as driver:
                wait_until(lambda: driver.poll() is not None or set(lake.list(PARTS)) - written)  # noqa: B023
                assert driver.poll() is None
                os.kill(driver.pid if victim == "driver" else cluster.nodes[0], signal.SIGKILL)
        assert driver.returncode == 0
    assert report("--data", data) == report("--data", tmp_path / "node")
    assert report("--data", data)["totals"]["model_calls"] > 5000
    assert lake.list(INCOMING) == []


@needs_ray
def test_local_starts_ray_here(tmp_path):
    (tmp_path / "a.pb").write_bytes(traces(attempt("a", "pass")))
    cli("import", tmp_path / "a.pb", "--lake", tmp_path / "lake")
    said = output(
        *OTEL_CPT, "settle", "--lake", tmp_path / "lake", "--ray", "local", "--data", tmp_path / "store"
    )
    assert said == "Settled 2 observations from 1 file.\n"
    assert report("--data", tmp_path / "store") == report(tmp_path / "a.pb")


def test_the_lake_holds_no_content_and_a_receiver_shows_no_figures(tmp_path):
    lake = Lake(str(tmp_path))
    with running(None, lake=lake) as server:
        body = traces(
            [chat(attributes={"gen_ai.input.messages": "a secret", "cpt.task.id": "jo@example.com"})]
        )
        assert post(server.http, body).status == 200
        assert [request(server.http, "GET", path).status for path in ("/", "/readyz", "/metrics")] == [
            404,
            200,
            200,
        ]
    stored = lake.read_observations(lake.list(INCOMING))
    text = repr((stored.table.to_pylist(), stored.shapes))
    assert ("email-" in text, "secret" in text, "example.com" in text) == (True, False, False)


def test_what_cannot_be_stored_is_refused_as_retryable(tmp_path):
    lake, body = Lake(str(tmp_path / "lake")), traces(attempt("a"))
    with running(None, lake=lake) as server:
        (tmp_path / "lake").write_text("in the way")
        refusal = post(server.http, body)
        assert (refusal.status, b"cannot be written" in refusal.body) == (503, True)
        (tmp_path / "lake").unlink()
        wait_until(lambda: post(server.http, body).status == 200)
    assert [file.rows for file in lake.list(INCOMING)] == [2]


def test_an_import_with_a_bad_file_stores_nothing(tmp_path):
    (tmp_path / "a.pb").write_bytes(body := traces(attempt("a")))
    (tmp_path / "b.pb").write_bytes(body[:-9])
    assert cli("import", tmp_path / "a.pb", tmp_path / "b.pb", "--lake", tmp_path / "lake").code == 1
    assert Lake(str(tmp_path / "lake")).list(INCOMING) == []


def one_message(result):
    assert result.err.count("\n") == 1, result.err
    return result.code, result.err


@pytest.mark.parametrize(
    ("lake", "unset", "code", "message"),
    [
        (
            "s3://costs/a?endpoint_override={s3}&region=us-west-1",
            ["AWS_ACCESS_KEY_ID"],
            1,
            "credentials are missing",
        ),
        ("s3://costs/a?endpoint_override=http://{closed}", [], 1, "endpoint is unreachable"),
        ("s3://key:hunter2@costs/a", [], 2, "takes no credentials"),
        ("gs://costs", [], 2, "a folder, or s3://"),
    ],
)
def test_a_lake_that_cannot_be_used(s3, monkeypatch, lake, unset, code, message):
    for name in unset:
        monkeypatch.delenv(name)
    found, said = one_message(
        cli("import", os.devnull, "--lake", lake.format(s3=s3, closed=free_addresses(1)[0]))
    )
    assert (found, message in said, "hunter2" in said) == (code, True, False), said


@needs_ray
def test_an_unreachable_cluster(tmp_path):
    (closed,) = free_addresses(1)
    code, said = one_message(cli("settle", "--lake", tmp_path, "--ray", closed, "--data", tmp_path / "store"))
    assert (code, f"Ray at {closed} cannot be reached" in said) == (1, True)


def test_only_settling_needs_the_extra(tmp_path):
    (tmp_path / "a.pb").write_bytes(traces(attempt("a")))
    assert without("ray", "import", tmp_path / "a.pb", "--lake", tmp_path).returncode == 0
    result = without("ray", "settle", "--lake", tmp_path, "--data", tmp_path / "store")
    assert (result.returncode, result.stderr.count("\n"), "'.[cluster]'" in result.stderr) == (2, 1, True)
