"""Applying edits to a photo's maps."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from leafscout.arrays import BoolArray, IntArray, UInt8Array
from leafscout.imaging import masks
from leafscout.severity.corrections.edits import Edit, OutlineEdit, Point, Region, Stroke
from leafscout.severity.corrections.tissue_maps import TissueMaps
from leafscout.severity.options import Organ
from leafscout.severity.tissue.classes import (
    LESION_TISSUES,
    MASK_HEALTHY,
    MASK_LESION,
    MASK_UNLABELED,
    Tissue,
)

type _Window = tuple[slice, slice]

_MAX_RADIUS_PIXELS = 16_000  # OpenCV's limit on the thickness of a line
_MIN_PIECE_FRACTION = 0.005  # of a split organ; a smaller piece goes to its nearest neighbour
_MAX_MARK_PIXELS = 3_000_000
_MARK_VALUES = {Tissue.HEALTHY: MASK_HEALTHY, **dict.fromkeys(LESION_TISSUES, MASK_LESION)}


def apply_edit(maps: TissueMaps, edit: Edit, organ: Organ) -> bool:
    """Change `maps` in place, and return whether `edit` found something to apply to.

    An `Exclusion` or a `Rating` changes nothing here.
    """
    match edit:
        case Stroke() | Region():
            return _paint_tissue(maps, edit, organ)
        case OutlineEdit(kind="split"):
            return _split_organs(maps, edit.points)
        case OutlineEdit():
            return _join_organs(maps, edit.points)
        case _:
            return find_organ_number(maps, edit.point) > 0


def find_organ_number(maps: TissueMaps, point: Point) -> int:
    """Return the number of the organ at `point` of the original photo, or 0."""
    height, width = maps.organs.shape
    [(x, y)] = _convert_points([point], maps.photo_size, maps.organs.shape).tolist()
    return int(maps.organs[y, x]) if 0 <= x < width and 0 <= y < height else 0


def build_marks(edits: Iterable[Edit], photo_size: tuple[int, int]) -> UInt8Array | None:
    """Return the partial mask that `edits` teach a profile, or None if it would label nothing."""
    width, height = photo_size
    zoom = min(1, (_MAX_MARK_PIXELS / (width * height)) ** 0.5)
    shape = (max(1, round(zoom * height)), max(1, round(zoom * width)))
    marks = np.full(shape, MASK_UNLABELED, np.uint8)
    for edit in edits:
        if isinstance(edit, Stroke | Region):
            window, mask = _rasterize_area(edit, photo_size, shape)
            marks[window][mask] = _MARK_VALUES.get(Tissue[edit.tissue.upper()], MASK_UNLABELED)
    return marks if (marks != MASK_UNLABELED).any() else None


def _paint_tissue(maps: TissueMaps, edit: Stroke | Region, organ: Organ) -> bool:
    window, mask = _rasterize_area(edit, maps.photo_size, maps.tissue.shape)
    organs = maps.organs[window]
    tissue = Tissue[edit.tissue.upper()]
    if edit.within_organs:
        mask &= organs > 0
    if not mask.any():
        return False
    if tissue == Tissue.BACKGROUND:
        maps.changed_numbers.update(_list_numbers(organs[mask]))
        organs[mask] = 0
    else:
        if (is_new := mask & (organs == 0)).any():
            # New tissue belongs to the organ that the stroke touches most, or is an organ itself.
            counts = np.bincount(organs[masks.dilate_mask(mask, 1)])[1:]
            organs[is_new] = counts.argmax() + 1 if counts.any() else _allocate_number(maps)
        maps.changed_numbers.update(_list_numbers(organs[mask]))
    is_healthy_fruit = tissue == Tissue.HEALTHY and organ == "fruit"
    maps.tissue[window][mask] = Tissue.FRUIT if is_healthy_fruit else tissue
    return True


def _join_organs(maps: TissueMaps, points: Sequence[Point]) -> bool:
    window, line = _rasterize_line(points, 0, maps.photo_size, maps.organs.shape)
    numbers = _list_numbers(maps.organs[window][line])
    if len(numbers) < 2:
        return False
    for number in numbers[1:]:
        maps.organs[maps.organs == number] = numbers[0]
    maps.changed_numbers.update(numbers)
    return True


def _split_organs(maps: TissueMaps, points: Sequence[Point]) -> bool:
    line_window, line = _rasterize_line(points, 0, maps.photo_size, maps.organs.shape)
    cut = np.zeros(maps.organs.shape, bool)
    cut[line_window] = line
    numbers = _list_numbers(maps.organs[line_window][line])
    return sum(_split_organ(maps, number, cut) for number in numbers) > 0


def _split_organ(maps: TissueMaps, number: int, cut: BoolArray) -> bool:
    """Give each piece along `cut` its own number. A single piece is parted from detached ones."""
    window = masks.find_bounding_slices(maps.organs == number)
    organs = maps.organs[window]
    mask = organs == number
    pieces = masks.label_components(mask & ~cut[window], connectivity=4)
    areas = np.bincount(pieces.ravel())
    is_large = areas >= _MIN_PIECE_FRACTION * np.count_nonzero(mask)
    is_large[0] = False
    bordering_labels = _list_numbers(pieces[masks.dilate_mask(cut[window] & mask, 1)])
    cut_labels = [label for label in bordering_labels if is_large[label]]
    if not cut_labels or np.count_nonzero(is_large) < 2:
        return False
    numbers_by_piece = np.zeros(len(areas), organs.dtype)
    numbers_by_piece[is_large if len(cut_labels) == 1 else cut_labels[-1]] = number
    for label in cut_labels[: max(1, len(cut_labels) - 1)]:
        numbers_by_piece[label] = _allocate_number(maps)
    seeds = numbers_by_piece[pieces]
    _, nearest = cv2.distanceTransformWithLabels(
        (seeds == 0).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    organs[mask] = seeds[seeds > 0][nearest[mask] - 1]
    maps.changed_numbers.update(_list_numbers(numbers_by_piece))
    return True


def _allocate_number(maps: TissueMaps) -> int:
    maps.max_number += 1
    return maps.max_number


def _list_numbers(labels: IntArray) -> list[int]:
    """Return the distinct positive values of the one-dimensional `labels`."""
    return [number for number in np.flatnonzero(np.bincount(labels)).tolist() if number]


def _rasterize_area(
    edit: Stroke | Region, photo_size: tuple[int, int], shape: tuple[int, ...]
) -> tuple[_Window, BoolArray]:
    """Return a window of an image with `shape`, and the pixels in it that `edit` covers."""
    if isinstance(edit, Stroke):
        return _rasterize_line(edit.points, edit.radius, photo_size, shape)
    mask = masks.resize_mask(edit.build_mask(), shape)
    window = masks.find_bounding_slices(mask, margin=1)
    return window, mask[window]


def _rasterize_line(
    points: Sequence[Point], radius: float, photo_size: tuple[int, int], shape: tuple[int, ...]
) -> tuple[_Window, BoolArray]:
    vertices = _convert_points(points, photo_size, shape)
    pixel_radius = min(radius * shape[1] / photo_size[0], _MAX_RADIUS_PIXELS)
    margin = round(pixel_radius) + 2
    left, top = (vertices.min(axis=0) - margin).clip(0, np.subtract(shape[::-1], 1)).tolist()
    right, bottom = (vertices.max(axis=0) + margin + 1).clip(1, shape[::-1]).tolist()
    mask = np.zeros((bottom - top, right - left), np.uint8)
    line = (np.vstack([vertices[:1], vertices]) - (left, top)).astype(np.int32)  # a point is a dot
    cv2.polylines(mask, [line], isClosed=False, color=1, thickness=max(1, round(2 * pixel_radius)))
    return np.s_[top:bottom, left:right], mask.view(bool)


def _convert_points(
    points: Sequence[Point], photo_size: tuple[int, int], shape: tuple[int, ...]
) -> IntArray:
    """Return the (x, y) indices of `points` of the original photo in an image with `shape`."""
    zoom = np.divide(shape[::-1], photo_size)
    return np.asarray(np.floor(np.multiply(points, zoom)), np.int32)
