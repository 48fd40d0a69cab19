"""Decompression that stops at a limit."""

import pyarrow as pa

from otel_cpt.errors import InputError, TooLargeError

CODECS = {"gzip": "gzip", "x-gzip": "gzip", "deflate": "gzip", "zstd": "zstd"}
"""By HTTP content encoding. Arrow's gzip codec reads zlib streams too."""


def decompress(body: bytes, encoding: str | None, limit: int) -> bytes:
    if not encoding or not body:
        return body
    chunks, size = [], 0
    try:
        stream = pa.input_stream(pa.py_buffer(body), CODECS[encoding])
        while chunk := stream.read(2**18):
            chunks.append(chunk)
            if (size := size + len(chunk)) > limit:
                raise TooLargeError(f"the request is over {limit >> 20} MiB once decompressed")
    except OSError as error:
        raise InputError(f"the body is not valid {encoding}: {error}") from error
    return b"".join(chunks)
