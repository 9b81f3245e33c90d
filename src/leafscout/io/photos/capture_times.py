"""Capture times of photos. A file's modification time is not used: copying changes it."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from PIL import ExifTags

from leafscout.errors import PhotoError
from leafscout.io.photos.decoding import open_image
from leafscout.io.tables.dates import validate_time_span
from leafscout.io.tables.path_times import (
    parse_directory_times,
    parse_file_time,
    parse_file_times,
    validate_name_order,
)

_EXIF_TIME_DIGIT_COUNT = len("YYYYMMDDhhmmss")


def read_capture_time(path: Path, name: str) -> datetime | None:
    """Return the time of a single photo from EXIF, else from a year-first date in `name`.

    The result has a UTC offset only if EXIF gives one.
    """
    return read_exif_time(path) or parse_file_time(name)


def resolve_series_times(
    names: Sequence[str], exif_times: Sequence[datetime | None], *, validate_span: bool = True
) -> list[datetime | None]:
    """Return the time of each frame of one series: from EXIF, its file name or its directory.

    All results have a UTC offset, or none has. Raises `LeafscoutError` if the dates in `names` are
    ambiguous or, with `validate_span`, if consecutive times are implausibly far apart.
    """
    times = list(exif_times)
    if None in times:
        times = _fill_missing(times, parse_file_times(names))
    if None in times:
        directory_times = parse_directory_times(names)
        if len(set(directory_times) - {None}) > 1:  # a constant date describes the whole series
            times = _fill_missing(times, directory_times)
    if not any(times):
        validate_name_order(names)
    times = _propagate_offsets(times)
    if validate_span:
        validate_time_span({name: time for name, time in zip(names, times, strict=True) if time})
    return times


def read_exif_time(path: Path) -> datetime | None:
    """Return the EXIF capture time, with its UTC offset if that is recorded, or None."""
    tags = ExifTags.Base
    with suppress(PhotoError), open_image(path) as image:
        exif = image.getexif()
        capture_tags = exif.get_ifd(ExifTags.IFD.Exif)
        candidates = [
            (capture_tags.get(tags.DateTimeOriginal), tags.OffsetTimeOriginal),
            (capture_tags.get(tags.DateTimeDigitized), tags.OffsetTimeDigitized),
        ]
        if tags.Software not in exif:  # editors overwrite DateTime
            candidates.append((exif.get(tags.DateTime), tags.OffsetTime))
        for text, offset_tag in candidates:
            digits = re.sub(r"\D", "", str(text))[:_EXIF_TIME_DIGIT_COUNT]
            offset = str(capture_tags.get(offset_tag, "")).strip("\0 ")
            with suppress(ValueError):
                return datetime.strptime(digits + offset, "%Y%m%d%H%M%S%z")
            with suppress(ValueError):
                return datetime.strptime(digits, "%Y%m%d%H%M%S")
    return None


def _fill_missing(
    times: Sequence[datetime | None], fallback_times: Sequence[datetime | None]
) -> list[datetime | None]:
    return [time or fallback for time, fallback in zip(times, fallback_times, strict=True)]


def _propagate_offsets(times: Sequence[datetime | None]) -> list[datetime | None]:
    """Give each naive time the offset of the preceding time that has one, else of the first."""
    aware_times = sorted(time for time in times if time and time.tzinfo)

    def add_offset(time: datetime) -> datetime:
        if time.tzinfo or not aware_times:
            return time
        index = max(bisect_right(aware_times, time, key=_remove_offset) - 1, 0)
        return time.replace(tzinfo=aware_times[index].tzinfo)

    return [add_offset(time) if time else None for time in times]


def _remove_offset(time: datetime) -> datetime:
    return time.replace(tzinfo=None)
