"""Design rows that name one leaf or one grid cell of a photo.

A cell is selected by its `leaf` number too, which counts the grid's cells in reading order.
"""

import re
from collections.abc import Sequence

import pandas as pd

from leafscout.errors import LeafscoutError
from leafscout.io.tables.cells import is_blank
from leafscout.io.tables.reading import TableRow
from leafscout.trial.catalog import PhotoCatalog
from leafscout.trial.labels import normalize_label

WHOLE_PHOTO = 0  # in place of a leaf number

# These headings always select. The short ones may instead give a position on the plant or field.
_EXPLICIT_HEADINGS = (["grid_row", "grid_column"], ["photo_leaf"])
_CELL_HEADINGS = (["row", "column"], ["row", "col"], ["well"], ["cell"])
_LEAF_HEADINGS = (["leaf"], ["disc"])
_WELL_NAME = re.compile(r"([a-z])0*(\d+)")


def read_leaf_numbers(
    rows: Sequence[TableRow], file_lists: Sequence[list[str]], catalog: PhotoCatalog
) -> tuple[list[int], list[str]]:
    """Return the leaf that each of `rows` names, or `WHOLE_PHOTO`, and the headings that name it.

    `file_lists` has the photos of each row. Raises `LeafscoutError` if a column may mean either a
    part of the photo or something else.
    """
    table = pd.DataFrame([row.get_unused_cells() for row in rows]).fillna("")
    table = table.loc[:, ~table.map(is_blank).all()]
    for headings in _EXPLICIT_HEADINGS:
        if set(headings) <= set(table):
            return _parse_numbers(rows, headings, catalog), headings
    has_several_leaves = max(catalog.leaf_counts.values(), default=0) > 1
    ambiguous_headings = []
    for headings in (*_CELL_HEADINGS, *_LEAF_HEADINGS):
        is_possible = catalog.grid_shape if headings in _CELL_HEADINGS else has_several_leaves
        if not is_possible or not set(headings) <= set(table):
            continue
        positions = table[headings].assign(file=pd.Series(file_lists)).explode("file").dropna()
        if positions.drop_duplicates()["file"].duplicated().any():
            return _parse_numbers(rows, headings, catalog), headings
        if _could_select(rows, file_lists, headings, catalog):
            ambiguous_headings.append(headings)
    if ambiguous_headings:
        names = " and ".join(map(repr, ambiguous_headings[0]))
        is_cell = ambiguous_headings[0] in _CELL_HEADINGS
        raise LeafscoutError(
            f"{rows[0].path}: {names} may name a part of each photo. If so, use the heading "
            f"{'grid_row and grid_column' if is_cell else 'photo_leaf'}. If the whole photo "
            f"counts, use another, such as '{ambiguous_headings[0][0]}_position'."
        )
    return [WHOLE_PHOTO] * len(rows), []


def parse_cell_numbers(
    rows: Sequence[TableRow], grid_shape: tuple[int, int]
) -> tuple[list[int], list[str]]:
    """Return the cell of each of `rows`, which share a photo, and the headings that name it."""
    table = pd.DataFrame([row.get_unused_cells() for row in rows])
    for headings in (*_EXPLICIT_HEADINGS, *_CELL_HEADINGS, *_LEAF_HEADINGS):
        if set(headings) <= set(table) and len(table[headings].drop_duplicates()) > 1:
            return [_parse_number(row, headings, grid_shape) for row in rows], headings
    return [], []


def _could_select(
    rows: Sequence[TableRow],
    file_lists: Sequence[list[str]],
    headings: list[str],
    catalog: PhotoCatalog,
) -> bool:
    """Return whether each of the rows' photos has the leaf or cell that `headings` would name."""
    try:
        numbers = _parse_numbers(rows, headings, catalog)
    except LeafscoutError:
        return False
    return all(
        number <= catalog.leaf_counts.get(file, number)
        for number, files in zip(numbers, file_lists, strict=True)
        for file in files
    )


def _parse_numbers(
    rows: Sequence[TableRow], headings: list[str], catalog: PhotoCatalog
) -> list[int]:
    return [_parse_number(row, headings, catalog.grid_shape) for row in rows]


def _parse_number(row: TableRow, headings: list[str], grid_shape: tuple[int, int] | None) -> int:
    cells = [normalize_label(row.get_unused_cells().get(heading, "")) for heading in headings]
    if all(map(is_blank, cells)):
        return WHOLE_PHOTO
    if len(cells) == 1 and cells[0].isdecimal() and int(cells[0]) > 0:
        return int(cells[0])
    description = f"{' and '.join(headings)} is {', '.join(map(repr, cells))}"
    if grid_shape is None:
        raise row.build_error(
            f"{description}. Give a leaf's number from 1, or measure the photos with --grid."
        )
    if well := _WELL_NAME.fullmatch("".join(cells)):
        cells = [str(ord(well[1]) - ord("a") + 1), well[2]]
    row_count, column_count = grid_shape
    if len(cells) == len(grid_shape) and all(cell.isdecimal() for cell in cells):
        row_number, column_number = map(int, cells)
        if 1 <= row_number <= row_count and 1 <= column_number <= column_count:
            return (row_number - 1) * column_count + column_number
    raise row.build_error(
        f"{description}, which is no cell of the {row_count}x{column_count} grid. Rows and columns "
        "count from 1 or A at the top left."
    )
