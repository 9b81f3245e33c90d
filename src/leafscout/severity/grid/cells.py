"""Assignment of a photo's organs to the cells of a grid."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, IntArray
from leafscout.imaging import masks
from leafscout.severity.grid.lattice import (
    Grid,
    GridError,
    compute_typical_area,
    divide_unit_square,
    fit_grid,
)
from leafscout.severity.grid.shape import GridShape
from leafscout.severity.measurements.label_maps import measure_label_maps
from leafscout.severity.measurements.measurement import Measurement, Specimen
from leafscout.severity.options import SeverityOptions

_MIN_SHARING_FRACTION = 0.25  # of a cell's largest organ; a smaller one is a fragment
# Of a typical organ's area:
_MAX_SINGLE_AREA_RATIO = 1.6
_MIN_OCCUPANT_FRACTION = 0.03  # anything smaller is debris, unless it may be a seedling


@dataclass(frozen=True, eq=False)
class CellAssignment:
    """A measurement whose specimens are the occupied cells, then the organs outside the grid.

    Attributes
    ----------
    measurement : Measurement
        Each specimen pools the organs of one cell.
    numbers : list of int
        For each specimen, its cell's row-major number from 1, or a number past the last cell.
    grid : Grid or None
        None if the cells could not be determined.
    problems : dict
        The reason for each flag of the photo.
    """

    measurement: Measurement
    numbers: list[int]
    grid: Grid | None
    problems: dict[str, str]


@dataclass(frozen=True, eq=False)
class _Part:
    """A specimen or a part of one, which belongs to one cell unless it spans several."""

    source: Specimen
    origin: tuple[int, int]  # x and y of `mask` in the image
    mask: BoolArray

    @cached_property
    def area(self) -> int:
        """The number of pixels."""
        return int(np.count_nonzero(self.mask))

    @property
    def center(self) -> FloatArray:
        """The (x, y) of the centroid in the image."""
        moments = cv2.moments(self.mask.view(np.uint8))
        return np.array([moments["m10"], moments["m01"]]) / moments["m00"] + self.origin

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns of `mask` in the image."""
        return masks.convert_box_to_slices([*self.origin, *self.mask.shape[::-1]])


def assign_cells(
    measurement: Measurement,
    shape: GridShape,
    options: SeverityOptions,
    frame: tuple[float, float, float, float],
    work_area: FloatArray | None,
) -> CellAssignment:
    """Group the specimens of `measurement` by grid cell.

    `frame` is the x, y, width and height of the measured region. `work_area` is the result of
    `locate_work_area`; without it, the grid is fitted to the organs.
    """
    if not measurement.specimens:
        return CellAssignment(measurement, [], None, {})
    organs = [_Part(s, s.box[:2], s.classes > 0) for s in measurement.specimens]
    # The classifier may have joined the nearest leaves of two plants.
    parts = _split_into_components(organs) if options.organ == "plant" else organs
    try:
        grid = _find_grid(organs, parts, shape, frame, work_area)
    except GridError as error:
        numbers = [shape.cell_count + number for number in range(1, len(organs) + 1)]
        return CellAssignment(measurement, numbers, None, {"no_grid": str(error)})
    min_fraction = 0 if options.organ == "plant" else _MIN_OCCUPANT_FRACTION
    min_area = min_fraction * _compute_typical_part_area(organs)
    parts_by_number = _group_parts(parts, grid, shape, min_area)
    labels = np.zeros(measurement.tissue.shape, np.int32)
    sources = []
    for index, cell_parts in enumerate(parts_by_number.values(), 1):
        for part in cell_parts:
            labels[part.window][part.mask] = index
        source = max(cell_parts, key=lambda part: part.area).source
        flags = [flag for flag in source.flags if flag != "small"]  # which the cell may not be
        if options.organ != "plant" and _is_shared(cell_parts):
            flags.append("shared_cell")
        sources.append(replace(source, flags=tuple(flags)))
    specimens = measure_label_maps(measurement.tissue, labels, options, sources).specimens
    numbers = list(parts_by_number)
    conditions = {
        "grid_inferred": grid.is_inferred,
        "outside_grid": numbers[-1] > shape.cell_count,
        "shared_cell": any("shared_cell" in source.flags for source in sources),
    }
    problems = {flag: "" for flag, applies in conditions.items() if applies}
    return CellAssignment(replace(measurement, specimens=specimens), numbers, grid, problems)


