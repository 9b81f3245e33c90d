"""Reading of named columns from user tables: CSV files, workbooks and data frames."""

import logging
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import pandas as pd

from leafscout.errors import LeafscoutError
from leafscout.io.files import PathLike
from leafscout.io.tables.cells import (
    FORMULA_PREFIXES,
    TEXT_ESCAPE,
    is_blank,
    normalize_text,
    parse_number,
)
from leafscout.io.tables.sheets import MAX_HEADER_ROW, Sheet, parse_csv, read_sheets

_TRUE_VALUES = frozenset({"yes", "y", "true", "1", "x"})
_FALSE_VALUES = frozenset({"no", "n", "false", "0", ""})

# Column name -> its aliases, in order of preference.
type ColumnAliases = Mapping[str, Collection[str]]
FILE_COLUMN: ColumnAliases = {"file": ("filename", "file_name", "photo", "image", "path")}

_logger = logging.getLogger("leafscout")


class MissingColumnsError(LeafscoutError):
    """A table has no header row with the required columns."""


def normalize_file_name(name: str) -> str:
    """Return `name` in NFC, with ``/`` separators and no leading ``./``, for comparison."""
    return unicodedata.normalize("NFC", name.replace("\\", "/").removeprefix("./"))


@dataclass(frozen=True)
class TableRow:
    """One row of a user table, with its location for error messages."""

    path: Path
    line: int
    cells: Mapping[str, str]
    _unused_headings: Sequence[str] = ()  # normalised; empty for the columns in `cells`
    _all_cells: Sequence[str] = ()
    sheet: str = ""  # set only for a workbook with several sheets
    headings: Mapping[str, str] = field(default_factory=dict)  # the alias that each of `cells` has

    @property
    def location(self) -> str:
        """The line, with its sheet if there are several."""
        return f"sheet {self.sheet!r}, line {self.line}" if self.sheet else f"line {self.line}"

    def get_unused_cells(self) -> dict[str, str]:
        """Return the cells of the columns that were not requested, by normalised heading."""
        pairs = zip(self._unused_headings, self._all_cells, strict=False)
        return {heading: cell.strip() for heading, cell in pairs if heading}

    def drop_columns(self, names: Collection[str]) -> Self:
        """Return a copy without the requested columns and unused headings in `names`.

        Of unused columns with the same heading, only the last is dropped.
        """
        last_indices = {name: index for index, name in enumerate(self._unused_headings)}
        return replace(
            self,
            cells={name: cell for name, cell in self.cells.items() if name not in names},
            _unused_headings=[
                "" if name in names and index == last_indices[name] else name
                for index, name in enumerate(self._unused_headings)
            ],
        )

    def get_text(self, column: str) -> str:
        """Return the trimmed cell, or an empty string if the column is absent."""
        text = self.cells.get(column, "")
        unescaped_text = text.removeprefix(TEXT_ESCAPE)
        return unescaped_text if unescaped_text.startswith(FORMULA_PREFIXES) else text

    def parse_number(self, column: str) -> float | None:
        """Return the cell as a number, or None if it is blank. ``1,000`` is refused."""
        text = self.get_text(column)
        try:
            return None if is_blank(text) else parse_number(text)
        except ValueError as error:
            raise self.build_error(f"{column} is {text!r}. {error}") from None

    def parse_percent(self, column: str) -> float | None:
        """Return the cell as 0 to 100, or None if it is blank. A comma is a decimal separator."""
        text = normalize_text(self.get_text(column))
        if is_blank(text):
            return None
        with suppress(ValueError):
            value = parse_number(text.removesuffix("%"), allow_ambiguous_comma=True)
            if 0 <= value <= 100:
                return value
        raise self.build_error(f"{column} is {text!r}. Give a number from 0 to 100, or nothing.")

    def parse_boolean(self, column: str) -> bool:
        """Return the cell as a boolean; an empty cell is false."""
        value = normalize_text(self.get_text(column)).lower()
        if value not in _TRUE_VALUES | _FALSE_VALUES:
            raise self.build_error(f"{column} is {value!r}. Write yes, no or nothing.")
        return value in _TRUE_VALUES

    def build_error(self, message: str) -> LeafscoutError:
        """Return an error whose `message` is prefixed with the path and location of this row."""
        return LeafscoutError(f"{self.path}, {self.location}: {message}")


