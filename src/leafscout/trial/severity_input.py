"""Reading of the severity results of a trial, with the user's latest review applied."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Self

import pandas as pd

from leafscout.errors import LeafscoutError
from leafscout.io.files import PathLike
from leafscout.io.tables.dates import parse_times
from leafscout.io.tables.file_names import PhotoNameIndex
from leafscout.io.tables.reading import (
    FILE_COLUMN,
    MissingColumnsError,
    TableRow,
    log_unused_columns,
    normalize_file_name,
    read_table,
)
from leafscout.severity.corrections.photos import read_applied_corrections
from leafscout.severity.ordinal_scale import Classes
from leafscout.severity.records import SeverityRecord
from leafscout.severity.review import Verdict, read_review
from leafscout.trial.catalog import PhotoCatalog
from leafscout.trial.field_book import has_photo_uris, read_observations
from leafscout.trial.labels import normalize_label
from leafscout.trial.leaf_selection import WHOLE_PHOTO
from leafscout.trial.notes import format_name_list
from leafscout.trial.traits import ClassRange, parse_class_range

if TYPE_CHECKING:
    from leafscout.severity.result import SeverityResult

type SeveritySource = PathLike | pd.DataFrame | SeverityResult
type _Table = Path | pd.DataFrame

TEXT_COLUMNS = ("status", "reason", "flags", "severity_source", "note")
SEVERITY_NAMES = ("severity_percent", "severity")

_CLASS_COLUMN = "severity_class"
_OPTIONAL_COLUMNS = {
    **dict.fromkeys(TEXT_COLUMNS, ()),
    **dict.fromkeys(("severity_low", "severity_high", "measured_percent", "organ_count"), ()),
    **dict.fromkeys(("qr_text", "captured_at", "class_scale", "leaf"), ()),
    "excluded": ("exclude",),
}
_SUMMARY_ROW = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
# A spreadsheet may round the values that it saves. A larger change is an edit by the user.
_MAX_ROUNDING_PERCENT = 0.5
_DUPLICATE_PHOTO_MESSAGE = "has different values in an earlier row. Give one row for each photo."
_EXCLUSION_REASON = "Excluded by the user."


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """One row of a table of photos or leaves. The fields are named after its columns."""

    file: str
    leaf: int = WHOLE_PHOTO
    status: str
    reason: str
    flags: str
    note: str
    organ_count: str
    severity_source: str
    severity_percent: float | None
    severity_low: float | None
    severity_high: float | None
    measured_percent: float | None
    is_rated: bool = False  # the user gave one severity for the whole photo

    @property
    def has_several_leaves(self) -> bool:
        """Whether the row is of a photo that shows more than one organ."""
        return normalize_label(self.organ_count) not in ("", "1")

    @property
    def value(self) -> float:
        """The severity or trait of a row whose status is "ok"."""
        assert self.severity_percent is not None
        return self.severity_percent

    def clear_severity(self, status: str, reason: str) -> Self:
        """Return a copy that has no severity."""
        return replace(
            self,
            status=status,
            reason=reason,
            severity_percent=None,
            severity_low=None,
            severity_high=None,
        )

    def override_severity(self, percent: float, source: str = "user") -> Self:
        """Return a copy that has the severity `percent`, without an interval."""
        cleared = self.clear_severity(status="ok", reason="")
        return replace(cleared, severity_percent=percent, severity_source=source)


@dataclass(frozen=True, eq=False)
class Severities:
    """The measurements of a trial, before they are assigned to plots."""

    photos: dict[str, Measurement]  # by file
    leaves: dict[str, dict[int, Measurement]]  # by file and number, if there is a table of leaves
    catalog: PhotoCatalog
    has_severity: bool  # as opposed to another trait
    class_range: ClassRange | None
    notes: list[str]


def read_severities(
    results: SeveritySource, trait: str | None = None, classes: Classes | None = None
) -> Severities:
    """Read a severity directory, table or result, with its leaves and review if it has them.

    The column `trait`, if given, takes the place of severity. `classes` is as in `analyse_trial`.
    """
    if trait in ("", "file", "leaf", "excluded", *TEXT_COLUMNS):
        raise LeafscoutError(f"trait must name a column of numbers, got {trait!r}.")
    photo_table, leaf_table, results_directory = _locate_tables(results)
    photo_rows, leaf_rows = _read_rows(photo_table, leaf_table, trait)
    if trait == _CLASS_COLUMN and (scale := photo_rows[0].get_text("class_scale")):
        # Classifying the severity again gives the same classes, and applies the latest review.
        trait = None
        classes = classes or scale
    if trait == _CLASS_COLUMN and classes is None:
        raise LeafscoutError(f"{trait} is ordinal: give --classes with its range, such as 1-9.")
    class_range = None if classes is None else parse_class_range(classes, is_severity=not trait)
    is_leaf_table = leaf_rows is photo_rows
    leaves = _parse_leaves(leaf_rows, trait, class_range)
    photos = _average_leaves(leaves) if is_leaf_table else _parse_photos(photo_rows)
    notes = _apply_review(photos, results_directory) if results_directory else []
    if trait and not is_leaf_table:
        if trait in photo_rows[0].cells:
            values = _parse_trait_values(photo_rows, trait, class_range)
        else:
            values = {file: mean.severity_percent for file, mean in _average_leaves(leaves).items()}
        photos = {
            file: _apply_trait(photo, trait, values.get(file)) for file, photo in photos.items()
        }
    catalog = _build_catalog(photos, photo_rows, leaves, leaf_rows)
    return Severities(photos, leaves, catalog, not trait, class_range, notes)


def _locate_tables(results: SeveritySource) -> tuple[_Table, _Table | None, Path | None]:
    """Return the photo table, the leaf table, and the directory that may contain a review."""
    if isinstance(results, pd.DataFrame):
        return results, None, None
    if not isinstance(results, str | os.PathLike):
        return results.photos, results.leaves, results.output_directory
    photo_path = Path(results, "severity.csv") if Path(results).is_dir() else Path(results)
    if not photo_path.exists():
        raise LeafscoutError(f"{photo_path} is missing. Give the output of `leafscout severity`.")
    leaf_path = photo_path.with_name("leaves.csv")
    return photo_path, leaf_path if leaf_path.exists() else None, photo_path.parent


def _read_rows(
    photo_table: _Table, leaf_table: _Table | None, trait: str | None
) -> tuple[list[TableRow], list[TableRow]]:
    """Return the rows of photos and of leaves: one list twice, if `photo_table` is of leaves."""
    names = [trait] if trait else SEVERITY_NAMES
    required_columns = {**FILE_COLUMN, names[0]: names[1:]}
    optional_columns = {**_OPTIONAL_COLUMNS, **({"severity_percent": ()} if trait else {})}
    leaf_columns = {**required_columns, **optional_columns, "row": (), "column": ()}

    def read_leaf_rows() -> list[TableRow]:
        if leaf_table is None:
            return []
        return read_table(leaf_table, FILE_COLUMN, leaf_columns, report_unused=False)

    leaf_rows = None
    try:
        rows = read_table(photo_table, required_columns, optional_columns, report_unused=False)
    except MissingColumnsError:
        leaf_rows = read_leaf_rows() if trait else []
        rows = []
        if leaf_rows and trait in leaf_rows[0].cells:  # such as the length of a leaf
            rows = read_table(photo_table, FILE_COLUMN, optional_columns, report_unused=False)
        else:
            leaf_rows = None
            with suppress(MissingColumnsError):
                rows = read_observations(photo_table, names)
        if not rows:
            raise
    else:
        if has_photo_uris(rows):
            rows = read_observations(photo_table, names)
        elif rows and not trait and "severity_source" not in rows[0].cells:  # the user's ratings
            log_unused_columns(rows)
    rows = list(filter(_is_photo_row, rows))
    if not rows:
        raise LeafscoutError("The results list no photo. Run `leafscout severity` first.")
    keys = {(row.get_text("file"), row.get_text("leaf")) for row in rows}
    if len(keys) > len(dict(keys)):
        rows = read_table(photo_table, FILE_COLUMN, leaf_columns, report_unused=False)
        rows = list(filter(_is_photo_row, rows))
        return rows, rows
    if leaf_rows is None:
        leaf_rows = read_leaf_rows() if "organ_count" in rows[0].cells else []
    return rows, leaf_rows


def _is_photo_row(row: TableRow) -> bool:
    return bool(row.get_text("file")) and not _SUMMARY_ROW.fullmatch(row.get_text("file"))


def _parse_photos(rows: Sequence[TableRow]) -> dict[str, Measurement]:
    photos: dict[str, Measurement] = {}
    for row in rows:
        photo = _parse_measurement(row)
        if photos.setdefault(photo.file, photo) != photo:
            raise row.build_error(f"{photo.file} {_DUPLICATE_PHOTO_MESSAGE}")
    return photos


def _parse_leaves(
    rows: Sequence[TableRow], trait: str | None, class_range: ClassRange | None
) -> dict[str, dict[int, Measurement]]:
    leaves: dict[str, dict[int, Measurement]] = defaultdict(dict)
    for row in filter(_is_photo_row, rows):
        leaf = _parse_measurement(row)
        if trait:
            leaf = _apply_trait(leaf, trait, _parse_trait(row, trait, class_range))
        number_text = normalize_label(row.get_text("leaf"))
        number = int(number_text) if number_text.isdecimal() else 0
        leaf = replace(leaf, leaf=number or len(leaves[leaf.file]) + 1)
        if leaves[leaf.file].setdefault(leaf.leaf, leaf) != leaf:
            raise row.build_error(f"leaf {leaf.leaf} of {leaf.file} is also in an earlier row.")
    return dict(leaves)


def _average_leaves(leaves: Mapping[str, Mapping[int, Measurement]]) -> dict[str, Measurement]:
    """Return a row for each photo, with the mean of its measured leaves."""
    photos = {}
    for file, photo_leaves in leaves.items():
        values = [leaf.value for leaf in photo_leaves.values() if leaf.status == "ok"]
        photo = next(iter(photo_leaves.values()))
        photo = replace(
            photo, leaf=WHOLE_PHOTO, organ_count=str(len(values)), measured_percent=None
        )
        photos[file] = photo.override_severity(fmean(values), "measured") if values else photo
    return photos


def _parse_trait(row: TableRow, trait: str, class_range: ClassRange | None) -> float | None:
    value = row.parse_percent(trait) if trait.endswith("_percent") else row.parse_number(trait)
    if value is not None and class_range and not class_range.lowest <= value <= class_range.highest:
        raise row.build_error(
            f"{trait} is {value:g}, but --classes is from {class_range.lowest} to "
            f"{class_range.highest}."
        )
    return value


def _parse_trait_values(
    rows: Sequence[TableRow], trait: str, class_range: ClassRange | None
) -> dict[str, float | None]:
    values: dict[str, float | None] = {}
    for row in rows:
        value = _parse_trait(row, trait, class_range)
        file = normalize_file_name(row.get_text("file"))
        if values.setdefault(file, value) != value:
            raise row.build_error(f"{file} {_DUPLICATE_PHOTO_MESSAGE}")
    return values


def _apply_trait(measurement: Measurement, trait: str, value: float | None) -> Measurement:
    """Return `measurement` with `value` in place of its severity."""
    if measurement.status not in ("ok", "unmeasured"):
        return measurement
    # The user's severity also invalidates its measured parts, such as `necrotic_percent`.
    if value is None or (trait.endswith("_percent") and measurement.is_rated):
        return measurement.clear_severity("unmeasured", f"It has no {trait}.")
    return measurement.override_severity(value, source="measured")


def _build_catalog(
    photos: Mapping[str, Measurement],
    photo_rows: Sequence[TableRow],
    leaves: Mapping[str, Mapping[int, Measurement]],
    leaf_rows: Sequence[TableRow],
) -> PhotoCatalog:
    rows = {normalize_file_name(row.get_text("file")): row for row in photo_rows}
    row_count, column_count = (
        int(max((row.parse_number(column) or 0 for row in leaf_rows), default=0))
        for column in ("row", "column")
    )
    leaf_counts = {
        file: max(leaves.get(file, [1]))
        for file, photo in photos.items()
        if file in leaves or (photo.status == "ok" and not photo.has_several_leaves)
    }
    leaf_qr_texts: dict[str, dict[int, str]] = defaultdict(dict)
    for row in filter(_is_photo_row, leaf_rows):
        file = normalize_file_name(row.get_text("file"))
        text = row.get_text("qr_text")
        if text and file in rows and text != rows[file].get_text("qr_text"):
            leaf_qr_texts[file][int(row.parse_number("leaf") or 0)] = text
    return PhotoCatalog(
        files=list(photos),
        qr_texts={file: text for file, row in rows.items() if (text := row.get_text("qr_text"))},
        read_capture_times=lambda: _parse_capture_times(rows),
        leaf_qr_texts=dict(leaf_qr_texts),
        leaf_counts=leaf_counts,
        grid_shape=(row_count, column_count) if row_count and column_count else None,
    )


def _parse_capture_times(rows: Mapping[str, TableRow]) -> dict[str, datetime]:
    times = parse_times(
        [row.get_text("captured_at") for row in rows.values()],
        source=f"{next(iter(rows.values())).path}, column captured_at",
        locations=[row.location for row in rows.values()],
    )
    return {file: time for file, time in zip(rows, times, strict=True) if time}


def _parse_measurement(row: TableRow) -> Measurement:
    measurement = Measurement(
        file=normalize_file_name(row.get_text("file")),
        status=normalize_label(row.get_text("status")).strip(".") or "ok",
        reason=row.get_text("reason"),
        flags=row.get_text("flags"),
        note=row.get_text("note"),
        organ_count=row.get_text("organ_count"),
        severity_source=row.get_text("severity_source"),
        severity_percent=row.parse_percent("severity_percent"),
        severity_low=row.parse_percent("severity_low"),
        severity_high=row.parse_percent("severity_high"),
        measured_percent=row.parse_percent("measured_percent"),
    )
    if row.parse_boolean("excluded"):
        return measurement.clear_severity("excluded", _EXCLUSION_REASON)
    if measurement.status != "ok":
        return measurement.clear_severity(measurement.status, measurement.reason)
    percent = measurement.severity_percent
    if percent is None:
        return measurement.clear_severity("unmeasured", "It has no severity.")
    is_edited = (
        measurement.measured_percent is not None
        and abs(percent - measurement.measured_percent) > _MAX_ROUNDING_PERCENT
    )
    if is_edited and measurement.severity_source != "user":
        return replace(measurement.override_severity(percent), measured_percent=None, is_rated=True)
    return measurement


def _apply_review(photos: dict[str, Measurement], results_directory: Path) -> list[str]:
    """Update `photos` from the review, which may be newer; return notes on unused verdicts."""
    review = read_review(results_directory)
    if not review:
        return []
    name_index = PhotoNameIndex(photos)
    corrections = read_applied_corrections(results_directory)
    unmatched_files = []
    outdated_files = []
    for file, (row, verdict) in review.items():
        name = name_index.resolve_row(row)
        if name is None:
            if verdict:
                unmatched_files.append(file)
        elif verdict.digest and "review_outdated" in photos[name].flags:
            outdated_files.append(file)
        else:
            record = corrections[name]["record"] if name in corrections else {}
            is_corrected = record.get("severity_source") == "user"
            photos[name] = _apply_verdict(photos[name], verdict, record if is_corrected else None)
    files_by_reason = {
        "match no photo by name": unmatched_files,
        "are for photos that have since changed": outdated_files,
    }
    return [
        f"Verdicts in review.csv {reason}: {format_name_list(files)}."
        for reason, files in files_by_reason.items()
        if files
    ]


def _apply_verdict(
    photo: Measurement, verdict: Verdict, corrected_record: SeverityRecord | None
) -> Measurement:
    """Apply `verdict`. `corrected_record` is the photo after the user's edits in the viewer."""
    photo = replace(photo, note=verdict.note)
    if verdict.excluded:
        return photo.clear_severity("excluded", _EXCLUSION_REASON)
    if verdict.severity_percent is not None:
        return replace(photo.override_severity(verdict.severity_percent), is_rated=True)
    if corrected_record:
        percent = corrected_record.get("severity_percent")
        return photo if percent is None else photo.override_severity(percent)
    if photo.severity_source == "user" and photo.measured_percent is not None:  # verdict withdrawn
        return photo.override_severity(photo.measured_percent, source="measured")
    return photo
