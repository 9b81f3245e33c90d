"""The severity task for one photo file, which produces its record and its images."""

from functools import partial

import numpy as np

from leafscout.arrays import UInt8Array
from leafscout.execution.tasks import run_photo_task
from leafscout.imaging.resizing import downscale_to_max_side, resize_labels
from leafscout.io.photos.capture_times import read_exif_time
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.indexed_images import encode_indexed_image
from leafscout.io.photos.sources import PhotoArray, load_photo
from leafscout.reporting.image_encoding import encode_jpeg
from leafscout.severity.annotations.loading import read_mask
from leafscout.severity.calibration.scale import ScaleSource
from leafscout.severity.corrections.tissue_maps import (
    MAP_DIRECTORY,
    MAP_SUFFIX,
    TissueMaps,
    encode_maps,
)
from leafscout.severity.mask_inputs import MaskInput
from leafscout.severity.measurements.mask_merging import UserMask
from leafscout.severity.measurements.measurement import Measurement
from leafscout.severity.measurements.photo import MEASURED_SHORT_SIDE
from leafscout.severity.options import Organ, SeverityOptions
from leafscout.severity.overlay import draw_overlay
from leafscout.severity.profiles.profile import AnyProfile
from leafscout.severity.records import ObjectCounts, SeverityRecord
from leafscout.severity.scene import Scene, measure_scene
from leafscout.severity.tissue.classes import MASK_COLORS, MASK_VALUES, Tissue

# Increment when a change to decoding, segmentation or measurement changes a record or an image.
ALGORITHM_VERSION = "severity-7"

PREVIEW_SIDE_PIXELS = 1024
IMAGE_SUFFIXES = {
    "masks": ".png",
    "previews": ".jpg",
    "overlays": ".jpg",
    MAP_DIRECTORY: MAP_SUFFIX,
}


def run_severity_task(
    photo_file: PhotoFile,
    *,
    options: SeverityOptions,
    profile: AnyProfile | None,
    with_previews: bool,
    scale: ScaleSource | None = None,
    mask_input: MaskInput | None = None,
) -> SeverityRecord:
    """Measure a photo, from `mask_input` if there is one, and build its record.

    `scale` is needed if it is in the photo, or if an option is in millimetres.
    """
    photo = load_photo(photo_file, short_side=MEASURED_SHORT_SIDE)
    mask = None
    if mask_input:
        mask = UserMask(read_mask(mask_input.source, photo.size), mask_input.has_outlines)
    scene = measure_scene(photo, options, profile, name=photo_file.name, scale=scale, mask=mask)
    record = _build_record(scene, options.organ, with_previews=with_previews)
    if scale and scale.is_in_photo:
        record["pixels_per_mm"] = scene.result.pixels_per_mm
    if not isinstance(photo_file, PhotoArray) and (capture_time := read_exif_time(photo_file.path)):
        record["captured_at"] = f"{capture_time:%Y-%m-%d %H:%M:%S}"
    record["scanner_dpi"] = photo.scanner_dpi
    if mask:
        record["severity_source"] = "mask"
    return record


def dispatch_severity_task(task: partial[SeverityRecord], item: PhotoFile) -> SeverityRecord:
    """Call `task`, a bound `run_severity_task`, on a photo or on the photo of a `MaskInput`."""
    if isinstance(item, MaskInput):  # its photo may need to be downloaded
        return run_photo_task(partial(task, mask_input=item), item.photo)
    return task(item)


def _build_record(scene: Scene, organ: Organ, *, with_previews: bool) -> SeverityRecord:
    """Return the figures, mask and overlay of `scene`; `with_previews` adds the viewer's files."""
    result = scene.result
    leaves = result.build_leaf_records()
    for leaf, qr_text in zip(leaves, scene.specimen_qr_texts, strict=True):
        leaf["qr_text"] = qr_text
    for leaf, number in zip(leaves, scene.cell_numbers, strict=False):
        leaf["leaf"] = number
    mask = resize_labels(result.measurement.mask, result.original_size)
    preview = downscale_to_max_side(result.rgb, PREVIEW_SIDE_PIXELS)
    images = {
        "masks": encode_indexed_image(mask, MASK_COLORS),
        "overlays": encode_jpeg(
            draw_overlay(preview, result.measurement, scene.cell_numbers, scene.outlines)
        ),
    }
    if with_previews:
        images["previews"] = encode_jpeg(preview)
        measurement = result.measurement
        organs = measurement.build_organ_labels().astype(np.uint16)
        images[MAP_DIRECTORY] = encode_maps(
            TissueMaps(measurement.tissue, organs, result.original_size, len(measurement.specimens))
        )
    # mypy cannot rule out undeclared keys in an unpacked TypedDict.
    record: SeverityRecord = {
        "status": result.status,
        "flags": ";".join(result.flags),
        "reason": " ".join(filter(None, [result.reason, *scene.reasons])),
        "qr_text": scene.qr_text,
        "calibration": scene.calibration,
        **_count_objects(result.measurement, mask),
        **result.compute_figures(),  # type: ignore[typeddict-item]
        "leaves": leaves,
        "images": images,
        "provisional": result.measurement.is_provisional,
    }
    if organ == "fruit":  # include the lesions, which have another value in the mask
        record["fruit_pixels"] = record.get("organ_pixels", 0)
    return record


def _count_objects(measurement: Measurement, mask: UInt8Array) -> ObjectCounts:
    """Return the count and the area in `mask` of each object class that was searched for."""
    counts = ObjectCounts()
    for tissue, count in measurement.counts.items():
        pixel_count = int(np.count_nonzero(mask == MASK_VALUES[tissue])) if count else 0
        match tissue:
            case Tissue.FRUIT:
                counts.update({"fruit_count": count, "fruit_pixels": pixel_count})
            case Tissue.FLOWER:
                counts.update({"flower_count": count, "flower_pixels": pixel_count})
            case Tissue.PEST:
                counts.update({"pest_count": count, "pest_pixels": pixel_count})
    return counts
