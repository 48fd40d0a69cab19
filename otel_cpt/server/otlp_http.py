"""OTLP over HTTP: https://opentelemetry.io/docs/specs/otlp/#otlphttp"""

from functools import partial
from typing import get_args

from aiohttp import web
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2

from otel_cpt.errors import InputError, StoreError, TooLargeError
from otel_cpt.receiver.compression import CODECS
from otel_cpt.receiver.wire import Signal
from otel_cpt.server.intake import RETRY_AFTER_S, Intake, within
from otel_cpt.server.replies import success

JSON, PROTOBUF = "application/json", "application/x-protobuf"
PATHS: dict[str, Signal] = {f"/v1/{signal}": signal for signal in get_args(Signal)}

_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}


def routes(intake: Intake, timeout_s: float = 30) -> list[web.RouteDef]:
    return [web.post(path, partial(_export, intake, timeout_s, signal)) for path, signal in PATHS.items()]


def refusal(request: web.Request, status: int, cause: object) -> web.Response:
    message = status_pb2.Status(code=_CODES.get(status, code_pb2.INVALID_ARGUMENT), message=str(cause))
    response = _response(request, message, status)
    if status == 503:
        response.headers["Retry-After"] = str(RETRY_AFTER_S)
    return response


async def _export(intake: Intake, timeout_s: float, signal: Signal, request: web.Request) -> web.Response:
    encoding = request.headers.get("Content-Encoding", "").lower().removeprefix("identity")
    if request.content_type not in (JSON, PROTOBUF):
        return refusal(request, 415, f"Content-Type must be {PROTOBUF} or {JSON}")
    if encoding and encoding not in CODECS:
        return refusal(request, 415, "Content-Encoding must be gzip, deflate or zstd")
    try:
        with intake.admitting() as room:
            chunks = []
            room.expect(request.content_length or 0)
            async with within(timeout_s):
                async for chunk in request.content.iter_any():
                    room.grow(len(chunk))
                    chunks.append(chunk)
            body = b"".join(chunks)
            chunks.clear()
            receipt = await intake.submit(signal, body, request.content_type == JSON, encoding)
    except (ConnectionError, web.RequestPayloadError):
        return refusal(request, 503, "the request was cut short")
    except InputError as error:
        return refusal(request, 413 if isinstance(error, TooLargeError) else 400, error)
    except StoreError as error:
        # 503 is retried; 500 would lose the batch.
        return refusal(request, 503, error)
    return _response(request, success(signal, receipt))


def _response(request: web.Request, message: Message, status: int = 200) -> web.Response:
    if request.content_type == JSON:
        body = json_format.MessageToJson(message, indent=None).encode()
        return web.Response(status=status, body=body, content_type=JSON)
    return web.Response(status=status, body=message.SerializeToString(), content_type=PROTOBUF)
