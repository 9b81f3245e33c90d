"""The measured units that a design assigns to plots: whole photos, or single leaves and cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from leafscout.io.tables.writing import build_typed_frame
from leafscout.trial.columns import SEVERITY_COLUMNS
from leafscout.trial.leaf_selection import WHOLE_PHOTO
from leafscout.trial.notes import format_name_list
from leafscout.trial.severity_input import TEXT_COLUMNS, Measurement, Severities

_LEAF_DTYPES = {"file": "str", "leaf": "int64", **dict.fromkeys(SEVERITY_COLUMNS, "float64")}
_UNIT_DTYPES = _LEAF_DTYPES | dict.fromkeys(TEXT_COLUMNS, "str")


@dataclass(frozen=True, eq=False)
class Units:
    """Two tables with the key (`file`, `leaf`), where `leaf` may be `WHOLE_PHOTO`."""

    photos: pd.DataFrame  # a unit has a severity if and only if its status is "ok"
    leaves: pd.DataFrame  # the leaves of each unit, which incidence and the disease index count
    notes: list[str]


def tabulate_units(severities: Severities, selection: pd.DataFrame) -> Units:
    """Split the photos of which `selection`, with the columns `file` and `leaf`, names leaves.

    Ordinal classes become disease indices.
    """
    class_range = severities.class_range
    selection = selection[selection["leaf"] != WHOLE_PHOTO]
    numbers_by_file = {str(file): sorted(rows["leaf"]) for file, rows in selection.groupby("file")}
    miscounted_files = _find_miscounted_photos(severities, numbers_by_file)
    units = []
    leaves = []
    unseparated_files = []
    for file, photo in severities.photos.items():
        photo_leaves = severities.leaves.get(file, {})
        if file in numbers_by_file:
            photo_units = _split_photo(
                photo, photo_leaves, numbers_by_file[file], is_miscounted=file in miscounted_files
            )
        else:
            photo_units = [photo]
        for unit in photo_units:
            unit_leaves = [unit] if unit.status == "ok" else []
            if unit_leaves and unit is photo and photo.has_several_leaves:
                separate_leaves = [leaf for leaf in photo_leaves.values() if leaf.status == "ok"]
                if separate_leaves and not _has_one_rating(photo, photo_leaves):
                    unit_leaves = [replace(leaf, leaf=WHOLE_PHOTO) for leaf in separate_leaves]
                else:
                    unseparated_files.append(file)
            if class_range and unit_leaves:
                indices = [class_range.compute_index(leaf.value) for leaf in unit_leaves]
                unit_leaves = [unit.override_severity(index) for index in indices]
                unit = unit.override_severity(sum(indices) / len(indices), unit.severity_source)
            units.append(unit)
            leaves += unit_leaves
    notes = []
    if unseparated_files and (class_range or severities.has_severity):
        notes.append(
            f"Counted as one leaf in {'the disease index' if class_range else 'incidence'}, with "
            f"one severity for several leaves: {format_name_list(sorted(unseparated_files))}."
        )
    return Units(
        build_typed_frame([vars(unit) for unit in units], _UNIT_DTYPES),
        build_typed_frame([vars(leaf) for leaf in leaves], _LEAF_DTYPES),
        notes,
    )


def _has_one_rating(photo: Measurement, leaves: Mapping[int, Measurement]) -> bool:
    """Return whether the user replaced the photo's severity, instead of correcting its leaves."""
    has_corrected_leaf = any(leaf.severity_source == "user" for leaf in leaves.values())
    return photo.is_rated or (photo.severity_source == "user" and not has_corrected_leaf)


def _find_miscounted_photos(
    severities: Severities, numbers_by_file: Mapping[str, Sequence[int]]
) -> set[str]:
    """Return the photos in which a missed or false leaf may have shifted the others' numbers."""
    if severities.catalog.grid_shape:
        return set()
    surpluses = {
        file: severities.catalog.leaf_counts[file] - numbers[-1]
        for file, numbers in numbers_by_file.items()
        if file in severities.catalog.leaf_counts and file not in severities.catalog.leaf_qr_texts
    }
    # A design that names the last leaf of most photos is meant to name that of all.
    names_last_leaf = 2 * list(surpluses.values()).count(0) >= len(surpluses)
    return {
        file for file, surplus in surpluses.items() if surplus < 0 or (surplus and names_last_leaf)
    }


def _split_photo(
    photo: Measurement,
    leaves: Mapping[int, Measurement],
    numbers: Sequence[int],
    *,
    is_miscounted: bool,
) -> list[Measurement]:
    """Return a unit for each of `numbers`, and for each other measured leaf."""
    if photo.status not in ("ok", "unmeasured"):
        return [replace(photo, leaf=number) for number in numbers]
    if is_miscounted:
        reason = (
            f"The design's last leaf is {numbers[-1]}, but the photo has {len(leaves) or 1}, so "
            "their numbers may be shifted. Correct its mask, or use --grid."
        )
        return [replace(photo, leaf=n).clear_severity("leaf_count", reason) for n in numbers]
    measured_numbers = [number for number, leaf in leaves.items() if leaf.status == "ok"]
    if not photo.has_several_leaves and len(measured_numbers) == (1 if leaves else 0):
        # The photo's row has the latest review.
        number = measured_numbers[0] if leaves else 1
        leaves = {**leaves, number: replace(photo, leaf=number)}
    missing_leaf = photo.clear_severity("unmeasured", "leaves.csv has no row for this leaf.")
    return [
        leaves.get(number) or replace(missing_leaf, leaf=number)
        for number in sorted({*numbers, *measured_numbers})
    ]
