"""Dates and times in the spellings that programs and spreadsheets write."""

import contextlib
import re
from collections.abc import Callable
from datetime import date, datetime, tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otel_cpt.importers.tables.cells import matches, refuse, to_value

TIME = pa.timestamp("us")
NOT_A_TIME = "is not a date or time such as 2027-01-31 or 2027-01-31T09:00:00Z"

_PARTS = (
    r"^(?P<day>.+?)(?:(?:t|,? +|,? at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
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
    with contextlib.suppress(pa.ArrowInvalid):
        return cells.cast(pa.timestamp("us", "UTC")).cast(TIME)
    with contextlib.suppress(pa.ArrowInvalid):
        return _from_local(cells.cast(TIME), zone)
    text = to_value(cells)
    counted = matches(text, r"\d{5}(?:[.,]\d+)?|\d{9,}(?:[.,]\d+)?|\d\.\d+e\+?\d+")
    return pc.coalesce(
        _from_counts(pc.if_else(counted, text, None), zone),
        _from_words(pc.if_else(counted, None, text), zone, order_of),
    )


def orders_shown(text: pa.Array) -> set[str]:
    """The orders that days such as 31/1/2027 prove."""
    days = pc.struct_field(pc.extract_regex(to_value(text), _PARTS), "day").unique().drop_null()
    readings = [(_day(day, "dmy"), _day(day, "mdy")) for day in days.to_pylist()]
    return {"dmy" if dmy else "mdy" for dmy, mdy in readings if (dmy is None) != (mdy is None)}


def _from_local(times: pa.Array, zone: tzinfo) -> pa.Array:
    if str(zone) == "UTC":
        return times
    return pc.assume_timezone(times, str(zone), ambiguous="earliest", nonexistent="latest").cast(TIME)


def _from_counts(text: pa.Array, zone: tzinfo) -> pa.Array:
    """A spreadsheet's day number, or Unix time in the unit that puts it after 1973."""
    count = pc.replace_substring(text, ",", ".").cast(pa.float64()).fill_null(0).to_numpy()
    refuse(pa.array(count >= 9e18), NOT_A_TIME)
    serial = count < 1e5
    unix = count * np.select([count < 1e11, count < 1e14, count < 1e17], [1e6, 1e3, 1], 1e-3)
    micros = np.where(serial, np.rint((count - _SERIAL_OF_1970) * 86_400) * 1e6, np.rint(unix))
    times = pa.array(micros.astype(np.int64), TIME, mask=text.is_null().to_numpy(zero_copy_only=False))
    return pc.if_else(serial, _from_local(times, zone), times)


def _from_words(text: pa.Array, zone: tzinfo, order_of: Callable[[], str | None]) -> pa.Array:
    parts = pc.extract_regex(text, _PARTS)

    def number(name: str) -> pa.Array:
        digits = pc.replace_substring(pc.struct_field(parts, name), ",", ".")
        return pc.utf8_lpad(digits, 1, "0").cast(pa.float64()).fill_null(0).to_numpy()

    def equal(name: str, value: str) -> pa.Array:
        return pc.equal(pc.struct_field(parts, name), value).fill_null(False).to_numpy(zero_copy_only=False)

    days = _days(pc.struct_field(parts, "day"), order_of)
    hour, minute, second = number("hour"), number("minute"), number("second")
    impossible = (hour > np.where(equal("half", ""), 23, 12)) | (minute > 59) | (second >= 61)
    refuse(pc.and_(text.is_valid(), pc.or_(days.is_null(), pa.array(impossible))), NOT_A_TIME)
    hour = np.where(equal("half", ""), hour, hour % 12 + 12 * equal("half", "pm"))
    offset = (number("hours") * 60 + number("minutes")) * np.where(equal("sign", "-"), -1, 1)
    micros = np.rint(((hour * 60 + minute - offset) * 60 + second) * 1e6).astype(np.int64)
    times = pc.add(days.cast(TIME), pa.array(micros, pa.duration("us")))
    return pc.if_else(equal("utc", "") & equal("sign", ""), _from_local(times, zone), times)


def _days(text: pa.Array, order_of: Callable[[], str | None]) -> pa.Array:
    """A table has few distinct days, so each is parsed once."""
    distinct = text.unique().drop_null()
    days = []
    for spelling in distinct.to_pylist():
        dmy, mdy = _day(spelling, "dmy"), _day(spelling, "mdy")
        if dmy == mdy:
            days.append(dmy)
            continue
        if (order := order_of()) is None:
            cause = "could be day first or month first; give --date-order dmy or --date-order mdy"
            refuse(pc.equal(text, spelling), cause)
        days.append(dmy if order == "dmy" else mdy)
    return pa.array(days, pa.date32()).take(pc.index_in(text, distinct))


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
