"""Which providers the SDK writes to: the user's own, or ones that `setup` makes."""

import asyncio
import logging
import multiprocessing
import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Unpack

from opentelemetry import logs, trace
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

from otel_cpt.sdk import environment, exporters
from otel_cpt.sdk.labels import ENVIRONMENT, Attributes, Labels, labels_among, labels_in, to_attributes
from otel_cpt.sdk.stamping import LabelProcessor
from otel_cpt.sdk.threads import follow_threads

SCOPE = "otel_cpt"

log = logging.getLogger("otel_cpt")


@dataclass
class _State:
    tracer_provider: trace.TracerProvider | None = None
    logger_provider: logs.LoggerProvider | None = None
    """Both are None while the global ones are used."""
    defaults: Attributes = field(default_factory=dict)
    processors: list[SpanProcessor] = field(default_factory=lambda: [LabelProcessor()])
    tracers: dict[trace.TracerProvider, trace.Tracer] = field(default_factory=dict)
    exporting: set[tuple[trace.TracerProvider, str | None]] = field(default_factory=set)
    lock: threading.RLock = field(default_factory=threading.RLock)


_state = _State()


def setup(
    endpoint: str | None = None,
    *,
    service: str | None = None,
    headers: Mapping[str, str] | None = None,
    **labels: Unpack[Labels],
) -> None:
    """Export spans and verdicts over OTLP, adding to the global TracerProvider if there is one.

    `endpoint` defaults to OTEL_EXPORTER_OTLP_ENDPOINT, then to this machine. `labels` become the
    defaults of every task. Calling it again changes the defaults and exports nothing twice.
    """
    defaults = to_attributes(labels, Labels)
    if endpoint is not None:
        exporters.check_endpoint(endpoint)
    with _state.lock:
        _state.defaults = defaults
        # Under `otel-cpt run`, eval traffic must not land in the production ledger.
        if run := os.environ.get(environment.RUN_ENDPOINT):
            endpoint, headers = run, None
        _export(endpoint, headers, service)
    tracer()


def use(tracer_provider: trace.TracerProvider, logger_provider: logs.LoggerProvider | None = None) -> None:
    """Write to these providers in place of the global ones."""
    with _state.lock:
        _state.tracer_provider, _state.logger_provider = tracer_provider, logger_provider
    tracer()


def flush() -> None:
    """Send what is buffered now. A normal exit does this by itself."""
    for provider in (_tracer_provider(), _logger_provider()):
        if force_flush := getattr(provider, "force_flush", None):
            force_flush()


def flush_in_worker() -> None:
    """`multiprocessing` ends its workers without running exit handlers, so they send each task at once.

    Web servers start their workers the same way, but exit properly, and their event loops and
    request threads must not wait for the network.
    """
    if multiprocessing.parent_process() and threading.current_thread() is threading.main_thread():
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            flush()


def tracer() -> trace.Tracer:
    """Looked up at each use, since the user may set their provider after the first one."""
    return _state.tracers.get(_tracer_provider()) or _adopt()


def logger() -> logs.Logger:
    return _logger_provider().get_logger(SCOPE)


def has_provider() -> bool:
    return not isinstance(_tracer_provider(), trace.ProxyTracerProvider)


def add_processor(processor: SpanProcessor) -> None:
    """Add to every provider that the SDK writes to, now or later."""
    with _state.lock:
        _state.processors.append(processor)
        for provider in _state.tracers:
            _add(provider, processor)


def default_labels() -> Attributes:
    """The environment outranks `setup`, so that `otel-cpt run --config` needs no change of code."""
    return {**_state.defaults, **labels_in(os.environ.get(environment.RESOURCE, ""))}


def resource_labels() -> Attributes:
    resource = _resource_of(_tracer_provider())
    return labels_among(resource.attributes) if resource else {}


def _tracer_provider() -> trace.TracerProvider:
    return _state.tracer_provider or trace.get_tracer_provider()


def _logger_provider() -> logs.LoggerProvider:
    return _state.logger_provider or logs.get_logger_provider()


def _resource_of(provider: trace.TracerProvider) -> Resource | None:
    return getattr(provider, "resource", None)


def _adopt() -> trace.Tracer:
    with _state.lock:
        if run := os.environ.get(environment.RUN_ENDPOINT):
            _export(run, None, None)
        provider = _tracer_provider()
        if provider not in _state.tracers:
            if not has_provider():
                log.warning("otel-cpt is recording nothing: call otel_cpt.setup() or set a TracerProvider")
            for processor in _state.processors:
                _add(provider, processor)
            follow_threads()
            _state.tracers[provider] = provider.get_tracer(SCOPE)
        return _state.tracers[provider]


def _add(provider: trace.TracerProvider, processor: SpanProcessor) -> None:
    # Vendors wrap the SDK's provider, so its class says nothing.
    if add := getattr(provider, "add_span_processor", None):
        add(processor)


def _export(endpoint: str | None, headers: Mapping[str, str] | None, service: str | None) -> None:
    if not has_provider():
        trace.set_tracer_provider(TracerProvider(resource=_new_resource(service)))
    provider = _tracer_provider()
    if (provider, endpoint) in _state.exporting:
        return
    if not hasattr(provider, "add_span_processor"):
        log.warning(
            "otel-cpt cannot add an exporter to %s; pass a provider to otel_cpt.use()", type(provider)
        )
    _add(provider, exporters.span_processor(endpoint, headers))
    # Not made global: the application's own logs can hold prompts, and are none of our business.
    _state.logger_provider = exporters.logger_provider(endpoint, headers, _resource_of(provider))
    _state.exporting.add((provider, endpoint))


def _new_resource(service: str | None) -> Resource:
    # Other defaults stay off the resource, or a late verdict would name the config of its own process.
    named = {SERVICE_NAME: service, ENVIRONMENT: default_labels().get(ENVIRONMENT)}
    return Resource.create({key: value for key, value in named.items() if value})
