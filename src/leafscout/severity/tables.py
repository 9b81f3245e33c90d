"""The tables of the severity job, with the user's verdicts and scale applied."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from leafscout.io.tables.writing import build_typed_frame
from leafscout.severity.calibration.scale import ScaleSource
from leafscout.severity.grid.shape import GridShape
from leafscout.severity.ordinal_scale import OrdinalScale
from leafscout.severity.records import SeverityRecord
from leafscout.severity.review import Verdict

type _Row = dict[str, object]  # cells by column name

_MM2_PER_CM2 = 100
_AREA_DECIMALS = 4
_COLOR_DECIMALS = 1
_SEARCHED_STATUSES = ("ok", "no_plant", "no_leaf", "no_fruit")  # a cell without organs is empty
_EMPTY_CELL_REASON = "No organ was found in this cell."
_OBJECT_NAMES = ("fruit", "flower", "pest")
# Derived from the measured severity, and so cleared when the user replaces it.
_COMPONENT_COLUMNS = (
    "severity_low",
    "severity_high",
    "necrotic_percent",
    "chlorotic_percent",
    "eaten_percent",
    "mildew_percent",
)
_FIGURE_COLUMNS = {
    **dict.fromkeys(("severity_percent", *_COMPONENT_COLUMNS), "float64"),
    **dict.fromkeys(("organ_pixels", "lesion_count"), "Int64"),
    "mean_lesion_pixels": "float64",
}
_SOURCE_COLUMNS = {"severity_source": "str", "measured_percent": "float64"}
_LAB_COLUMNS = ("colour_l", "colour_a", "colour_b")
_MORPHOMETRY_COLUMNS = {
    **dict.fromkeys(("x", "y", "width", "height"), "Int64"),
    **dict.fromkeys(("length_px", "width_px", "perimeter_px"), "float64"),
    "colour": "str",
    **dict.fromkeys(_LAB_COLUMNS, "float64"),
}
_PHOTO_COLUMNS = {
    **dict.fromkeys(("file", "status", "flags"), "str"),
    **_FIGURE_COLUMNS,
    "organ_count": "Int64",
    **{f"{name}_{suffix}": "Int64" for name in _OBJECT_NAMES for suffix in ("count", "pixels")},
    **_SOURCE_COLUMNS,
    **dict.fromkeys(("note", "reason", "qr_text", "captured_at"), "str"),
}
_LEAF_COLUMNS = {
    "file": "str",
    "leaf": "Int64",
    **dict.fromkeys(("status", "flags"), "str"),
    **_FIGURE_COLUMNS,
    **_MORPHOMETRY_COLUMNS,
    **_SOURCE_COLUMNS,
    "qr_text": "str",
}
_GRID_KEY_COLUMNS = {"file": "str", **dict.fromkeys(("leaf", "row", "column"), "Int64")}
_LESION_COLUMNS = {
    "file": "str",
    **dict.fromkeys(("leaf", "lesion"), "Int64"),
    "symptom": "str",
    "pixels": "Int64",
    **dict.fromkeys(("area_mm2", "organ_percent", "centroid_x", "centroid_y"), "float64"),
    **_MORPHOMETRY_COLUMNS,
    "circularity": "float64",
}


class SeverityTables(NamedTuple):
    """The tables with a row for each photo, for each leaf or fruit, and for each lesion."""

    photos: pd.DataFrame
    leaves: pd.DataFrame
    lesions: pd.DataFrame


class PhotoRows(NamedTuple):
    """The rows of one photo in each of `SeverityTables`."""

    photo: _Row
    leaves: list[_Row]
    lesions: list[_Row]


TABLE_FILES = ("severity.csv", "leaves.csv", "lesions.csv")  # in the order of `SeverityTables`


def build_severity_tables(
    records: Sequence[SeverityRecord],
    verdicts: Mapping[str, Verdict],
    scale: ScaleSource | None,
    classes: OrdinalScale | None = None,
    grid: GridShape | None = None,
) -> SeverityTables:
    """Build the tables of `records`.

    `verdicts` is keyed by photo name. `scale` adds sizes in millimetres, and `classes` adds
    `severity_class`. With a `grid`, the table of leaves has a row for each cell.
    """
    photo_rows = []
    leaf_rows: list[_Row] = []
    lesion_rows: list[_Row] = []
    for record in records:
        rows = build_photo_rows(record, verdicts.get(record["file"]), scale)
        photo_rows.append(rows.photo)
        is_decoded = "scanner_dpi" in record
        leaf_rows += (
            _place_in_grid(rows.leaves, rows.photo, grid) if grid and is_decoded else rows.leaves
        )
        lesion_rows += rows.lesions
    leaf_columns = (
        {**_GRID_KEY_COLUMNS, **_LEAF_COLUMNS, "reason": "str"} if grid else _LEAF_COLUMNS
    )
    photo_table = _add_classes(_build_table(photo_rows, _PHOTO_COLUMNS, scale), classes)
    if classes:  # without commas, which a spreadsheet may read as those of one number
        photo_table["class_scale"] = str(classes).replace(",", " ")
    return SeverityTables(
        photo_table,
        _add_classes(_build_table(leaf_rows, leaf_columns, scale), classes),
        _build_table(lesion_rows, _LESION_COLUMNS, scale),
    )


def build_photo_rows(
    record: SeverityRecord, verdict: Verdict | None, scale: ScaleSource | None
) -> PhotoRows:
    """Return the rows of one photo, before the conversion of their sizes to millimetres."""
    flags = [record.get("flags", "")]
    if verdict and not verdict.applies_to(record["digest"]):
        flags.append("review_outdated")
        verdict = None
    pixels_per_mm = resolve_scale(scale, record)
    is_decoded = "scanner_dpi" in record
    reasons = [record.get("reason", "")]
    if scale and not scale.is_in_photo and pixels_per_mm is None and is_decoded:
        flags.append("no_scale")
        reasons.append(scale.missing_reason)
    common_cells: _Row = {"file": record["file"], "pixels_per_mm": pixels_per_mm}
    common_cells["severity_source"] = record.get("severity_source", "measured")
    photo_row: _Row = {**record, **common_cells, "flags": ";".join(filter(None, flags))}
    photo_row["reason"] = " ".join(filter(None, reasons))
    rows = PhotoRows(_apply_verdict(photo_row, verdict), [], [])
    leaves = record.get("leaves", [])
    included_count = sum(leaf.get("status", "ok") == "ok" for leaf in leaves)
    for index, leaf in enumerate(leaves):
        leaf_number = leaf.get("leaf", index + 1)
        leaf_row: _Row = {**common_cells, "status": "ok", **leaf, "leaf": leaf_number}
        # The user's severity for a photo does not determine that of each of several leaves.
        is_only_leaf = included_count == 1 and leaf_row["status"] == "ok"
        leaf_verdict = verdict if verdict and (verdict.excluded or is_only_leaf) else None
        rows.leaves.append(_apply_verdict(leaf_row, leaf_verdict))
        if not (verdict and verdict.excluded):
            rows.lesions.extend(
                {**lesion, **common_cells, "leaf": leaf_number, "lesion": lesion_number}
                for lesion_number, lesion in enumerate(leaf.get("lesions", []), 1)
            )
    return rows


def resolve_scale(scale: ScaleSource | None, record: SeverityRecord) -> float | None:
    """Return a photo's pixels per millimetre, or None if unknown."""
    if scale is None or scale.is_in_photo:
        return record.get("pixels_per_mm")
    return scale.get_pixels_per_mm(record["file"], record.get("scanner_dpi"))


