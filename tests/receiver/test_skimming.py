"""Long attributes lose their value early, unless something reads it."""

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from otel_cpt.receiver.skimming import skimmed
from otel_cpt.store import temporary_ledger
from tests.support import attempt, chat, rows, send, traces

KEYS = st.sampled_from(["read", "unread", "é", "k" * 127, "k" * 128])


@given(st.lists(st.tuples(KEYS, st.sampled_from([0, 200, 300, 20_000]), st.booleans())), st.integers(0, 2))
def test_every_key_stays_and_so_does_every_value_that_is_read(pairs, skipped):
    sent = []
    for key, size, key_first in pairs:
        fields = [KeyValue(key=key), KeyValue(value=AnyValue(string_value="v" * size))]
        sent.append(b"".join(field.SerializeToString() for field in fields[:: 1 if key_first else -1]))
    found = skimmed(pa.array(sent, pa.binary())[skipped:], "read".__eq__).to_pylist()
    for (key, size, key_first), encoded in zip(pairs[skipped:], found, strict=True):
        pair = KeyValue.FromString(encoded)
        assert pair.key == key
        if key == "read":
            assert len(pair.value.string_value) == size
        elif key_first and size > 256 and len(key) < 128:
            assert not pair.HasField("value")


def test_a_long_label_is_kept_and_a_long_prompt_is_counted():
    root, _ = attempt("t" * 1000, "pass")
    calls = [
        chat(root, {"gen_ai.input.messages": letter * 5000}, at=2 * at) for at, letter in enumerate("ab")
    ]
    with temporary_ledger() as ledger:
        send(ledger, traces=traces([*calls, root]))
        assert rows(ledger, "SELECT task_id, cost_usd FROM attempts") == [("t" * 1000, 0.06)]
        assert rows(ledger, "SELECT sum(seen) FROM attribute_keys WHERE key LIKE '%.messages'") == [(2,)]
