"""Parsing of dates and times in file paths."""

from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafscout.io.tables.path_times import parse_file_time, remove_date_directories


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("IMG_20240615_143005.jpg", "2024-06-15 14:30:05"),
        ("PXL_20240615_143005123.MP.jpg", "2024-06-15 14:30:05"),
        ("IMG20240615143005.JPG", "2024-06-15 14:30:05"),
        ("IMG-20240615-WA0012.jpg", "2024-06-15"),
        ("WhatsApp Image 2024-06-15 at 14.30.05 (1).jpeg", "2024-06-15 14:30:05"),
        ("WhatsApp Image 2024-06-15 at 2.30.05 PM.jpeg", "2024-06-15 14:30:05"),
        ("WhatsApp Image 2024-06-15 at 12.30.05 AM.jpeg", "2024-06-15 00:30:05"),
        ("photo_2024-06-15_14-30-05.jpg", "2024-06-15 14:30:05"),
        ("signal-2024-06-15-143005_002.jpeg", "2024-06-15 14:30:05"),
        ("north/mast_2015_01_15_120109.jpg", "2015-01-15 12:01:09"),
        ("2024-06-15T1430.png", "2024-06-15 14:30"),
        ("2024-06-15_012.jpg", "2024-06-15"),
        ("20240615_9999.jpg", "2024-06-15"),
        ("1718461805.jpg", "2024-06-15 14:30:05"),
        ("IMG_2024.jpg", None),
        ("02_002_04.jpg", None),
        ("plot 20241345.jpg", None),
        ("2024-06-15/leaf.jpg", None),
    ],
)
def test_file_names_are_parsed(name, expected):
    assert parse_file_time(name) == (expected and datetime.fromisoformat(expected))


@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2099, 1, 1)),
    st.sampled_from(["%Y%m%d_%H%M%S", "%Y-%m-%d %H.%M.%S", "%Y%m%d%H%M%S", "%Y_%m_%d_%H_%M_%S"]),
)
def test_any_time_round_trips_through_a_name(time, time_format):
    assert parse_file_time(f"cam2_{time:{time_format}}.jpg") == time.replace(microsecond=0)


@pytest.mark.parametrize(
    ("directory", "expected"),
    [
        ("2024-06-01", ""),
        ("north/2024/06/01", "north"),
        ("01-06-2024/cam1", "cam1"),
        ("sown_2024-06-01", "sown_2024-06-01"),
        ("12345678", "12345678"),
    ],
)
def test_date_directories_are_removed_from_series_names(directory, expected):
    assert remove_date_directories(directory) == expected
