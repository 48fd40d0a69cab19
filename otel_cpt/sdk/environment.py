"""Labels and settings that travel in environment variables. Nothing here loads OpenTelemetry."""

from collections.abc import Mapping
from urllib.parse import quote, unquote

RESOURCE = "OTEL_RESOURCE_ATTRIBUTES"
RUN_ENDPOINT = "OTEL_CPT_RUN_ENDPOINT"
"""The receiver of the enclosing `otel-cpt run`. The SDK exports there without being told to."""
PYTEST = "OTEL_CPT_PYTEST"
"""`1` turns the pytest plugin on."""
QUEUE_SIZE = 32_768
"""OpenTelemetry's 2,048 overflows in a parallel eval, and each dropped span is money lost."""


def parse_pairs(text: str) -> dict[str, str]:
    """Read `key=value,key=value`, the form of resource attributes and of W3C baggage."""
    pairs = (item.partition("=") for item in text.split(","))
    return {unquote(key.strip()): unquote(value.strip()) for key, equals, value in pairs if equals}


def format_pairs(pairs: Mapping[str, object]) -> str:
    texts = {
        key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in pairs.items()
    }
    return ",".join(f"{quote(key, safe='')}={quote(text, safe='')}" for key, text in texts.items())


def with_labels(environment: Mapping[str, str], labels: Mapping[str, object]) -> dict[str, str]:
    """A copy of `environment` in which every OpenTelemetry SDK puts `labels` on its resource."""
    resource = {**parse_pairs(environment.get(RESOURCE, "")), **labels}
    return {**environment, RESOURCE: format_pairs(resource)}


def new_run_id() -> str:
    """Sorts by time, and differs between runs that start in the same second."""
    import secrets
    import time

    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}"
