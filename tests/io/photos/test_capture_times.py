"""Capture times from EXIF, file names and directory names."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from leafscout import LeafscoutError
from leafscout.io.photos.capture_times import (
    read_capture_time,
    read_exif_time,
    resolve_series_times,
)
from leafscout.io.tables.path_times import parse_file_time


@pytest.mark.parametrize(
    ("exif_text", "expected"),
    [("2023:05:06 07:08:09", datetime(2023, 5, 6, 7, 8, 9)), ("0000:00:00 00:00:00", None)],
)
def test_exif_overrides_the_name_and_an_editor_timestamp_is_ignored(tmp_path, exif_text, expected):
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = "editor"
    exif[ExifTags.Base.DateTime] = "2025:01:01 00:00:00"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = exif_text
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
    assert read_capture_time(tmp_path / "a.jpg", "20240615.jpg") == (
        expected or datetime(2024, 6, 15)
    )


def resolve_names(*names):
    return resolve_series_times(names, [None] * len(names))


@pytest.mark.parametrize(
    "template",
    [
        "%d-%m-%Y.jpg",
        "cam_%m.%d.%Y.jpg",
        "%d%m%Y.jpg",
        "%Y-%m-%d/leaf.jpg",
        "%Y/%m/%d/leaf.jpg",
        "sown_2024-04-01/%Y%m%d/leaf.jpg",
        "sown_2024-04-01_%Y-%m-%d.jpg",
        "%d.%m.%Y/leaf.jpg",
    ],
)
def test_one_name_decides_the_field_order_of_a_series(template):
    expected = [datetime(2024, 6, 24), datetime(2024, 7, 2)]
    assert resolve_names(*(time.strftime(template) for time in expected)) == expected


@pytest.mark.parametrize(
    "names",
    [
        ("2024-04-01/f1.jpg", "2024-04-01/f2.jpg"),
        ("trial2024_1_3.jpg", "trial2024_1_4.jpg"),
        ("01_02_03.jpg", "01_03_01.jpg"),
    ],
)
def test_identifiers_and_a_constant_directory_date_give_no_times(names):
    assert resolve_names(*names) == [None, None]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("02-07-2024.jpg", "06-07-2024.jpg"), "2 July 2024 or 7 February 2024"),
        (("24-06-2024.jpg", "06-25-2024.jpg"), "different orders"),
        (("24_06_2024_10_15.jpg",), "may start or end its date"),
        (("28-06-24.jpg", "02-07-24.jpg"), "two-digit year"),
        (("20000101.jpg", "20240615.jpg"), "20000101.jpg is dated.*800 days"),
    ],
)
def test_ambiguous_or_implausible_names_are_rejected(names, message):
    with pytest.raises(LeafscoutError, match=message):
        resolve_names(*names)


@settings(max_examples=300)
@given(
    st.datetimes(datetime(2001, 1, 1), datetime(2030, 1, 1)),
    st.lists(st.integers(0, 400), min_size=1, max_size=4),
    st.sampled_from(["dmY", "mdY", "Ymd"]),
    st.sampled_from(["-", "_", ".", ""]),
)
def test_accepted_names_round_trip(start, day_offsets, fields, separator):
    expected = [start.replace(microsecond=0) + timedelta(days=offset) for offset in day_offsets]
    time_format = separator.join(f"%{code}" for code in f"{fields}HMS")
    names = [f"cam_{time:{time_format}}.jpg" for time in expected]
    for name, time in zip(names, expected, strict=True):
        assert parse_file_time(name) in (time, None)
    try:
        parsed = resolve_names(*names)
    except LeafscoutError:
        assert fields != "Ymd"
    else:
        assert parsed == expected


def test_exif_offsets_order_frames_across_a_clock_change(tmp_path):
    paths = []
    for clock, offset in [("02:40", "+02:00"), ("02:10", "+01:00"), ("03:30", "   :  ")]:
        exif = Image.Exif()
        capture_tags = exif.get_ifd(ExifTags.IFD.Exif)
        capture_tags[ExifTags.Base.DateTimeOriginal] = f"2024:10:27 {clock}:00"
        capture_tags[ExifTags.Base.OffsetTimeOriginal] = offset
        path = tmp_path / f"f{len(paths)}.jpg"
        Image.new("RGB", (8, 8)).save(path, exif=exif)
        paths.append(path)
    times = resolve_series_times([path.name for path in paths], list(map(read_exif_time, paths)))
    utc_clocks = [f"{time.astimezone(UTC):%H:%M}" for time in times]
    assert utc_clocks == ["00:40", "01:10", "02:30"]
