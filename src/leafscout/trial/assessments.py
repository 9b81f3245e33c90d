"""The assessment date of each photo of a trial."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta

import pandas as pd

from leafscout.errors import LeafscoutError
from leafscout.io.tables.cells import is_blank, normalize_text, parse_number
from leafscout.io.tables.dates import parse_times, read_times, validate_time_span
from leafscout.io.tables.path_times import (
    list_short_year_readings,
    parse_directory_times,
    parse_file_times,
)
from leafscout.io.tables.reading import TableRow
from leafscout.trial.catalog import PhotoCatalog
from leafscout.trial.columns import PLOT_KEY

_DAY_UNIT = "(?:days?|d|da[aipst]|dpi)?"
_DAY_COUNT = re.compile(rf"{_DAY_UNIT} ?([-+]?\d{{1,3}}(?:[.,]\d+)?) ?{_DAY_UNIT}", re.IGNORECASE)
_MAX_ASSESSMENT_GAP = timedelta(days=3)  # an assessment may continue after a weekend
_MAX_RETAKEN_FRACTION = 0.1  # of the plots, which may be photographed again within an assessment
_MIN_PLOTS_FOR_RETAKE = 4  # from which a single plot that is photographed again is no assessment


def list_split_date_columns(rows: Sequence[TableRow]) -> list[str]:
    """Return the headings that form a date with `day`, or nothing if `day` counts days."""
    has_month = any(not is_blank(row.get_unused_cells().get("month", "")) for row in rows)
    return ["year", "month"] if has_month and not _has_values(rows, "date") else []


def read_assessments(
    entries: pd.DataFrame, catalog: PhotoCatalog
) -> tuple[pd.DataFrame, list[str]]:
    """Return `date` and `day` for `entries`, and notes on dates that the design does not give.

    `entries` has the columns `row`, `file` and `PLOT_KEY`. Dates come from the design, else from
    directory names, file names or capture times. Without any, there is one assessment, with an
    empty `date` and `day` 0.
    """
    if (design_dates := _read_design_dates(entries)) is not None:
        return design_dates, []
    photos = entries.dropna(subset="file")
    times, notes = _infer_times(photos, catalog)
    if times is None:
        return pd.DataFrame({"date": "", "day": 0.0}, entries.index), notes
    dates = _tabulate_dates(times, photos["file"].tolist()).set_axis(photos.index)
    # A row that matches no photo only declares its plot, so it takes an arbitrary existing date.
    return dates.reindex(entries.index).fillna(dates.iloc[0].to_dict()), notes


def _read_design_dates(entries: pd.DataFrame) -> pd.DataFrame | None:
    rows = entries["row"].tolist()
    locations = [row.location for row in rows]
    for column in ("date", "day"):
        if not _has_values(rows, column):
            continue
        for row in rows:
            if is_blank(row.get_text(column)):
                raise row.build_error(f"{column} is empty. Fill it in on every row.")
        if list_split_date_columns(rows):
            date_rows = [_select_date_cells(row) for row in rows]
            return _tabulate_dates(read_times(date_rows), locations)
        days = [_parse_day_count(row, column) for row in rows]
        if None not in days:
            return pd.DataFrame({"date": "", "day": days})
        cells = [row.get_text(column) for row in rows]
        source = f"{rows[0].path}, column {column}"
        return _tabulate_dates(parse_times(cells, source=source, locations=locations), locations)
    return None


def _has_values(rows: Sequence[TableRow], column: str) -> bool:
    return not all(is_blank(row.get_text(column)) for row in rows)


def _select_date_cells(row: TableRow) -> TableRow:
    cells = {name: row.get_unused_cells().get(name, "") for name in ("year", "month")}
    return replace(row, cells={**cells, "day": row.get_text("day")})


def _parse_day_count(row: TableRow, column: str) -> float | None:
    match = _DAY_COUNT.fullmatch(normalize_text(row.get_text(column)))
    if match is None:
        return None
    try:
        day_count = parse_number(match[1])
    except ValueError as error:
        raise row.build_error(f"{column} is {match[0]!r}. {error}") from None
    # In a column of dates, 15.06 is a date without its year and not a number of days.
    return day_count if column == "day" or day_count.is_integer() else None


def _infer_times(
    photos: pd.DataFrame, catalog: PhotoCatalog
) -> tuple[Sequence[datetime | None] | None, list[str]]:
    files = photos["file"].tolist()
    directory_times = parse_directory_times(files)
    if all(directory_times) and len(set(directory_times)) > 1:
        return directory_times, []
    file_times = parse_file_times(files)
    capture_times = catalog.read_capture_times()
    exif_times = [capture_times.get(file) for file in files]
    sources = {
        "file names": zip(file_times, directory_times, strict=True),
        "capture times": zip(exif_times, file_times, strict=True),
    }
    for source, candidates in sources.items():
        own_dates = [_get_first_date(times) for times in candidates]
        dates = [
            day or _get_first_date([time]) for day, time in zip(own_dates, exif_times, strict=True)
        ]
        if not _has_repeated_plots(photos, own_dates):
            continue
        dates, merged_ranges = _merge_continued_assessments(photos, dates)
        # One assessment may take many days; dates separate assessments only if a plot has several.
        if not _has_repeated_plots(photos, dates):
            continue
        if None in dates:
            raise LeafscoutError(
                f"{files[dates.index(None)]} has no date in its name or EXIF, but other photos "
                "have several dates. Give the design a date column."
            )
        notes = [f"The design gives no dates, so they are from the {source}."]
        if merged_ranges:
            notes.append(f"Counted as one assessment on its first day: {', '.join(merged_ranges)}.")
        return [datetime.combine(day, datetime.min.time()) for day in dates if day], notes
    if (
        not any(file_times)
        and not any(directory_times)
        and any(_has_repeated_plots(photos, dates) for dates in list_short_year_readings(files))
    ):
        raise LeafscoutError(
            f"{files[0]} seems to contain a date with a two-digit year. "
            "Give the design a date column."
        )
    return directory_times if all(directory_times) else None, []


def _get_first_date(times: Sequence[datetime | None]) -> date | None:
    return next((time.date() for time in times if time), None)


def _merge_continued_assessments(
    photos: pd.DataFrame, dates: Sequence[date | None]
) -> tuple[list[date | None], list[str]]:
    """Give a day that covers other plots than the preceding days the first of those dates.

    Also return a description of each merged range.
    """
    plot_numbers = photos.groupby(PLOT_KEY).ngroup().tolist()
    plots_by_date = defaultdict(set)
    for photo_date, plot_number in zip(dates, plot_numbers, strict=True):
        if photo_date:
            plots_by_date[photo_date].add(plot_number)
    plot_count = len(set(plot_numbers))
    max_overlap = 0.0
    if plot_count >= _MIN_PLOTS_FOR_RETAKE:
        max_overlap = max(1, _MAX_RETAKEN_FRACTION * plot_count)
    assessments: list[list[date]] = []
    covered_plots: set[int] = set()
    for photo_date, plots in sorted(plots_by_date.items()):
        is_recent = assessments and photo_date - assessments[-1][-1] <= _MAX_ASSESSMENT_GAP
        if not is_recent or len(plots & covered_plots) > max_overlap:
            assessments.append([])
            covered_plots = set()
        assessments[-1].append(photo_date)
        covered_plots |= plots
    first_dates = {day: days[0] for days in assessments for day in days}
    ranges = [f"{days[0]} to {days[-1]}" for days in assessments if len(days) > 1]
    return [first_dates[day] if day else None for day in dates], ranges


def _has_repeated_plots(photos: pd.DataFrame, dates: Sequence[date | None]) -> bool:
    """Return whether any plot has photos of several `dates`, which are ordered as `photos`."""
    plot_dates = photos.assign(date=pd.Index(dates)).groupby(PLOT_KEY)["date"]
    return bool(plot_dates.nunique().max() > 1)


def _tabulate_dates(times: Sequence[datetime | None], names: Sequence[str]) -> pd.DataFrame:
    """Return the calendar `date` and `day` of `times`, which `names` identify in errors."""
    dates = [time.date() for time in times if time]
    validate_time_span(dict(zip(names, dates, strict=True)))
    first_date = min(dates)
    days = [float((value - first_date).days) for value in dates]
    return pd.DataFrame({"date": map(str, dates), "day": days})