def _find_grid(
    organs: Sequence[_Part],
    parts: Sequence[_Part],
    shape: GridShape,
    frame: tuple[float, float, float, float],
    work_area: FloatArray | None,
) -> Grid:
    def fit_parts(items: Sequence[_Part]) -> Grid:
        centers = np.array([item.center for item in items])
        extents = np.array([item.mask.shape[::-1] for item in items], float)
        areas = np.array([item.area for item in items], float)
        return fit_grid(centers, extents, areas, shape, frame)

    if work_area is not None:
        return divide_unit_square(work_area, shape)
    try:
        return fit_parts(organs)
    except GridError:
        # The centroid of organs that touch lies between their cells.
        max_area = _MAX_SINGLE_AREA_RATIO * _compute_typical_part_area(parts)
        single_parts = [part for part in parts if part.area <= max_area]
        for items in (parts, single_parts):
            with suppress(GridError):
                return fit_parts(items)
        raise


def _compute_typical_part_area(parts: Sequence[_Part]) -> float:
    return compute_typical_area(np.array([part.area for part in parts], float))


def _split_into_components(organs: Sequence[_Part]) -> list[_Part]:
    parts = []
    for organ in organs:
        labels, stats = masks.label_components_with_stats(organ.mask)
        for label, (x, y, *size) in enumerate(stats[1:].tolist(), 1):
            mask = labels[masks.convert_box_to_slices([x, y, *size])] == label
            parts.append(_Part(organ.source, (organ.origin[0] + x, organ.origin[1] + y), mask))
    return parts


def _group_parts(
    parts: Sequence[_Part], grid: Grid, shape: GridShape, min_area: float
) -> dict[int, list[_Part]]:
    """Return the parts of each cell by ascending number, then of each organ without a cell."""
    cell_centers = grid.compute_cell_outlines().mean(axis=1)
    parts_by_number = defaultdict(list)
    outside_parts = defaultdict(list)
    for part in parts:
        covered_numbers = _find_covered_cells(part, cell_centers)
        if len(covered_numbers) > 1:  # organs that touch
            rows, columns = np.nonzero(part.mask)
            points = np.column_stack([columns, rows]) + np.array(part.origin, np.float32)
            distances = [
                np.linalg.norm(points - cell_centers[n - 1], axis=1) for n in covered_numbers
            ]
            numbers = np.zeros(part.mask.shape, int)
            numbers[rows, columns] = covered_numbers[np.argmin(distances, axis=0)]
            for number in np.unique(numbers[part.mask]).tolist():
                parts_by_number[number].append(replace(part, mask=numbers == number))
        elif number := int(grid.locate_points(part.center)):
            parts_by_number[number].append(part)
        else:
            outside_parts[part.source.box].append(part)
    cell_groups = {}
    other_groups = list(outside_parts.values())
    for number, cell_parts in sorted(parts_by_number.items()):
        if sum(part.area for part in cell_parts) >= min_area:
            cell_groups[number] = cell_parts
        else:
            other_groups.append(cell_parts)
    return cell_groups | dict(enumerate(other_groups, shape.cell_count + 1))


def _find_covered_cells(part: _Part, cell_centers: FloatArray) -> IntArray:
    """Return the numbers of the cells whose centre is within the outline of `part`."""
    points = np.round(cell_centers - part.origin).astype(int)
    indices = np.flatnonzero(((points >= 0) & (points < part.mask.shape[::-1])).all(axis=1))
    if len(indices) > 1:
        x, y = points[indices].T
        indices = indices[masks.fill_holes(part.mask)[y, x]]
    return indices + 1


def _is_shared(parts: Sequence[_Part]) -> bool:
    areas = sorted(part.area for part in parts)
    return len(areas) > 1 and areas[-2] >= _MIN_SHARING_FRACTION * areas[-1]
