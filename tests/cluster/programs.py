"""SeaweedFS, Ray nodes and receivers, all on loopback. None of them reports usage or asks where it runs."""

import contextlib
import importlib.util
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pyarrow.fs
import pytest

from tests.deploy.programs import Process, free_addresses, program, serve, wait_until
from tests.support import ROOT

CREDENTIALS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "not-a-secret"}
NO_CLOUD = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_CONFIG_FILE": os.devnull,
}
LOOPBACK_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # A head would otherwise still report that reporting is off.
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "OPENBLAS_NUM_THREADS": "1",
}

needs_ray = pytest.mark.skipif(
    importlib.util.find_spec("ray") is None, reason="Ray is absent; it comes with the extra `cluster`"
)


@dataclass
class Cluster:
    pid: int
    address: str
    nodes: list[int]
    """The process id of each worker node. Its workers die with it."""


@contextlib.contextmanager
def ray_cluster(workers):
    # A short name, because Ray puts sockets in it.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        # Without this file Ray asks cloud metadata services, even with usage reporting off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        Path(home, "ray").mkdir()  # Ray notes its address here, not where the user's own cluster does.
        with subprocess.Popen(
            [sys.executable, "-m", "tests.cluster.nodes", home, str(workers)],
            cwd=ROOT,
            env=os.environ | LOOPBACK_RAY | NO_CLOUD | CREDENTIALS | {"HOME": home, "RAY_TMPDIR": home},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            ready = next((line for line in process.stdout if line.startswith("ready")), None)
            assert ready, "Ray did not start"
            try:
                yield Cluster(process.pid, *json.loads(ready.removeprefix("ready")))
            finally:
                process.communicate()


@contextlib.contextmanager
def seaweed(folder):
    """Yields the endpoint of an S3 server with the bucket `costs`, which needs CREDENTIALS."""
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    addresses = free_addresses(len(names))
    key, secret = CREDENTIALS.values()
    user = {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    with tempfile.TemporaryDirectory(prefix="weed") as sockets:
        options = f"""server -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3 -s3.port.iceberg=0
            -dir={folder} -s3.config={folder}/s3.json -master.volumeSizeLimitMB=64 -volume.max=32
            -volume.minFreeSpace=100MiB -filer.localSocket={sockets}/filer -s3.localSocket={sockets}/s3"""
        ports = [f"-{name}={address.split(':')[1]}" for name, address in zip(names, addresses, strict=True)]
        with Process([program("weed", "cluster"), *options.split(), *ports], NO_CLOUD, "S3 API Server"):
            endpoint = f"http://{addresses[0]}"
            wait_until(lambda: _has_bucket(endpoint, key, secret))
            yield endpoint


def _has_bucket(endpoint, key, secret):
    files = pyarrow.fs.S3FileSystem(
        access_key=key,
        secret_key=secret,
        endpoint_override=endpoint,
        region="us-east-1",
        allow_bucket_creation=True,
    )
    try:
        files.create_dir("costs")
        with files.open_output_stream("costs/ready") as stream:
            stream.write(b"ready")
    except OSError:
        return False
    return True


@contextlib.contextmanager
def receiver(lake):
    with serve(["serve", "--lake", lake, "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"], {}) as process:
        process.wait_for("http=")
        process.grpc, process.http = re.search(r"grpc=(\S+) http=(\S+)", process.log()).groups()
        yield process


def without(module, *arguments):
    """The command, in an installation that lacks a module."""
    code = f"import sys; sys.modules[{module!r}] = None; from otel_cpt.cli import main; sys.exit(main())"
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)
