"""Dates and times in the spellings that programs and spreadsheets write."""

import contextlib
import re
from collections.abc import Callable
from datetime import date, datetime, tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.arrays import Array, bytes_of, cut_at, values_of
from otel_cpt.importers.tables.cells import BadCell, by_distinct, cast_or_none, matches, refuse, to_value

TIME = pa.timestamp("us")
NOT_A_TIME = "is not a date or time such as 2027-01-31 or 2027-01-31T09:00:00Z"

_BEFORE_CLOCK = r"(?:t|,? +|,? at )"
_CLOCK = (
    rf"^(?:{_BEFORE_CLOCK}(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?$"
)
_NUMERIC_DAY = re.compile(r"(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d\d|\d{4})")
_CLEAR_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%a %d %b %Y")
_SERIAL_OF_1970 = 25_569


def to_times(cells: pa.Array, zone: tzinfo, order_of: Callable[[], str | None]) -> pa.Array:
    """UTC without a zone. `order_of` gives dmy or mdy, and is asked only about a day such as 1/2/2027."""
    if pa.types.is_temporal(cells.type):
        times = cells.cast(TIME, safe=False)
        return times if getattr(cells.type, "tz", None) else _from_local(times, zone)
    if (times := cast_or_none(cells, pa.timestamp("us", "UTC"))) is not None:
        return times.cast(TIME)
    if (times := cast_or_none(cells, TIME)) is not None:
        return _from_local(times, zone)
    text = to_value(cells)
    counted = matches(text, r"\d{5}(?:[.,]\d+)?|\d{9,}(?:[.,]\d+)?|\d\.\d+e\+?\d+")
    return pc.coalesce(
        _from_counts(pc.if_else(counted, text, None), zone),
        _from_words(pc.if_else(counted, None, text), zone, order_of),
    )


def orders_shown(text: pa.Array) -> set[str]:
    """The orders that days such as 31/1/2027 prove."""
    days = _split(to_value(text))[0].unique().drop_null()
    readings = [(_day(day, "dmy"), _day(day, "mdy")) for day in days.to_pylist()]
    return {"dmy" if dmy else "mdy" for dmy, mdy in readings if (dmy is None) != (mdy is None)}


def _from_local(times: pa.Array, zone: tzinfo) -> pa.Array:
    if str(zone) == "UTC":
        return times
    return pc.assume_timezone(times, str(zone), ambiguous="earliest", nonexistent="latest").cast(TIME)


def _from_counts(text: pa.Array, zone: tzinfo) -> pa.Array:
    """A spreadsheet's day number, or Unix time in the unit that puts it after 1973."""
    count = values_of(pc.replace_substring(text, ",", ".").cast(pa.float64()))
    refuse(pa.array(count >= 9e18), NOT_A_TIME)
    serial = count < 1e5
    unix = count * np.select([count < 1e11, count < 1e14, count < 1e17], [1e6, 1e3, 1], 1e-3)
    micros = np.where(serial, np.rint((count - _SERIAL_OF_1970) * 86_400) * 1e6, np.rint(unix))
    times = pa.array(micros.astype(np.int64), TIME, mask=values_of(text.is_null()))
    return pc.if_else(serial, _from_local(times, zone), times)


def _from_words(text: pa.Array, zone: tzinfo, order_of: Callable[[], str | None]) -> pa.Array:
    day, clock = _split(text)
    days = by_distinct(day, lambda spellings: _days(spellings, order_of))
    elapsed, local = by_distinct(clock, _clocks).flatten()
    times = pc.add(days.cast(TIME), elapsed)
    return pc.if_else(local, _from_local(times, zone), times)


def _split(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each cell's day and time of day, by cutting the column's bytes: far faster than a regex's captures."""
    bounds, data = bytes_of(text)
    found = values_of(pc.find_substring_regex(text, _BEFORE_CLOCK + r"\d\d?:\d\d"), -1)
    cuts = np.repeat(bounds, 2)[:-1]
    cuts[1::2] = np.where(found < 0, bounds[1:], bounds[:-1] + found)
    halves = cut_at(data, cuts).view(pa.string())
    days = pa.array(np.arange(0, len(halves), 2), mask=values_of(text.is_null()))
    return halves.take(days), halves.take(pc.add(days, 1))


def _clocks(text: pa.Array) -> pa.Array:
    """The time since midnight, less any offset, and whether there was no offset."""
    parts = pc.extract_regex(text, _CLOCK)
    refuse(parts.is_null(), NOT_A_TIME)

    def number(name: str) -> Array:
        digits = pc.replace_substring(parts.field(name), ",", ".")
        return values_of(pc.utf8_lpad(digits, 1, "0").cast(pa.float64()))

    def equal(name: str, value: str) -> Array:
        return values_of(pc.equal(parts.field(name), value))

    hour, minute, second = number("hour"), number("minute"), number("second")
    impossible = (hour > np.where(equal("half", ""), 23, 12)) | (minute > 59) | (second >= 61)
    refuse(pa.array(impossible), NOT_A_TIME)
    hour = np.where(equal("half", ""), hour, hour % 12 + 12 * equal("half", "pm"))
    offset = (number("hours") * 60 + number("minutes")) * np.where(equal("sign", "-"), -1, 1)
    micros = np.rint(((hour * 60 + minute - offset) * 60 + second) * 1e6).astype("timedelta64[us]")
    local = equal("utc", "") & equal("sign", "")
    return pa.StructArray.from_arrays([pa.array(micros), pa.array(local)], ["elapsed", "local"])


def _days(text: pa.Array, order_of: Callable[[], str | None]) -> pa.Array:
    days = []
    for row, spelling in enumerate(text.to_pylist()):
        dmy, mdy = _day(spelling, "dmy"), _day(spelling, "mdy")
        if (order := "dmy" if dmy == mdy else order_of()) is None:
            raise BadCell(row, "could be day first or month first; give --date-order dmy or --date-order mdy")
        if (day := dmy if order == "dmy" else mdy) is None:
            raise BadCell(row, NOT_A_TIME if dmy == mdy else f"is not in the order {order}")
        days.append(day)
    return pa.array(days, pa.date32())


def _day(text: str, order: str) -> date | None:
    if numeric := _NUMERIC_DAY.fullmatch(text):
        # Nobody who writes dates with points puts the month first.
        day_month = "%d %m" if order == "dmy" or numeric[2] == "." else "%m %d"
        layouts: tuple[str, ...] = (f"{day_month} {'%Y' if len(numeric[4]) == 4 else '%y'}",)
    else:
        layouts = ("%Y%m%d",) if re.fullmatch(r"\d{8}", text) else _CLEAR_DAYS
    for layout in layouts:
        with contextlib.suppress(ValueError):
            return datetime.strptime(re.sub(r"[ ,./-]+", " ", text), layout).date()
    return None
