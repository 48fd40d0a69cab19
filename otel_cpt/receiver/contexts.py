"""Resources and scopes. They repeat from request to request, so each is read once."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope

from otel_cpt import observations as obs
from otel_cpt.errors import InputError
from otel_cpt.receiver import limits
from otel_cpt.receiver.allowlist import MAX_TEXT_BYTES, AllowList, Keep, countable_name, without_addresses
from otel_cpt.receiver.wire import message_class


@dataclass(frozen=True)
class Context:
    """What a group of records shares."""

    fixed: tuple[tuple[str, str], ...]
    texts: tuple[tuple[str, str], ...] = ()
    identity: int = 0
    """A hash of the whole resource, which tells two processes' metrics apart."""
    unkept: tuple[str, ...] = ()
    too_long: bool = False

    @cached_property
    def size(self) -> int:
        """The bytes of the labels that each record takes from it."""
        return sum(len((key + text).encode()) for key, text in (*self.fixed, *self.texts))


def read_context(allowed: AllowList, resource: bytes, scope: bytes) -> Context:
    read = _read if len(resource) + len(scope) <= 8192 else _read.__wrapped__
    return read(allowed, resource, scope)


@lru_cache(maxsize=4096)
def _read(allowed: AllowList, resource: bytes, scope: bytes) -> Context:
    try:
        encoded = message_class("Resource").FromString(resource).attributes
        limits.RESOURCE_ATTRIBUTES.check(len(encoded))
        pairs = list(map(message_class("Attribute").FromString, encoded))
        library = InstrumentationScope.FromString(scope)
    except DecodeError as error:
        raise InputError(f"a resource or scope is damaged: {error}") from error
    fixed = {obs.SCOPE_NAME: library.name[:256], obs.SCOPE_VERSION: library.version[:64]}
    texts: dict[str, str] = {}
    keys = [pair.key.decode(errors="replace") for pair in pairs]
    for key, pair in zip(keys, pairs, strict=True):
        kind, keep = pair.value.WhichOneof("value"), allowed.keep(key, False)
        if keep and allowed.is_label(key) and kind not in (None, "arrayValue", "kvlistValue"):
            value = getattr(pair.value, kind)
            text = (
                value.decode(errors="replace")
                if kind == "stringValue"
                else str(value).lower().removesuffix(".0")
            )
            (fixed if keep == Keep.FIXED else texts)[obs.RESOURCE + key] = text
    identity = b"".join(sorted(pair.SerializeToString() for pair in pairs))
    too_long = any(len(text.encode()) > MAX_TEXT_BYTES for text in (*fixed.values(), *texts.values()))
    return Context(
        fixed=() if too_long else _stored(fixed),
        texts=() if too_long else _stored(texts),
        identity=int.from_bytes(hashlib.blake2b(identity, digest_size=8).digest()),
        unkept=tuple(name for key in keys if not allowed.is_label(key) and (name := countable_name(key))),
        too_long=too_long,
    )


def _stored(values: dict[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((key, without_addresses(text)) for key, text in values.items() if text))
