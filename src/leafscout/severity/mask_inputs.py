"""The user's masks as inputs of the severity job."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from leafscout.errors import LeafscoutError
from leafscout.execution.batch import PhotoInput
from leafscout.execution.output_guard import OutputGuard
from leafscout.io.files import compute_file_digest
from leafscout.io.photos.discovery import PhotoFile
from leafscout.severity.annotations.loading import Masks, MaskSource, find_masks
from leafscout.severity.annotations.mask_classes import (
    CLASS_NAMES,
    LabelClass,
    MaskClasses,
    parse_mask_classes,
)
from leafscout.severity.annotations.mask_files import MaskArray, MaskFile
from leafscout.severity.tissue.classes import MASK_COLORS, MASK_FRUIT, MASK_HEALTHY

_MASK_DIRECTORY = "masks"
# An image editor may save a palette image as RGB.
OUTPUT_MASK_MAPPING = {
    **{str(value): LabelClass(value) for value in CLASS_NAMES},
    **{f"#{bytes(color).hex()}": LabelClass(value) for value, color in enumerate(MASK_COLORS)},
}


@dataclass(frozen=True)
class MaskInput(PhotoFile):
    """A photo with the mask to measure. Unless `has_outlines`, the mask marks only lesions."""

    photo: PhotoFile = field(compare=False)
    source: MaskSource = field(compare=False)
    has_outlines: bool


def is_output_masks(masks: Masks | None, output_directory: Path) -> bool:
    """Return whether `masks` is the directory to which the job writes its own masks."""
    mask_directory = (output_directory / _MASK_DIRECTORY).resolve()
    return isinstance(masks, str | os.PathLike) and Path(masks).resolve() == mask_directory


def find_modified_masks(outputs: OutputGuard, names: Sequence[str]) -> dict[str, Path]:
    """Return, by photo name, the masks in the output directory that the user has edited."""
    paths = {name: outputs.path / _MASK_DIRECTORY / f"{name}.png" for name in names}
    return {name: path for name, path in paths.items() if outputs.describe_conflict(path)}


def find_mask_inputs(
    masks: Masks | None,
    mask_classes: MaskClasses | None,
    photos: Sequence[PhotoFile],
    outputs: OutputGuard,
) -> tuple[dict[str, PhotoInput], list[str]]:
    """Return the batch input of each photo that has a mask, and the unmatched masks' names.

    Of the output directory's own masks only the edited ones are inputs, and they are preserved.
    """
    if masks is None:
        if mask_classes:
            raise LeafscoutError("mask_classes describes masks, but masks was not given.")
        return {}, []
    if is_output_masks(masks, outputs.path):
        mapping = OUTPUT_MASK_MAPPING | parse_mask_classes(mask_classes)
        paths = find_modified_masks(outputs, [photo.name for photo in photos])
        files = {name: MaskFile(path, mapping=mapping) for name, path in paths.items()}
        return _build_inputs(photos, files, preserved_images=(_MASK_DIRECTORY,)), []
    sources, unmatched_names = find_masks(masks, photos, mask_classes)
    if not sources:
        raise LeafscoutError(
            f"No photo has a mask. Give masks whose names match the photos', such as "
            f"{photos[0].name}."
        )
    return _build_inputs(photos, sources, preserved_images=()), unmatched_names


def _build_inputs(
    photos: Sequence[PhotoFile],
    sources: Mapping[str, MaskSource],
    preserved_images: tuple[str, ...],
) -> dict[str, PhotoInput]:
    hash_file = cache(compute_file_digest)  # an export holds the masks of many photos
    inputs = {}
    for photo in photos:
        if (source := sources.get(photo.name)) is None:
            continue
        digest = hashlib.sha256(ascii(sorted(source.mapping.items())).encode())
        if isinstance(source, MaskArray):
            digest.update(f"{source.pixels.dtype}{source.pixels.shape}".encode())
            digest.update(source.pixels.tobytes())
        else:
            path = source.path if isinstance(source, MaskFile) else source.source
            with suppress(OSError):  # reported in the photo's own row
                digest.update(hash_file(path).encode())
        values = {target.value for target in source.mapping.values()}
        has_outlines = not values.isdisjoint((MASK_HEALTHY, MASK_FRUIT))
        item = MaskInput(photo.name, photo.path, photo, source, has_outlines)
        inputs[photo.name] = PhotoInput(item, digest.hexdigest(), preserved_images)
    return inputs
