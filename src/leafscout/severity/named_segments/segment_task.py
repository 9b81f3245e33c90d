"""The per-photo task of the `segment` command."""

import numpy as np

from leafscout.arrays import FloatArray, IntArray
from leafscout.execution.tasks import TaskRecord
from leafscout.imaging.resizing import downscale_to_area, resize_labels
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.indexed_images import encode_indexed_image
from leafscout.io.photos.sources import load_photo
from leafscout.segmentation.properties import (
    SegmentProperties,
    describe_segments,
    summarize_segments,
)
from leafscout.segmentation.segmenter import find_segments
from leafscout.severity.measurements.measurement import UNCLASSIFIED_STATUSES
from leafscout.severity.measurements.photo import measure_photo
from leafscout.severity.options import SeverityOptions

# Increment when a change to decoding, segmentation or measurement changes a record or an image.
ALGORITHM_VERSION = "segment-4"
# The file suffix of each output subdirectory.
IMAGE_SUFFIXES = {"labels": ".png", "mean-colour": ".png"}

_DECODED_SHORT_SIDE = 768  # pixels
_LABEL_PALETTE = np.arange(256)[:, None] * [97, 57, 181] % 256  # consecutive labels contrast


class SegmentRow(SegmentProperties):
    """The columns of ``segments.csv`` that describe one segment."""

    segment: int
    name: str
    pixels: int


class SegmentRecord(TaskRecord, total=False):
    """The cached result for one photo. `flags` are separated by ``;``."""

    flags: str
    segments: list[SegmentRow]


def segment_photo(photo_file: PhotoFile, *, options: SeverityOptions) -> SegmentRecord:
    """Segment a photo, and return its segments' rows and its encoded label images."""
    photo = load_photo(photo_file, short_side=_DECODED_SHORT_SIDE)
    result = measure_photo(photo, options)
    working_rgb = downscale_to_area(photo.rgb)
    segments = summarize_segments(working_rgb, find_segments(working_rgb, options.segments))
    is_unclassified = result.status in UNCLASSIFIED_STATUSES
    tissue_names = result.measurement.name_segments(segments)
    pixel_counts = _count_resized_pixels(segments.labels, photo.size)
    rows: list[SegmentRow] = [
        {
            "segment": label,
            "name": "" if is_unclassified else tissue_names[label],
            "pixels": int(pixel_counts[label]),
            **properties,
        }
        for label, properties in describe_segments(working_rgb, segments).items()
    ]
    flags = (*result.flags, result.status) if is_unclassified else result.flags
    full_size_labels = resize_labels(segments.labels, photo.size)
    return {
        "status": "ok",
        "flags": ";".join(flags),
        "reason": result.reason if is_unclassified else "",
        "provisional": result.measurement.is_provisional,
        "segments": rows,
        "images": {
            "labels": encode_indexed_image(full_size_labels, _LABEL_PALETTE),
            "mean-colour": encode_indexed_image(segments.labels, segments.mean_colors.round()),
        },
    }


def _count_resized_pixels(labels: IntArray, size: tuple[int, int]) -> FloatArray:
    """Return each label's pixel count after resizing to `size` (width, height).

    This is faster than counting the pixels of the resized image.
    """
    row_repeats = _count_repeats(labels.shape[0], size[1])
    column_repeats = _count_repeats(labels.shape[1], size[0])
    pixel_repeats = np.outer(row_repeats, column_repeats)
    return np.asarray(np.bincount(labels.ravel(), pixel_repeats.ravel()), np.float64)


def _count_repeats(source_length: int, target_length: int) -> IntArray:
    """Return how often nearest-neighbour resizing samples each index of one axis."""
    source_indices = np.arange(source_length, dtype=np.int32)[None]
    sampled_indices = resize_labels(source_indices, (target_length, 1))[0]
    return np.bincount(sampled_indices, minlength=source_length)
