import gzip
import json
from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from otel_cpt.errors import InputError
from otel_cpt.importers.tables import Kind, Notation, open_table, sources

KINDS = {"task_id": Kind.TEXT, "cost_usd": Kind.MONEY, "tokens": Kind.COUNT, "at": Kind.TIME}
CLEAN = "task_id,cost_usd,tokens\na,0.5,1200\nb,1234.5,\n"
ROWS = [("a", 0.5, 1200, None), ("b", 1234.5, None, None)]


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **notation):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        table = open_table(path, lambda header: "task_id" in header, Notation(**notation))
        batches = [[rows[name].to_pylist() for name in KINDS] for rows in table.read(KINDS)]
        return [row for columns in batches for row in zip(*columns, strict=True)]

    return read


@pytest.fixture
def column(read):
    def column(name, *cells, separator=";", **notation):
        lines = [f"task_id{separator}{name}", *(f'x{separator}"{cell}"' for cell in cells)]
        return [row[list(KINDS).index(name)] for row in read("\n".join(lines), **notation)]

    return column


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "Task ID;Cost (USD);TOKENS\na;0,5;1.200\nb;1.234,5;n/a\n",
        "sep=;\ntask_id;cost_usd;tokens\na;0,5 $;1\u00a0200\nb;1\u202f234,5 USD;-\n",
        'Results, "by task_id"\nExported,today\n\n' + CLEAN,
        "\n\n" + CLEAN.replace("\nb", "\n\n   \n,,\nb") + ",,,,\n\n",
        'tokens,notes,costUsd,taskId,\n"1,200","two\nlines",$0.50, "a",\nNaN,,"$1,234.50",b ,\n',
        "task_id,cost_usd,tokens\na,5E-1,1200.0\nb,１２３４.５,",
        '{"task_id": "a", "cost_usd": 0.5, "tokens": "1200", "x": 1}\n\n'
        '{"task_id": "b", "cost_usd": "1234.5", "tokens": null, "x": {"y": []}}\n',
        json.dumps([dict(zip(KINDS, row, strict=True)) for row in ROWS], indent=2),
    ],
)
def test_spellings_of_one_table_read_alike(read, content):
    assert read(content) == ROWS


def test_gzip(read):
    assert read(gzip.compress(CLEAN.encode()), "t.csv.gz") == ROWS


def test_parquet_keeps_its_types(read, tmp_path):
    columns = {
        "task_id": pa.array([7.0, 8.0]),
        "cost_usd": pa.array([Decimal("1.234"), None]),
        "tokens": pa.array([float("nan"), 3.0]),
        "at": pa.array([datetime(2027, 1, 2, 3, tzinfo=UTC), None], pa.timestamp("ns", "Asia/Tokyo")),
    }
    pq.write_table(pa.table(columns), tmp_path / "t")
    assert read(None, "t") == [("7", 1.234, None, datetime(2027, 1, 2, 3)), ("8", None, 3, None)]
    pq.write_table(
        pa.table({"task_id": pa.array(["a"]).dictionary_encode(), "at": [date(2027, 1, 2)]}), tmp_path / "t"
    )
    assert read(None, "t") == [("a", None, None, datetime(2027, 1, 2))]


@pytest.mark.parametrize("milliseconds", [2**60, -(2**60), 3 * 10**14])
def test_a_time_beyond_the_calendar_is_refused(bench, tmp_path, milliseconds):
    columns = {"task_id": ["a"], "started_at": pa.array([milliseconds], pa.timestamp("ms"))}
    pq.write_table(pa.table(columns), tmp_path / "t")
    with pytest.raises(InputError, match="started_at"):
        bench.add(tmp_path / "t")


def test_a_header_alone_is_an_empty_table(read):
    assert read("task_id,cost_usd\n") == []


def test_other_cells_settle_an_unclear_number(column):
    assert column("cost_usd", "1,234", "0,5") == [1.234, 0.5]
    assert column("cost_usd", "1,234", "0.5") == [1234, 0.5]
    assert column("cost_usd", "1.234", "0,5", separator=",") == [1234, 0.5]
    assert column("cost_usd", "1.234", separator=",") == [1.234]
    assert column("cost_usd", "1.234", decimal=",") == [1234]
    assert column("tokens", "1,234") == [1234]
    assert column("cost_usd", "($1.50)", "-$2", "0E-6176") == [-1.5, -2, 0]