def _place_in_grid(rows: Sequence[_Row], photo_row: _Row, grid: GridShape) -> list[_Row]:
    """Return a row for each cell of a photo, then those of `rows` that are outside the grid."""
    status = photo_row["status"] if photo_row["status"] not in _SEARCHED_STATUSES else "empty"
    if status == "empty" and "no_grid" in str(photo_row["flags"]).split(";"):
        status = "no_grid"
    blank_row: _Row = {name: photo_row.get(name) for name in ("file", "qr_text")}
    blank_row["status"] = status
    blank_row["reason"] = _EMPTY_CELL_REASON if status == "empty" else photo_row["reason"]
    rows_by_number = {row["leaf"]: row for row in rows}
    cell_rows = []
    for number in range(1, grid.cell_count + 1):
        row_number, column_number = grid.locate_cell(number)
        row = rows_by_number.pop(number, blank_row)
        cell_rows.append({**row, "leaf": number, "row": row_number, "column": column_number})
    return [*cell_rows, *rows_by_number.values()]


def _build_table(
    rows: Sequence[_Row], column_dtypes: Mapping[str, str], scale: ScaleSource | None
) -> pd.DataFrame:
    scale_dtypes = {} if scale is None else {"pixels_per_mm": "float64"}
    table = build_typed_frame(rows, {**column_dtypes, **scale_dtypes})
    if "colour" in table:
        _fill_lab_columns(table)
    if scale is None:
        return table
    pixels_per_mm = table["pixels_per_mm"]
    for column in column_dtypes:
        if column.endswith("pixels"):
            name = "area_mm2" if column == "pixels" else column.replace("_pixels", "_mm2")
            table[name] = table[column].astype(float) / pixels_per_mm**2
        elif column.endswith("_px"):
            table[column.replace("_px", "_mm")] = table[column] / pixels_per_mm
    if "organ_mm2" in table:
        table["affected_mm2"] = table["organ_mm2"] * table["severity_percent"] / 100
        organ_cm2 = table["organ_mm2"] / _MM2_PER_CM2
        table["lesions_per_cm2"] = table["lesion_count"].astype(float) / organ_cm2
    return table.round(_AREA_DECIMALS)


def _fill_lab_columns(table: pd.DataFrame) -> None:
    """Convert the column `colour` to CIELAB (D65)."""
    from skimage.color import rgb2lab  # slow to import

    has_color = table["colour"] != ""
    if has_color.any():
        levels = bytes.fromhex("".join(table.loc[has_color, "colour"]).replace("#", ""))
        lab = rgb2lab(np.frombuffer(levels, np.uint8).reshape(-1, 3))
        table.loc[has_color, list(_LAB_COLUMNS)] = lab.round(_COLOR_DECIMALS)


def _add_classes(table: pd.DataFrame, classes: OrdinalScale | None) -> pd.DataFrame:
    if classes is None:
        return table
    severity_classes = table["severity_percent"].map(classes.classify_percent, na_action="ignore")
    return table.assign(severity_class=severity_classes.astype("Int64"))


def _apply_verdict(row: _Row, verdict: Verdict | None) -> _Row:
    """Return a copy of `row` with the source columns added and `verdict` applied."""
    has_source = "severity_percent" in row or row["severity_source"] == "user"
    source = row["severity_source"] if has_source else ""
    row = {"measured_percent": row.get("severity_percent"), **row, "severity_source": source}
    if not verdict:
        return row
    row["note"] = verdict.note
    if verdict.excluded:
        row |= dict.fromkeys(_FIGURE_COLUMNS)
        row |= {"status": "excluded", "severity_source": "user", "reason": "Excluded by the user."}
    elif verdict.severity_percent is not None:
        row |= dict.fromkeys(_COMPONENT_COLUMNS)
        row |= {"status": "ok", "severity_source": "user", "reason": ""}
        row["severity_percent"] = verdict.severity_percent
    return row
