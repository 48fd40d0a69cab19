"""The `[server]` section of otel-cpt.toml."""

import os
from pathlib import Path
from typing import Any, Literal, Self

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
    memory_mb: int = Field(384, ge=128)
    """For DuckDB, which spills to disk beyond it."""
    queue_mb: int = Field(128, ge=1)
    """How much may be received and not yet stored before senders are told to retry."""
    receive_timeout_s: float = Field(30, gt=0)
    """How long one request may take to arrive."""
    query_timeout_s: float = Field(60, gt=0)
    query_result_mb: int = Field(2048, ge=1)
    """These two bound each query that another process sends."""
    retention_days: int | None = Field(None, ge=1, le=10_000)
    """Observations older than this are dropped, and refused when they arrive."""
    log_format: Literal["auto", "json", "text"] = "auto"
    """`auto` is text on a terminal, else JSON."""

    @model_validator(mode="before")
    @classmethod
    def _with_environment(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # A secret that comes from a file often ends in a newline, which no header can carry.
        found = {
            name: os.environ.get(f"OTEL_CPT_{name.upper()}", "").strip()
            for name in ("send_token", "read_token")
        }
        return given | {name: token for name, token in found.items() if token}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("tls_cert and tls_key go together")
        if self.send_token and self.send_token == self.read_token:
            raise ValueError("send_token and read_token must differ, or every agent could read the ledger")
        return self