@pytest.mark.parametrize("cells", [["1,234"], ["1.234"], ["1,234", "0.5", "0,5"]])
def test_an_unclear_number_is_not_guessed(column, cells):
    with pytest.raises(InputError, match=r"line 2: cost_usd '1.234' has a decimal or a thousands mark"):
        column("cost_usd", *cells)


@pytest.mark.parametrize(
    "cell",
    [
        "2027-01-31T21:30:00Z",
        "2027-01-31 21:30",
        "2027-01-31T21:30:00.000000001Z",
        "2027-02-01T03:00:00+05:30",
        "2027-01-31 16:30:00 -0500",
        "2027-01-31 21:30:00 UTC",
        "2027/01/31 21:30",
        "31/01/2027 21:30:00",
        "1/31/27 9:30 PM",
        "31.01.2027, 21:30",
        "31-Jan-2027 21:30",
        "January 31, 2027 at 9:30 pm",
        "Sun, 31 Jan 2027 21:30:00 GMT",
        "46418,8958333333",
        "1801431000",
        "1801431000000",
        "1801431000000000000",
    ],
)
def test_spellings_of_one_time_read_alike(column, cell):
    assert column("at", cell, "") == [datetime(2027, 1, 31, 21, 30), None]


def test_only_times_without_an_offset_are_local(column):
    times = column("at", "2027-01-31 12:00", "2027-01-31T12:00Z", timezone=ZoneInfo("Europe/Paris"))
    assert [time.hour for time in times] == [11, 12]


def test_the_order_of_day_and_month_is_proved_or_asked(column):
    assert column("at", "01/02/2027", "13/02/2027")[0] == datetime(2027, 2, 1)
    assert column("at", "01/02/2027", "02/13/2027")[0] == datetime(2027, 1, 2)
    assert column("at", "01/02/2027", date_order="dmy") == [datetime(2027, 2, 1)]
    with pytest.raises(InputError, match=r"line 3: at '01/02/2027' could be day first.*--date-order"):
        column("at", "01/01/2027", "01/02/2027")


def test_proof_in_a_later_batch_counts(column, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK", 64)
    assert column("cost_usd", *["1.500"] * 40, "0,5") == [1500] * 40 + [0.5]
    with pytest.raises(InputError, match="line 42: tokens 'x' is not a number"):
        column("tokens", *["1"] * 40, "x")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            'Title\n\ntask_id,cost_usd\n"a\nb",1\n\n  \nc,about 2\n',
            "line 8: cost_usd 'about 2' is not an amount",
        ),
        ("task_id,cost_usd\na,€2\n", "line 2: cost_usd '€2' is not an amount in US dollars"),
        ("task_id,cost_usd\na,#DIV/0!\n", "line 2: cost_usd '#DIV/0!'"),
        ("task_id,cost_usd\na,inf\n", "line 2: cost_usd 'inf' is not a finite number"),
        ("task_id,tokens\na,1.5\n", "line 2: tokens '1.5' is not a whole number"),
        ("task_id,tokens\na,-1\n", "line 2: tokens '-1' is not a whole number"),
        ("task_id,at\na,2027-02-30\n", "line 2: at '2027-02-30' is not a date"),
        ("task_id,at\na,2027-02-03 25:00\n", "line 2: at .* is not a date"),
        ("task_id,at\na,2027-02-03 10:00 EST\n", "line 2: at .* is not a date"),
        ("task_id,cost_usd\na,1\nb,0,5\n", "line 3: the row has 3 cells and the header 2"),
        ('task_id,notes\na,fine\nb,"open\nc,lost\n', "line 3: a quote is left open"),
        ("```csv\ntask_id\na\n```", "line 1: a code fence"),
        ("task_id,cost_usd,Cost USD\na,1,2\n", "more than one column is called cost_usd"),
        ("task_id\ncafé\n".encode("cp1252"), "line 2: the text is not UTF-8"),
        ("task_id\na\n".encode("utf-16"), "not UTF-8"),
        ('{"task_id": "a"}\n\n{"task_id": "b"\n', "line 3: not a complete JSON object"),
        ('{"task_id": "a"}\n{"task_id": "b", "tokens": true}\n', "line 2: tokens 'true' is not a number"),
        ('[{"task_id": "a"}', "not valid JSON"),
        (b"PAR1 cut short", "cannot be read"),
        (" \n", "the file is empty"),
    ],
)
def test_a_fault_is_named(read, content, message):
    with pytest.raises(InputError, match=f"t.csv.*{message}"):
        read(content)
