"""Dates and times in file and directory names, with one field order for a whole series."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from itertools import pairwise
from pathlib import PurePosixPath

from natsort import natsorted

from leafscout.errors import LeafscoutError
from leafscout.io.tables.dates import (
    FIELD_ORDERS,
    MAX_TIME_GAP,
    DateCandidates,
    list_date_candidates,
    select_field_order,
    split_date_fields,
)

_YEAR = r"(?:19|20)\d\d"
# One-digit fields count only with - or . as the separator: 2024_1_3 is usually a plot and a leaf.
_YEAR_FIRST = rf"{_YEAR}(?:(?P<separator>[-_. /]?)\d\d(?P=separator)\d\d|[-.]\d\d?[-.]\d\d?)"
_YEAR_LAST = rf"(?:\d\d(?P<separator>[-_. ]?)\d\d(?P=separator)|\d\d?[-.]\d\d?[-.]){_YEAR}"
_CLOCK = r"""(?: (?:\W?at\W|[-_.T ]{1,3}|(?<=\d\d)) (?!\d{4}[-_.]\d\d[-_.]\d\d)
    (?P<hour>\d\d|\d(?=[.:h]))[-_.:h]?(?P<minute>\d\d)(?:[-_.:m]?(?P<second>\d\d)(?:\d{3})?)?
    (?:\W?(?P<meridiem>[AP])M\b)? )?"""
_YEAR_FIRST_PATTERN, _YEAR_LAST_PATTERN = (
    re.compile(rf"(?<!\d)(?P<date>{pattern}){_CLOCK}(?!\d)", re.VERBOSE | re.IGNORECASE)
    for pattern in (_YEAR_FIRST, _YEAR_LAST)
)
_SHORT_YEAR_PATTERN = re.compile(r"(?<!\d)(\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d)")
_UNIX_TIME_PATTERN = re.compile(r"(?:.*[-_])?(1[4-9]\d{8})(?:\d{3})?")
_MIN_SHORT_YEAR = 2010  # three two-digit fields that give an earlier date are identifiers
_REMEDY = "Put the year first, as in 2024-06-15, or give the dates in a table."


@dataclass(frozen=True)
class _NameTime:
    """A date and time in a name, whose field order may be undecided."""

    candidates: DateCandidates
    clock: time
    end: int = field(compare=False)  # index after its last character


def parse_file_time(name: str) -> datetime | None:
    """Return the naive time in a single file name: a year-first date, or Unix time as UTC.

    Other field orders are not read, because one name cannot decide between them.
    """
    stem = PurePosixPath(name).stem
    for match in _find_times(stem, _YEAR_FIRST_PATTERN):
        # In 24_06_2024_10_15_00, the fields after the year are a time of day.
        if all(other.end < match.end for other in _find_times(stem, _YEAR_LAST_PATTERN)):
            return datetime.combine(match.candidates["ymd"], match.clock)
    return _parse_unix_time(stem)


def parse_file_times(names: Sequence[str]) -> list[datetime | None]:
    """Return the naive time in each file name of one series, or None if it has none.

    Of two dates in a name, the first is used unless it is the same in all names.
    Raises `LeafscoutError` if the names do not decide the field order.
    """
    stems = {name: PurePosixPath(name).stem for name in names}
    first_matches, last_matches = _find_series_times(stems)
    times = _resolve_times(last_matches if _is_constant(first_matches) else first_matches)
    return [times.get(name) or _parse_unix_time(stems[name]) for name in names]


def parse_directory_times(names: Sequence[str]) -> list[datetime | None]:
    """Return the time in the directories of each path in `names`, or None if they have none.

    Of two dates in a path, the one that varies between paths is used: the other is, for example,
    the sowing date. Raises `LeafscoutError` if both vary, or if the field order is ambiguous.
    """
    directories = [name.rpartition("/")[0] for name in names]
    outer_times, inner_times = _find_series_times(
        {directory: directory for directory in directories}
    )
    if _is_constant(outer_times):
        outer_times = inner_times
    elif not _is_constant(inner_times) and outer_times != inner_times:
        directory = next(key for key in outer_times if outer_times[key] != inner_times[key])
        raise LeafscoutError(f"The directories {directory} name two dates. Give dates in a table.")
    times = _resolve_times(outer_times)
    return [times.get(directory) for directory in directories]


def remove_date_directories(directory: str) -> str:
    """Return `directory` without the components that consist of a date, such as ``2024/06/01``."""
    for pattern in (_YEAR_FIRST_PATTERN, _YEAR_LAST_PATTERN):
        for match in pattern.finditer(directory):
            if _list_candidates(match["date"]):
                directory = f"/{directory}/".replace(f"/{match[0]}/", "/").strip("/")
    return directory


def list_short_year_readings(names: Sequence[str]) -> list[list[date]]:
    """Return the dates of all `names` for each plausible field order with a two-digit year.

    These never serve as times, because plot and frame numbers look the same.
    """
    matches = [_SHORT_YEAR_PATTERN.search(name) for name in names]
    candidates = [list_date_candidates(*match.group(1, 3, 4)) if match else {} for match in matches]
    readings = [
        [dates[order] for dates in candidates]
        for order in FIELD_ORDERS
        if candidates and all(order in dates for dates in candidates)
    ]
    return [
        dates
        for dates in readings
        if min(dates).year >= _MIN_SHORT_YEAR
        and max(dates) <= date.today()
        and max(dates) - min(dates) <= MAX_TIME_GAP
    ]


def validate_name_order(names: Sequence[str]) -> None:
    """Raise `LeafscoutError` if `names` seem to contain two-digit-year dates that sort wrongly."""
    if any(dates != sorted(dates) for dates in list_short_year_readings(natsorted(names))):
        raise LeafscoutError(f"{names[0]} seems to contain a date with a two-digit year. {_REMEDY}")


def _parse_unix_time(stem: str) -> datetime | None:
    match = _UNIX_TIME_PATTERN.fullmatch(stem)
    return datetime.fromtimestamp(int(match[1]), UTC).replace(tzinfo=None) if match else None


def _find_series_times(texts: dict[str, str]) -> tuple[dict[str, _NameTime], dict[str, _NameTime]]:
    """Return the first and the last time in each of `texts` that has one, by the same keys.

    Where both patterns fit a text, the one that fits more texts, and then more characters, is used.
    """
    year_first, year_last = (
        {key: times for key, text in texts.items() if (times := _find_times(text, pattern))}
        for pattern in (_YEAR_FIRST_PATTERN, _YEAR_LAST_PATTERN)
    )
    year_first_score, year_last_score = (
        (len(matches), sum(times[-1].end for times in matches.values()))
        for matches in (year_first, year_last)
    )
    if year_first_score == year_last_score and (keys := year_first.keys() & year_last.keys()):
        raise LeafscoutError(f"The year in {min(keys)} may start or end its date. {_REMEDY}")
    matches = (
        year_first | year_last if year_last_score > year_first_score else year_last | year_first
    )
    return (
        {key: times[0] for key, times in matches.items()},
        {key: times[-1] for key, times in matches.items()},
    )


def _is_constant(times: dict[str, _NameTime]) -> bool:
    return all(first == second for first, second in pairwise(times.values()))


def _resolve_times(times: dict[str, _NameTime]) -> dict[str, datetime]:
    try:
        order = select_field_order({name: value.candidates for name, value in times.items()})
    except ValueError as error:
        raise LeafscoutError(f"{error}. {_REMEDY}") from None
    return {
        name: datetime.combine(value.candidates[order], value.clock)
        for name, value in times.items()
    }


def _find_times(text: str, pattern: re.Pattern[str]) -> list[_NameTime]:
    # Eight digits may match either pattern; only year-first fields have a "ymd" candidate.
    return [
        _NameTime(candidates, _parse_clock(match), match.end())
        for match in pattern.finditer(text)
        if (candidates := _list_candidates(match["date"]))
        and ("ymd" in candidates) == (pattern is _YEAR_FIRST_PATTERN)
    ]


def _list_candidates(text: str) -> DateCandidates:
    fields = split_date_fields(text) if text.isdecimal() else re.findall(r"\d+", text)
    return list_date_candidates(*fields)


def _parse_clock(match: re.Match[str]) -> time:
    hour, minute, second = (int(match[name] or 0) for name in ("hour", "minute", "second"))
    if match["meridiem"]:
        hour = hour % 12 + (12 if match["meridiem"].upper() == "P" else 0)
    with suppress(ValueError):
        return time(hour, minute, second)
    return time()  # the digits after the date are a serial number
