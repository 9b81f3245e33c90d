"""Drawing of classified tissue over a photo."""

import io
import zlib
from collections.abc import Mapping, Sequence
from itertools import count

import cv2
import numpy as np
from PIL import Image

from leafscout.arrays import FloatArray, IntArray, RgbImage
from leafscout.imaging.resizing import resize_labels
from leafscout.severity.measurements.measurement import Measurement
from leafscout.severity.tissue.classes import Tissue

type _Palette = Mapping[int, tuple[int, int, int, int]]  # RGBA by label, each from 0 to 255

# Each colour contrasts with the tissue that it marks. The first three also differ in lightness.
TISSUE_COLORS = {
    Tissue.NECROTIC: (255, 0, 140),
    Tissue.CHLOROTIC: (0, 235, 255),
    Tissue.EATEN: (30, 70, 255),
    Tissue.MILDEW: (255, 150, 0),
    Tissue.FRUIT: (255, 255, 255),
    Tissue.FLOWER: (190, 140, 255),
    Tissue.PEST: (255, 50, 0),
}
LEGEND_COLORS = {tissue.name.lower(): color for tissue, color in TISSUE_COLORS.items()}

_TISSUE_ALPHA = 200
_FRUIT_ALPHA = 130
TISSUE_RGBA: _Palette = {
    Tissue.BACKGROUND: (38, 42, 52, _TISSUE_ALPHA),
    **{tissue: (*color, _TISSUE_ALPHA) for tissue, color in TISSUE_COLORS.items()},
    Tissue.FRUIT: (*TISSUE_COLORS[Tissue.FRUIT], _FRUIT_ALPHA),
}

_OUTLINE_COLOR = (255, 230, 80)
_MAX_NUMBERED_SPECIMENS = 254
_FONT_REFERENCE_SIDE_PIXELS = 1000  # the image side at which the font scale is 1
_FONT_CROWDING_FACTOR = 4  # the font shrinks beyond about its square in specimens
_MIN_FONT_FRACTION = 0.1
# In pixels at font scale 1: half a digit's width, and the colour and thickness of each stroke.
_TEXT_OFFSET_PIXELS = 10
_TEXT_STROKES = (((0, 0, 0), 6), ((255, 255, 255), 2))


def draw_overlay(
    rgb: RgbImage,
    measurement: Measurement,
    numbers: Sequence[int] = (),
    outlines: Sequence[FloatArray] = (),
) -> RgbImage:
    """Return `rgb` with the background dimmed and all classes but healthy leaf coloured.

    Specimens are numbered if there are several. `rgb` may be smaller than the measured image.
    `numbers` replace 1, 2 and so on. `outlines` are polygons to draw, in the measured image.
    """
    centers = {}
    for number, specimen in zip(numbers or count(1), measurement.specimens, strict=False):
        x, y, width, height = specimen.box
        centers[number] = (x + width / 2, y + height / 2)
    overlay = draw_tissue(rgb, measurement.tissue, centers)
    zoom = len(rgb) / len(measurement.tissue)
    polygons = [np.round(zoom * outline).astype(np.int32) for outline in outlines]
    cv2.polylines(overlay, polygons, True, _OUTLINE_COLOR, lineType=cv2.LINE_AA)
    return overlay


def draw_tissue(
    rgb: RgbImage, tissue: IntArray, centers: Mapping[int, tuple[float, float]]
) -> RgbImage:
    """Draw as `draw_overlay` does, from `tissue` and each specimen number's (x, y) in it."""
    overlay = _blend_labels(rgb, tissue, TISSUE_RGBA)
    if not 1 < len(centers) <= _MAX_NUMBERED_SPECIMENS:
        return overlay
    zoom = len(rgb) / len(tissue)
    font_fraction = _FONT_CROWDING_FACTOR / (len(centers) + 1) ** 0.5 + _MIN_FONT_FRACTION
    font_scale = max(rgb.shape) / _FONT_REFERENCE_SIDE_PIXELS * min(1, font_fraction)
    font = cv2.FONT_HERSHEY_SIMPLEX
    for number, (x, y) in centers.items():
        origin = (round(x * zoom - _TEXT_OFFSET_PIXELS * font_scale), round(y * zoom))
        for color, stroke_width in _TEXT_STROKES:
            thickness = max(1, round(stroke_width * font_scale))
            cv2.putText(
                overlay, str(number), origin, font, font_scale, color, thickness, cv2.LINE_AA
            )
    return overlay


def encode_tissue_layer(tissue: IntArray) -> bytes:
    """Encode `tissue` as a PNG file with the overlay's colours and transparency."""
    colors = np.zeros((len(Tissue), 4), np.uint8)
    colors[list(TISSUE_RGBA)] = list(TISSUE_RGBA.values())
    image = Image.fromarray(tissue)
    image.putpalette(colors.tobytes(), "RGBA")
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_type=zlib.Z_RLE, bits=8)
    return buffer.getvalue()


def _blend_labels(rgb: RgbImage, labels: IntArray, palette: _Palette) -> RgbImage:
    """Alpha-blend the colours of `labels` over `rgb`. Labels not in `palette` are transparent."""
    lookup_table = np.zeros((256, 1, 4), np.uint8)
    lookup_table[list(palette), 0] = list(palette.values())
    premultiplied = (lookup_table[..., :3] * (lookup_table[..., 3:] / 255)).astype(np.uint8)
    resized_labels = resize_labels(labels, rgb.shape[1::-1])
    foreground = cv2.applyColorMap(resized_labels, premultiplied)
    transparency = cv2.LUT(resized_labels, 255 - lookup_table[..., 3])
    background = cv2.multiply(rgb, cv2.cvtColor(transparency, cv2.COLOR_GRAY2RGB), scale=1 / 255)
    return cv2.add(foreground, background)
