"""Each file in deploy/ is checked by its own tool, and its commands run with paths and addresses moved."""

import json
import re
import shlex
import sys
from importlib.metadata import version
from string import Template

import pytest
import yaml

from tests.deploy.programs import (
    READ_TOKEN,
    SEND_TOKEN,
    TOKENS,
    collector,
    free_addresses,
    output,
    program,
    run,
    serve,
    status,
    tasks,
    wait_for_tasks,
    wait_until,
)
from tests.support import ROOT, cli

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm" / "otel-cpt"
COMPOSE = DEPLOY / "compose" / "compose.yaml"
COMPOSE_SECRETS = TOKENS | {"GRAFANA_PASSWORD": "password"}
UNIT = DEPLOY / "systemd" / "otel-cpt.service"


class Machine:
    """Stands for a container or host: its paths are under a folder, and its two ports on loopback."""

    def __init__(self, root):
        self.root = root
        self.grpc, self.http = free_addresses(2)

    def move(self, text):
        text = re.sub(r"[\d.]+:(4317|4318)", lambda port: self.grpc if port[1] == "4317" else self.http, text)
        return re.sub(r"(?<![\w/])/(var/lib|etc|snapshot|queue)\b", rf"{self.root}/\1", text)

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def write(self, inside, text):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).write_text(self.move(text))

    def serve(self, arguments, env):
        return serve(map(self.move, arguments), {name: self.move(value) for name, value in env.items()})


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def image():
    """The Dockerfile's last instruction of each kind."""
    lines = re.sub(r"\\\n\s*", "", (DEPLOY / "Dockerfile").read_text()).splitlines()
    return dict(line.split(" ", 1) for line in lines if line[:1].isupper())


def assignments(text):
    return dict(word.split("=", 1) for word in shlex.split(text))


def compose_command(*arguments):
    return program("docker-compose"), "--env-file=/dev/null", "--file", COMPOSE, *arguments


def test_compose_needs_its_secrets_and_publishes_on_loopback_only():
    assert "set it in deploy/compose/.env" in run(*compose_command("config")).stderr
    project = json.loads(output(*compose_command("config", "--format=json"), env=COMPOSE_SECRETS))
    services = project["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", ())} == {"127.0.0.1"}
    mounted = [v["source"] for service in services for v in service["volumes"] if v["type"] == "bind"]
    assert [path for path in mounted if not (ROOT / path).exists()] == []
    scrape = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())["scrape_configs"][0]
    (secret,) = project["services"]["prometheus"]["secrets"]
    assert scrape["authorization"]["credentials_file"] == f"/run/secrets/{secret['source']}"


def test_the_image_and_the_collector_as_compose_runs_them(machine):
    services = json.loads(output(*compose_command("config", "--format=json"), env=COMPOSE_SECRETS))[
        "services"
    ]
    dockerfile, front = image(), Machine(machine.root)
    assert dockerfile["USER"] == services["collector"]["user"] == "10001:10001"
    assert json.loads(dockerfile["ENTRYPOINT"]) == ["otel-cpt"]
    env = assignments(dockerfile["ENV"]) | services["otel-cpt"]["environment"]
    for volume in ("/snapshot", "/queue"):
        machine.path(volume).mkdir()
    machine.write(env["OTEL_CPT_SETTINGS"], COMPOSE.with_name("otel-cpt.toml").read_text())
    front.write("/etc/collector.yaml", COMPOSE.with_name("collector.yaml").read_text())
    health_check = [
        sys.executable,
        *map(machine.move, json.loads(dockerfile["HEALTHCHECK"].split("CMD")[1])[1:]),
    ]

    with (
        machine.serve(json.loads(dockerfile["CMD"]), env) as server,
        collector(
            front.path("/etc/collector.yaml"),
            services["collector"]["environment"],
            f"exporters::otlp_http/cpt::endpoint=http://{machine.http}",
            "exporters::otlp_http/cpt::headers::Host=otel-cpt:4318",
        ),
    ):
        assert run(*health_check).returncode == 0
        assert status(f"http://{front.http}/v1/traces", tasks(range(4))) == 200
        wait_for_tasks(machine.path(env["OTEL_CPT_DATA"]), 4)
        scrape = {"url": f"http://{machine.http}/metrics", "headers": {"Host": "otel-cpt:4318"}}
        assert (status(**scrape), status(**scrape, token=READ_TOKEN)) == (401, 200)
        snapshot = machine.path("/snapshot/dashboard.duckdb")
        wait_until(snapshot.exists)
        assert snapshot.stat().st_mode & 0o004
        server.stop()
    assert run(*health_check).returncode == 1


