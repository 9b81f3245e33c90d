"""Loading of masks from a directory, an export or arrays, and their matching to photos."""

import json
import logging
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import ParseError

from numpy.typing import ArrayLike
from PIL import Image

from leafscout.arrays import UInt8Array
from leafscout.errors import LeafscoutError, PhotoError
from leafscout.io.files import PathLike
from leafscout.io.photos.discovery import PhotoFile, find_files
from leafscout.io.photos.sources import load_photo
from leafscout.severity.annotations.coco import parse_coco
from leafscout.severity.annotations.cvat import read_cvat
from leafscout.severity.annotations.file_matching import MASK_NAME_SUFFIX, match_names
from leafscout.severity.annotations.label_studio import parse_label_studio
from leafscout.severity.annotations.mask_classes import (
    MAPPING_REMEDY,
    LabelClass,
    MaskClasses,
    format_mapping,
    infer_class,
    normalize_label,
    parse_mask_classes,
)
from leafscout.severity.annotations.mask_files import (
    MASK_SUFFIXES,
    MaskArray,
    MaskFile,
    infer_value_classes,
    read_legend,
)
from leafscout.severity.annotations.mask_validation import SAMPLE_SIDE, find_contradiction
from leafscout.severity.annotations.regions import PARSE_ERRORS, AnnotatedImage

MAX_EXPORT_BYTES = 500_000_000
_VALIDATED_PHOTO_COUNT = 12
_MAX_ASPECT_ERROR = 0.01
_MAX_LISTED_LABELS = 12
# Where CVAT, Label Studio and Roboflow put the annotations in an extracted archive.
_EXPORT_PATTERNS = (
    *("annotations.xml", "annotations/instances_*.json", "result.json"),
    *("_annotations.coco.json", "*/_annotations.coco.json"),
)

MaskSource = MaskFile | MaskArray | AnnotatedImage
type _MaskImage = ArrayLike | Image.Image
# A directory or an export; or images in memory: one, one for each photo, or some by photo name.
type Masks = PathLike | _MaskImage | Sequence[_MaskImage] | Mapping[str, _MaskImage]


@dataclass(frozen=True)
class MaskedPhoto(PhotoFile):
    """A photo paired with its mask, so that each task is sent only the mask that it needs."""

    photo: PhotoFile = field(compare=False)
    mask: MaskSource | None = field(compare=False)


def attach_masks(photos: Iterable[PhotoFile], masks: Mapping[str, MaskSource]) -> list[MaskedPhoto]:
    """Pair each photo with its entry in `masks`, which is keyed by photo name."""
    return [MaskedPhoto(photo.name, photo.path, photo, masks.get(photo.name)) for photo in photos]


def exclude_mask_files(photos: list[PhotoFile], directory: Masks | None) -> list[PhotoFile]:
    """Return `photos` without the masks or palettes in `directory`, if it overlaps with theirs."""
    if not isinstance(directory, str | os.PathLike):
        return photos
    root = Path(directory).resolve()
    outside_photos = [photo for photo in photos if not photo.path.resolve().is_relative_to(root)]
    if outside_photos:
        return outside_photos
    return [photo for photo in photos if not MASK_NAME_SUFFIX.search(photo.path.stem)] or photos


def find_masks(
    masks: Masks, photos: Sequence[PhotoFile], mask_classes: MaskClasses | None = None
) -> tuple[dict[str, MaskSource], list[str]]:
    """Return the masks by photo name, and the names of those that match no photo.

    `mask_classes` overrides the inferred class of a label. The mapping is logged, and refused if
    it contradicts the photos.
    """
    overrides = parse_mask_classes(mask_classes)
    if isinstance(masks, str | os.PathLike):
        origin = os.fspath(masks)
        sources, unmatched_names, mapping = _match_path(Path(masks), photos, overrides)
    else:
        origin = "the arrays"
        arrays, unmatched_names = _match_arrays(masks, [photo.name for photo in photos])
        sources, mapping = _map_labels(origin, arrays, overrides, {})
    if mapping:
        logging.getLogger("leafscout").warning(
            "Check the mask classes: %s", format_mapping(mapping)
        )
        _validate_mapping(origin, attach_masks(photos, sources), mapping)
    return sources, unmatched_names


