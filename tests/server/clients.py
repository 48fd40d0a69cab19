"""Plain OTLP clients, for what real exporters never send or never show."""

import http.client
from contextlib import closing
from dataclasses import dataclass

import grpc

_SERVICES = {"traces": "trace.v1.Trace", "metrics": "metrics.v1.Metrics", "logs": "logs.v1.Logs"}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes


def request(address, method, path, body=None, headers=()):
    with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.request(method, path, body, dict(headers))
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())


def post(address, body, signal="traces", headers=()):
    return request(
        address, "POST", f"/v1/{signal}", body, {"Content-Type": "application/x-protobuf", **dict(headers)}
    )


def export_method(channel, signal="traces"):
    return channel.unary_unary(f"/opentelemetry.proto.collector.{_SERVICES[signal]}Service/Export")


def export(address, body, signal="traces", **options):
    with grpc.insecure_channel(address) as channel:
        return export_method(channel, signal)(body, timeout=60, **options)
