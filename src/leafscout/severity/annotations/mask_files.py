"""Mask images and arrays, whose pixel values or colours encode classes."""

import csv
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from PIL import Image

from leafscout.arrays import IntArray, UInt8Array
from leafscout.errors import LeafscoutError, PhotoError
from leafscout.io.photos.decoding import open_image
from leafscout.io.photos.exif import apply_orientation, read_orientation
from leafscout.severity.annotations.mask_classes import CLASS_NAMES, MAPPING_REMEDY, LabelClass
from leafscout.severity.tissue.classes import (
    MASK_BACKGROUND,
    MASK_HEALTHY,
    MASK_LESION,
    MASK_UNLABELED,
)

MASK_SUFFIXES = frozenset({".png", ".tif", ".tiff", ".bmp", ".gif"})
_MAX_LABEL_COUNT = 256
_COLOR_OFFSET = 1 << 24  # keeps the codes of colours apart from grey levels


@dataclass(frozen=True, eq=False)
class MaskRaster(ABC):
    """A pixel mask. `mapping` is keyed by label: ``3`` for a value, ``#ff0000`` for a colour."""

    mapping: Mapping[str, LabelClass] = field(default_factory=dict, kw_only=True)

    def list_labels(self) -> set[str]:
        """Return the labels in the mask; none if it is unreadable, which `read` reports."""
        try:
            return set(self._read_labels()[1])
        except PhotoError:
            return set()

    def read(self) -> UInt8Array:
        """Return the upright mask, with shape (height, width); raise `PhotoError`."""
        indices, labels = self._read_labels()
        if unmapped := [label for label in labels if label not in self.mapping]:
            noun = "colours such as" if unmapped[0].startswith("#") else "the value"
            reason = f"{self} holds {noun} {unmapped[0]}, with no class. {MAPPING_REMEDY}"
            raise PhotoError("unreadable", reason)
        values = np.array([self.mapping[label].value for label in labels], np.uint8)
        if {*values.tolist()} - {MASK_BACKGROUND} == {MASK_UNLABELED}:
            reason = f"{self} holds the value 255 and no leaf, unlike the others. {MAPPING_REMEDY}"
            raise PhotoError("unreadable", reason)
        return values[indices]

    def _read_labels(self) -> tuple[IntArray, list[str]]:
        """Return each pixel's index into a list of labels, and that list."""
        pixels = self._read_pixels()
        codes = _encode_colors(pixels) if pixels.ndim == 3 else pixels
        indices, unique_codes = pd.factorize(codes.ravel(), use_na_sentinel=False)
        if len(unique_codes) > _MAX_LABEL_COUNT or (unique_codes % 1 != 0).any():
            reason = f"{self} holds continuous colours or probabilities. Export class labels."
            raise PhotoError("unreadable", reason)
        labels = [_format_code(int(code)) for code in unique_codes]
        return indices.astype(np.uint8).reshape(codes.shape), labels

    @abstractmethod
    def _read_pixels(self) -> IntArray:
        """Return upright values (height, width) or RGB(A) colours (height, width, channels)."""


@dataclass(frozen=True)
class MaskFile(MaskRaster):
    """A mask image. With `reads_palette_colors`, a palette's colours are read, not its indices."""

    path: Path
    reads_palette_colors: bool = False

    def __str__(self) -> str:
        return str(self.path)

    def _read_pixels(self) -> IntArray:
        with open_image(self.path) as source:
            if source.format == "TIFF" and getattr(source, "is_animated", False):
                raise PhotoError("unreadable", f"{self} has several pages. Save one to a file.")
            return _extract_pixels(source, self.reads_palette_colors)


@dataclass(frozen=True, eq=False)
class MaskArray(MaskRaster):
    """The mask of the photo `name`, in memory."""

    name: str
    pixels: IntArray

    @classmethod
    def convert(cls, name: str, value: object) -> Self:
        """Wrap an array or a Pillow image. As in a 1-bit file, True is the value 255."""
        pixels = _extract_pixels(value) if isinstance(value, Image.Image) else np.asarray(value)
        has_mask_shape = pixels.ndim == 2 or pixels.shape[2:] in ((3,), (4,))
        if not (has_mask_shape and pixels.size and pixels.dtype.kind in "buif"):
            raise LeafscoutError(
                f"The mask of {name!r} must be a numeric array of shape (height, width) or a "
                f"Pillow image, got {type(value).__name__} of {pixels.dtype} {pixels.shape}."
            )
        return cls(name, pixels * np.uint8(255) if pixels.dtype == bool else pixels)

    def __str__(self) -> str:
        return f"The mask of {self.name!r}"

    def _read_pixels(self) -> IntArray:
        return self.pixels


def _extract_pixels(source: Image.Image, reads_palette_colors: bool = False) -> IntArray:
    image = apply_orientation(source, read_orientation(source))
    if image.mode in ("1", "LA"):
        image = image.convert("L")
    elif len(image.getbands()) > 1 or (reads_palette_colors and image.mode == "P"):
        image = image.convert("RGBA")
    return np.asarray(image)


def infer_value_classes(labels: Collection[str]) -> dict[str, LabelClass]:
    """Return the convention that fits `labels`, the values in all the masks of a set."""
    for maximum in ("255", "65535"):
        if {*labels} - {"0"} == {maximum}:
            return {"0": LabelClass(MASK_BACKGROUND), maximum: LabelClass(MASK_LESION)}
    if {*labels} == {"1", "2", "3"}:  # ilastik numbers its labels from 1
        values = (MASK_BACKGROUND, MASK_HEALTHY, MASK_LESION)
        return {str(label): LabelClass(value) for label, value in enumerate(values, 1)}
    return {str(value): LabelClass(value) for value in CLASS_NAMES}


def read_legend(directory: Path) -> tuple[dict[str, str], bool]:
    """Return category names by label, and whether the labels are colours.

    They come from CVAT's ``labelmap.txt`` or Roboflow's ``_classes.csv``; empty without either.
    """
    label_maps = [directory / "labelmap.txt"]
    if directory.name == "SegmentationClass":
        label_maps.append(directory.parent / "labelmap.txt")
    class_tables = sorted([*directory.glob("_classes.csv"), *directory.glob("*/_classes.csv")])
    path = next(filter(Path.is_file, label_maps + class_tables), None)
    if path is None:
        return {}, False
    try:
        lines = [line for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
        if path.suffix == ".csv":
            return {str(int(value)): name.strip() for value, name in csv.reader(lines[1:])}, False
        legend = {}
        for name, color, *_ in (line.split(":") for line in lines if not line.startswith("#")):
            code = _encode_colors(np.array([color.split(",")], np.uint8))
            legend[_format_code(int(code[0]))] = name
    except ValueError, LookupError, OverflowError, csv.Error:
        raise LeafscoutError(f"{path} is not a list of classes. Export it again.") from None
    return legend, True


def _encode_colors(pixels: IntArray) -> IntArray:
    """Return one integer for each RGB(A) pixel: its level if it is grey."""
    red, green, blue = (pixels[..., channel].astype(np.int32) for channel in range(3))
    color_codes = _COLOR_OFFSET | red << 16 | green << 8 | blue
    return np.where((red == green) & (green == blue), red, color_codes)


def _format_code(code: int) -> str:
    return f"#{code - _COLOR_OFFSET:06x}" if code >= _COLOR_OFFSET else str(code)