def rendered(*options):
    documents = yaml.safe_load_all(output(program("helm"), "template", "costs", CHART, *options))
    return {document["kind"]: document for document in documents}


def test_the_chart_lints_and_refuses_a_typo():
    output(program("helm"), "lint", "--strict", CHART)
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version("otel-cpt")
    assert "sise" in run(program("helm"), "template", CHART, "--set=persistence.sise=1Gi").stderr


def test_the_charts_parts_refer_to_each_other():
    chart = rendered()
    workload = chart["StatefulSet"]["spec"]
    pod = workload["template"]["spec"]
    (container,) = pod["containers"]
    assert chart["Service"]["spec"]["selector"].items() <= workload["template"]["metadata"]["labels"].items()
    assert [p["targetPort"] for p in chart["Service"]["spec"]["ports"]] == [
        p["name"] for p in container["ports"]
    ]
    volumes = [*pod["volumes"], *(claim["metadata"] for claim in workload["volumeClaimTemplates"])]
    assert {mount["name"] for mount in container["volumeMounts"]} == {volume["name"] for volume in volumes}
    assert container["resources"]["limits"].keys() == {"cpu", "memory"}
    assert container["readinessProbe"]["httpGet"]["scheme"] == "HTTP"


def test_the_charts_pod_answers_its_probes_over_tls(machine, certificate, tmp_path):
    values = tmp_path / "values.yaml"
    values.write_text(
        "{tlsSecretName: tls, config: {labels: {task_type: [queue]}, server: {memory_mb: 256}}}"
    )
    chart = rendered("--values", values)
    (container,) = chart["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    for name, text in chart["ConfigMap"]["data"].items():
        machine.write(f"{mounts['config']}/{name}", text)
    machine.path(mounts["tls"]).symlink_to((ROOT / certificate[0]).parent)
    env = {variable["name"]: variable["value"] for variable in container["env"]}

    with machine.serve(container["args"], env | TOKENS) as server:
        for name in ("startupProbe", "livenessProbe", "readinessProbe"):
            probe = container[name]["httpGet"]
            url = f"{probe['scheme'].lower()}://{machine.http}{probe['path']}"
            assert status(url, ca=certificate[0], headers={"Host": "pod.example:4318"}) == 200
        body = tasks(range(2), {"queue": "billing"})
        assert status(f"https://{machine.http}/v1/traces", body, token=SEND_TOKEN, ca=certificate[0]) == 200
        report = cli("report", "--data", machine.path(env["OTEL_CPT_DATA"]), "--format", "json").json()
        assert [group["task_type"] for group in report["groups"]] == ["billing"]
        server.stop()


def test_systemd_accepts_the_unit(tmp_path):
    # `verify` insists that the program is installed.
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/otel-cpt/bin/otel-cpt", sys.executable))
    result = run(program("systemd-analyze"), "verify", "--recursive-errors=no", unit)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_units_command_serves_and_stops_cleanly(machine):
    settings = dict(re.findall(r"^(\w+)=(.*)", UNIT.read_text(), re.MULTILINE))
    env = assignments(settings["Environment"])
    machine.path(env["OTEL_CPT_DATA"]).mkdir(0o700, parents=True)
    with machine.serve(shlex.split(Template(settings["ExecStart"]).substitute(env))[1:], env) as server:
        assert status(f"http://{machine.http}/v1/traces", tasks(range(2))) == 200
        server.stop()
    wait_for_tasks(machine.path(env["OTEL_CPT_DATA"]), 2)
