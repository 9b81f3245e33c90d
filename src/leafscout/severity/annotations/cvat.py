"""Reader of the XML export format "CVAT for images"."""

from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from leafscout.arrays import BoolArray
from leafscout.severity.annotations.regions import (
    AnnotatedImage,
    Region,
    Shape,
    rasterize_box,
    rasterize_ellipse,
    rasterize_polygons,
)

_MAX_BOX_AREA_RATIO = 4  # of a mask's bounding box to the image, which bounds memory use


def read_cvat(path: Path) -> list[AnnotatedImage]:
    """Return the images of an ``annotations.xml``. Tags, points and lines have no area."""
    images = []
    for image in ElementTree.parse(path).getroot().iterfind("image"):
        shape = (int(image.attrib["height"]), int(image.attrib["width"]))
        regions = [region for element in image if (region := _parse_region(element))]
        images.append(AnnotatedImage(path, image.attrib["name"], shape, regions))
    if not images:
        raise ValueError
    return images


def _parse_region(element: ElementTree.Element) -> Region | None:
    fields = element.attrib
    match element.tag:
        case "polygon":
            polygon = [float(value) for value in fields["points"].replace(";", ",").split(",")]
            return Region(fields["label"], partial(rasterize_polygons, [polygon]))
        case "ellipse":
            ellipse = [float(fields.get(key, 0)) for key in ("cx", "cy", "rx", "ry", "rotation")]
            return Region(fields["label"], partial(rasterize_ellipse, ellipse))
        case "mask":
            return Region(fields["label"], partial(_rasterize_mask, fields))
        case "box":
            left, top, right, bottom = (float(fields[key]) for key in ("xtl", "ytl", "xbr", "ybr"))
            box = (left, top, right - left, bottom - top)
            return Region(fields["label"], partial(rasterize_box, box), is_box=True)
    return None


def _rasterize_mask(fields: dict[str, str], shape: Shape) -> BoolArray:
    """Decode row-major run lengths, which start with background and cover a bounding box."""
    left, top, width, height = (int(fields[key]) for key in ("left", "top", "width", "height"))
    run_lengths = [int(length) for length in fields["rle"].split(",")]
    box_area = width * height
    if sum(run_lengths) != box_area or box_area > _MAX_BOX_AREA_RATIO * shape[0] * shape[1]:
        raise ValueError
    crop = np.repeat(np.arange(len(run_lengths)) % 2 == 1, run_lengths).reshape(height, width)
    mask = np.zeros(shape, bool)
    window = mask[top : top + height, left : left + width]
    window[:] = crop[: window.shape[0], : window.shape[1]]
    return mask