def read_mask(source: MaskSource, size: tuple[int, ...] | None = None) -> UInt8Array:
    """Return the mask for a photo of `size` (width, height), to which it must be proportional."""
    mask = source.read()
    height, width = mask.shape
    if size and abs(width / height * size[1] / size[0] - 1) > _MAX_ASPECT_ERROR:
        raise PhotoError(
            "unreadable",
            f"{source} is {width}×{height}, but its upright photo is {size[0]}×{size[1]}. "
            "Draw the mask on the upright photo, and export it without resizing.",
        )
    return mask


def _match_path(
    path: Path, photos: Sequence[PhotoFile], overrides: Mapping[str, LabelClass]
) -> tuple[dict[str, MaskSource], list[str], dict[str, LabelClass]]:
    if not path.exists():
        raise LeafscoutError(f"{path} does not exist. Give a directory of masks, or a COCO file.")
    exports = [path]
    if path.is_dir():
        exports = sorted(export for pattern in _EXPORT_PATTERNS for export in path.glob(pattern))
    if exports:
        return _match_exports(exports, photos, overrides)
    return _match_mask_files(path, photos, overrides)


def _match_arrays(masks: object, names: Sequence[str]) -> tuple[dict[str, MaskArray], list[str]]:
    """Match a mapping by its keys, and anything else by position."""
    if isinstance(masks, Mapping):
        keys = list(map(str, masks))
        values = list(masks.values())
        indices = match_names(keys, names, are_mask_files=False)
    else:
        is_single = isinstance(masks, Image.Image) or getattr(masks, "ndim", None) == 2
        values = list(masks) if isinstance(masks, Iterable) and not is_single else [masks]
        if len(values) != len(names):
            raise LeafscoutError(
                f"masks must have one item for each of the {len(names)} photos, got {len(values)}. "
                "To give only some, use a mapping from photo name to mask."
            )
        keys = list(names)
        indices = {name: index for index, name in enumerate(names)}
    arrays = {name: MaskArray.convert(name, values[index]) for name, index in indices.items()}
    return arrays, _list_unmatched(keys, indices)


def _read_export(path: Path) -> list[AnnotatedImage]:
    if path.stat().st_size > MAX_EXPORT_BYTES:
        raise LeafscoutError(f"{path} is over {MAX_EXPORT_BYTES // 10**6} MB. Split it.")
    try:
        if path.suffix.lower() == ".xml":
            return read_cvat(path)
        content = json.loads(path.read_bytes())
        if isinstance(content, list):
            return parse_label_studio(path, content)
        return parse_coco(path, content)
    except (*PARSE_ERRORS, ParseError, StopIteration):
        raise LeafscoutError(
            f"{path} is not COCO JSON, Label Studio JSON or CVAT for images XML. Export one of "
            "those or a directory of mask images, and extract the archive."
        ) from None


def _match_exports(
    exports: Sequence[Path], photos: Sequence[PhotoFile], overrides: Mapping[str, LabelClass]
) -> tuple[dict[str, MaskSource], list[str], dict[str, LabelClass]]:
    images = [image for export in exports for image in _read_export(export)]
    names = [image.name for image in images]
    indices = match_names(names, [photo.name for photo in photos], are_mask_files=False)
    categories = sorted({region.label for image in images for region in image.regions})
    _check_overrides(overrides, categories)
    mapping = {
        name: overrides.get(normalize_label(name)) or infer_class(name) for name in categories
    }
    sources: dict[str, MaskSource] = {
        photo_name: replace(images[index], mapping=mapping)
        for photo_name, index in indices.items()
        if images[index].regions  # tools also list the images that are not annotated yet
    }
    return sources, _list_unmatched(names, indices), mapping


