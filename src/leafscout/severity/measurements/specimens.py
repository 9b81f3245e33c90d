"""What both classifiers derive from an image and its classified tissue: specimens and flags."""

from collections.abc import Sequence

import cv2
import numpy as np

from leafscout.arrays import BoolArray, RgbImage, UInt8Array
from leafscout.backbones.photo_checks import compute_quality_flags
from leafscout.imaging import masks
from leafscout.imaging.quality import is_grayscale, is_too_dark
from leafscout.imaging.resizing import resize_labels
from leafscout.severity.measurements.measurement import Measurement, Specimen
from leafscout.severity.options import Organ
from leafscout.severity.tissue.classes import AFFECTED_TISSUES, Tissue

MIN_SIDE_PIXELS = 16
_SMALL_ORGAN_PIXELS = 2500  # below this area, a specimen is flagged `small`
_MAIN_SPECIMEN_FRACTION = 0.2  # of the largest specimen; smaller ones do not flag the photo
_HOLE_MARGIN_PIXELS = 2  # around eaten tissue, excluded from the quality checks


def find_failure_status(working_rgb: RgbImage) -> str:
    """Return the status of an image that cannot be classified, or an empty string."""
    if is_too_dark(working_rgb):
        return "too_dark"
    if is_grayscale(working_rgb):
        return "greyscale"
    return "no_plant" if min(working_rgb.shape[:2]) < MIN_SIDE_PIXELS else ""


def get_status(specimens: Sequence[Specimen], tissue: UInt8Array, organ: Organ) -> str:
    """Return the status of an image that was classified."""
    if specimens:
        return "ok"
    return f"no_{organ}" if tissue.any() else "no_plant"


def build_specimen(
    classes: UInt8Array,
    window: tuple[slice, slice],
    classifier_kind: str,
    flags: tuple[str, ...],
    uncertain_fractions: tuple[float, float],
) -> Specimen:
    """Summarise `classes`, the `Tissue` of each full-size pixel in `window`."""
    organ_tissues = (Tissue.HEALTHY, *AFFECTED_TISSUES)
    pixel_counts = np.array([np.count_nonzero(classes == int(value)) for value in organ_tissues])
    area = pixel_counts.sum()
    rows, columns = window
    x, y, width, height = cv2.boundingRect(classes)
    return Specimen(
        box=(columns.start + x, rows.start + y, width, height),
        pixel_counts=pixel_counts,
        classes=classes[y : y + height, x : x + width],
        flags=(*flags, "small") if area < _SMALL_ORGAN_PIXELS else flags,
        classifier_kind=classifier_kind,
        uncertain_fractions=uncertain_fractions,
    )


def collect_flags(
    working_rgb: RgbImage, organ_mask: BoolArray, tissue: UInt8Array, specimens: Sequence[Specimen]
) -> list[str]:
    """Return the flags of the image's quality within `organ_mask`, and of its main specimens."""
    holes = resize_labels(tissue, organ_mask.shape[::-1]) == Tissue.EATEN
    checked_mask = organ_mask & ~masks.dilate_mask(holes, _HOLE_MARGIN_PIXELS)
    return compute_quality_flags(working_rgb, checked_mask) + _collect_specimen_flags(specimens)


def replace_specimen_flags(
    measurement: Measurement, specimens: Sequence[Specimen]
) -> tuple[str, ...]:
    """Return the flags that `measurement` would have with `specimens` in place of its own."""
    old_flags = _collect_specimen_flags(measurement.specimens)
    image_flags = [flag for flag in measurement.flags if flag not in old_flags]
    return (*image_flags, *_collect_specimen_flags(specimens))


def _collect_specimen_flags(specimens: Sequence[Specimen]) -> list[str]:
    min_area = _MAIN_SPECIMEN_FRACTION * max((specimen.area for specimen in specimens), default=0)
    main_specimens = [specimen for specimen in specimens if specimen.area >= min_area]
    return sorted({flag for specimen in main_specimens for flag in specimen.flags})
