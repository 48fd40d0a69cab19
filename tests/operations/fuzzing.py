"""Seeded fuzzing of the decoders, the importers and what derives from them.

python -m tests.operations.fuzzing FIRST_SEED CPU_SECONDS
"""

import copy
import gzip
import io
import itertools
import json
import random
import sys
import time
import traceback
import warnings
import zipfile
from functools import cache

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.traffic import REQUESTS, Traffic
from otel_cpt.errors import InputError, UsageError
from otel_cpt.importers import import_files
from otel_cpt.receiver.allowlist import AllowList
from otel_cpt.receiver.decode import decode
from otel_cpt.store import temporary_ledger
from tests.support import DATA

NUMBERS = [0, 1, -1, 2**31, 2**53 + 1, 2**63 - 1, 2**63, -(2**63), 2**64 - 1, 10**30, 0.5, 1e308, -1e-320]
TEXTS = [
    *(
        "",
        " ",
        "pass",
        "NaN",
        "inf",
        "-1",
        "1e999",
        "9" * 400,
        "0x10",
        "١٢",
        "²",
        "\0",
        "\ud800",
        "a@b.co",
        "é" * 600,
    ),
    *(
        "{}",
        "[",
        '"',
        "'",
        "%s",
        "\r",
        "0001-01-01",
        "9999-12-31T23:59:59-23:59",
        "2026-02-30",
        "$1,2.3",
        "1:2:3",
    ),
]
VALUES = [*NUMBERS, *TEXTS, float("nan"), float("inf"), None, True, [], {}, [[]], [None], {"": {}}, [{}]]
KEYS = [
    *(
        "cpt.task.id",
        "cpt.outcome",
        "cpt.attempt",
        "cpt.repeat",
        "cpt.role",
        "cpt.cost.amount",
        "cpt.dim.",
        "cpt.dim.a",
    ),
    *("cpt.review.minutes", "cpt.quality", "cpt.usage.requests", "cpt.attempt.opens", "cpt.attempt.whole"),
    *("gen_ai.usage.cost.amount", "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.total_tokens"),
    *(
        "gen_ai.request.model",
        "gen_ai.token.type",
        "otel.metric.name",
        "resource:cpt.task.id",
        "service.name",
    ),
]
ROW = {
    **{"task_id": "t", "config": "a", "run_id": "r", "repeat": 1, "attempt": 1, "outcome": "pass"},
    **{"started_at": "2026-12-01T09:00:00Z", "cost_usd": 0.5, "model": "gpt-4o", "input_tokens": 100},
    **{"output_tokens": 10, "cache_read_tokens": 5, "quality": 0.5, "review_minutes": 2, "dim.team": "x"},
}
TRAJECTORY = {
    "schema_version": "ATIF-v1.6",
    "session_id": "s",
    "agent": {"name": "a", "model_name": "openai/gpt-4o"},
    "steps": [{"step_id": 1, "timestamp": ROW["started_at"], "metrics": {"prompt_tokens": 9, "cost_usd": 1}}],
    "final_metrics": {"total_prompt_tokens": 9},
}


def damaged_bytes(chance, content):
    content = bytearray(content)
    for _ in range(chance.randint(1, 4)):
        at, size = chance.randrange(len(content) + 1), chance.choice([1, 1, 2, 8, 200])
        other = chance.randrange(len(content) + 1)
        content[at : at + size] = chance.choice([b"", chance.randbytes(size), content[other : other + size]])
    return bytes(content)


def damaged_document(chance, document):
    def places(node):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])

    document = copy.deepcopy(document)
    found = list(places(document))
    for node, key in chance.sample(found, min(len(found), chance.choice([1, 1, 3, 10]))):
        if isinstance(node, dict) and chance.random() < 0.2:
            node.pop(key)
        else:
            node[key] = copy.deepcopy(chance.choice(NUMBERS if chance.random() < 0.3 else VALUES))
    return document


