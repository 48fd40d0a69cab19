"""Who may send and who may read."""

import hmac
import ipaddress
from dataclasses import dataclass
from functools import lru_cache
from typing import Self
from urllib.parse import urlsplit

from aiohttp import BasicAuth
from pydantic import SecretStr

from otel_cpt.errors import UsageError
from otel_cpt.server.settings import ServerSettings


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            parts = urlsplit(f"//{text}")
            if parts.port is not None and not parts.path:
                return cls(parts.hostname or "0.0.0.0", parts.port)
        except ValueError:
            pass
        raise UsageError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:4318")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@lru_cache
def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def require_tokens(settings: ServerSettings, grpc: Address, http: Address) -> None:
    """Other machines are let in only with a token."""
    for address, names in ((grpc, ["send_token"]), (http, ["send_token", "read_token"])):
        missing = [f"OTEL_CPT_{name.upper()}" for name in names if not getattr(settings, name)]
        if missing and not is_loopback(address.host):
            raise UsageError(
                f"{address} is open to other machines, so it needs a token: set {' and '.join(missing)}"
            )


def authorized(header: str | None, token: SecretStr | None) -> bool:
    """`Bearer TOKEN`, or Basic authentication with the token as its password."""
    if not token:
        return True
    scheme, _, given = (header or "").partition(" ")
    if scheme.lower() == "basic":
        try:
            given = BasicAuth.decode(header or "", "utf-8").password
        except ValueError:
            return False
    elif scheme.lower() != "bearer":
        return False
    return hmac.compare_digest(given.strip().encode(errors="replace"), token.get_secret_value().encode())


def from_another_site(host: str, origin: str | None, token: SecretStr | None) -> bool:
    """Whether a web page may have made the request, directly or by pointing its own name at loopback."""
    try:
        if origin is not None and urlsplit(origin).netloc != host:
            return True
        return not token and not is_loopback(urlsplit(f"//{host}").hostname)
    except ValueError:
        return True
