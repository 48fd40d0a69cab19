"""The chart with a lake: receivers, a Ray cluster or job, and `settle` beside the store."""

import yaml

from otel_cpt.cluster.lake import INCOMING, Lake
from tests.deploy.programs import SEND_TOKEN, TOKENS, output, program, run, status, tasks
from tests.deploy.test_deployments import CHART, Machine

VALUES = ("--values", CHART / "values-lake.yaml")


def rendered(*options):
    documents = yaml.safe_load_all(output(program("helm"), "template", "costs", CHART, *VALUES, *options))
    return {
        (each["kind"], each["metadata"]["name"].removeprefix("costs-otel-cpt")): each["spec"]
        for each in documents
        if "spec" in each
    }


def test_it_lints_and_refuses_a_folder_that_pods_would_not_share():
    output(program("helm"), "lint", "--strict", CHART, *VALUES)
    output(program("helm"), "lint", "--strict", CHART, *VALUES, "--set=lake.job=rebuild")
    assert "url" in run(program("helm"), "template", CHART, "--set=lake.url=/lake").stderr


def test_the_driver_is_beside_the_store_and_ray_reports_nothing():
    chart = rendered()
    server, settle = chart["StatefulSet", ""]["template"]["spec"]["containers"]
    url = "s3://example-costs/otel-cpt?region=eu-west-1"
    assert server["args"][-4:] == ["--data", "/var/lib/otel-cpt/store", "--lake", url]
    assert settle["command"][-3:] == ["costs-otel-cpt-ray-head-svc:6379", url, "60"]
    assert server["volumeMounts"][0] == settle["volumeMounts"][0]
    ray = chart["RayCluster", "-ray"]
    assert ray["headGroupSpec"]["rayStartParams"]["include-dashboard"] == "false"
    groups = [ray["headGroupSpec"], *ray["workerGroupSpecs"]]
    for container in (settle, *(group["template"]["spec"]["containers"][0] for group in groups)):
        env = {each["name"]: each["value"] for each in container["env"]}
        assert (env["RAY_USAGE_STATS_ENABLED"], env["RAY_AUTH_MODE"]) == ("0", "token")
        assert env["RAY_USAGE_STATS_REPORT_URL"] == ""


def test_a_job_takes_the_stores_volume_from_the_server():
    chart = rendered("--set=lake.job=rebuild --ray auto")
    job = chart["RayJob", "-ray"]
    assert (job["entrypoint"], chart["StatefulSet", ""]["replicas"]) == ("otel-cpt rebuild --ray auto", 0)
    head = job["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]
    assert {"name": "data", "persistentVolumeClaim": {"claimName": "data-costs-otel-cpt-0"}} in head[
        "volumes"
    ]
    assert ("RayCluster", "-ray") not in chart


def test_a_receivers_command_writes_to_the_lake(tmp_path):
    chart, machine = rendered(), Machine(tmp_path)
    pod = chart["Deployment", "-receivers"]["template"]
    assert (
        chart["Service", "-receivers"]["selector"]
        == pod["metadata"]["labels"]
        != chart["Service", ""]["selector"]
    )
    (container,) = pod["spec"]["containers"]
    with machine.serve([*container["args"][:-1], str(tmp_path / "lake")], TOKENS):
        assert status(f"http://{machine.http}/v1/traces", tasks(range(2)), token=SEND_TOKEN) == 200
    assert [file.rows for file in Lake(str(tmp_path / "lake")).list(INCOMING)] == [6]
