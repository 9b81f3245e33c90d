"""Labelled regions from an annotation tool, and their rasterisation into a mask."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from pycocotools import mask as rle

from leafscout.arrays import BoolArray, UInt8Array
from leafscout.errors import PhotoError
from leafscout.io.photos.decoding import MAX_PIXELS
from leafscout.severity.annotations.mask_classes import LabelClass
from leafscout.severity.tissue import classes

# What parsing an export with missing or mistyped fields raises.
PARSE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
# Later classes are drawn over earlier ones.
_DRAWING_ORDER = (
    *(classes.MASK_HEALTHY, classes.MASK_UNLABELED, classes.MASK_BACKGROUND, classes.MASK_FRUIT),
    *(classes.MASK_FLOWER, classes.MASK_LESION, classes.MASK_EATEN, classes.MASK_PEST),
)
_ORGAN_VALUES = (classes.MASK_HEALTHY, classes.MASK_FRUIT)
_ELLIPSE_VERTEX_COUNT = 72
_MIN_POLYGON_LENGTH = 6  # the coordinates of three vertices

Shape = tuple[int, int]  # height, width


@dataclass(frozen=True)
class Region:
    """One annotation. `rasterize` is given the image's shape, and must be picklable."""

    label: str
    rasterize: Callable[[Shape], BoolArray]
    is_box: bool = False


@dataclass(frozen=True)
class AnnotatedImage:
    """The regions of one image in the export `source`, and the class of each label."""

    source: Path
    name: str
    shape: Shape
    regions: Sequence[Region]
    mapping: Mapping[str, LabelClass] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.name} in {self.source}"

    def read(self) -> UInt8Array:
        """Return the mask, with shape `shape`; raise `PhotoError` if a region is invalid."""
        try:
            if not 0 < self.shape[0] * self.shape[1] <= MAX_PIXELS:
                raise ValueError
            if all(region.is_box for region in self.regions):
                raise ValueError
            mask = np.zeros(self.shape, np.uint8)
            for value, region in self._list_layers():
                mask[region.rasterize(self.shape)] = value
        except (*PARSE_ERRORS, cv2.error):
            reason = f"{self} has a bad size or segmentation. Export polygons or masks, not boxes."
            raise PhotoError("unreadable", reason) from None
        return mask

    def _list_layers(self) -> list[tuple[int, Region]]:
        """Return (mask value, region) in drawing order. A box makes its content unlabelled."""
        classified = [(self.mapping[region.label].value, region) for region in self.regions]
        outlines = [(value, region) for value, region in classified if not region.is_box]
        has_organ = any(value in _ORGAN_VALUES for value, _ in outlines)
        organ_boxes = []
        for value, region in classified:
            if region.is_box and value in _ORGAN_VALUES and has_organ:
                organ_boxes.append((classes.MASK_UNLABELED, region))
            elif region.is_box and value not in (*_ORGAN_VALUES, classes.MASK_BACKGROUND):
                outlines.append((classes.MASK_UNLABELED, region))
        return organ_boxes + sorted(outlines, key=lambda layer: _DRAWING_ORDER.index(layer[0]))


def rasterize_polygons(polygons: Sequence[Sequence[float]], shape: Shape) -> BoolArray:
    """Return the union of polygons, each given as x0, y0, x1, y1, ... in pixels."""
    limit = 2 * max(shape)  # bounds the work of tracing an edge
    clipped = [np.nan_to_num(np.clip(polygon, -limit, limit)).tolist() for polygon in polygons]
    valid_polygons = [polygon for polygon in clipped if len(polygon) >= _MIN_POLYGON_LENGTH]
    if not valid_polygons:
        return np.zeros(shape, bool)
    return np.asarray(rle.decode(rle.merge(rle.frPyObjects(valid_polygons, *shape))), bool)


def rasterize_box(box: Sequence[float], shape: Shape) -> BoolArray:
    """Return the mask of the box (x, y, width, height), in pixels."""
    left, top, width, height = box
    right = left + width
    bottom = top + height
    return rasterize_polygons([[left, top, right, top, right, bottom, left, bottom]], shape)


def rasterize_ellipse(ellipse: Sequence[float], shape: Shape) -> BoolArray:
    """Return the mask of (centre x, centre y, radius x, radius y, clockwise degrees)."""
    x, y, x_radius, y_radius, degrees = ellipse
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTEX_COUNT, endpoint=False)
    offsets = x_radius * np.cos(angles) + 1j * y_radius * np.sin(angles)
    vertices = complex(x, y) + offsets * np.exp(1j * np.radians(degrees))
    return rasterize_polygons([np.c_[vertices.real, vertices.imag].ravel().tolist()], shape)
