"""`write_sheets`: printable backdrops and labels, which identify and scale each photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from leafscout.errors import LeafscoutError, validate_choice
from leafscout.execution.output_guard import guard_outputs
from leafscout.io.files import PathLike, write_atomically
from leafscout.io.tables.reading import MissingColumnsError, TableRow
from leafscout.reporting.notebook import TabularResult
from leafscout.severity.grid.shape import GridShape, parse_grid
from leafscout.trial.design_rows import list_label_columns, read_design_rows
from leafscout.trial.labels import normalize_label
from leafscout.trial.leaf_selection import parse_cell_numbers
from leafscout.trial.options import Paper
from leafscout.trial.sheet_drawing import (
    LABELS_PER_PAGE,
    Label,
    draw_label_pages,
    draw_sheets,
    write_pdf,
)

_SHEET_FILE = "sheets.pdf"
_LABEL_FILE = "labels.pdf"
_MAX_LABELS = 2000
_MAX_LABEL_BYTES = 60  # a longer text makes the code's modules too small to read in a photo


@dataclass(frozen=True, eq=False)
class SheetResult(TabularResult):
    """The result of `write_sheets`.

    Attributes
    ----------
    path : Path
        The PDF file.
    labels : pandas.DataFrame
        The `page`, `qr_text` and printed `caption` of each label.

    Examples
    --------
    >>> import leafscout
    >>> leafscout.write_sheets(None, "print").path.name
    'sheets.pdf'
    """

    path: Path
    labels: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of `labels`."""
        return self.labels.copy()


def write_sheets(
    design: PathLike | pd.DataFrame | None,
    out: PathLike,
    *,
    grid: str | Sequence[int] | None = None,
    labels: bool = False,
    paper: Paper = "a4",
) -> SheetResult:
    """Write a page for each plot, with its QR label and four 20 mm markers, to lay leaves on.

    Parameters
    ----------
    design : path, DataFrame or None
        The design of `analyse_trial`, which then finds the photos without a column `file`. None
        gives one page without a label.
    out : path
        The directory for ``sheets.pdf`` or ``labels.pdf``.
    grid : str or (int, int), optional
        Print the cells of a grid, such as "4x6", with the plots that `design` gives them.
    labels : bool
        Write small labels to cut out, each with one marker, instead of whole pages.
    paper : {"a4", "letter"}
        The page size.

    Returns
    -------
    SheetResult
        The file and its labels.

    Raises
    ------
    LeafscoutError
        If the design has no column to make labels from, or an option is invalid.

    Examples
    --------
    >>> import pandas as pd
    >>> import leafscout
    >>> design = pd.DataFrame({"plot": [101, 102], "treatment": ["Untreated", "Copper"]})
    >>> leafscout.write_sheets(design, "print").labels["qr_text"].tolist()
    ['101', '102']
    """
    validate_choice("paper", paper, Paper)
    shape = None if grid is None else parse_grid(grid)
    if labels and (design is None or shape):
        raise LeafscoutError("labels needs a design, and cannot be combined with grid.")
    items = [Label("")] if design is None else read_labels(design, shape)
    pages = draw_label_pages(items, paper) if labels else draw_sheets(items, paper, shape)
    file_name = _LABEL_FILE if labels else _SHEET_FILE
    with (
        guard_outputs(out, "sheet", files=[file_name], inputs=[design]) as outputs,
        write_atomically(outputs.path / file_name) as temporary_path,
    ):
        write_pdf(pages, temporary_path)
    labels_per_page = LABELS_PER_PAGE if labels else 1
    rows = [
        (index // labels_per_page + 1, item.text, "; ".join(item.caption))
        for index, item in enumerate(items)
    ]
    table = pd.DataFrame(rows, columns=["page", "qr_text", "caption"])
    return SheetResult(outputs.path / file_name, table)


def read_labels(design: PathLike | pd.DataFrame, shape: GridShape | None) -> list[Label]:
    """Return a label for each plot of `design`, or for each of its values of `qr_text`."""
    try:
        rows = read_design_rows(design, {})
    except MissingColumnsError:
        rows = []
    texts = next(iter(list_label_columns(rows).values()), None) if rows else None
    if texts is None:
        raise LeafscoutError("The design has no column 'qr_text', 'plot_id' or 'plot'. Add one.")
    rows_by_key: dict[str, list[TableRow]] = {}
    texts_by_key: dict[str, str] = {}
    for row, text in zip(rows, texts, strict=True):
        if len(text.encode()) > _MAX_LABEL_BYTES:
            raise row.build_error(
                f"the label {text!r} is over {_MAX_LABEL_BYTES} bytes, so its code would be too "
                "fine to read. Give a shorter one in the column 'qr_text'."
            )
        if text:
            key = normalize_label(text)
            texts_by_key.setdefault(key, text)
            rows_by_key.setdefault(key, []).append(row)
    if not 0 < len(texts_by_key) <= _MAX_LABELS:
        raise LeafscoutError(
            f"The design has {len(texts_by_key):,} labels. Give from 1 to {_MAX_LABELS:,}."
        )
    return [_build_label(text, rows_by_key[key], shape) for key, text in texts_by_key.items()]


def _build_label(text: str, rows: Sequence[TableRow], shape: GridShape | None) -> Label:
    """Caption the label with the columns that its rows share, and each cell with the others."""
    records = [
        {"plot": row.get_text("plot"), "block": row.get_text("block"), **row.get_unused_cells()}
        for row in rows
    ]
    numbers, cell_headings = parse_cell_numbers(rows, shape) if shape else ([], [])
    table = pd.DataFrame(records).fillna("").drop(columns=cell_headings)
    is_shared = table.nunique() == 1
    shared_cells = table.loc[:, is_shared].iloc[0]
    caption = [
        f"{name}: {value}" for name, value in shared_cells.items() if value not in ("", text)
    ]
    cell_texts = [" ".join(filter(None, cells)) for cells in table.loc[:, ~is_shared].to_numpy()]
    return Label(text, caption, dict(zip(numbers, cell_texts, strict=False)))
