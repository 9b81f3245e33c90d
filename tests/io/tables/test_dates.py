"""Parsing of dates and times in tables."""

from datetime import UTC, date, datetime, time, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafscout import LeafscoutError
from leafscout.io.tables.dates import TIME_COLUMNS, parse_times, read_times
from leafscout.io.tables.reading import FILE_COLUMN, read_table


def parse_cells(*cells):
    return parse_times(cells, source="t.csv")


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-06-03", "2024-06-17"),
        ("2024/6/3", "2024. 6. 17."),
        ("20240603", "20240617"),
        ("03/06/2024", "17/06/2024"),
        ("6/3/2024", "6/17/2024"),
        ("6/3/24", "6/17/24"),
        ("03-06-24", "17-06-24"),
        ("3. 6. 2024", "17.06.24"),
        ("3-Jun-24", "17-JUN-24"),
        ("Monday, June 3rd, 2024", "17\u00a0June 2024"),
        ("45446", "45460"),
        ("24-06-03", "24-06-17"),
        ("030624", "170624"),
        ("240603", "240617"),
        ("03062024", "17062024"),
        ("03 06 2024", "17 06 2024"),
        ("06.03.2024", "06.17.2024"),
        ("03JUN2024", "2024年6月17日"),
    ],
)
def test_date_formats_give_the_same_dates(cells):
    assert parse_cells(*cells, " ", "NA") == [
        datetime(2024, 6, 3),
        datetime(2024, 6, 17),
        None,
        None,
    ]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-06-17T14:30",
        "2024:06:17 14:30:00",
        "2024-06-17_14-30-00",
        "6/17/2024 2:30\u202fPM",
        "17.06.2024 14.30",
        "17/06/2024, 14:30",
        "14:30 17/06/2024",
        "17 Jun 2024 2:30 p.m.",
        "2024-06-17 14:30 CEST",
        "45460,6041667",
    ],
)
def test_time_formats_give_the_same_time(cell):
    assert parse_cells(cell) == [datetime(2024, 6, 17, 14, 30)]


def test_utc_offsets_are_preserved():
    cells = "2024-06-17T12:30Z", "17/06/2024 14:30 +0200", "2024-06-17 14:30 GMT+2", "1718627400"
    times = parse_cells(*cells)
    assert set(times) == {datetime(2024, 6, 17, 12, 30, tzinfo=UTC)}
    assert times[1].hour == 14


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("03/06/2024", "10/06/2024"), "3 June 2024 or 6 March 2024"),
        (("06.03.2024", "06.10.2024"), "6 March 2024 or 3 June 2024"),
        (("24-06-17", "24-06-18"), "24 June 2017 or 17 June 2024"),
        (("2024-03-06", "17/06/2024"), "swapped day and month"),
        (("2024-10-27 02:30 CEST", "2024-10-27 02:10 CET"), "time zone"),
        (("17/06/2024", "06/24/2024"), "'17/06/2024' and '06/24/2024' have day and month"),
        (("31/02/2024",), "not a date"),
        (("2024-13-01",), "not a date"),
        (("soon",), "not a date"),
        (("17-Jun",), "not a date"),
        (("14",), "not a date"),
        (("2024-06-17 10:00Z", "2024-06-17 11:00"), "time zone"),
    ],
)
def test_ambiguous_or_invalid_dates_are_rejected_with_the_cause(cells, message):
    with pytest.raises(LeafscoutError, match=f"t.csv: .*{message}"):
        parse_cells(*cells)


@given(
    st.lists(st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1))),
    st.sampled_from(["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M", "%Y.%m.%d %H:%M"]),
)
def test_a_column_round_trips_if_one_cell_determines_the_field_order(times, time_format):
    times = [value.replace(second=0, microsecond=0) for value in [*times, datetime(2024, 6, 17)]]
    assert parse_cells(*(value.strftime(time_format) for value in times)) == times


@given(st.text("0123456789-/.: +TZJun", max_size=24))
def test_any_text_is_a_time_or_a_clear_error(text):
    try:
        (parsed,) = parse_cells(text)
    except LeafscoutError as error:
        assert "Write dates as" in str(error)
    else:
        assert parsed is None or 1970 < parsed.year < 2100


@pytest.mark.parametrize("cells", [("40324", "41024"), ("30624", "100624"), ("10:05:24",)])
def test_values_that_only_resemble_dates_are_rejected(cells):
    with pytest.raises(LeafscoutError, match="Write dates as"):
        parse_cells(*cells)


@settings(max_examples=400)
@given(
    st.dates(date(2001, 1, 1), date(2030, 1, 1)),
    st.lists(st.integers(0, 400), min_size=1, max_size=5),
    st.sampled_from(["dmY", "mdY", "Ymd", "dmy", "mdy", "ymd", "dbY", "bdY", "dby"]),
    st.sampled_from(["/", "-", ".", " ", ""]),
    st.sampled_from(["", " %H:%M:%S", " %I:%M:%S %p", "T%H%M%S"]),
    st.times().map(lambda clock: clock.replace(microsecond=0)),
)
def test_an_accepted_column_equals_the_times_written(
    start, day_offsets, fields, separator, clock_format, clock
):
    first_time = datetime.combine(start, clock if clock_format else time())
    expected = [first_time + timedelta(days=offset) for offset in day_offsets]
    time_format = separator.join(f"%{code}" for code in fields) + clock_format
    try:
        parsed = parse_cells(*(value.strftime(time_format) for value in expected))
    except LeafscoutError:
        assert fields != "Ymd"
    else:
        assert parsed == expected


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("time", "2024-06-17 10:05"),
        ("date,time", "17/06/2024,10:05:00"),
        ("date,time", "17/06/2024,10.05.00"),
        ("date,time", "2024-06-17 00:00:00,10:05 AM"),
        ("date,hour", "2024-06-17,1005"),
        ("date,hour", "2024-06-17 10:05,10"),
        ("date,timestamp", "2024-06-17,2024-06-17T10:05"),
        ("year,month,day,hour,minute", "2024,6,17,10,5"),
        ("day,month,year,time", "17,June,24,10:05"),
    ],
)
def test_split_columns_are_joined(tmp_path, header, cells):
    (tmp_path / "t.csv").write_text(f"file,{header}\na.jpg,{cells}\nb.jpg\n")
    rows = read_table(tmp_path / "t.csv", FILE_COLUMN, TIME_COLUMNS)
    assert read_times(rows) == [datetime(2024, 6, 17, 10, 5), None]


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("month,day", "6,17", r"\(line 2\) is not a date"),
        ("month,day", "6,12", r"\(line 2\) is not a date"),
        ("date,hour", "2024-06-17,10.25", "line 2: the time of day is a decimal"),
        ("when", "2024-06-17", "no column named 'time' or 'date'"),
    ],
)
def test_incomplete_time_columns_are_rejected(tmp_path, header, cells, message):
    (tmp_path / "t.csv").write_text(f"file,{header}\na.jpg,{cells}\n")
    with pytest.raises(LeafscoutError, match=message):
        read_times(read_table(tmp_path / "t.csv", FILE_COLUMN, TIME_COLUMNS))
