"""Typed data frames, and CSV output that spreadsheets open safely."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile

import pandas as pd

from leafscout.io.files import open_text_output
from leafscout.io.tables.cells import FORMULA_PREFIXES, TEXT_ESCAPE

_PATH_COLUMNS = ("file", "duplicate_of")
_PATH_ESCAPE = "./"


def build_typed_frame(
    rows: Sequence[Mapping[str, object]], column_dtypes: Mapping[str, str]
) -> pd.DataFrame:
    """Return `rows` as a data frame with exactly the columns of `column_dtypes`.

    A missing value is an empty string in a ``"str"`` column, and NA in any other.
    """
    frame = pd.DataFrame(list(rows), columns=list(column_dtypes), dtype=object)
    text_defaults = {name: "" for name, dtype in column_dtypes.items() if dtype == "str"}
    return frame.fillna(text_defaults).astype(dict(column_dtypes))


def write_table(frame: pd.DataFrame, path: Path, *, significant_digits: int | None = None) -> None:
    """Write UTF-8 CSV atomically, with no cell that a spreadsheet would evaluate as a formula.

    A path that starts like a formula is prefixed with ``./``, so that it still names its file, and
    other text with ``'``. The file starts with a BOM if it has non-ASCII text.

    Parameters
    ----------
    frame : DataFrame
        The table. Its index is not written.
    path : Path
        The CSV file.
    significant_digits : int, optional
        Precision of floating-point columns. By default they are written in full.
    """
    write_table_chunks([frame], path, significant_digits=significant_digits)


def write_table_chunks(
    chunks: Iterable[pd.DataFrame], path: Path, *, significant_digits: int | None = None
) -> None:
    """Write the concatenation of `chunks` as `write_table` does, with one in memory at a time."""
    float_format = f"%.{significant_digits}g" if significant_digits else None
    with (
        open_text_output(path) as file,
        TemporaryFile(
            "w+", encoding="utf-8", errors=file.errors, newline="", dir=path.parent
        ) as body_file,
    ):
        is_ascii = True
        for index, chunk in enumerate(map(_escape_formulas, chunks)):
            text = chunk.to_csv(
                header=index == 0, index=False, lineterminator="\r\n", float_format=float_format
            )
            is_ascii = is_ascii and text.isascii()
            body_file.write(text)
        # Excel needs the BOM to decode non-ASCII text. Readers that ignore the encoding (R in a
        # non-UTF-8 locale, Python's csv) put it in the first column name, so ASCII files omit it.
        if not is_ascii:
            file.write("\ufeff")
        body_file.seek(0)
        shutil.copyfileobj(body_file, file)


def _escape_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    escaped_frame = frame.copy()
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        escape = _PATH_ESCAPE if column in _PATH_COLUMNS else TEXT_ESCAPE
        cells = [_escape_formula(value, escape) for value in frame[column]]
        escaped_frame[column] = pd.Series(cells, frame.index, object)
    escaped_frame.columns = pd.Index([_escape_formula(name, TEXT_ESCAPE) for name in frame.columns])
    return escaped_frame


def _escape_formula(value: object, escape: str) -> object:
    if isinstance(value, str) and value.startswith(FORMULA_PREFIXES):
        return escape + value
    return value
