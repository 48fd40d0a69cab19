"""A folder or an S3 bucket of immutable Parquet files."""

import json
import os
import re
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq

from otel_cpt.arrays import distinct, values_of
from otel_cpt.errors import StoreError, UsageError
from otel_cpt.observations import SCHEMA, Observations

INCOMING, OBSERVATIONS, CALLS, PARTS = "incoming", "observations", "calls", "parts"
RETIRED = "retired"

_FILE = re.compile(r"[\w-]+/date=[\d-]+/[0-9a-f-]+-(\d+)\.parquet")
_S3_OPTIONS = ("region", "endpoint_override", "scheme")
_DENIED = re.compile(r"ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE_DOES_NOT|status 40[13]")
_THREADS = 8
T = TypeVar("T")


class File(NamedTuple):
    path: str
    """Within the lake."""
    rows: int

    @property
    def folder(self) -> str:
        return self.path.partition("/")[0]


def new_stem() -> str:
    """A file's place in its folder: the day of writing, and a name that no other writer will take."""
    now = datetime.now(UTC)
    return f"date={now:%Y-%m-%d}/{now:%H%M%S}-{uuid.uuid4().hex}"


def packed(items: Iterable[T], size: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """In order, in groups of at most `limit` unless one item is larger."""
    group: list[T] = []
    total = 0
    for item in items:
        if group and total + size(item) > limit:
            yield group
            group, total = [], 0
        group.append(item)
        total += size(item)
    if group:
        yield group


class Lake:
    """It holds only names, so a worker that is sent one signs in with its own credentials."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._s3: tuple[tuple[str, str], ...] | None = None
        if parts.scheme == "s3":
            if "@" in url.partition("?")[0]:
                raise UsageError(
                    "--lake takes no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                )
            self._s3 = tuple(parse_qsl(parts.query))
            if not parts.netloc or any(name not in _S3_OPTIONS for name, _ in self._s3):
                raise UsageError(f"--lake is s3://BUCKET/PREFIX, with the options {', '.join(_S3_OPTIONS)}")
            self.url, self._root = url, f"{parts.netloc}{parts.path}".rstrip("/")
        elif url and (parts.scheme == "file" or "://" not in url):
            folder = unquote(parts.netloc + parts.path) if parts.scheme == "file" else url
            self.url = self._root = str(Path(folder).absolute())
        else:
            raise UsageError("--lake is a folder, or s3://BUCKET/PREFIX")

    def put(self, batches: Iterable[Observations]) -> None:
        """Each batch is durable when it returns."""
        for batch in filter(len, batches):
            self.write_observations(INCOMING, new_stem(), batch)

    def probe(self) -> None:
        """Raises StoreError unless the lake can be written."""
        self._store("probe", pa.py_buffer(b"otel-cpt checks here that it can write.\n"))

    def list(self, folder: str) -> list[File]:
        """Oldest first."""
        selector = pyarrow.fs.FileSelector(f"{self._root}/{folder}", allow_not_found=True, recursive=True)
        with self._using("listed") as files:
            paths = sorted(info.path[len(self._root) + 1 :] for info in files.get_file_info(selector))
        return [File(path, int(named[1])) for path in paths if (named := _FILE.fullmatch(path))]

    def delete(self, unwanted: Iterable[File]) -> None:
        def remove(file: File) -> None:
            with self._using("cleared") as files, suppress(FileNotFoundError):
                files.delete_file(f"{self._root}/{file.path}")

        with ThreadPoolExecutor(_THREADS) as threads:
            list(threads.map(remove, unwanted))

    def write(self, folder: str, stem: str, table: pa.Table, notes: str = "", **options: Any) -> File:
        sink, file = pa.BufferOutputStream(), File(f"{folder}/{stem}-{len(table)}.parquet", len(table))
        with pq.ParquetWriter(sink, table.schema, store_decimal_as_integer=True, **options) as writer:
            writer.write_table(table)
            writer.add_key_value_metadata({"otel_cpt": notes})
        self._store(file.path, sink.getvalue())
        return file

    def write_observations(self, folder: str, stem: str, batch: Observations) -> File:
        shapes = {shape: batch.shapes[shape] for shape in distinct(values_of(batch.table["shape"])).tolist()}
        notes = json.dumps({"shapes": shapes, "unkept_keys": batch.unkept_keys})
        # Ids and counts hardly repeat, so dictionaries and statistics would only cost time.
        plain = {"use_dictionary": ["shape"], "write_statistics": False, "store_schema": False}
        return self.write(folder, stem, batch.table, notes, **plain)

    def read(self, file: File) -> pa.Table:
        return self.read_with_notes(file)[0]

    def read_with_notes(self, file: File) -> tuple[pa.Table, bytes]:
        return self._decode(file, self._fetch(file))

    def read_observations(self, wanted: Iterable[File]) -> Observations:
        wanted, batches = [*wanted], []
        with ThreadPoolExecutor(_THREADS) as threads:
            contents = (map if self._s3 is None else threads.map)(self._fetch, wanted)
            for table, text in map(self._decode, wanted, contents):
                notes = json.loads(text)
                shapes = {int(shape): description for shape, description in notes["shapes"].items()}
                batches.append(Observations(table, shapes, Counter(notes["unkept_keys"])))
        whole = Observations.concat(batches)
        whole.table = whole.table.replace_schema_metadata().combine_chunks().cast(SCHEMA)
        return whole

    def _fetch(self, file: File) -> pa.Buffer:
        with self._using("read") as files, files.open_input_file(f"{self._root}/{file.path}") as source:
            return source.read_buffer()

    def _decode(self, file: File, content: pa.Buffer) -> tuple[pa.Table, bytes]:
        try:
            reader = pq.ParquetFile(pa.BufferReader(content), pre_buffer=False)
            return reader.read(use_threads=False), reader.metadata.metadata[b"otel_cpt"]
        except (OSError, KeyError, pa.ArrowInvalid) as error:
            raise StoreError(
                f"{file.path} in the lake {self.url} is damaged; restore it, or move it away: {error}"
            ) from error

    def _store(self, path: str, content: pa.Buffer) -> None:
        with self._using("written") as files:
            if self._s3 is None:
                _write_durably(Path(self._root, path), content)
                return
            with files.open_output_stream(f"{self._root}/{path}") as stream:
                stream.write(content)

    @contextmanager
    def _using(self, action: str) -> Iterator[pyarrow.fs.FileSystem]:
        try:
            yield pyarrow.fs.LocalFileSystem() if self._s3 is None else _bucket(self._s3)
        except (OSError, pa.ArrowInvalid) as error:
            raise StoreError(f"the lake {self.url} cannot be {action}: {_cause(error)}") from error


def writable(url: str) -> Lake:
    lake = Lake(url)
    lake.probe()
    return lake


@cache
def _bucket(given: tuple[tuple[str, str], ...]) -> pyarrow.fs.FileSystem:
    options = dict(given)
    if endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
        options.setdefault("endpoint_override", endpoint)
    retries = pyarrow.fs.AwsStandardS3RetryStrategy(max_attempts=3)
    return pyarrow.fs.S3FileSystem(
        **options, connect_timeout=3, request_timeout=30, retry_strategy=retries, allow_delayed_open=True
    )


def _cause(error: Exception) -> str:
    if _DENIED.search(text := str(error)):
        return (
            "the credentials are missing or were refused. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
            "or use a role that may list, read, write and delete there"
        )
    if "NO_SUCH_BUCKET" in text:
        return "there is no such bucket; create it first"
    if "NETWORK_CONNECTION" in text:
        return f"its endpoint is unreachable ({text.rpartition('operation: ')[2]})"
    return text


def _write_durably(file: Path, content: pa.Buffer) -> None:
    """Under its name a file is whole, and survives a power cut."""
    made = [folder for folder in file.parents if not folder.exists()]
    for folder in reversed(made):
        folder.mkdir(mode=0o700, exist_ok=True)
    partial = file.with_name(f".{uuid.uuid4().hex}")
    try:
        with partial.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
    for entry in (file, *made):
        descriptor = os.open(entry.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
