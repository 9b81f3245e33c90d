"""The record of a photo after its edits."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from leafscout.arrays import BoolArray, RgbImage
from leafscout.imaging.masks import convert_box_to_slices
from leafscout.severity.calibration.perspective import apply_homography
from leafscout.severity.corrections.edits import Edit, Exclusion, Rating
from leafscout.severity.corrections.replay import find_organ_number
from leafscout.severity.corrections.tissue_maps import TissueMaps
from leafscout.severity.counting_options import SYMPTOMS
from leafscout.severity.grid.lattice import Grid
from leafscout.severity.measurements.label_maps import measure_label_maps
from leafscout.severity.measurements.photo import PhotoMeasurement
from leafscout.severity.options import SeverityOptions
from leafscout.severity.reading_order import sort_in_reading_order
from leafscout.severity.records import Calibration, Figures, LeafRecord, SeverityRecord

_PERCENT_COLUMNS = ("severity_percent", *(f"{symptom}_percent" for symptom in SYMPTOMS))
_DERIVED_COLUMNS = (*_PERCENT_COLUMNS[1:], "severity_low", "severity_high")
_FIGURE_COLUMNS = frozenset(Figures.__annotations__)
_PERCENT_DECIMALS = 4
_PIXEL_DECIMALS = 2


@dataclass(frozen=True)
class CorrectedOrgan:
    """An organ's record, with its `number` in the maps and the user's decisions on it."""

    number: int
    record: LeafRecord
    is_excluded: bool = False
    rating: float | None = None

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and the columns of its box in the original photo."""
        record = self.record
        return convert_box_to_slices([record["x"], record["y"], record["width"], record["height"]])

    @property
    def mask(self) -> BoolArray:
        """Its box, for `sort_in_reading_order`."""
        return np.broadcast_to(True, (self.record["height"], self.record["width"]))


def measure_corrected_organs(
    record: SeverityRecord,
    maps: TissueMaps,
    edits: Sequence[Edit],
    options: SeverityOptions,
    pixels_per_mm: float | None,
    load_image: Callable[[], RgbImage],
) -> list[CorrectedOrgan]:
    """Return the organs of the uncorrected `record` after `edits`, in the order of their rows.

    `maps` have had `edits` applied. Only the organs that they changed are measured again, on the
    result of `load_image`, which has the size of `maps`.
    """
    calibration = record.get("calibration", {})
    old_leaves = dict(enumerate(record["leaves"], 1))
    leaves = {key: leaf for key, leaf in old_leaves.items() if key not in maps.changed_numbers}
    if maps.changed_numbers:
        changed_leaves = _measure_changed_organs(
            maps, options, pixels_per_mm, calibration, load_image()
        )
        for number, leaf in changed_leaves.items():
            measured_percent = (
                old_leaves[number].get("severity_percent") if number in old_leaves else None
            )
            leaves[number] = {
                **leaf,
                "qr_text": old_leaves.get(number, record).get("qr_text", ""),
                "severity_source": "user",
                "measured_percent": measured_percent,
            }
    exclusions = {}
    ratings = {}
    for edit in edits:
        if isinstance(edit, Exclusion):
            exclusions[find_organ_number(maps, edit.point)] = edit.excluded
        elif isinstance(edit, Rating):
            ratings[find_organ_number(maps, edit.point)] = edit.severity_percent
    organs = [
        CorrectedOrgan(number, leaves[number], exclusions.get(number, False), ratings.get(number))
        for number in sorted(leaves)
    ]
    if options.grid:
        grid = Grid.from_record(calibration["grid"]) if "grid" in calibration else None
        return _number_cells(organs, maps, grid, options.grid.cell_count)
    return organs if leaves.keys() == old_leaves.keys() else sort_in_reading_order(organs)


def build_corrected_record(
    record: SeverityRecord, organs: Sequence[CorrectedOrgan], options: SeverityOptions
) -> SeverityRecord:
    """Return the uncorrected `record` with the figures of `organs`, marked as the user's."""
    source = record.get("severity_source", "measured")
    leaves = [_apply_decisions(organ, source) for organ in organs]
    if len(leaves) == len(record["leaves"]) and all(
        leaf["severity_source"] != "user" for leaf in leaves
    ):
        return record
    included_leaves = [leaf for leaf in leaves if "severity_percent" in leaf]
    corrected = cast(SeverityRecord, _drop_keys(record, _FIGURE_COLUMNS))
    corrected.update(
        {
            "status": "ok" if included_leaves else "excluded",
            "reason": "" if included_leaves else "The user excluded or erased all that was found.",
            "leaves": leaves,
            "severity_source": "user",
            "measured_percent": record.get("severity_percent"),
        }
    )
    if included_leaves:
        corrected.update(_pool_figures(included_leaves))  # type: ignore[typeddict-item]
    if options.organ == "fruit":
        corrected["fruit_count"] = corrected.get("organ_count", 0)
        corrected["fruit_pixels"] = corrected.get("organ_pixels", 0)
    return corrected


