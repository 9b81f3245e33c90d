"""The tables of the Field Book app: its field file, and its exports in both formats.

A table export is the field file with a column for each trait. A database export has a row for each
observation: the field file's columns, then `trait`, `value`, `timestamp` and other metadata.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import dropwhile
from pathlib import PurePosixPath

import pandas as pd

from leafscout.errors import LeafscoutError
from leafscout.io.files import PathLike
from leafscout.io.tables.cells import is_blank
from leafscout.io.tables.reading import TableRow, normalize_heading, read_table
from leafscout.trial.labels import normalize_label

# Headings of a plot's unique identifier, in order of preference.
IDENTIFIER_HEADINGS = (
    *("plot_id", "unique_id", "uid", "plot_name", "plot_code"),
    *("observationunitdbid", "observationunit_name", "observationunitname", "id"),
)
TIMESTAMP_COLUMN = {"timestamp": ()}

_OBSERVATION_COLUMNS = {"trait": (), "value": (), "timestamp": ("date",)}
_METADATA_HEADINGS = ("value", "timestamp", "person", "location", "number")
_PHOTO_URI = re.compile(r"(content:|file:|/storage/)\S*/")  # valid only on the phone
_TIMESTAMP_SUFFIX = re.compile(r"_\d{4}-\d\d-\d\d[-_ T\d.:+]*$")
_NAME_SEPARATOR = re.compile(r"[_ ]|$")


def has_photo_uris(rows: Sequence[TableRow]) -> bool:
    """Return whether `file` was read from a photo trait, whose cells name no local file."""
    return any(_PHOTO_URI.match(row.get_text("file")) for row in rows)


def extract_field_rows(rows: Sequence[TableRow]) -> list[TableRow]:
    """Return the rows of the field file that an export contains, or those of any other design."""
    if not rows:
        return []
    if has_photo_uris(rows):
        rows = [row.drop_columns(["file"]) for row in rows]
    headings = list(rows[0].get_unused_cells())
    if not ({"trait", "value"} <= set(headings) and "timestamp" in rows[0].cells):
        return list(rows)
    metadata = [*_METADATA_HEADINGS, *dropwhile(lambda heading: heading != "trait", headings)]
    if rows[0].get_text("date") == rows[0].get_text("timestamp"):
        metadata.append("date")
    distinct_rows: dict[tuple[str, ...], TableRow] = {}
    for row in rows:
        field_row = row.drop_columns(metadata)
        cells = (*field_row.cells.values(), *field_row.get_unused_cells().values())
        distinct_rows.setdefault(cells, field_row)
    return list(distinct_rows.values())


def read_observations(table: PathLike | pd.DataFrame, names: Sequence[str]) -> list[TableRow]:
    """Return an export's values of a trait as rows of results, each labelled with its plot.

    `names` are the trait's heading and its aliases. The rows have the columns ``names[0]``, `file`,
    `qr_text` and `captured_at`.
    """
    trait, *aliases = names
    required_columns = {"identifier": (*IDENTIFIER_HEADINGS, "plot")}
    optional_columns = {**_OBSERVATION_COLUMNS, "rating": names}
    rows = read_table(table, required_columns, optional_columns, report_unused=False)
    if not rows:
        return []
    if {"trait", "value"} <= rows[0].cells.keys():
        traits = sorted({row.get_text("trait") for row in rows})
        rows = [
            replace(row, cells={**row.cells, "rating": row.get_text("value")})
            for row in rows
            if normalize_heading(row.get_text("trait")) in (trait, *aliases)
        ]
    else:
        traits = list(rows[0].get_unused_cells())
    if not rows or "rating" not in rows[0].cells:
        raise LeafscoutError(
            f"The results have no {trait!r}. Give --trait with one of: {', '.join(traits)}."
        )
    has_times = all(row.get_text("timestamp") for row in rows)
    if not has_times and len({row.get_text("identifier") for row in rows}) < len(rows):
        raise LeafscoutError(
            f"{rows[0].path} has several rows for one plot. Give it a column 'file' or 'date'."
        )
    return [
        replace(
            row,
            cells={
                "file": f"{row.get_text('identifier')} ({row.location})",
                "qr_text": row.get_text("identifier"),
                "captured_at": row.get_text("timestamp"),
                trait: row.get_text("rating"),
            },
        )
        for row in rows
        if not is_blank(row.get_text("rating"))
    ]


def match_file_names(identifiers: Collection[str], files: Sequence[str]) -> Mapping[str, list[str]]:
    """Return the `files` that are named after each of the normalised `identifiers`.

    Field Book writes ``ID_trait_1_timestamp.jpg`` or ``trait_ID_timestamp.jpg``, by version.
    Failing both, a directory may be named after the plot.
    """
    for list_candidates in (_list_name_prefixes, _list_name_suffixes, _list_directories):
        files_by_identifier = defaultdict(list)
        for file in files:
            candidates = map(normalize_label, list_candidates(PurePosixPath(file)))
            if identifier := next((name for name in candidates if name in identifiers), None):
                files_by_identifier[identifier].append(file)
        if files_by_identifier:
            return files_by_identifier
    return {}


def _list_name_prefixes(path: PurePosixPath) -> list[str]:
    """Return ``a_b`` and ``a`` for ``a_b.jpg``: the longest identifier wins."""
    return [path.stem[: match.start()] for match in _NAME_SEPARATOR.finditer(path.stem)][::-1]


def _list_name_suffixes(path: PurePosixPath) -> list[str]:
    name, timestamp_count = _TIMESTAMP_SUFFIX.subn("", path.stem)
    return [name[match.end() :] for match in re.finditer("_", name)] if timestamp_count else []


def _list_directories(path: PurePosixPath) -> list[str]:
    return list(path.parent.parts[::-1])
