"""Decoding of CSV files and workbooks into rows of text cells."""

import csv
import io
import itertools
import locale
import logging
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from leafscout.errors import LeafscoutError

if TYPE_CHECKING:
    from openpyxl.cell import Cell, MergedCell

MAX_TABLE_BYTES = 100_000_000
MAX_HEADER_ROW = 30
MAX_SHEET_COLUMNS = 1024
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_UNSUPPORTED_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")
_DELIMITERS = ",;\t|"
# Quoted, escaped, padding and bracketed parts of a number format do not scale the value.
_FORMAT_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]')

_logger = logging.getLogger("leafscout")

type HeaderScorer = Callable[[Sequence[str]], int]


@dataclass(frozen=True)
class Sheet:
    """A worksheet, or a CSV file, which has no `name` but a `delimiter`."""

    name: str
    rows: list[tuple[int, list[str]]]  # 1-based line number and cells
    delimiter: str = ""


def read_sheets(path: Path, score_header: HeaderScorer) -> list[Sheet]:
    """Read all worksheets of a workbook, or the single sheet of a CSV file (see `parse_csv`)."""
    try:
        _validate_size(path, path.stat().st_size)
        if path.suffix.lower() in _WORKBOOK_SUFFIXES:
            return list(_read_workbook(path))
        if path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
            raise LeafscoutError(f"Cannot read {path.suffix} file {path}. Save it as .xlsx or CSV.")
        return [parse_csv(_read_text(path), path, score_header)]
    except OSError as error:
        raise LeafscoutError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def parse_csv(text: str, path: Path, score_header: HeaderScorer) -> Sheet:
    """Parse `text` with the delimiter that yields the row with the highest `score_header`."""

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        scores = [(0, 0)]
        lenient_reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):  # the strict reader reports it with its line
            for cells in itertools.islice(lenient_reader, MAX_HEADER_ROW):
                scores.append((score_header(cells), len(cells)))
        return max(scores)

    text = re.sub(r"\r\n?", "\n", text)
    delimiter = max(_DELIMITERS, key=score_delimiter)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    line = 1
    try:
        for cells in reader:
            rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise LeafscoutError(
            f'{path}, line {line}: a cell that starts with a quote (") does not end with one '
            f"({error}). Close the quote or delete it."
        ) from None
    return Sheet("", rows, delimiter)


def _read_text(path: Path) -> str:
    from bs4 import UnicodeDammit

    # Excel's default CSV format uses the Windows code page, which is the locale's encoding there.
    encodings = ["utf-8", locale.getencoding(), "windows-1252"]
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=encodings)
    if not str(decoded.original_encoding).startswith("utf"):
        _logger.warning(
            "%s was read as %s. If its names look wrong, save it as 'CSV UTF-8'.",
            path,
            decoded.original_encoding,
        )
    return decoded.unicode_markup or ""


def _validate_size(path: Path, byte_count: int) -> None:
    if byte_count > MAX_TABLE_BYTES:
        raise LeafscoutError(f"{path} is over {MAX_TABLE_BYTES // 10**6} MB. Split it.")


def _read_workbook(path: Path) -> Iterator[Sheet]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            _validate_size(path, sum(member.file_size for member in archive.infolist()))
        with closing(load_workbook(path, read_only=True, data_only=True)) as workbook:
            for worksheet in workbook.worksheets:
                worksheet.reset_dimensions()  # the stored dimensions are often wrong
                rows = [
                    (line, [_format_cell(cell) for cell in cells[:MAX_SHEET_COLUMNS]])
                    for line, cells in enumerate(worksheet.iter_rows(), start=1)
                    if any(cell.value is not None for cell in cells)
                ]
                yield Sheet(worksheet.title, rows)
    except zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError:
        raise LeafscoutError(f"{path} is not a whole workbook. Save it again.") from None


def _format_cell(cell: Cell | MergedCell) -> str:
    """Return the cell as text. A workbook stores 12% as 0.12, and a date as its midnight."""
    value = cell.value
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, int | float) and "%" in _FORMAT_LITERAL.sub("", cell.number_format):
        return f"{100 * value:.12g}%"
    return "" if value is None else str(value)
