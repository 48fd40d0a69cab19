"""Tables and observations as bytes, for the inbox and for commands that talk to `serve`."""

import json
from collections import Counter

import pyarrow as pa

from otel_cpt.observations import Observations

_OPTIONS = pa.ipc.IpcWriteOptions(use_threads=False)


def pack_table(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=_OPTIONS) as writer:
        writer.write_table(table)
    return sink.getvalue()


def unpack_table(packed: bytes) -> pa.Table:
    return pa.ipc.open_stream(packed).read_all()


def pack(observations: Observations) -> pa.Buffer:
    shapes = "\n".join(f"{shape} {description}" for shape, description in observations.shapes.items())
    metadata = {"shapes": shapes, "unkept_keys": json.dumps(observations.unkept_keys)}
    return pack_table(observations.table.replace_schema_metadata(metadata))


def unpack(packed: bytes) -> Observations:
    table = unpack_table(packed)
    lines = (line.partition(" ") for line in table.schema.metadata[b"shapes"].decode().splitlines())
    shapes = {int(shape): description for shape, _, description in lines}
    keys = Counter(json.loads(table.schema.metadata[b"unkept_keys"]))
    return Observations(table.replace_schema_metadata(None), shapes, keys)
