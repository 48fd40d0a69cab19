"""Writes tests/data/stores/version-N.tar.xz, a small store that every later version must open.

python -m tests.operations.stored_versions

Run it for each new schema version. The archive of a version that was released never changes.
"""

import tarfile
import tempfile
from pathlib import Path

from otel_cpt.receiver.decode import decode
from otel_cpt.store import migrations, open_ledger
from tests.support import DATA, attempt, chat, cli, log, logs, metrics, point, traces

FOLDER = DATA / "stores"


def tokens(value, at):
    measured = point("gen_ai.client.token.usage", value, at, {"gen_ai.token.type": "input"}, count=1)
    return metrics([measured], {"service.name": "meter"})


def write(folder):
    """A store, and beside it the files that went into it."""
    usage = {"gen_ai.request.model": "claude-sonnet-5", "gen_ai.usage.input_tokens": 5000}
    spans = [*attempt("retried", "fail"), *attempt("retried", "pass", at=60), *attempt("open"), chat()]
    sent = {
        "traces.pb": traces(spans, {"cpt.run.id": "r1", "cpt.dim.team": "search"}),
        "logs.pb": logs([log(usage)], {"service.name": "logger"}),
        "metrics.pb": tokens(1000, 60),
        "table.csv": b"task_id,started_at,outcome,cost_usd\nimported,2026-12-10,pass,0.5\n",
    }
    for name, content in sent.items():
        (folder / name).write_bytes(content)
    for command in (("import", *(folder / name for name in sent)), ("drift",)):
        assert cli(*command, "--data", folder / "store").code == 0
    # Acknowledged and not yet derived, as after a crash.
    with open_ledger(folder / "store") as store:
        store.inbox.put([decode("traces", [traces(attempt("waiting", "pass"))], store.rules()).observations])


def main():
    FOLDER.mkdir(exist_ok=True)
    archive = FOLDER / f"version-{max(migrations.scripts())}.tar.xz"
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive, "w:xz") as tar:
        write(Path(folder))
        tar.add(
            folder,
            ".",
            filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False),
        )
    print(f"{archive.name}: {archive.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
