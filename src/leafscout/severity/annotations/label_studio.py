"""Reader of Label Studio's JSON export."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NotRequired, TypedDict, get_args
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from leafscout.arrays import BoolArray
from leafscout.errors import LeafscoutError
from leafscout.severity.annotations.regions import (
    AnnotatedImage,
    Region,
    Shape,
    rasterize_box,
    rasterize_ellipse,
    rasterize_polygons,
)

_RegionType = Literal["polygonlabels", "brushlabels", "ellipselabels", "rectanglelabels"]
_MIN_BRUSH_ALPHA = 128


class _RegionValue(TypedDict, total=False):
    """The label and geometry of a region. Lengths are percentages of the image's size."""

    polygonlabels: list[str]
    brushlabels: list[str]
    ellipselabels: list[str]
    rectanglelabels: list[str]
    points: list[list[float]]
    rle: list[int]
    x: float
    y: float
    width: float
    height: float
    radiusX: float
    radiusY: float
    rotation: float


class _Result(TypedDict):
    type: _RegionType  # other types occur, and are skipped
    value: _RegionValue
    original_width: int
    original_height: int


class _Annotation(TypedDict):
    result: list[_Result]
    was_cancelled: NotRequired[bool]


class LabelStudioTask(TypedDict):
    """One entry of an export: an image's URL in `data`, and its annotations."""

    data: dict[str, str]
    annotations: list[_Annotation]


def parse_label_studio(path: Path, tasks: Sequence[LabelStudioTask]) -> list[AnnotatedImage]:
    """Return an image for each task in `tasks`, the parsed content of `path`."""
    images = []
    for task in tasks:
        url = urlsplit(task["data"].get("image") or next(iter(task["data"].values())))
        name = parse_qs(url.query).get("d", [unquote(url.path)])[0]  # d: local storage
        annotations = [entry for entry in task["annotations"] if not entry.get("was_cancelled")]
        if len(annotations) > 1:
            raise LeafscoutError(
                f"{name} has {len(annotations)} annotations in {path}. Keep one for each task."
            )
        results = annotations[0]["result"] if annotations else []
        results = [result for result in results if result["type"] in get_args(_RegionType)]
        shape = (0, 0)
        if results:
            shape = (int(results[0]["original_height"]), int(results[0]["original_width"]))
        regions = [_parse_region(result["type"], result["value"], shape) for result in results]
        images.append(AnnotatedImage(path, name, shape, regions))
    return images


def _parse_region(region_type: _RegionType, value: _RegionValue, shape: Shape) -> Region:
    label = str(value[region_type][0])
    scale = np.array(shape[::-1]) / 100
    if region_type == "brushlabels":
        return Region(label, partial(_rasterize_brush, bytes(value["rle"])))
    if region_type == "polygonlabels":
        polygon = (np.array(value["points"], float) * scale).ravel().tolist()
        return Region(label, partial(rasterize_polygons, [polygon]))
    origin = scale * (value["x"], value["y"])
    if region_type == "ellipselabels":
        radii = scale * (value["radiusX"], value["radiusY"])
        return Region(
            label, partial(rasterize_ellipse, [*origin, *radii, value.get("rotation", 0)])
        )
    size = scale * (value["width"], value["height"])
    return Region(label, partial(rasterize_box, [*origin, *size]), is_box=True)


def _rasterize_brush(code: bytes, shape: Shape) -> BoolArray:
    """Decode a bit-packed run-length code of RGBA values, whose alpha is the brush stroke."""
    bits = (np.unpackbits(np.frombuffer(code, np.uint8)) + ord("0")).tobytes()
    position = 0

    def read_integer(bit_count: int) -> int:
        nonlocal position
        position += bit_count
        return int(bits[position - bit_count : position], 2)

    value_count = read_integer(32)
    if value_count != 4 * shape[0] * shape[1]:
        raise ValueError
    value_bits = read_integer(5) + 1
    length_bits = [read_integer(4) + 1 for _ in range(4)]
    rgba = np.zeros(value_count, np.uint8)
    start = 0
    while start < value_count:
        is_run = read_integer(1)
        length = read_integer(length_bits[read_integer(2)]) + 1
        rgba[start : start + length] = [
            read_integer(value_bits) for _ in range(1 if is_run else length)
        ]
        start += length
    return rgba[3::4].reshape(shape) >= _MIN_BRUSH_ALPHA