def _match_mask_files(
    directory: Path, photos: Sequence[PhotoFile], overrides: Mapping[str, LabelClass]
) -> tuple[dict[str, MaskSource], list[str], dict[str, LabelClass]]:
    legend, reads_palette_colors = read_legend(directory)
    photo_paths = {photo.path for photo in photos}
    files = [
        file
        for file in find_files([directory], MASK_SUFFIXES)
        if file.path not in photo_paths and not file.name.startswith("SegmentationObject/")
    ]
    stems = [str(PurePosixPath(file.name).with_suffix("")) for file in files]
    indices = match_names(stems, [photo.name for photo in photos], are_mask_files=True)
    mask_files = {
        name: MaskFile(files[index].path, reads_palette_colors) for name, index in indices.items()
    }
    sources, mapping = _map_labels(str(directory), mask_files, overrides, legend)
    return sources, _list_unmatched([file.name for file in files], indices), mapping


def _map_labels(
    origin: str,
    masks: Mapping[str, MaskFile | MaskArray],
    overrides: Mapping[str, LabelClass],
    legend: Mapping[str, str],
) -> tuple[dict[str, MaskSource], dict[str, LabelClass]]:
    """Return `masks` with the class of each label, and those classes by `legend` name."""
    label_sets = list(filter(None, (mask.list_labels() for mask in masks.values())))
    labels = sorted(set[str]().union(*label_sets), key=lambda label: (len(label), label))
    _check_overrides(overrides, [*labels, *legend.values()])
    defaults = infer_value_classes(labels)
    mapping = {}
    for label in labels:
        if label in legend and label not in overrides:
            category = legend[label]
            mapping[label] = overrides.get(normalize_label(category)) or infer_class(category)
        elif target := overrides.get(label) or defaults.get(label):
            mapping[label] = target
    if label_sets and not any(label_set <= mapping.keys() for label_set in label_sets):
        unmapped = [label for label in labels if label not in mapping][:_MAX_LISTED_LABELS]
        raise LeafscoutError(
            f"The masks in {origin} hold values with no class: {', '.join(unmapped)}. "
            f"{MAPPING_REMEDY}"
        )
    sources: dict[str, MaskSource] = {
        name: replace(mask, mapping=mapping) for name, mask in masks.items()
    }
    named_mapping = {legend.get(label, label): target for label, target in mapping.items()}
    return sources, named_mapping


def _list_unmatched(names: Sequence[str], indices: Mapping[str, int]) -> list[str]:
    matched_indices = set(indices.values())
    return [name for index, name in enumerate(names) if index not in matched_indices]


def _check_overrides(overrides: Collection[str], labels: Sequence[str]) -> None:
    """Refuse a mistyped name. A number may be a value that these masks happen not to use."""
    known_labels = set(map(normalize_label, labels))
    for label in overrides:
        if labels and label not in known_labels and not label.isdecimal():
            raise LeafscoutError(
                f"A class is set for {label!r}, which no annotation has. "
                f"Choose from: {', '.join(labels[:_MAX_LISTED_LABELS])}."
            )


def _validate_mapping(
    origin: str, photos: Sequence[MaskedPhoto], mapping: Mapping[str, LabelClass]
) -> None:
    annotated_photos = [(photo.photo, photo.mask) for photo in photos if photo.mask]
    step = max(len(annotated_photos) // _VALIDATED_PHOTO_COUNT, 1)
    samples = []
    for photo, source in annotated_photos[::step]:
        with suppress(PhotoError):  # reported in the photo's own row
            decoded_photo = load_photo(photo, short_side=SAMPLE_SIDE)
            samples.append((decoded_photo.rgb, read_mask(source, decoded_photo.size)))
    is_assumed = any(target.is_assumed for target in mapping.values())
    if samples and (contradiction := find_contradiction(samples, has_assumed_lesion=is_assumed)):
        raise LeafscoutError(
            f"The masks in {origin} contradict the photos: with {format_mapping(mapping)}, "
            f"{contradiction}. {MAPPING_REMEDY} If the mapping is right, add masks of leaves "
            "with more healthy tissue."
        )
