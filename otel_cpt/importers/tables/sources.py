"""The three ways a table is stored. Each yields raw cells and can say where a row is."""

import codecs
import csv
import io
import itertools
import json
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Protocol

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from otel_cpt.errors import InputError, TooLargeError
from otel_cpt.importers.tables.header import Header

BLOCK = 4 << 20
"""Bytes read at a time, which is also the longest row."""
HEADER_WITHIN = 50
SEPARATORS = ",;\t|"


class Source(Protocol):
    header: Header
    decimal: str | None
    """The decimal mark that the format implies, if any."""

    def batches(self, columns: list[int]) -> Iterator[list[pa.Array]]: ...

    def locate(self, row: int) -> str:
        """Where the row with this index is, in the words an editor would use."""


def open_bytes(path: Path) -> pa.NativeFile:
    """The file's bytes, decompressed if its name ends in .gz, .bz2 or .zst."""
    return pa.input_stream(path)


def open_text(path: Path) -> io.TextIOWrapper:
    # Bytes that are not UTF-8 matter only in a column that is read, and are refused there.
    return io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig", errors="replace", newline="")


class Delimited:
    def __init__(self, path: Path, is_header: Callable[[Header], bool]) -> None:
        self._path = path
        self._above, self._separator, self.header = self._find_header(is_header)
        self.decimal = None if self._separator == ";" else "."

    def _find_header(self, is_header: Callable[[Header], bool]) -> tuple[int, str, Header]:
        """The widest line near the top that has the wanted names, else simply the widest."""
        with open_text(self._path) as text:
            lines = itertools.islice(io.StringIO(text.read(1 << 17), newline=""), HEADER_WITHIN)
        candidates = [
            (index, mark, Header(next(csv.reader([line], delimiter=mark, skipinitialspace=True))))
            for index, line in enumerate(lines)
            for mark in SEPARATORS
            if mark == "," or mark in line
        ]
        if not any(header.others([]) for _, _, header in candidates):
            raise InputError(f"{self._path}: the file is empty")
        return max(candidates, key=lambda found: (is_header(found[2]), len(found[2].others([]))))

    def batches(self, columns: list[int]) -> Iterator[list[pa.Array]]:
        names = [str(index) for index in range(len(self.header.names))]
        wanted = [names[index] for index in columns]
        types = {names[-1]: pa.binary()} | dict.fromkeys(wanted, pa.string())
        # The header is read as a row and dropped, because Arrow refuses a file with no rows.
        header_rows, count, last_cell = 1, -1, b""
        try:
            for batch in pyarrow.csv.open_csv(
                open_bytes(self._path),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=BLOCK, skip_rows=self._above, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._separator,
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: "error" if row.text.strip(f' "{SEPARATORS}') else "skip",
                ),
                pyarrow.csv.ConvertOptions(include_columns=list(types), column_types=types),
            ):
                yield batch.select(wanted).slice(header_rows).columns
                header_rows, count = 0, count + len(batch)
                last_cell = batch[names[-1]][-1].as_buffer().to_pybytes() if len(batch) else last_cell
        except pa.ArrowInvalid as error:
            raise self._fault(columns) from error
        # Arrow lets a quote that never closes swallow the rest of the file.
        if len(last_cell.splitlines()) > 1 and not self._ends_with_quote():
            raise InputError(f"{self._path}, {self.locate(count - 1)}: a quote is left open")

    def _ends_with_quote(self) -> bool:
        end = ""
        with open_text(self._path) as text:
            while block := text.read(BLOCK):
                end = block.rstrip() or end
        return end.endswith('"')

    def locate(self, row: int) -> str:
        whole = (line for line, cells in self._records() if len(cells) == len(self.header.names))
        return f"line {next(itertools.islice(whole, row + 1, None), '?')}"

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Rows with their first line, from the header on. Slow, so only for naming a fault."""
        csv.field_size_limit(BLOCK)
        with open_text(self._path) as text:
            reader = csv.reader(itertools.islice(text, self._above, None), delimiter=self._separator)
            line = self._above + 1
            try:
                for cells in reader:
                    yield line, cells
                    line = self._above + reader.line_num + 1
            except csv.Error as error:
                raise InputError(f"{self._path}, line {line}: {error}; is a quote left open?") from error

    def _fault(self, columns: list[int]) -> InputError:
        width = len(self.header.names)
        for line, cells in self._records():
            if len(cells) != width and "".join(cells).strip():
                fix = "quote cells that hold the separator" if len(cells) > width else "complete or delete it"
                cause = f"the row has {len(cells)} cells and the header {width}; {fix}"
                return InputError(f"{self._path}, line {line}: {cause}")
            if len(cells) == width and any("\ufffd" in cells[index] for index in columns):
                return InputError(f"{self._path}, line {line}: the text is not UTF-8; save it as CSV UTF-8")
        return TooLargeError(f"{self._path}: a row is longer than {BLOCK >> 20} MiB")


class JsonRows:
    """One object a line, or one array of objects. Every value is read as text."""

    decimal: str | None = "."

    def __init__(self, path: Path, *, array: bool) -> None:
        self._path, self._array = path, array
        names: dict[str, None] = {}
        done = 0
        for objects in self._objects():
            keys = _select("try(CASE WHEN json[1] = '{' THEN json_keys(json) END)", objects)
            if (bad := pc.index(pc.and_(keys.is_null(), objects.is_valid()), True).as_py()) >= 0:
                cause = "not a complete JSON object; a table is one object a line, or an array of objects"
                raise InputError(f"{path}, {self.locate(done + bad)}: {cause}")
            names |= dict.fromkeys(keys.flatten().unique().to_pylist())
            done += len(objects)
        self.header = Header(names)

    def batches(self, columns: list[int]) -> Iterator[list[pa.Array]]:
        structure = json.dumps({self.header.names[index]: "VARCHAR" for index in columns})
        for objects in self._objects():
            yield _select("json_transform(json, ?)", objects, structure).flatten()

    def locate(self, row: int) -> str:
        return f"{'item' if self._array else 'line'} {row + 1}"

    def _objects(self) -> Iterator[pa.Array]:
        """The text of each object; null for an empty line."""
        with open_text(self._path) as text:
            if self._array:
                yield _select("unnest(json_extract(json, '$[*]'))::VARCHAR", pa.array([text.read()]))
                return
            while block := text.read(BLOCK) + text.readline():
                lines = pc.split_pattern(pa.array([block.removesuffix("\n")]), "\n").flatten()
                lines = pc.utf8_trim_whitespace(lines)
                yield pc.if_else(pc.equal(lines, ""), None, lines)


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """DuckDB's JSON functions, unlike Arrow's reader, accept a key whose values differ in type."""
    return duckdb.connect()


def _select(expression: str, texts: pa.Array, *params: str) -> pa.Array:
    with _database().cursor() as database:
        database.register("texts", pa.table({"json": texts}))
        result = database.sql(f"SELECT {expression} FROM texts", params=params).to_arrow_table()
        return result.column(0).combine_chunks()


class Parquet:
    decimal: str | None = "."

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet

        self._file = pyarrow.parquet.ParquetFile(path)
        self.header = Header(self._file.schema_arrow.names)

    def batches(self, columns: list[int]) -> Iterator[list[pa.Array]]:
        names = [self.header.names[index] for index in columns]
        for batch in self._file.iter_batches(1 << 18, columns=names):
            cells = [batch[name] for name in names]
            yield [c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in cells]

    def locate(self, row: int) -> str:
        return f"row {row + 1}"


def open_source(path: Path, is_header: Callable[[Header], bool]) -> Source:
    with open_bytes(path) as stream:
        head = stream.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
    if head.startswith(b"PAR1"):
        return Parquet(path)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path}: workbooks and archives are not read; save the sheet as CSV UTF-8")
    if head.startswith(b"{"):
        return JsonRows(path, array=False)
    if head.startswith(b"[") and head[1:].lstrip().startswith(b"{"):
        return JsonRows(path, array=True)
    if head.startswith((b"```", b"//")):
        raise InputError(f"{path}, line 1: a code fence or a comment is no data; delete it")
    if b"\0" in head[:16]:
        raise InputError(f"{path}: not UTF-8 text; save a table as CSV UTF-8")
    return Delimited(path, is_header)
