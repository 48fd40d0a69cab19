"""`otel-cpt serve` as a process of its own, and numbered traffic for it."""

import json
import re
import subprocess
import sys
import time
from functools import cache

from tests.support import attempt, cli, traces

_MARK = b"########"


class Serve:
    def __init__(self, data, settings="", *arguments, **options):
        """Starts it; `ready` waits for it. Its files are beside `data`."""
        self.data, self._log = data, data.parent / f"{data.name}.log"
        (file := data.parent / f"{data.name}.toml").write_text(settings)
        command = [sys.executable, "-m", "otel_cpt", "serve", "--data", data, "--settings", file]
        command += ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0", *arguments]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def ready(self):
        line = self.process.stdout.readline()
        assert line.startswith("otel-cpt is ready"), self.log()
        self.grpc, self.http = re.findall(r"=(\S+)", line)
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(120)

    def log(self):
        return self._log.read_text()

    def events(self):
        return [json.loads(line) for line in self.log().splitlines()]


def sql(data, query):
    return [tuple(row.values()) for row in cli("sql", query, "--data", data, "--format", "json").json()]


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def numbered(number, tasks=20, padding=0):
    """Request `number`: the two calls of each of its run's tasks, and the root spans of the run before."""
    calls, roots = _template(tasks, padding)
    return calls.replace(_MARK, b"%08d" % number) + roots.replace(_MARK, b"%08d" % (number - 1)) * (
        number > 0
    )


@cache
def _template(tasks, padding):
    spans = [attempt(f"t{task}", "pass", {"padding": "x" * padding}, calls=2) for task in range(tasks)]
    for task, trace in enumerate(spans):
        for place, span in enumerate(trace):
            span.trace_id, span.span_id = _MARK + b"%08d" % task, b"%08d" % place
            span.parent_span_id = b"00000000" * (place > 0)
    resource = {"cpt.run.id": _MARK.decode()}
    calls = [call for trace in spans for call in trace[1:]]
    return traces(calls, resource), traces([trace[0] for trace in spans], resource)


def calls_by_request(data):
    """How many calls the ledger has of each numbered request."""
    found = sql(data, "SELECT left(trace_id, 16), count(*) FROM lines GROUP BY 1")
    return {int(bytes.fromhex(mark)): count for mark, count in found}
