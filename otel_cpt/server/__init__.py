"""The `serve` process: receivers, the store, scheduled jobs and pages, wired together."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from otel_cpt.server.process import Server, running

__all__ = ["Server", "running"]


def __getattr__(name: str) -> Any:
    # Every command reads this package's settings; only a few should pay for importing gRPC.
    if name not in __all__:
        raise AttributeError(name)
    from otel_cpt.server import process

    return getattr(process, name)
