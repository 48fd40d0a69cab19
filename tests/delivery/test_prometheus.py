"""The files in deploy/prometheus, with the real Prometheus and Alertmanager on loopback."""

import json
import re
import time
import urllib.parse
import urllib.request
from contextlib import ExitStack

import pytest
import yaml

from otel_cpt.alerting import outbox
from otel_cpt.alerting.hook_settings import Hook
from otel_cpt.config import Config
from otel_cpt.dashboards.catalogue import METRICS
from otel_cpt.server import running
from tests.deploy.programs import READ_TOKEN, Process, free_addresses, output, program, status, wait_until
from tests.support import ROOT, T0, attempt, traces

FILES = ROOT / "deploy" / "prometheus"
DASHBOARD = ROOT / "deploy" / "grafana" / "dashboards" / "otel-cpt.json"
TASK_TYPE = 'support {{ "x" }}'


def shipped(name):
    return yaml.safe_load((FILES / name).read_text())


def start_alertmanager(stack, directory, notify):
    config = shipped("alertmanager.yml")
    config["route"] |= {"group_wait": "0s", "group_interval": "200ms"}
    config["receivers"][0]["webhook_configs"] = [{"url": notify}]
    directory.mkdir()
    (directory / "config.yml").write_text(yaml.safe_dump(config))
    (address,) = free_addresses(1)
    flags = [
        f"--config.file={directory}/config.yml",
        f"--storage.path={directory}",
        "--cluster.listen-address=",
    ]
    command = [program("prometheus-alertmanager", "prometheus"), *flags, f"--web.listen-address={address}"]
    stack.enter_context(Process(command, {}, "Listening on"))
    return address


def start_prometheus(stack, directory, target, alertmanager):
    config = shipped("prometheus.yml")
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "200ms"}
    config["rule_files"] = [str(FILES / name) for name in config["rule_files"]]
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [alertmanager]}]
    (job,) = config["scrape_configs"]
    job |= {"static_configs": [{"targets": [target]}], "authorization": {"credentials": READ_TOKEN}}
    directory.mkdir()
    (directory / "config.yml").write_text(yaml.safe_dump(config))
    (address,) = free_addresses(1)
    flags = [f"--config.file={directory}/config.yml", f"--storage.tsdb.path={directory}/data"]
    command = [program("prometheus", "prometheus"), *flags, f"--web.listen-address={address}"]
    stack.enter_context(Process(command, {}, "Server is ready"))
    return address


def get(address, path, **query):
    with urllib.request.urlopen(
        f"http://{address}{path}?{urllib.parse.urlencode(query)}", timeout=60
    ) as reply:
        return json.load(reply)


def promql(address, expression):
    return [
        float(series["value"][1])
        for series in get(address, "/api/v1/query", query=expression)["data"]["result"]
    ]


def send_attempts(server, count, calls, hours_ago):
    """Spread evenly between two times. Two in three pass, and a call costs $0.03."""
    first, last = (time.time() - T0 - hours * 3600 for hours in hours_ago)
    spans = []
    for index in range(count):
        at, outcome = first + (last - first) * index / count, "pass" if index % 3 else "fail"
        spans += attempt(f"t{at}", outcome, {"cpt.task.type": TASK_TYPE}, calls=calls, at=at)
    assert status(f"http://{server.http}/v1/traces", traces(spans)) == 200