def _measure_changed_organs(
    maps: TissueMaps,
    options: SeverityOptions,
    pixels_per_mm: float | None,
    calibration: Calibration,
    rgb: RgbImage,
) -> dict[int, LeafRecord]:
    """Return the record of each changed organ that still exists, by its number."""
    labels = maps.organs
    if len(maps.changed_numbers) < maps.max_number:
        lookup = np.zeros(maps.max_number + 1, labels.dtype)
        lookup[list(maps.changed_numbers)] = list(maps.changed_numbers)
        labels = lookup[labels]
    measurement = measure_label_maps(maps.tissue, labels, options)
    result = PhotoMeasurement(
        measurement, rgb, maps.photo_size, (), options.counting, pixels_per_mm
    )
    if "homography" in calibration:
        result = apply_homography(result, np.array(calibration["homography"]))
    numbers = [
        int(labels[specimen.window][0, np.flatnonzero(specimen.classes[0])[0]])
        for specimen in measurement.specimens
    ]
    return dict(zip(numbers, result.build_leaf_records(), strict=True))


def _number_cells(
    organs: Sequence[CorrectedOrgan], maps: TissueMaps, grid: Grid | None, cell_count: int
) -> list[CorrectedOrgan]:
    """Give each organ its cell as `leaf`. Of several in a cell, the largest included one has it."""
    zoom = maps.tissue.shape[1] / maps.photo_size[0]
    organs_by_cell: dict[int, CorrectedOrgan] = {}
    other_organs = []
    for organ in sorted(organs, key=lambda item: (item.is_excluded, -item.record["organ_pixels"])):
        number = organ.record.get("leaf", 0)  # which only an unchanged organ has
        if grid and not number:
            rows, columns = organ.window
            center = np.array([columns.start + columns.stop, rows.start + rows.stop]) * zoom / 2
            number = int(grid.locate_points(center))
        if 0 < number <= cell_count and number not in organs_by_cell:
            organs_by_cell[number] = organ
        else:
            other_organs.append(organ)
    organs_by_cell |= dict(enumerate(sort_in_reading_order(other_organs), cell_count + 1))
    return [
        replace(organ, record={**organ.record, "leaf": number})
        for number, organ in sorted(organs_by_cell.items())
    ]


def _apply_decisions(organ: CorrectedOrgan, default_source: str) -> LeafRecord:
    leaf: dict[str, object] = {"severity_source": default_source, **organ.record}
    leaf.setdefault("measured_percent", leaf.get("severity_percent"))
    if organ.is_excluded:
        leaf = _drop_keys(leaf, {*_FIGURE_COLUMNS, "lesions"})
        leaf |= {"status": "excluded", "severity_source": "user"}
    elif organ.rating is not None:
        leaf = _drop_keys(leaf, _DERIVED_COLUMNS)
        leaf |= {"severity_percent": organ.rating, "severity_source": "user"}
    return cast(LeafRecord, leaf)


def _pool_figures(leaves: Sequence[LeafRecord]) -> Figures:
    """Return the figures that all `leaves` have, with percentages weighted by area."""
    areas = [leaf["organ_pixels"] for leaf in leaves]
    figures: dict[str, float] = {"organ_pixels": sum(areas), "organ_count": len(leaves)}
    for column in _PERCENT_COLUMNS:
        if all(column in leaf for leaf in leaves):
            percents = [cast(float, leaf.get(column)) for leaf in leaves]
            figures[column] = round(float(np.average(percents, weights=areas)), _PERCENT_DECIMALS)
    if all("lesions" in leaf for leaf in leaves):
        lesion_areas = [lesion["pixels"] for leaf in leaves for lesion in leaf["lesions"]]
        figures["lesion_count"] = len(lesion_areas)
        if lesion_areas:
            figures["mean_lesion_pixels"] = round(float(np.mean(lesion_areas)), _PIXEL_DECIMALS)
    return cast(Figures, figures)


def _drop_keys(record: Mapping[str, object], keys: Container[str]) -> dict[str, object]:
    return {key: value for key, value in record.items() if key not in keys}
