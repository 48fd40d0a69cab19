"""Resources and scopes. They repeat from request to request, so each is read once."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from otel_cpt import observations as obs
from otel_cpt.errors import InputError
from otel_cpt.receiver.allowlist import MAX_TEXT_BYTES, AllowList, Keep, without_addresses


@dataclass(frozen=True)
class Context:
    """What a group of records shares."""

    fixed: tuple[tuple[str, str], ...]
    texts: tuple[tuple[str, str], ...] = ()
    identity: int = 0
    """A hash of the whole resource, which tells two processes' metrics apart."""
    unkept: tuple[str, ...] = ()
    too_long: bool = False


def read_context(allowed: AllowList, resource: bytes, scope: bytes) -> Context:
    read = _read if len(resource) + len(scope) <= 8192 else _read.__wrapped__
    return read(allowed, resource, scope)


@lru_cache(maxsize=4096)
def _read(allowed: AllowList, resource: bytes, scope: bytes) -> Context:
    try:
        pairs, library = Resource.FromString(resource).attributes, InstrumentationScope.FromString(scope)
    except DecodeError as error:
        raise InputError(f"a resource or scope is damaged: {error}") from error
    fixed = {obs.SCOPE_NAME: library.name[:256], obs.SCOPE_VERSION: library.version[:64]}
    texts: dict[str, str] = {}
    for pair in pairs:
        kind, keep = pair.value.WhichOneof("value"), allowed.keep(pair.key, False)
        if (
            keep
            and allowed.is_label(pair.key)
            and kind not in (None, "array_value", "kvlist_value", "bytes_value")
        ):
            value = getattr(pair.value, kind or "")
            text = value if isinstance(value, str) else str(value).lower().removesuffix(".0")
            (fixed if keep == Keep.FIXED else texts)[obs.RESOURCE + pair.key] = text
    identity = b"".join(sorted(pair.SerializeToString() for pair in pairs))
    too_long = any(len(text.encode()) > MAX_TEXT_BYTES for text in (*fixed.values(), *texts.values()))
    return Context(
        fixed=() if too_long else _stored(fixed),
        texts=() if too_long else _stored(texts),
        identity=int.from_bytes(hashlib.blake2b(identity, digest_size=8).digest()),
        unkept=tuple(pair.key for pair in pairs if not allowed.is_label(pair.key)),
        too_long=too_long,
    )


def _stored(values: dict[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((key, without_addresses(text)) for key, text in values.items() if text))