def test_a_regression_is_scraped_fires_stays_firing_and_resolves(tmp_path, receiver):
    """One Alertmanager hears from Prometheus's rule, and another straight from otel-cpt's hook."""

    def notified(route):
        sent = [request.json() for request in receiver.requests if request.path == f"/{route}"]
        return [alert for group in sent for alert in group["alerts"] if alert["labels"].get("kind") == "cpt"]

    def states():
        return [{alert["status"] for alert in notified(route)} for route in routes]

    def active(address):
        return get(address, "/api/v2/alerts", filter='kind="cpt"')

    routes = ("rule", "hook")
    with ExitStack() as stack:
        by_rule, by_hook = (
            start_alertmanager(stack, tmp_path / name, f"{receiver.url}/{name}") for name in routes
        )
        config = Config(
            server={"read_token": READ_TOKEN},
            alerts={"interval_s": 1},
            hooks=[{"type": "alertmanager", "url": f"http://{by_hook}"}],
            publish={"snapshot": False, "cpu_share": 1, "window_hours": [24]},
        )
        server = stack.enter_context(running(tmp_path / "data", config))
        prometheus = start_prometheus(stack, tmp_path / "prometheus", server.http, by_rule)

        send_attempts(server, 1200, calls=1, hours_ago=(72, 3))
        wait_until(lambda: promql(prometheus, "cpt_cost_per_solved_task_usd"))
        assert promql(prometheus, "cpt_cost_per_solved_task_usd") == [pytest.approx(0.045, rel=0.01)]
        assert not promql(prometheus, "ALERTS")

        send_attempts(server, 300, calls=2, hours_ago=(3, 1.5))
        wait_until(lambda: states() == [{"firing"}] * 2)
        ruled, hooked = (notified(route)[0] for route in routes)
        assert ruled["labels"] == hooked["labels"]
        assert ruled["labels"]["task_type"] == TASK_TYPE
        assert re.match(
            r"About \$\d+\.\d\d more a day\. Largest part: calls", ruled["annotations"]["description"]
        )
        assert "calls" in hooked["annotations"]["description"].lower()

        since = time.time()
        wait_until(lambda: promql(prometheus, f"timestamp(up) > {since + 2}"))
        assert states() == [{"firing"}] * 2
        assert len(active(by_rule)) == len(active(by_hook)) == 1

        send_attempts(server, 900, calls=1, hours_ago=(1.5, 0.3))
        wait_until(lambda: states() == [{"firing", "resolved"}] * 2)
        wait_until(lambda: active(by_rule) == active(by_hook) == [])

        for panel in json.loads(DASHBOARD.read_text())["panels"]:
            for expression in (target["expr"] for target in panel.get("targets", ()) if "expr" in target):
                assert promql(prometheus, expression.replace("$__rate_interval", "1m")), panel["title"]


def test_alertmanager_passes_on_the_test_message(tmp_path, receiver):
    with ExitStack() as stack:
        hook = Hook(
            type="alertmanager", url=f"http://{start_alertmanager(stack, tmp_path / 'am', receiver.url)}"
        )
        assert outbox.send_test([hook]) == {"alertmanager": None}
        wait_until(lambda: receiver.requests)
    assert receiver.accepted()[0]["commonAnnotations"]["summary"] == "Test message from otel-cpt"


def test_an_outage_is_no_recovery_and_a_new_instance_can_resolve(tmp_path):
    series = 'cpt_alert_firing{{alert_id="a1", kind="cpt", instance="{}"}}'
    firing = [
        {"labels": 'ALERTS{alertname="OtelCpt", alertstate="firing", alert_id="a1", kind="cpt"}', "value": 1}
    ]
    test = {
        "interval": "1m",
        "input_series": [
            {"series": series.format("old"), "values": "1 1 stale"},
            {"series": series.format("new"), "values": "_x40 1 0 0"},
        ],
        "promql_expr_test": [
            {"expr": "ALERTS", "eval_time": at, "exp_samples": expected}
            for at, expected in (("1m", firing), ("30m", firing), ("43m", []))
        ],
    }
    (tmp_path / "test.yml").write_text(
        yaml.safe_dump({"rule_files": [str(FILES / "rules.yml")], "tests": [test]})
    )
    assert "SUCCESS" in output(program("promtool", "prometheus"), "test", "rules", tmp_path / "test.yml")


def test_the_rules_and_the_manual_name_the_published_metrics():
    published = {metric.name.replace(".", "_") + "_total" * metric.counter for metric in METRICS}
    assert set(re.findall(r"\bcpt_\w+", (FILES / "rules.yml").read_text())) <= published
    assert set(re.findall(r"`(cpt_\w+)`", (ROOT / "docs" / "dashboards.md").read_text())) >= published
