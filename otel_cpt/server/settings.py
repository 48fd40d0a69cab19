"""The `[server]` section of otel-cpt.toml."""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, model_validator

from otel_cpt.settings import Section


class ServerSettings(Section):
    grpc: str = "127.0.0.1:4317"
    http: str = "127.0.0.1:4318"
    send_token: SecretStr | None = None
    """Required of OTLP senders. $OTEL_CPT_SEND_TOKEN overrides it."""
    read_token: SecretStr | None = None
    """Required for the page, the API and /metrics. $OTEL_CPT_READ_TOKEN overrides it."""
    tls_cert: Path | None = None
    tls_key: Path | None = None
    memory_mb: int = Field(512, ge=128)
    """For DuckDB, which spills to disk beyond it."""
    queue_mb: int = Field(128, ge=1)
    """How much may be received and not yet stored before senders are told to retry."""

    @model_validator(mode="before")
    @classmethod
    def _with_environment(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        names = ("send_token", "read_token")
        return given | {
            name: token for name in names if (token := os.environ.get(f"OTEL_CPT_{name.upper()}"))
        }

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("tls_cert and tls_key go together")
        if self.send_token and self.send_token == self.read_token:
            raise ValueError("send_token and read_token must differ, or every agent could read the ledger")
        return self
