"""Parsing of a cooperative's spreadsheet of farmers and plots. Nothing here uses the database."""

import logging
import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from leafscout.errors import LeafscoutError
from leafscout.io.tables.cells import is_blank
from leafscout.io.tables.reading import TableRow, read_table
from leafscout.service import limits


def _list_number_headings(*nouns: str) -> tuple[str, ...]:
    return tuple(f"{noun}{end}" for noun in nouns for end in ("_number", "_no", "_nr", "_id", ""))


_REQUIRED_COLUMNS = {
    "farmer": (
        "farmer_name", "name", "full_name", "farmer_s_name", "farmers_name", "name_of_farmer",
        "member_name", "grower_name",
    ),
}  # fmt: skip
_OPTIONAL_COLUMNS = {
    "member": (
        *_list_number_headings("member", "membership"),
        "farmer_id", "farmer_no", "farmer_number", "farmer_code", "grower_no", "grower_number",
    ),
    "phone": _list_number_headings("phone", "mobile", "telephone", "tel"),
    "village": ("village_name",),
    "expert": ("experts",),
    "farm": ("farm_name",),
    "plot": ("plot_name", "field"),
    "crop": (),
    "hectares": ("area_ha", "ha", "size_ha", "plot_size_ha", "area_hectares", "size_hectares"),
    "latitude": ("lat", "gps_lat", "gps_latitude"),
    "longitude": ("lon", "lng", "long", "gps_lon", "gps_lng", "gps_long", "gps_longitude"),
}  # fmt: skip

_TOTAL_LABEL = re.compile(r"\b(sub-? ?|grand )?total(s|es)?\b:?", re.IGNORECASE)
_FOOTER_LABEL = re.compile(r":|\b(prepared|compiled|checked|approved|signed) by\b", re.IGNORECASE)
_SCIENTIFIC_NOTATION = re.compile(r"\+?\d([.,]\d+E\+?|E\+)\d+", re.IGNORECASE)
# An unused column identifies a person if its normalised heading, or else its cell, matches.
_IDENTIFIER_HEADING = re.compile(
    r"(?!.*(plot|field|block|_of_))(.*_)?"
    r"(no|nr|number|id|code|phone|mobile|tel|contact|e_?mail|surname|(last|family)_?name)(_\d)?"
)
_IDENTIFIER_VALUE = re.compile(r"0\d{2,}|\+?\d[\d ]{5,}")
_MIN_NUMBERED_ROWS = 2  # with fewer, a row that holds only a name is no anomaly


@dataclass(frozen=True)
class RosterRow:
    """One farmer, with at most one plot. Missing text is empty, and a missing number is None."""

    location: str  # the sheet and line
    farmer: str
    member: str
    phone: str
    village: str
    expert: str
    farm: str
    plot: str
    crop: str
    hectares: float | None
    latitude: float | None
    longitude: float | None
    unused_identifiers: dict[str, str]  # by heading: unused cells that may identify the person


@dataclass(frozen=True)
class Roster:
    """The rows of the file `name`. `warnings` names the columns, sheets and rows not used."""

    name: str
    rows: list[RosterRow]
    warnings: list[str]


def read_roster(path: Path) -> Roster:
    """Read every sheet of the CSV or Excel file `path`, skipping total and footer rows.

    Raises `LeafscoutError`, with the line, at the first invalid or ambiguous row.
    """
    with _capture_warnings() as warnings:
        table_rows = read_table(path, _REQUIRED_COLUMNS, _OPTIONAL_COLUMNS, all_sheets=True)
    if len(table_rows) > limits.MAX_IMPORTED_ROWS:
        raise LeafscoutError(f"{path} has over {limits.MAX_IMPORTED_ROWS:,} rows. Split it.")
    rows: list[RosterRow] = []
    for _sheet, sheet_rows in groupby(table_rows, lambda row: row.sheet):
        farmer_rows, skipped_rows = _split_farmer_rows(list(sheet_rows))
        _reject_possible_headings(farmer_rows)
        rows += map(_parse_row, farmer_rows)
        for row in skipped_rows:
            label = next(filter(None, row.cells.values()), "")
            warnings.append(f"{path}, {row.location}: skipped {label!r} as a total or a note.")
    return Roster(str(path), rows, warnings)