def damaged_request(chance, signal, body):
    """Still valid protobuf, so that it reaches derivation."""

    def fields(message):
        for field, value in message.ListFields():
            if not field.message_type:
                yield message, field, value
            else:
                for inner in value if field.is_repeated else [value]:
                    yield from fields(inner)

    request = REQUESTS[signal].FromString(body)
    found = list(fields(request))
    ids = [value for _, field, value in found if field.type == field.TYPE_BYTES]
    for message, field, _ in (
        chance.choices(found, k=1 + len(found) // chance.choice([5, 50])) if found else ()
    ):
        if field.containing_oneof:
            field = chance.choice(field.containing_oneof.fields)
        texts = KEYS if field.name == "key" else TEXTS
        values = {field.TYPE_STRING: texts, field.TYPE_BYTES: [*ids, b"", b"\xff"]}.get(field.type, NUMBERS)
        try:
            setattr(message, field.name, chance.choice(values))
        except (TypeError, ValueError, AttributeError, OverflowError):
            message.ClearField(field.name)
    return request.SerializeToString()


@cache
def requests():
    files = sorted(DATA.glob("captures/*/[0-9]*.*.pb"))
    return [(file.name.split(".")[1], file.read_bytes()) for file in files if file.stat().st_size < 30_000]


def some_request(chance):
    """A signal, a body, and whether it is JSON."""
    signal, body = chance.choice(requests())
    way = chance.randrange(8)
    if way == 0:
        return signal, damaged_bytes(chance, body), False
    if way > 2:
        return signal, damaged_request(chance, signal, body), False
    body = Traffic(signal, [body], 0, 0, 0).as_json().bodies[0]
    if way == 1:
        return signal, damaged_bytes(chance, body), True
    return signal, json.dumps(damaged_document(chance, json.loads(body))).encode(), True


def lines(documents):
    return "\n".join(map(json.dumps, documents)).encode()


def some_table(chance):
    names = ["task_id", *chance.sample(list(ROW)[1:], chance.randint(1, len(ROW) - 1))]
    rows = damaged_document(chance, {f"t{n}": {name: ROW[name] for name in names} for n in range(4)})
    rows = [row for row in rows.values() if isinstance(row, dict)]
    if (way := chance.randrange(3)) == 0:
        return lines(rows)
    if way == 1:
        cells = [names, *([str(row.get(name, "")) for name in names] for row in rows)]
        return "\n".join(map(chance.choice(",;\t").join, cells)).encode(errors="replace")
    odd = [-1, 2**63 - 1, float("nan"), True, b"\xff", [1], None, "x"]
    columns = {
        name: pa.array([ROW[name] if chance.random() < 0.85 else chance.choice(odd)] * 2) for name in names
    }
    if "started_at" in names and chance.random() < 0.5:
        columns["started_at"] = pa.array(
            [chance.choice([0, -(2**60), 2**60])] * 2, pa.timestamp(chance.choice(["ms", "ns"]))
        )
    pq.write_table(pa.table(columns), sink := io.BytesIO())
    return sink.getvalue()


def some_inspect_archive(chance):
    if sys.version_info < (3, 14):
        from backports.zstd import zipfile as reading
    else:
        reading = zipfile
    with (
        reading.ZipFile(DATA / "logs" / "inspect.eval") as source,
        zipfile.ZipFile(sink := io.BytesIO(), "w") as target,
    ):
        for name in source.namelist():
            document = json.loads(source.read(name))
            target.writestr(
                zipfile.ZipInfo(name),
                json.dumps(damaged_document(chance, document) if chance.random() < 0.5 else document),
            )
    return sink.getvalue()


def some_file(chance):
    way = chance.randrange(10)
    if way < 4:
        content = some_table(chance)
    elif way == 4:
        content = some_inspect_archive(chance)
    elif way == 5:
        content = json.dumps(damaged_document(chance, TRAJECTORY)).encode()
    elif way == 6:
        content = json.dumps(
            damaged_document(chance, json.loads((DATA / "logs" / "promptfoo.json").read_text()))
        ).encode()
    elif way < 9:
        text = (DATA / "captures" / chance.choice(["claude-code", "codex-cli"]) / "stdout.jsonl").read_text()
        content = lines(damaged_document(chance, list(map(json.loads, text.splitlines()))))
    else:
        body = some_request(chance)[1]
        content = chance.choice([body, (len(body).to_bytes(4) + body) * 2])
    content = gzip.compress(content, mtime=0) if chance.random() < 0.1 else content
    return damaged_bytes(chance, content) if chance.random() < 0.2 else content


def run(seed, store):
    """Twenty requests and five files. Each is refused with a reason or derived; anything else raises."""
    chance, allowed, taken = random.Random(seed), AllowList(store.rules()), 0
    faults = len(store.underived)
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        for _ in range(20):
            signal, body, is_json = some_request(chance)
            try:
                store.inbox.put([decode(signal, [body], allowed, json=is_json).observations])
                taken += 1
            except InputError:
                continue
        for _ in range(5):
            (file := store.directory / "file").write_bytes(some_file(chance))
            try:
                taken += len(import_files(store, [file]))
            except (InputError, UsageError):
                continue
        ((wrong,),) = store.query(_WRONG).to_pydict().values()
    assert (len(store.underived), wrong) == (faults, 0)
    return taken


_WRONG = """SELECT (SELECT count(*) FROM lines
    WHERE least(cost_usd, fresh_input, cache_read, cache_write, reasoning, visible_output, requests) < 0)
  + (SELECT count(*) FROM attempts
    WHERE least(agent_cost_usd, cost_usd, model_calls) < 0 OR NOT isfinite(weight))"""


def main(first, seconds):
    """Prints each distinct finding once, with its seed."""
    seen, seeds = set(), itertools.count(first)
    while time.process_time() < seconds:
        with temporary_ledger() as store:
            for seed in itertools.islice(seeds, 10):
                try:
                    run(seed, store)
                except Exception as error:
                    ours = [f for f in traceback.extract_tb(error.__traceback__) if "otel_cpt" in f.filename]
                    place = "".join(traceback.format_list(ours[-2:]))
                    if place not in seen:
                        seen.add(place)
                        print(f"seed {seed}: {error!r:.200}\n{place}", flush=True)
    print(f"seeds {first} to {next(seeds) - 1}: {len(seen)} findings")
    return bool(seen)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), float(sys.argv[2])))
