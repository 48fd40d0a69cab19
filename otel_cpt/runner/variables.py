"""The environment that makes a command, in any language, send all its telemetry to one receiver."""

from collections.abc import Mapping

from otel_cpt.sdk import environment

_DROPPED = ("OTEL_EXPORTER_OTLP_", "OTEL_TRACES_SAMPLER", "OTEL_SDK_DISABLED", "OTEL_CONFIG_FILE")
"""These would send telemetry elsewhere, thin it out, or hand us a vendor's key."""
_SET = {
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    "OTEL_TRACES_EXPORTER": "otlp",
    "OTEL_METRICS_EXPORTER": "otlp",
    "OTEL_LOGS_EXPORTER": "otlp",
    "OTEL_TRACES_SAMPLER": "always_on",
    "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
}
_DEFAULTS = {
    # Short delays, so that a command that is killed or never flushes loses little.
    "OTEL_BSP_SCHEDULE_DELAY": "500",
    "OTEL_BLRP_SCHEDULE_DELAY": "500",
    "OTEL_LOGS_EXPORT_INTERVAL": "500",
    "OTEL_METRIC_EXPORT_INTERVAL": "5000",
    "OTEL_BSP_MAX_QUEUE_SIZE": str(environment.QUEUE_SIZE),
    "OTEL_BLRP_MAX_QUEUE_SIZE": str(environment.QUEUE_SIZE),
    # A long conversation fills the usual 128 attributes before the usage is written.
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "8192",
}


def exporting_to(endpoint: str, inherited: Mapping[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in inherited.items() if not name.startswith(_DROPPED)}
    return {
        **_DEFAULTS,
        **kept,
        **_SET,
        "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
        environment.RUN_ENDPOINT: endpoint,
        **loopback_unproxied(inherited),
    }


def loopback_unproxied(inherited: Mapping[str, str]) -> dict[str, str]:
    """HTTP and gRPC clients send even loopback requests to a proxy, unless told not to."""
    hosts = inherited.get("no_proxy") or inherited.get("NO_PROXY")
    hosts = hosts if hosts == "*" else ",".join(filter(None, (hosts, "127.0.0.1")))
    return {"no_proxy": hosts, "NO_PROXY": hosts}
