"""Pushing the metrics to a Collector over OTLP."""

import time
import uuid
from contextlib import closing
from datetime import datetime
from importlib.metadata import version

from opentelemetry.sdk.metrics import export as otlp
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from otel_cpt.dashboards.catalogue import ATTRIBUTES, Metric, Sample
from otel_cpt.dashboards.metrics import Metrics
from otel_cpt.dashboards.settings import PublishSettings
from otel_cpt.errors import Error

_TIMEOUT_S = 5


class Pusher:
    def __init__(self, metrics: Metrics, settings: PublishSettings) -> None:
        self._metrics = metrics
        self._exporter = _exporter(settings)
        self._started_ns = time.time_ns()
        self._resource = Resource.create(
            {"service.name": "otel-cpt", "service.instance.id": str(uuid.uuid4())}
        )
        self._scope = InstrumentationScope("otel_cpt", version("otel-cpt"))

    def push(self, now: datetime) -> None:
        with closing(self._metrics):
            found = self._metrics.samples(now)
        now_ns = time.time_ns()
        metrics = [self._converted(metric, samples, now_ns) for metric, samples in found.items()]
        scoped = otlp.ScopeMetrics(self._scope, metrics, schema_url="")
        data = otlp.MetricsData([otlp.ResourceMetrics(self._resource, [scoped], schema_url="")])
        if self._exporter.export(data) is not otlp.MetricExportResult.SUCCESS:
            raise Error("the Collector at publish.otlp_endpoint did not accept the metrics")

    def _converted(self, metric: Metric, samples: list[Sample], now_ns: int) -> otlp.Metric:
        points = [
            otlp.NumberDataPoint(
                {ATTRIBUTES[name]: label for name, label in sample.labels.items()},
                self._started_ns,
                now_ns,
                float(sample.value or 0),
            )
            for sample in samples
        ]
        cumulative = otlp.AggregationTemporality.CUMULATIVE
        data = otlp.Sum(points, cumulative, is_monotonic=True) if metric.counter else otlp.Gauge(points)
        return otlp.Metric(metric.name, metric.brief, metric.unit, data)


def _exporter(settings: PublishSettings) -> otlp.MetricExporter:
    endpoint = str(settings.otlp_endpoint).rstrip("/")
    if settings.otlp_protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter as OverGrpc

        return OverGrpc(endpoint, timeout=_TIMEOUT_S)
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter as OverHttp

    return OverHttp(endpoint.removesuffix("/v1/metrics") + "/v1/metrics", timeout=_TIMEOUT_S)
