"""Restricting a measurement to a region of interest, to chosen symptoms, and to inside a rim."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from leafscout.arrays import BoolArray, IntArray, UInt8Array
from leafscout.imaging import masks
from leafscout.io.photos.decoding import Photo
from leafscout.severity.counting_options import SYMPTOMS, Size
from leafscout.severity.measurements.label_maps import measure_label_maps
from leafscout.severity.measurements.mask_merging import (
    UserMask,
    extend_to_predicted_outlines,
    merge_mask,
)
from leafscout.severity.measurements.measurement import UNCLASSIFIED_STATUSES, Measurement, Specimen
from leafscout.severity.measurements.photo import PhotoMeasurement, measure_photo
from leafscout.severity.measurements.specimens import replace_specimen_flags
from leafscout.severity.options import SeverityOptions
from leafscout.severity.profiles.profile import AnyProfile


def measure_restricted_photo(
    photo: Photo,
    options: SeverityOptions,
    profile: AnyProfile | None = None,
    *,
    pixels_per_mm: float | None = None,
    mask: UserMask | None = None,
) -> PhotoMeasurement:
    """Run `measure_photo`, and apply `options.counting` and the user's `mask`.

    `pixels_per_mm` is the scale of the original photo, for the options that are in millimetres.
    """
    counting = options.counting
    shape = photo.rgb.shape[:2]
    window = find_roi_window(counting.roi, photo)
    crop = np.ascontiguousarray(photo.rgb[window])
    if not crop.size:
        measurement = Measurement("no_tissue", (), np.zeros(shape, np.uint8))
    elif counting.trim_rim and counting.trim_rim.convert_to_pixels(1, pixels_per_mm) is None:
        measurement = Measurement("no_scale", (), np.zeros(shape, np.uint8))
    else:
        measurement = measure_photo(replace(photo, rgb=crop), options, profile).measurement
        if mask or counting.trim_rim or counting.symptoms != SYMPTOMS:
            crop_mask = mask.crop(shape, window) if mask else None
            zoom = photo.size[1] / shape[0]
            measurement = _remeasure_organs(
                measurement, crop, options, crop_mask, zoom, pixels_per_mm
            )
        if counting.roi:
            measurement = _expand_from_window(measurement, window, shape)
    flags = (*measurement.flags, *photo.flags)
    return PhotoMeasurement(measurement, photo.rgb, photo.size, flags, counting, pixels_per_mm)


def find_roi_window(roi: Sequence[Size] | None, photo: Photo) -> tuple[slice, slice]:
    """Return the rows and columns of `roi` in ``photo.rgb``, which may be downscaled."""
    if roi is None:
        return np.s_[0:, 0:]
    zoom = photo.size[1] / len(photo.rgb)
    box = [
        round((size.convert_to_pixels(side, None) or 0) / zoom)
        for size, side in zip(roi, photo.size * 2, strict=True)
    ]
    return masks.convert_box_to_slices(box)


def _expand_from_window(
    measurement: Measurement, window: tuple[slice, slice], shape: tuple[int, ...]
) -> Measurement:
    """Convert the measurement of `window` to the coordinates of the image with `shape`."""
    tissue = np.zeros(shape, np.uint8)
    tissue[window] = measurement.tissue
    rows, columns = window
    specimens = []
    for specimen in measurement.specimens:
        x, y, width, height = specimen.box
        specimens.append(replace(specimen, box=(columns.start + x, rows.start + y, width, height)))
    return replace(measurement, tissue=tissue, specimens=tuple(specimens))


def _remeasure_organs(
    predicted: Measurement,
    rgb: UInt8Array,
    options: SeverityOptions,
    mask: UserMask | None,
    zoom: float,
    pixels_per_mm: float | None,
) -> Measurement:
    """Apply `mask`, the rim and the symptoms to the classifier's measurement of `rgb`."""
    if mask and predicted.status not in UNCLASSIFIED_STATUSES:
        tissue, labels, counts = merge_mask(mask, predicted, rgb, options.organ)
        sources: Sequence[Specimen] = ()
    elif predicted.specimens:
        tissue = predicted.tissue.copy()
        labels = predicted.build_organ_labels()
        counts = dict(predicted.counts)
        sources = predicted.specimens
    else:
        return predicted
    if (rim := options.counting.trim_rim) and labels.any():
        # A mask from an earlier run lacks its rim already, and must not lose a second one.
        outlines = extend_to_predicted_outlines(labels, predicted) if mask else labels
        is_rim = _find_rims(outlines, rim, zoom, pixels_per_mm) & (labels > 0)
        tissue[is_rim] = 0
        labels[is_rim] = 0
        if not labels.any():
            return Measurement("no_tissue", predicted.flags, tissue, counts=counts)
    measurement = measure_label_maps(tissue, labels, options, sources)
    flags = replace_specimen_flags(predicted, measurement.specimens)
    return replace(measurement, flags=flags, counts=counts)


def _find_rims(labels: IntArray, rim: Size, zoom: float, pixels_per_mm: float | None) -> BoolArray:
    """Return the pixels within `rim` of their organ's outline. Holes have no rim.

    The image's border counts as outline, since a disc's rim may lie along it.
    """
    from scipy.ndimage import find_objects  # slow to import

    is_rim = np.zeros(labels.shape, bool)
    for number, window in enumerate(find_objects(labels), 1):
        if window is None:
            continue
        mask = labels[window] == number
        radius = zoom * math.sqrt(np.count_nonzero(mask) / math.pi)
        width = (rim.convert_to_pixels(radius, pixels_per_mm) or 0) / zoom
        solid = np.pad(masks.fill_holes(mask), 1).view(np.uint8)
        distances = cv2.distanceTransform(solid, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]
        is_rim[window] |= mask & (distances < width + 0.5)  # the outline is between pixel centres
    return is_rim