def read_table(
    table: PathLike | pd.DataFrame,
    required: ColumnAliases,
    optional: ColumnAliases | None = None,
    *,
    rejected_columns: Mapping[str, str] | None = None,
    ignored_columns: Collection[str] = (),
    all_sheets: bool = False,
    report_unused: bool = True,
) -> list[TableRow]:
    """Read the named columns of a CSV file, workbook or data frame.

    The header is the row that names the most `required` and `optional` columns. Headings are
    compared in lower case with ``_`` between words. Unread sheets and non-empty unused columns are
    logged as warnings.

    Parameters
    ----------
    table : path or DataFrame
        The table.
    required, optional : mapping
        The aliases of each column to read. `TableRow.cells` is keyed by the same column names.
    rejected_columns : mapping, optional
        Maps the heading of a column that must be absent or empty to the remedy.
    ignored_columns : collection of str
        Headings of unused columns that cause no warning.
    all_sheets : bool
        Read every sheet that has the required columns, instead of only the first.
    report_unused : bool
        If false, no unused column causes a warning.

    Returns
    -------
    list of TableRow
        The rows below the header that have a value in a requested column.
    """
    columns = {**required, **(optional or {})}

    def score_header(cells: Sequence[str]) -> int:
        indices = _find_columns([normalize_heading(cell) for cell in cells], columns)
        return len(indices) if indices.keys() >= required.keys() else 0

    if isinstance(table, pd.DataFrame):
        path = Path("the data frame")
        sheets = [parse_csv(table.to_csv(index=False), path, score_header)]
    else:
        path = Path(table)
        sheets = [sheet for sheet in read_sheets(path, score_header) if sheet.rows]
    header_indices: dict[str, int] = {}
    for sheet in sheets:
        scores = [score_header(cells) for _, cells in sheet.rows[:MAX_HEADER_ROW]]
        if any(scores) and (all_sheets or not header_indices):
            header_indices[sheet.name] = scores.index(max(scores))
    if not header_indices:
        raise MissingColumnsError(
            f"{path} has no header row with {' and '.join(map(repr, required))}. "
            "Name the columns so, and save it as CSV."
        )
    rows = []
    for sheet in sheets:
        if sheet.name in header_indices:
            sheet_name = sheet.name if len(sheets) > 1 else ""
            rows += _read_rows(path, sheet, header_indices[sheet.name], columns, sheet_name)
        else:
            _logger.warning("%s: sheet %r was not read.", path, sheet.name)
    unused_columns = _find_unused_columns(rows) if rejected_columns else {}
    for heading, remedy in (rejected_columns or {}).items():
        if row := unused_columns.get(heading):
            raise row.build_error(
                f"column {heading!r} would change the result, but is not read. {remedy}"
            )
    if report_unused:
        log_unused_columns(rows, ignored_columns)
    return rows


def log_unused_columns(rows: Sequence[TableRow], ignored_columns: Collection[str] = ()) -> None:
    """Log a warning that names the non-empty columns that were neither requested nor ignored."""
    headings = [heading for heading in _find_unused_columns(rows) if heading not in ignored_columns]
    if headings:
        _logger.warning("%s: unused columns: %s.", rows[0].path, ", ".join(headings))


def _find_unused_columns(rows: Sequence[TableRow]) -> dict[str, TableRow]:
    """Map the heading of each non-empty column that was not requested to its first such row."""
    first_rows: dict[str, TableRow] = {}
    for row in rows:
        for heading, cell in row.get_unused_cells().items():
            if heading not in first_rows and not is_blank(cell):
                first_rows[heading] = row
    return first_rows


def _read_rows(
    path: Path, sheet: Sheet, header_index: int, columns: ColumnAliases, sheet_name: str
) -> list[TableRow]:
    header = sheet.rows[header_index][1]
    headings = [normalize_heading(cell) for cell in header]
    indices = _find_columns(headings, columns)
    for index in indices.values():
        if headings.count(headings[index]) > 1:
            raise LeafscoutError(f"{path} has two columns named {headings[index]!r}. Rename one.")
    unused_headings = [
        "" if index in indices.values() else heading or f"unnamed_{index + 1}"
        for index, heading in enumerate(headings)
    ]
    used_headings = {name: headings[index] for name, index in indices.items()}
    rows = []
    for line, cells in sheet.rows[header_index + 1 :]:
        values = {
            name: cells[index].strip() if index < len(cells) else ""
            for name, index in indices.items()
        }
        row = TableRow(path, line, values, unused_headings, cells, sheet_name, used_headings)
        if sheet.delimiter and any(cell.strip() for cell in cells[len(header) :]):
            raise row.build_error(
                f"more cells than the header has. Quote cells that contain {sheet.delimiter!r}."
            )
        if any(values.values()) and cells != header:
            rows.append(row)
    return rows


def normalize_heading(heading: str) -> str:
    """Return `heading` in lower case, with ``_`` between its words."""
    return re.sub(r"[\W_]+", "_", normalize_text(heading).lower()).strip("_")


def _find_columns(headings: Sequence[str], columns: ColumnAliases) -> dict[str, int]:
    """Map each of `columns` that is present to the index of its most preferred heading."""
    indices = {}
    for name, aliases in columns.items():
        if present_aliases := [alias for alias in (name, *aliases) if alias in headings]:
            indices[name] = headings.index(present_aliases[0])
    return indices
