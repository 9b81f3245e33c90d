"""The rows of a design table, and the label that identifies each row's plot."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from leafscout.errors import LeafscoutError
from leafscout.io.files import PathLike
from leafscout.io.tables.reading import (
    FILE_COLUMN,
    ColumnAliases,
    MissingColumnsError,
    TableRow,
    read_table,
)
from leafscout.trial.factors import BLOCK_ALIASES, PLOT_ALIASES, SITE_HEADINGS
from leafscout.trial.field_book import IDENTIFIER_HEADINGS, TIMESTAMP_COLUMN, extract_field_rows
from leafscout.trial.labels import normalize_label

_PATTERN_ALIASES = (
    *("pattern", "file_or_pattern", "file_pattern"),
    *("files", "photos", "images", "folder"),
)
_FILE_ALIASES = (*FILE_COLUMN["file"], *_PATTERN_ALIASES)
_REFERENCE_EVENTS = ("treatment", "application", "inoculation", "planting", "sowing")
_OPTIONAL_COLUMNS: ColumnAliases = {
    "file": _FILE_ALIASES,
    "pattern": _PATTERN_ALIASES,
    "qr_text": ("qr", "qr_code"),
    "plot": (*PLOT_ALIASES, "unit", "pot"),
    "block": BLOCK_ALIASES,
    "date": (
        *("assessment_date", "date_assessed", "rating_date", "sampling_date"),
        *("datetime", "date_time", "timestamp"),
    ),
    "day": (
        *("days", "dat", "daa", "dai", "dap", "das", "dpi"),
        *(f"days_after_{event}" for event in _REFERENCE_EVENTS),
        "time",
    ),
    "excluded": ("exclude",),
    **TIMESTAMP_COLUMN,
}
RESERVED_HEADINGS = {
    *("", "error", "main_plot_error"),
    *SITE_HEADINGS,
    *_OPTIONAL_COLUMNS,
    *(alias for aliases in _OPTIONAL_COLUMNS.values() for alias in aliases),
}
_LABEL_SEPARATOR = "-"


def read_design_rows(table: PathLike | pd.DataFrame, required: ColumnAliases) -> list[TableRow]:
    """Read a design that has the `required` columns. Of several sheets, one with `file` wins."""
    rows = None
    # Unused columns are reported in the notes, so that the report shows them too.
    with suppress(MissingColumnsError):
        rows = read_table(
            table, {"file": _FILE_ALIASES, **required}, _OPTIONAL_COLUMNS, report_unused=False
        )
    if rows is None:
        rows = read_table(table, required, _OPTIONAL_COLUMNS, report_unused=False)
    if not rows:
        raise LeafscoutError("The design has no rows. Give one for each plot and date.")
    return [_fill_file_cell(row) for row in extract_field_rows(rows)]


def _fill_file_cell(row: TableRow) -> TableRow:
    """Copy `pattern` to an empty `file` cell: a design may have both columns."""
    if row.get_text("file"):
        return row
    return replace(row, cells={**row.cells, "file": row.get_text("pattern")})


def list_label_columns(rows: Sequence[TableRow]) -> dict[str, list[str]]:
    """Return the columns that could label the plots of `rows`, by name, the best first.

    That is `qr_text` alone if there is one. Otherwise it is each identifier column and the plot's
    name, with its site and block if that is needed to make it unique.
    """
    if any(qr_texts := [row.get_text("qr_text") for row in rows]):
        return {"qr_text": qr_texts}
    table = pd.DataFrame([{**row.get_unused_cells(), **row.cells} for row in rows]).fillna("")
    prefixes = [name for name in table if name in {*SITE_HEADINGS, *BLOCK_ALIASES, "block"}]
    plot_headings = [*prefixes, *(["plot"] if "plot" in table else [])]
    normalized_table = table.map(normalize_label)
    plot_count = len(normalized_table[plot_headings].drop_duplicates())
    labels = {
        heading: table[heading].tolist()
        for heading in (*IDENTIFIER_HEADINGS, "plot")
        if heading in table and normalized_table[heading].nunique() >= plot_count
    }
    if "plot" in table and "plot" not in labels:
        varying_headings = [name for name in plot_headings if table[name].nunique() > 1]
        names = table[varying_headings].agg(_LABEL_SEPARATOR.join, axis=1)
        labels[_LABEL_SEPARATOR.join(varying_headings)] = names.where(
            table["plot"] != "", ""
        ).tolist()
    return labels