@contextmanager
def _capture_warnings() -> Iterator[list[str]]:
    """Yield a list that receives, instead of the log, this thread's warnings from `read_table`."""
    messages: list[str] = []
    thread_id = threading.get_ident()

    def divert_record(record: logging.LogRecord) -> bool:
        if record.thread == thread_id:
            messages.append(record.getMessage())
        return record.thread != thread_id

    logger = logging.getLogger("leafscout")
    logger.addFilter(divert_record)
    try:
        yield messages
    finally:
        logger.removeFilter(divert_record)


def _split_farmer_rows(rows: list[TableRow]) -> tuple[list[TableRow], list[TableRow]]:
    """Return one sheet's farmer rows, and its total and note rows.

    A note holds only a name cell, which has a footer's wording or follows the final total.
    """
    footer_start = len(rows)
    for index in reversed(range(len(rows))):
        if _is_total(rows[index]):
            footer_start = index
            break
        if not _has_only_name(rows[index]):
            break
    farmer_rows = []
    skipped_rows = []
    for index, row in enumerate(rows):
        is_note = not _has_details(row) and _FOOTER_LABEL.search(row.get_text("farmer"))
        is_empty = not any(_get_text(row, column) for column in row.cells)
        if index >= footer_start or is_note or is_empty or _is_total(row):
            skipped_rows.append(row)
        else:
            farmer_rows.append(row)
    return farmer_rows, skipped_rows


def _is_total(row: TableRow) -> bool:
    name = _get_text(row, "farmer")
    if not any(map(str.isalpha, name)):  # the label is in another column
        return any(
            map(_TOTAL_LABEL.search, [*row.cells.values(), *row.get_unused_cells().values()])
        )
    is_identified = any(_get_text(row, column) for column in ("member", "phone", "crop"))
    return bool(_TOTAL_LABEL.fullmatch(name) or (_TOTAL_LABEL.search(name) and not is_identified))


def _has_details(row: TableRow) -> bool:
    return any(row.get_text(column) for column in _OPTIONAL_COLUMNS)


def _has_only_name(row: TableRow) -> bool:
    return not _has_details(row) and not any(row.get_unused_cells().values())


def _reject_possible_headings(rows: list[TableRow]) -> None:
    """Raise at a row with only a name, if all of the sheet's other rows have a member number."""
    detailed_rows = [row for row in rows if not _has_only_name(row)]
    are_all_numbered = all(row.get_text("member") for row in detailed_rows)
    if len(detailed_rows) < _MIN_NUMBERED_ROWS or not are_all_numbered:
        return
    for row in filter(_has_only_name, rows):
        raise row.build_error(
            f"{row.get_text('farmer')!r} is the only cell, so it may be a heading and not a "
            "farmer. Add the farmer's member number or village, or delete the row."
        )


def _parse_row(row: TableRow) -> RosterRow:
    return RosterRow(
        location=row.location,
        farmer=_get_text(row, "farmer"),
        member=_parse_identifier(row, "member"),
        phone=_parse_identifier(row, "phone"),
        village=_get_text(row, "village"),
        expert=_get_text(row, "expert"),
        farm=_get_text(row, "farm"),
        plot=_get_text(row, "plot"),
        crop=_get_text(row, "crop"),
        hectares=_parse_quantity(row, "hectares"),
        latitude=_parse_quantity(row, "latitude"),
        longitude=_parse_quantity(row, "longitude"),
        unused_identifiers={
            heading: cell
            for heading, cell in row.get_unused_cells().items()
            if not is_blank(cell)
            and (_IDENTIFIER_HEADING.fullmatch(heading) or _IDENTIFIER_VALUE.fullmatch(cell))
        },
    )


def _get_text(row: TableRow, column: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", row.get_text(column).replace("\0", "")).split())
    return "" if is_blank(text) and column != "farmer" else text  # "Nan" is a given name


def _parse_identifier(row: TableRow, column: str) -> str:
    text = _get_text(row, column)
    if _SCIENTIFIC_NOTATION.fullmatch(text):
        raise row.build_error(
            f"{column} is {text!r}: a spreadsheet has rounded the number, and digits are lost. "
            "Import the original workbook, or format the column as text and type it again."
        )
    return re.sub(r"^(\d+)\.0$", r"\1", text)  # pandas writes an integer column with NA so


def _parse_quantity(row: TableRow, column: str) -> float | None:
    text = unicodedata.normalize("NFKC", _get_text(row, column)).replace("−", "-")
    number = text.removesuffix("°").removesuffix("ha").strip()
    if column != "hectares":  # degrees are below 1,000, so a comma is a decimal mark
        number = number.replace(",", ".")
    return replace(row, cells={**row.cells, column: number}).parse_number(column)
