"""Fitting of a grid to the positions of the organs in a photo.

The organs are first straightened, so that rows and columns are parallel to the axes. Each axis is
then divided into lines on its own. A grid is returned only if no other numbering is plausible.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leafscout.arrays import FloatArray, IntArray
from leafscout.severity.calibration.quadrilaterals import UNIT_SQUARE, transform_points
from leafscout.severity.grid.shape import GridShape
from leafscout.severity.records import GridRecord

_MAX_ROTATION_DEGREES = 30
_ANGLE_STEP_DEGREES = 1.5
_MAX_SHEAR_DEGREES = 12
# The change in the distance between lines, from the grid's centre to its farthest organ.
_MAX_CONVERGENCE = 0.25
_CONVERGENCE_COUNT = 11
_MIN_PERSPECTIVE_LINES = 3
_ALIGNMENT_TOLERANCE = 0.15  # of the distance between neighbours
_MAX_ALIGNED_ORGANS = 100  # the search is quadratic in their number
# In aligned pairs of organs, at the limit of the search. Chance must not rotate a sparse grid.
_ROTATION_PENALTY = 1.5
_DISTORTION_PENALTY = 0.7
_MIN_MAJOR_AREA_FRACTION = 0.25  # of a typical organ; the position of a smaller one counts less
_MIN_LINE_DISTANCE = 0.6  # of the smallest possible pitch
_MIN_GAP_RATIO = 1.25  # of a gap between lines to the widest gap within a line
_MAX_STRAY_WEIGHT_FRACTION = 0.35  # of the other outer line
_MAX_PITCH_RATIO = 1.6  # of two successive distances between lines
_MIN_POPULATED_FRACTION = 0.6  # of the cells of a line
_MAX_STEP_ERROR = 0.3  # of the pitch
_MIN_PITCH_FRACTION = 0.7  # of a typical organ's extent, and of the distance to its neighbour
_FRAME_TOLERANCE = 0.25  # of the pitch, by which the centre of an empty line may be out of frame
_MAX_OUTER_DISTANCE = 0.6  # of the pitch, from an outer line to the grid's edge


class GridError(Exception):
    """The organs do not determine the grid. The message is for the column `reason`."""


@dataclass(frozen=True, eq=False)
class Grid:
    """The cells of a grid in an image.

    Attributes
    ----------
    homography : ndarray of shape (3, 3)
        Maps pixel coordinates to a plane in which the cells are axis-aligned.
    row_edges, column_edges : ndarray
        The ascending boundaries of the cells in that plane, one more than there are cells.
    is_inferred : bool
        Whether an outer row or column is empty, so that the image's frame decided the numbering.
    """

    homography: FloatArray
    row_edges: FloatArray
    column_edges: FloatArray
    is_inferred: bool = False

    @classmethod
    def from_record(cls, record: GridRecord) -> Self:
        """Return the grid that `to_record` described."""
        edges = (record["row_edges"], record["column_edges"])
        return cls(np.array(record["homography"]), np.array(edges[0]), np.array(edges[1]))

    def to_record(self) -> GridRecord:
        """Return the cells as JSON data."""
        return GridRecord(
            homography=self.homography.tolist(),
            row_edges=self.row_edges.tolist(),
            column_edges=self.column_edges.tolist(),
        )

    def locate_points(self, points: FloatArray) -> IntArray:
        """Return the row-major cell number, from 1, of each (x, y); or 0 outside the grid."""
        plane_points = transform_points(points, self.homography)
        rows = np.searchsorted(self.row_edges, plane_points[..., 1])
        columns = np.searchsorted(self.column_edges, plane_points[..., 0])
        is_inside = (rows > 0) & (rows < len(self.row_edges))
        is_inside &= (columns > 0) & (columns < len(self.column_edges))
        return np.where(is_inside, (rows - 1) * (len(self.column_edges) - 1) + columns, 0)

    def compute_cell_outlines(self) -> FloatArray:
        """Return the corners of each cell in pixels, shaped (cell, 4, 2), in row-major order."""
        x, y = np.meshgrid(self.column_edges, self.row_edges)
        nodes = transform_points(np.dstack([x, y]), np.linalg.inv(self.homography))
        corners = [nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, 1:], nodes[1:, :-1]]
        return np.stack(corners, axis=2).reshape(-1, len(corners), 2)


def divide_unit_square(homography: FloatArray, shape: GridShape) -> Grid:
    """Return the equal cells of the region that `homography` maps to the unit square."""
    row_edges, column_edges = (np.linspace(0, 1, count + 1) for count in shape)
    return Grid(homography, row_edges, column_edges)


def fit_grid(
    centers: FloatArray,
    extents: FloatArray,
    areas: FloatArray,
    shape: GridShape,
    frame: tuple[float, float, float, float],
) -> Grid:
    """Fit a grid of `shape` to at least one organ, or raise `GridError`.

    Parameters
    ----------
    centers, extents : ndarray of shape (count, 2)
        The (x, y) centroid and the (width, height) of each organ, in pixels.
    areas : ndarray of shape (count,)
        The area of each organ.
    shape : GridShape
        The number of rows and columns.
    frame : tuple of float
        The x, y, width and height of the region that contains the whole grid.
    """
    weights = np.minimum(areas / (_MIN_MAJOR_AREA_FRACTION * compute_typical_area(areas)), 1)
    is_major = weights == 1
    spacing = _compute_neighbor_distance(centers[is_major])
    extent = np.median(extents[is_major], axis=0)
    convergences = np.linspace(-_MAX_CONVERGENCE, _MAX_CONVERGENCE, _CONVERGENCE_COUNT)
    if min(shape) < _MIN_PERSPECTIVE_LINES:  # the organs' scatter would look like perspective
        convergences = np.zeros(1)
    homography = _straighten_points(centers[is_major], spacing, convergences)
    points = transform_points(centers, homography)
    spans = np.ptp(points[is_major], axis=0)
    # The organs span at most all lines, which gives a lower bound of each pitch.
    pitches = spans / np.maximum(np.subtract(shape[::-1], 1), 1)
    frame_corners = transform_points(UNIT_SQUARE * frame[2:] + frame[:2], homography)
    axes = []
    for axis, name in ((1, "row"), (0, "column")):
        line_count = shape[1 - axis]
        min_pitch = max(
            pitches[axis if line_count > 1 else 1 - axis],
            _MIN_PITCH_FRACTION * extent[axis],
            _MIN_PITCH_FRACTION * spacing,
        )
        axes.append(
            _Axis(
                name=name,
                line_count=line_count,
                cell_count=shape[axis],
                min_pitch=min_pitch,
                organ_extent=extent[axis],
                limits=(float(frame_corners[:, axis].min()), float(frame_corners[:, axis].max())),
            ).find_edges(points[:, axis], weights)
        )
    (row_edges, has_empty_rows), (column_edges, has_empty_columns) = axes
    return Grid(homography, row_edges, column_edges, has_empty_rows or has_empty_columns)


def compute_typical_area(areas: FloatArray) -> float:
    """Return a median that many specks, or one large organ, do not move."""
    return float(np.quantile(areas, 0.5, weights=np.sqrt(areas), method="inverted_cdf"))


def _compute_neighbor_distance(points: FloatArray) -> float:
    if len(points) == 1:
        return 1.0
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    np.fill_diagonal(distances, np.inf)
    return float(np.median(distances.min(axis=1)))


def _straighten_points(points: FloatArray, spacing: float, convergences: FloatArray) -> FloatArray:
    """Return the homography under which most pairs of `points` share a row or a column."""
    center = points.mean(axis=0)
    to_center = np.array([[1, 0, -center[0]], [0, 1, -center[1]], [0, 0, 1]])
    radius = max(float(np.abs(points - center).max()), 1.0)
    sample = np.random.default_rng(0).permutation(points - center)[:_MAX_ALIGNED_ORGANS]
    angles = np.arange(-_MAX_ROTATION_DEGREES, _MAX_ROTATION_DEGREES + 1, _ANGLE_STEP_DEGREES)
    tolerance = _ALIGNMENT_TOLERANCE * spacing / radius
    # Each family of lines is searched alone: its direction, and how its lines converge.
    directions = [np.radians(angles), np.radians(angles + 90)]
    row_scores, column_scores = (
        _score_line_families(sample / radius, family, convergences, tolerance)
        for family in directions
    )
    shears = np.abs(angles[:, None] - angles) / _MAX_SHEAR_DEGREES
    scores = row_scores.max(axis=1)[:, None] + column_scores.max(axis=1)
    scores -= _DISTORTION_PENALTY * shears
    scores -= _ROTATION_PENALTY * np.abs(angles[:, None] + angles) / (2 * _MAX_ROTATION_DEGREES)
    best_indices = np.unravel_index(np.where(shears <= 1, scores, -np.inf).argmax(), scores.shape)
    vanishing_points = []
    for family, family_scores, index in zip(
        directions, (row_scores, column_scores), best_indices, strict=True
    ):
        convergence = convergences[family_scores[index].argmax()]
        vanishing_points.append(
            [np.cos(family[index]), np.sin(family[index]), convergence / radius]
        )
    return np.asarray(np.linalg.inv(np.array([*vanishing_points, [0, 0, 1]]).T) @ to_center)


def _score_line_families(
    points: FloatArray, angles: FloatArray, convergences: FloatArray, tolerance: float
) -> FloatArray:
    """Return the number of pairs on a common line, for each of `angles` and `convergences`."""
    first_indices, second_indices = np.triu_indices(len(points), 1)
    scores = []
    for angle in angles:
        along = points @ [np.cos(angle), np.sin(angle)]
        across = points @ [-np.sin(angle), np.cos(angle)]
        offsets = (across / (1 - convergences[:, None] * along) / tolerance).astype(np.float32)
        distances = offsets[:, first_indices] - offsets[:, second_indices]
        scores.append(np.exp(-np.square(distances) / 2).sum(axis=1))
    return np.asarray(scores - _DISTORTION_PENALTY * np.abs(convergences) / _MAX_CONVERGENCE)


@dataclass(frozen=True, kw_only=True)
class _Axis:
    """One axis of a straightened grid. A line is one of its rows, or one of its columns."""

    name: str
    line_count: int
    cell_count: int  # in each line
    min_pitch: float
    organ_extent: float
    limits: tuple[float, float]  # of the frame

    def find_edges(self, positions: FloatArray, weights: FloatArray) -> tuple[FloatArray, bool]:
        """Return the boundaries of all lines, and whether an outer line is empty."""
        centers, line_weights = self._find_lines(positions, weights)
        if len(centers) == self.line_count:
            is_populated = line_weights.min() >= _MIN_POPULATED_FRACTION * max(self.cell_count, 2)
            if not (is_populated or _is_regular(np.diff(centers))):
                raise self._build_mismatch_error("are not evenly spaced")
            return self._compute_edges(centers), False
        candidates = self._list_completions(centers)
        if not candidates and len(centers) > 1:
            raise self._build_mismatch_error(f"lie in only {len(centers)}")
        if len(candidates) != 1:
            raise GridError(
                f"Only {len(centers)} of the {self.line_count} {self.name}s have organs, and the "
                "photo does not show which. Crop it to the grid, or use `leafscout sheet --grid`."
            )
        indices, all_centers = candidates[0]
        is_inferred = bool(indices[0] > 0 or indices[-1] < self.line_count - 1)
        return self._compute_edges(all_centers), is_inferred

    def _find_lines(
        self, positions: FloatArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the position and the weight of each occupied line, without strays."""
        order = np.argsort(positions)
        positions = positions[order]
        weights = weights[order]
        starts = np.arange(len(positions))
        while True:
            line_weights = np.add.reduceat(weights, starts)
            centers = np.add.reduceat(positions * weights, starts) / line_weights
            distances = np.diff(centers)
            if not len(distances) or distances.min() >= _MIN_LINE_DISTANCE * self.min_pitch:
                break
            starts = np.delete(starts, distances.argmin() + 1)
        self._validate_gaps(positions[weights == 1], centers)
        # A line needs the evidence of one major organ, so that a speck never shifts the others.
        centers = centers[line_weights >= 1]
        line_weights = line_weights[line_weights >= 1]
        while len(centers) > self.line_count:
            lighter_weight, heavier_weight = sorted(line_weights[[0, -1]])
            if lighter_weight > _MAX_STRAY_WEIGHT_FRACTION * heavier_weight:
                raise self._build_mismatch_error(f"lie in {len(centers)}")
            stray_index = 0 if line_weights[0] == lighter_weight else -1
            centers = np.delete(centers, stray_index)
            line_weights = np.delete(line_weights, stray_index)
        return centers, line_weights

    def _validate_gaps(self, positions: FloatArray, centers: FloatArray) -> None:
        """Raise `GridError` unless the lines are clearly apart, as they are not if too few."""
        line_indices = np.abs(positions[:, None] - centers).argmin(axis=1)
        is_between_lines = np.diff(line_indices) > 0
        gaps = np.diff(positions)
        widest_inner_gap = gaps[~is_between_lines].max(initial=0)
        if gaps[is_between_lines].min(initial=np.inf) < _MIN_GAP_RATIO * widest_inner_gap:
            raise self._build_mismatch_error("lie between them")

    def _list_completions(self, centers: FloatArray) -> list[tuple[IntArray, FloatArray]]:
        """Return each plausible numbering of `centers`, with the positions of all lines."""
        completions = []
        gaps = np.diff(centers)
        for step_count in range(len(gaps), self.line_count) if len(gaps) else ():
            pitch = gaps.sum() / step_count
            steps = np.round(gaps / pitch)
            if (
                pitch < _MIN_PITCH_FRACTION * self.organ_extent
                or steps.sum() != step_count
                or np.abs(gaps / pitch - steps.clip(1)).max() > _MAX_STEP_ERROR
            ):
                continue
            for first_index in range(self.line_count - step_count):
                indices = first_index + np.concatenate([[0], steps.cumsum()]).astype(int)
                all_indices = np.arange(self.line_count)
                outer_steps = all_indices - all_indices.clip(indices[0], indices[-1])
                all_centers = np.interp(all_indices, indices, centers) + pitch * outer_steps
                overhang = max(self.limits[0] - all_centers[0], all_centers[-1] - self.limits[1])
                if overhang <= _FRAME_TOLERANCE * pitch:
                    completions.append((indices, all_centers))
        return completions

    def _compute_edges(self, centers: FloatArray) -> FloatArray:
        pitch = np.median(np.diff(centers)) if len(centers) > 1 else self.min_pitch
        margin = _MAX_OUTER_DISTANCE * pitch
        midpoints = (centers[1:] + centers[:-1]) / 2
        return np.concatenate([[centers[0] - margin], midpoints, [centers[-1] + margin]])

    def _build_mismatch_error(self, finding: str) -> GridError:
        return GridError(
            f"The grid has {self.line_count} {self.name}s, but the organs {finding}. Check "
            "--grid and the overlay, or use `leafscout sheet --grid`."
        )


def _is_regular(gaps: FloatArray) -> bool:
    ratios = gaps[1:] / gaps[:-1]
    return bool((np.maximum(ratios, 1 / ratios) <= _MAX_PITCH_RATIO).all())
