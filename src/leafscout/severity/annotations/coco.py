"""Reader and writer of COCO JSON."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
from pycocotools import mask as rle

from leafscout.arrays import BoolArray, IntArray
from leafscout.imaging import masks
from leafscout.io.files import write_text
from leafscout.severity.annotations.mask_classes import CLASS_NAMES
from leafscout.severity.annotations.regions import (
    AnnotatedImage,
    Region,
    Shape,
    rasterize_box,
    rasterize_polygons,
)
from leafscout.severity.tissue import classes

type Box = Sequence[int]  # x, y, width, height

_EXPORTED_CATEGORIES = {
    value: "leaf" if value == classes.MASK_HEALTHY else name
    for value, name in CLASS_NAMES.items()
    if value not in (classes.MASK_BACKGROUND, classes.MASK_UNLABELED)
}


class _RunLengthCode(TypedDict):
    size: list[int]  # height, width
    counts: str | list[int]  # a string if compressed


class _CompressedCode(TypedDict):
    size: list[int]
    counts: bytes


class _Image(TypedDict):
    id: int
    file_name: str
    height: int
    width: int


class _Annotation(TypedDict):
    id: int
    image_id: int
    category_id: int
    segmentation: NotRequired[_RunLengthCode | list[list[float]]]
    area: NotRequired[int]
    bbox: NotRequired[list[float]]
    iscrowd: NotRequired[int]


class _Category(TypedDict):
    id: int
    name: str


class CocoDataset(TypedDict):
    """The fields of a COCO file that leafscout reads or writes."""

    info: NotRequired[dict[str, str]]
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def parse_coco(path: Path, content: CocoDataset) -> list[AnnotatedImage]:
    """Return the images in `content`, the parsed JSON of `path`."""
    labels = {category["id"]: str(category["name"]) for category in content["categories"]}
    regions = defaultdict(list)
    for annotation in content["annotations"]:
        label = labels[annotation["category_id"]]
        if segmentation := annotation.get("segmentation"):
            region = Region(label, partial(_rasterize_segmentation, segmentation))
        else:
            box = annotation.get("bbox") or (0, 0, 0, 0)
            region = Region(label, partial(rasterize_box, box), is_box=True)
        regions[annotation["image_id"]].append(region)
    return [
        AnnotatedImage(
            path,
            str(image["file_name"]),
            (int(image["height"]), int(image["width"])),
            regions[image["id"]],
        )
        for image in content["images"]
    ]


def write_coco(path: Path, photos: Iterable[tuple[str, IntArray, Sequence[Box]]]) -> None:
    """Write run-length annotations for each photo's name, mask and lesion boxes.

    Each box gives an instance: the region of affected tissue that spans it. All other pixels of a
    class form one annotation with `iscrowd`, and `leaf` is the whole leaf.
    """
    images: list[_Image] = []
    annotations: list[_Annotation] = []
    for image_id, (name, mask, lesion_boxes) in enumerate(photos, 1):
        height, width = mask.shape
        images.append({"id": image_id, "file_name": name, "height": height, "width": width})
        for category_id, code, is_crowd in _encode_mask(mask, lesion_boxes):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": category_id,
                    "segmentation": {"size": code["size"], "counts": code["counts"].decode()},
                    "area": int(rle.area(code)),
                    "bbox": rle.toBbox(code).tolist(),
                    "iscrowd": int(is_crowd),
                }
            )
    dataset: CocoDataset = {
        "info": {"description": "Masks by leafscout, model-labelled"},
        "images": images,
        "annotations": annotations,
        "categories": [{"id": value, "name": name} for value, name in _EXPORTED_CATEGORIES.items()],
    }
    write_text(path, json.dumps(dataset))


def _encode_mask(
    mask: IntArray, lesion_boxes: Sequence[Box]
) -> Iterator[tuple[int, _CompressedCode, bool]]:
    """Yield the category, the run-length code and `iscrowd` of each annotation of `mask`."""
    remainder = np.array(mask, order="F")  # the order of COCO's run lengths
    is_organ = np.logical_or.reduce([remainder == value for value in classes.MASK_ORGAN])
    is_affected = (mask == classes.MASK_LESION) | (mask == classes.MASK_EATEN)
    for box in lesion_boxes:
        window = masks.convert_box_to_slices(box)
        if not is_affected[window].any():  # the mask was edited after it was measured
            continue
        labels, stats = masks.label_components_with_stats(is_affected[window])
        region = labels == 1 + stats[1:, 2:4].prod(axis=1).argmax()
        # A lesion includes its holes. They also stay in the class `eaten`, which is drawn over it.
        category_id = int(mask[window][region].min())
        remainder[window][region & (mask[window] == category_id)] = classes.MASK_BACKGROUND
        yield category_id, _encode_window(region, box, mask.shape), False
    for category_id in _EXPORTED_CATEGORIES:
        region = is_organ if category_id == classes.MASK_HEALTHY else remainder == category_id
        if region.any():
            yield category_id, rle.encode(np.asfortranarray(region, np.uint8)), True


def _encode_window(region: BoolArray, box: Box, shape: tuple[int, ...]) -> _CompressedCode:
    """Encode `region`, the content of `box`, without building a mask of the image's `shape`."""
    height, width = shape
    edges = np.diff(region.T, axis=1, prepend=False, append=False)
    columns, rows = np.nonzero(edges)
    offsets = (box[0] + columns) * height + box[1] + rows
    counts = np.diff(offsets, prepend=0, append=height * width).tolist()
    code: _CompressedCode = rle.frPyObjects({"size": list(shape), "counts": counts}, height, width)
    return code


def _rasterize_segmentation(
    segmentation: _RunLengthCode | list[list[float]], shape: Shape
) -> BoolArray:
    if not isinstance(segmentation, dict):
        return rasterize_polygons(segmentation, shape)
    if tuple(segmentation["size"]) != shape:
        raise ValueError
    is_compressed = not isinstance(segmentation["counts"], list)
    code = segmentation if is_compressed else rle.frPyObjects(segmentation, *shape)
    return np.asarray(rle.decode(code), bool)
