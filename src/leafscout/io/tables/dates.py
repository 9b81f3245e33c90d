"""Dates and times in user tables, with one field order for a whole column."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone
from itertools import pairwise
from typing import Literal

from leafscout.errors import LeafscoutError
from leafscout.io.tables.cells import is_blank, normalize_text
from leafscout.io.tables.reading import ColumnAliases, TableRow

# A longer gap between consecutive times of a series is a typing error or a wrong clock.
MAX_TIME_GAP = timedelta(days=800)
TIME_COLUMNS: ColumnAliases = {
    "time": ("timestamp", "timestamp_local", "datetime", "date_time", "taken"),
    "date": (),
    "year": ("yr",),
    "month": (),
    "day": (),
    "hour": ("hr",),
    "minute": (),
    "second": (),
}

type FieldOrder = Literal["dmy", "mdy", "ymd"]
type DateCandidates = Mapping[FieldOrder, date]

FIELD_ORDERS: tuple[FieldOrder, ...] = ("dmy", "mdy", "ymd")
_YEARS = range(1971, 2100)  # 1900 and 1970 are the epochs that stand in for a missing date
_REMEDY = "Write dates as 2024-06-15 or 2024-06-15 14:30."
_SERIAL_EPOCH = datetime(1899, 12, 30)
_SERIAL = re.compile(r"[34]\d{4}([.,]\d+)?")  # spreadsheet days, in the years 1982 to 2036
_UNIX_TIME = re.compile(r"1\d{9}(\.\d+)?")
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_COUNT = len(_MONTH_NAMES)
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES, 1) for length in (3, 4, None)
}
_WEEKDAY = re.compile(r"\b(mon|tue|tues|wed|wednes|thu|thurs|fri|sat|satur|sun)(day)?\b[.,]? ?")
_CLOCK = r"""(?P<hour>\d\d?)
    (?: (?P<separator>[:.h-]?)(?P<minute>\d\d)
        (?:(?P=separator)(?P<second>\d\d)(?P<fraction>[.,]\d+)?)? )?
    \ ?(?:(?P<meridiem>[ap])\.?\ ?m\b\.?)?
    \ ?(?: (?:utc|gmt)?\ ?(?P<sign>[-+])(?P<zone_hours>\d\d?):?(?P<zone_minutes>[0-5]\d)?
         | (?P<utc>z|utc|gmt) | (?P<zone_name>[a-z]{1,3}t) )?"""
_DATE = r"""(?!\d\d?:) (?: (?P<compact>\d{8}|\d{6})
    | (?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)? (?:[-/.:_,年\ ]{1,3}|(?<=\d)(?=[a-z]))
      (?P<middle>\d\d?|[a-z]{3,9})(?:st|nd|rd|th)? (?:[-/.:_,月\ ]{1,3}|(?<=[a-z])(?=\d))
      (?P<last>\d{1,4})[.日]? )"""
_CLOCK_PATTERN = re.compile(_CLOCK, re.VERBOSE | re.IGNORECASE)
_TIMESTAMP_PATTERNS = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        rf"{_DATE}(?:(?:,?\ (?:at\ )?|[t_]|(?<=^\d{{8}})(?=\d{{4}})){_CLOCK})?",
        rf"(?=\d\d?:\d\d\D){_CLOCK},?\ {_DATE}",
    )
]


@dataclass(frozen=True)
class _Timestamp:
    """A parsed cell whose field order may be undecided."""

    candidates: DateCandidates
    clock: time = field(default_factory=time)
    zone_name: str = ""  # an abbreviation such as CST, which identifies no offset
    is_numeric_year_last: bool = False
    has_short_year: bool = False


def read_times(rows: Sequence[TableRow]) -> list[datetime | None]:
    """Return the time of each row, or None if it is blank, from the `TIME_COLUMNS` of a table.

    The date is in `time`, in `date`, or in `year`, `month` and `day`. A separate time of day is in
    `time`, or in `hour`, `minute` and `second`.
    """
    if not rows:
        return []
    if not rows[0].cells.keys() & {"time", "date", "day"}:
        raise LeafscoutError(f"{rows[0].path} has no column named 'time' or 'date'. Add one.")
    cells = [_join_time_cells(row) for row in rows]
    return parse_times(cells, source=str(rows[0].path), locations=[row.location for row in rows])


def _join_time_cells(row: TableRow) -> str:
    cells = {name: row.get_text(name) for name in TIME_COLUMNS}
    cells = {name: "" if is_blank(text) else text for name, text in cells.items()}
    date_text = cells["date"]
    if not date_text and (cells["month"] or cells["day"]):
        century = "20" if len(cells["year"]) == 2 else ""
        date_text = f"{century}{cells['year']}-{cells['month']}-{cells['day']}"
    is_clock = date_text and _CLOCK_PATTERN.fullmatch(normalize_text(cells["time"]))
    if not is_clock and _parse_timestamp(cells["time"]):
        return cells["time"]
    if _has_clock(date_text):
        return date_text
    if re.fullmatch(r"\d+[.,]\d+", cells["hour"]) or cells["time"].startswith("0."):
        raise row.build_error("the time of day is a decimal number. Write it as 14:30.")
    clock_fields = [cells[name].zfill(2) if cells[name] else "" for name in ("minute", "second")]
    clock_text = cells["time"] or ":".join([cells["hour"], *clock_fields]).rstrip(":")
    if clock_text:
        date_text = re.sub(r"[ T]0?0:00(:00)?$", "", date_text)
    return f"{date_text} {clock_text}".strip()


def _has_clock(cell: str) -> bool:
    timestamp = _parse_timestamp(cell)
    return timestamp is not None and timestamp.clock != time()


def parse_times(
    cells: Sequence[str], *, source: str, locations: Sequence[str] | None = None
) -> list[datetime | None]:
    """Return the time in each cell, or None if it is blank. All have a UTC offset, or none has.

    One field order must fit all `cells`; `LeafscoutError` is raised if none or several do.
    `source` names the table in error messages, and `locations` the line of each cell.
    """
    labels: dict[str, str] = {}
    timestamps: dict[str, _Timestamp] = {}
    for index, cell in enumerate(cells):
        if cell in labels or is_blank(cell):
            continue
        labels[cell] = f"{cell!r} ({locations[index]})" if locations else repr(cell)
        timestamp = _parse_timestamp(cell)
        if timestamp is None:
            raise LeafscoutError(
                f"{source}: {labels[cell]} is not a date with year, month and day. {_REMEDY}"
            )
        timestamps[labels[cell]] = timestamp
    try:
        _validate_serial_numbers(labels)
        _validate_consistent_format(timestamps)
        order = select_field_order(
            {label: timestamp.candidates for label, timestamp in timestamps.items()},
            has_short_year=any(timestamp.has_short_year for timestamp in timestamps.values()),
        )
    except ValueError as error:
        raise LeafscoutError(f"{source}: {error}. {_REMEDY}") from None
    times = {
        cell: datetime.combine(timestamps[label].candidates[order], timestamps[label].clock)
        for cell, label in labels.items()
    }
    return [times.get(cell) for cell in cells]


def list_date_candidates(first: str, middle: str, last: str) -> DateCandidates:
    """Return the valid date that three numeric fields give in each field order.

    A date that starts with a four-digit year is the same in every order.
    """
    if len(first) == 4:
        return _list_fixed_date(first, middle, last)
    fields = {
        "dmy": (last, middle, first),
        "mdy": (last, first, middle),
        "ymd": (first, middle, last),
    }
    return {order: value for order in FIELD_ORDERS if (value := _build_date(*fields[order]))}


def select_field_order(
    candidates: Mapping[str, DateCandidates], *, has_short_year: bool = False
) -> FieldOrder:
    """Return the field order that fits all `candidates`, which are keyed by a label for messages.

    With `has_short_year`, an order is dropped if it gives a gap over `MAX_TIME_GAP` and another
    does not. Raises `ValueError` if no order fits, or if several fit and give different dates.
    """
    orders = list(FIELD_ORDERS)
    deciding_label = ""
    for label, dates in candidates.items():
        remaining_orders = [order for order in orders if order in dates]
        if not remaining_orders:
            raise ValueError(f"{deciding_label} and {label} have day and month in different orders")
        if remaining_orders != orders:
            deciding_label = label
        orders = remaining_orders
    if has_short_year:
        orders = [
            order
            for order in orders
            if not _find_gap({label: dates[order] for label, dates in candidates.items()})
        ] or orders
    for label, dates in candidates.items():
        possible_dates = dict.fromkeys(dates[order] for order in orders)
        if len(possible_dates) > 1:
            alternatives = " or ".join(f"{value.day} {value:%B %Y}" for value in possible_dates)
            raise ValueError(f"{label} may be {alternatives}")
    return orders[0]


def validate_time_span(times: Mapping[str, date]) -> None:
    """Raise `LeafscoutError` at a gap over `MAX_TIME_GAP` in `times`, which are keyed by name."""
    if gap := _find_gap(times):
        earlier, later = gap
        raise LeafscoutError(
            f"{earlier} is dated {times[earlier]:%Y-%m-%d} and the next, {later}, "
            f"{times[later]:%Y-%m-%d}: over {MAX_TIME_GAP.days} days apart. "
            "Correct the wrong date, or process the two periods separately."
        )


def _find_gap(times: Mapping[str, date]) -> tuple[str, str] | None:
    for earlier, later in pairwise(sorted(times, key=times.__getitem__)):
        if times[later] - times[earlier] > MAX_TIME_GAP:
            return earlier, later
    return None


def _validate_serial_numbers(labels: Mapping[str, str]) -> None:
    """Reject six-digit dates that lost a leading zero: 030624 becomes the serial number 30624."""
    numbers = [cell for cell in labels if re.fullmatch(r"\d{5,6}", cell)]
    serials = [cell for cell in numbers if len(cell) == 5]
    has_common_year = len(serials) > 1 and len({cell[-2:] for cell in serials}) == 1
    if has_common_year or 0 < len(serials) < len(numbers):
        raise ValueError(f"{labels[serials[0]]} may be a six-digit date without its leading zero")


def _validate_consistent_format(timestamps: Mapping[str, _Timestamp]) -> None:
    zones = {
        value.zone_name or value.clock.tzinfo is None: label for label, value in timestamps.items()
    }
    if len(zones) > 1:
        first, second, *_ = zones.values()
        raise ValueError(
            f"{first} and {second} differ in time zone. Give all an offset such as +02:00, or none"
        )
    # Excel converts the cells that fit its own locale, swapping day and month, and leaves the
    # others as text. Converted cells therefore all have a day that is also a valid month.
    year_last_labels = [label for label, value in timestamps.items() if value.is_numeric_year_last]
    fixed_dates = {
        label: value.candidates["ymd"]
        for label, value in timestamps.items()
        if not value.is_numeric_year_last
    }
    swappable_labels = [
        label
        for label, value in fixed_dates.items()
        if value.day != value.month and value.day <= _MONTH_COUNT
    ]
    if year_last_labels and swappable_labels:
        raise ValueError(
            f"{swappable_labels[0]} and {year_last_labels[0]} have different formats, so a "
            "spreadsheet may have swapped day and month in the first"
        )


def _parse_timestamp(cell: str) -> _Timestamp | None:
    text = _WEEKDAY.sub("", normalize_text(cell).lower()).strip()
    if _SERIAL.fullmatch(text):
        seconds = round(float(text.replace(",", ".")) * timedelta(days=1).total_seconds())
        return _convert_datetime(_SERIAL_EPOCH + timedelta(seconds=seconds))
    if _UNIX_TIME.fullmatch(text):
        return _convert_datetime(datetime.fromtimestamp(float(text), UTC))
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _TIMESTAMP_PATTERNS)), None)
    if match is None:
        return None
    first, middle, last = match.group("first", "middle", "last")
    if match["compact"]:
        first, middle, last = split_date_fields(match["compact"])
    is_numeric_year_last = False
    if len(first) == 4 and first.isdecimal():
        candidates = _list_fixed_date(first, middle, last)
    elif first.isalpha():
        candidates = _list_fixed_date(last, first, middle)
    elif middle.isalpha():
        candidates = _list_fixed_date(last, middle, first)
    else:
        candidates = list_date_candidates(first, middle, last)
        is_numeric_year_last = True
    with suppress(ValueError):
        if candidates:
            return _Timestamp(
                candidates,
                _parse_clock(match),
                match["zone_name"] or "",
                is_numeric_year_last,
                has_short_year=is_numeric_year_last and len(last) <= 2,
            )
    return None


def split_date_fields(digits: str) -> tuple[str, str, str]:
    """Split a six- or eight-digit date into its three fields."""
    # In DDMMYYYY and MMDDYYYY, the fifth and sixth digits are a century, which is no month.
    if len(digits) == 8 and int(digits[4:6]) <= _MONTH_COUNT:
        return digits[:4], digits[4:6], digits[6:]
    return digits[:2], digits[2:4], digits[4:]


def _convert_datetime(value: datetime) -> _Timestamp:
    return _Timestamp(dict.fromkeys(FIELD_ORDERS, value.date()), value.timetz())


def _list_fixed_date(year: str, month: str, day: str) -> DateCandidates:
    value = _build_date(year, month, day)
    return dict.fromkeys(FIELD_ORDERS, value) if value else {}


def _build_date(year: str, month: str, day: str) -> date | None:
    with suppress(ValueError):
        year_number = datetime.strptime(year, "%y").year if len(year) == 2 else int(year)
        if year_number in _YEARS:
            return date(year_number, _MONTH_NUMBERS.get(month) or int(month), int(day))
    return None


def _parse_clock(match: re.Match[str]) -> time:
    hour, minute, second = (int(match[name] or 0) for name in ("hour", "minute", "second"))
    if match["meridiem"]:
        if hour > 12:
            raise ValueError(f"hour is {hour} on a 12-hour clock")
        hour = hour % 12 + (12 if match["meridiem"] == "p" else 0)
    microsecond = int((match["fraction"] or "")[1:7].ljust(6, "0"))
    zone = UTC if match["utc"] else None
    if match["sign"]:
        offset = timedelta(hours=int(match["zone_hours"]), minutes=int(match["zone_minutes"] or 0))
        zone = timezone(-offset if match["sign"] == "-" else offset)
    return time(hour, minute, second, microsecond, zone)
