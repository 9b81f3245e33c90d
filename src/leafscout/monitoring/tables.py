"""The output tables of monitoring, which are read from the history in chunks."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from pathlib import Path

import pandas as pd

from leafscout.io.tables.writing import build_typed_frame, write_table_chunks
from leafscout.monitoring.frame_sources import natural_sort_key
from leafscout.monitoring.history import History
from leafscout.monitoring.records import FrameRecord
from leafscout.monitoring.tracking.readings import Reading

_ROWS_PER_CHUNK = 2000
_DECIMAL_PLACES = 4
_POSITION_DTYPES = {"series": "str", "file": "str", "frame": "Int64", "time": "str"}
_READING_DTYPES = {field.name: "float64" for field in fields(Reading)} | {
    "organ_pixels": "Int64",
    "rate_per": "str",
}
COLUMN_DTYPES = {
    "series": {
        **_POSITION_DTYPES,
        "status": "str",
        "flags": "str",
        **_READING_DTYPES,
        "reason": "str",
    },
    "leaves": {**_POSITION_DTYPES, "leaf": "Int64", **_READING_DTYPES},
    "events": {
        **_POSITION_DTYPES,
        "leaf": "Int64",
        "kind": "str",
        "area_percent": "float64",
        "rate": "float64",
        **dict.fromkeys(
            ("rate_per", "colour", "first_file", "first_time", "meaning", "before", "after"), "str"
        ),
        "change": "Int64",
        "summary": "str",
    },
}
TABLE_NAMES = tuple(COLUMN_DTYPES)


def read_tables(history: History) -> dict[str, pd.DataFrame]:
    """Return each of `TABLE_NAMES` in full."""
    return {name: pd.concat(_read_chunks(history, name), ignore_index=True) for name in TABLE_NAMES}


def write_history_table(history: History, output_directory: Path, table_name: str) -> None:
    """Write one of `TABLE_NAMES` as CSV, without holding all its rows in memory."""
    write_table_chunks(_read_chunks(history, table_name), output_directory / f"{table_name}.csv")


def iterate_leaf_rows(frames: Iterable[FrameRecord]) -> Iterator[Mapping[str, object]]:
    """Yield the rows of ``leaves.csv`` for `frames`."""
    for frame in frames:
        for leaf in frame.get("leaves", ()):
            yield {**frame, **leaf}


def _read_chunks(history: History, table_name: str) -> Iterator[pd.DataFrame]:
    """Yield the table in at least one chunk, so that an empty table has its columns."""
    rows = _iterate_rows(history, table_name)
    while True:
        chunk = list(itertools.islice(rows, _ROWS_PER_CHUNK))
        yield build_typed_frame(chunk, COLUMN_DTYPES[table_name]).round(_DECIMAL_PLACES)
        if len(chunk) < _ROWS_PER_CHUNK:
            return


def _iterate_rows(history: History, table_name: str) -> Iterator[Mapping[str, object]]:
    for series in sorted(history.list_series(), key=natural_sort_key):
        if table_name == "events":
            yield from history.get_events(series)
        elif table_name == "leaves":
            yield from iterate_leaf_rows(history.get_frames(series))
        else:
            yield from history.get_frames(series)
