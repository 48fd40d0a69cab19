"""The `[publish]` section of otel-cpt.toml."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, HttpUrl, model_validator

from otel_cpt.settings import Section


class PublishSettings(Section):
    snapshot: bool = True
    snapshot_dir: Path | None = None
    """Where dashboard.duckdb goes; the store's directory unless given."""
    snapshot_readers: Literal["owner", "group", "everyone"] = "owner"
    snapshot_interval_s: float = Field(10, gt=0)
    cpu_share: float = Field(0.03, gt=0, le=1)
    """The share of one core that the snapshot may use over time. The metrics get a third as much."""
    window_hours: tuple[Annotated[int, Field(ge=1, le=24 * 366)], ...] = Field((1, 24), max_length=5)
    """The trailing windows that the metrics cover."""
    max_strata: int = Field(100, ge=1, le=10_000)
    """The metrics cover this many combinations of task type, config and environment: the costliest."""
    otlp_endpoint: HttpUrl | None = None
    """A Collector to push the metrics to. Headers and certificates come from OTEL_EXPORTER_OTLP_*."""
    otlp_protocol: Literal["http/protobuf", "grpc"] = "http/protobuf"
    otlp_interval_s: float = Field(60, gt=0)

    @model_validator(mode="after")
    def _store_stays_private(self) -> Self:
        if self.snapshot_readers != "owner" and self.snapshot_dir is None:
            raise ValueError(
                "snapshot_readers needs a snapshot_dir, because the store's directory is private"
            )
        return self
