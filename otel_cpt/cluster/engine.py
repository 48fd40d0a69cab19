"""Ray: reaching it, running functions on it, and its shuffle. It retries what a lost worker held."""

import importlib.util
import logging
import os
import secrets
import site
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa

from otel_cpt.arrays import mix, values_of
from otel_cpt.errors import Error, StoreError, UsageError

Ref = Any
"""A value that is, or will be, somewhere on the cluster."""

_MOST_PARTITIONS = 4096
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


def require_ray() -> None:
    if importlib.util.find_spec("ray") is None:
        raise UsageError("this needs Ray, from the extra `cluster`: in a clone, run pip install '.[cluster]'")


@contextmanager
def connected(address: str) -> Iterator[None]:
    """`local` starts Ray here, and stops it afterwards. A connection that the process has is kept."""
    require_ray()
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with ExitStack() as stack:
        if address == "local":
            stack.enter_context(_private_environment())
        import ray

        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            try:
                if address == "local":
                    ray.init("local", include_dashboard=False, **_QUIET)
                else:
                    ray.init(_answering(address), **_QUIET)
            except (OSError, RuntimeError, ValueError, ImportError, ray.exceptions.RayError) as error:
                raise StoreError(f"Ray at {address} cannot be reached: {error}") from error
        try:
            yield
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), Error):
                raise cause from error
            raise StoreError(f"Ray failed; nothing is lost, so run `settle` again: {error}") from error


@contextmanager
def _private_environment() -> Iterator[None]:
    """Ray on loopback, behind a token. Even with usage reporting off, it asks cloud metadata services where
    it runs, unless it finds a cluster's description in the home folder; so it gets a home with one."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="otel-cpt-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        Path(home, ".aws").symlink_to(Path.home() / ".aws")
        os.environ.update(
            HOME=home,
            PYTHONUSERBASE=site.getuserbase(),
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
            RAY_USAGE_STATS_REPORT_URL="",
            RAY_AUTH_MODE="token",
            RAY_AUTH_TOKEN=_token(),
        )
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)


@cache
def _token() -> str:
    """Ray reads it once in a process."""
    return secrets.token_hex(32)


def _answering(address: str) -> str:
    """Left to itself, Ray would go on trying for many minutes."""
    if address != "auto":
        parts = urlsplit(address if "://" in address else f"//{address}")
        try:
            host, port = parts.hostname, parts.port
        except ValueError:
            host = port = None
        if not host or not port:
            raise UsageError(f"--ray is local, auto or HOST:PORT, not {address!r}")
        socket.create_connection((host, port), timeout=5).close()
    return address


def start(function: Callable[..., object], *arguments: object, returns: int = 1) -> Ref:
    """A list of `returns` refs, if more than one. Refs among the arguments arrive as their values."""
    return _remote(function, returns).remote(*arguments)


@cache
def _remote(function: Callable[..., object], returns: int) -> Any:
    import ray

    return ray.remote(num_returns=returns)(function)


def share(value: object) -> Ref:
    import ray

    return ray.put(value)


def results(refs: Sequence[Ref]) -> list[Any]:
    import ray

    # Ray prints news of lost nodes, which must not end up in a command's JSON.
    with redirect_stdout(sys.stderr):
        return list(ray.get(list(refs)))


def shuffle(tables: Sequence[Ref], key: str, partitions: int) -> list[Sequence[Ref]]:
    """The pieces of each partition. Rows with one key meet in one."""
    if partitions < 2:
        return [tables] * partitions
    partitions = min(partitions, _MOST_PARTITIONS)
    return list(
        zip(*(start(_split, table, key, partitions, returns=partitions) for table in tables), strict=True)
    )


def _split(table: pa.Table, key: str, partitions: int) -> list[pa.Table]:
    partition = (mix(values_of(table[key])) % partitions).astype(np.uint16)
    order, ends = np.argsort(partition, kind="stable"), np.bincount(partition, minlength=partitions).cumsum()
    return [table.take(rows) for rows in np.split(order, ends[:-1])]
