"""The connected segments of a photo, each of which one click marks."""

from collections.abc import Sequence

import numpy as np

from leafscout.arrays import BoolArray, RgbImage
from leafscout.imaging.resizing import downscale_to_area
from leafscout.severity.corrections.edits import Point
from leafscout.viewer.severity.descriptions import trace_outline

_AREA_PIXELS = 800 * 600


class Segments:
    """The segments of `rgb`. Coordinates are those of its original, of `photo_size`."""

    def __init__(self, rgb: RgbImage, photo_size: tuple[int, int]) -> None:
        from skimage.measure import label  # both are slow to import

        from leafscout.segmentation.segmenter import find_segments

        surfaces = find_segments(downscale_to_area(rgb, _AREA_PIXELS), area=_AREA_PIXELS)
        self._labels = label(surfaces, connectivity=1)
        self._zoom = np.divide(photo_size, surfaces.shape[::-1])

    def trace_outlines(self) -> list[list[list[float]]]:
        """Return the rings of each segment, as `trace_outline` does."""
        from scipy.ndimage import find_objects  # slow to import

        zoom = self._zoom.tolist()
        return [
            trace_outline(self._labels[rows, columns] == number, (columns.start, rows.start), zoom)
            for number, (rows, columns) in enumerate(find_objects(self._labels), 1)
        ]

    def select_segments(self, points: Sequence[Point]) -> BoolArray:
        """Return a mask of the whole photo that covers the segments with one of `points`."""
        indices = np.floor(np.divide(points, self._zoom)).astype(int)
        is_inside = ((indices >= 0) & (indices < self._labels.shape[::-1])).all(axis=1)
        columns, rows = indices[is_inside].T
        return np.isin(self._labels, self._labels[rows, columns])
