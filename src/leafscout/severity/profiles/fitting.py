"""Fitting of a profile to photos with marks, ratings or both."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from leafscout.arrays import FloatArray, IntArray
from leafscout.errors import LeafscoutError, PhotoError
from leafscout.execution.batch import ProgressCallback
from leafscout.execution.tasks import TaskRecord
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.photos.decoding import Photo
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.sources import load_photo
from leafscout.severity.measurements.measurement import Measurement
from leafscout.severity.measurements.network_pipeline import NetworkAnalysis
from leafscout.severity.measurements.photo import MEASURED_SHORT_SIDE
from leafscout.severity.options import Organ, SeverityOptions
from leafscout.severity.profiles.mark_fitting import (
    MarkedPixels,
    fit_head_to_marks,
    sample_marked_pixels,
)
from leafscout.severity.profiles.network_head import NetworkHead
from leafscout.severity.profiles.network_samples import collect_organ_pixels
from leafscout.severity.profiles.profile import NetworkProfile, compute_network_digest
from leafscout.severity.profiles.rating_fitting import (
    MIN_RATING_COUNT,
    RatedPixels,
    fit_rule_to_ratings,
    sample_rated_pixels,
)

_LOG = logging.getLogger("leafscout")
_MIN_PHOTOS_PER_WORKER = 15
_NO_MARKS_REASON = (
    "Its marks say nothing about a leaf or fruit. Mark healthy tissue (1) or lesion (2)."
)

# A mask of the whole photo at any size, with 255 where it is unlabelled; or a picklable function
# that returns one, given the decoded photo and its untaught measurement.
type Marks = IntArray | Callable[[Photo, Measurement], IntArray]


@dataclass(frozen=True)
class TrainingSample:
    """The training data of one photo. It has marked pixels, a rating, or both."""

    appearance: FloatArray
    marked_pixels: MarkedPixels | None
    rated_pixels: RatedPixels | None


class SampleRecord(TaskRecord, total=False):
    """The outcome for one photo. It has a `sample` if its status is `ok`."""

    sample: TrainingSample


@dataclass(frozen=True)
class _TeachingPhoto(PhotoFile):
    """A photo with its marks and rating, so that each task is sent only its own."""

    photo: PhotoFile = field(compare=False)
    marks: Marks | None = field(compare=False)
    rating: float | None = field(compare=False)


def fit_profile_to_photos(
    photos: Sequence[PhotoFile],
    marks: Mapping[str, Marks],
    ratings: Mapping[str, float],
    options: SeverityOptions,
    workers: WorkerPool,
    progress: ProgressCallback | None = None,
) -> tuple[NetworkProfile, list[SampleRecord]]:
    """Fit a profile to `marks` and to `ratings` in percent, which are keyed by photo name.

    Return it with a record for each photo that has either, in the order of `photos`. Raise
    `LeafscoutError` unless a photo has usable marks, or `MIN_RATING_COUNT` have usable ratings.
    """
    items = [
        _TeachingPhoto(photo.name, photo.path, photo, marks.get(name), ratings.get(name))
        for photo in photos
        if (name := photo.name) in marks or name in ratings
    ]
    if not items:
        raise LeafscoutError("No photo has marks or a rating. Mark or rate some photos.")
    task = partial(_run_sampling_task, options=options)
    records_by_name: dict[str, SampleRecord] = {}
    for item, record in workers.run(task, items, photos_per_worker=_MIN_PHOTOS_PER_WORKER):
        record["file"] = item.name
        records_by_name[item.name] = record
        if progress:
            progress(len(records_by_name), len(items))
    records = [records_by_name[item.name] for item in items]
    samples = [record["sample"] for record in records if "sample" in record]
    failures = [f"{record['file']}: {record['reason']}" for record in records if "reason" in record]
    if not samples:
        raise LeafscoutError(f"No photo yields training data. {failures[0]}")
    if len(samples) < MIN_RATING_COUNT and not any(sample.marked_pixels for sample in samples):
        raise LeafscoutError(
            f"At least {MIN_RATING_COUNT} rated photos must be measurable, got {len(samples)}. "
            + (failures[0] if failures else "Rate more photos.")
        )
    profile = fit_profile(samples, options.organ)
    if profile.head.is_identity:
        _LOG.warning(
            "No correction agrees better with your %s than the untaught network does, so the "
            "profile changes no severity.",
            "marks" if marks else "ratings",
        )
    return profile, records


def extract_sample(
    analysis: NetworkAnalysis,
    marks: IntArray | Callable[[Measurement], IntArray] | None = None,
    rating: float | None = None,
) -> TrainingSample:
    """Return the training data of a photo; raise `PhotoError` if it has none.

    `marks` is a mask of the whole photo at any size, or computes one from the untaught measurement.
    `rating` is the severity in percent.
    """
    pixels = collect_organ_pixels(analysis)
    if callable(marks):
        marks = marks(pixels.measurement)
    marked_pixels = None if marks is None else sample_marked_pixels(pixels, marks)
    if marked_pixels is None and rating is None:
        raise PhotoError("no_marks", _NO_MARKS_REASON)
    rated_pixels = None if rating is None else sample_rated_pixels(pixels, rating)
    return TrainingSample(analysis.compute_appearance(), marked_pixels, rated_pixels)


def fit_profile(samples: Sequence[TrainingSample], organ: Organ = "leaf") -> NetworkProfile:
    """Fit to the marks of `samples`, then to their ratings if there are `MIN_RATING_COUNT`."""
    marked = [sample.marked_pixels for sample in samples if sample.marked_pixels]
    rated = [sample.rated_pixels for sample in samples if sample.rated_pixels]
    head = fit_head_to_marks(marked) if marked else NetworkHead()
    interval_scale = 1.0
    if len(rated) >= MIN_RATING_COUNT:
        head, interval_scale = fit_rule_to_ratings(rated, head)
    appearances = np.array([sample.appearance for sample in samples])
    return NetworkProfile(organ, head, interval_scale, compute_network_digest(), appearances)


def _run_sampling_task(item: _TeachingPhoto, *, options: SeverityOptions) -> SampleRecord:
    # Decoded as for a measurement, so that the photo's appearance and severity are the same.
    photo = load_photo(item.photo, short_side=MEASURED_SHORT_SIDE)
    marks = partial(item.marks, photo) if callable(item.marks) else item.marks
    sample = extract_sample(NetworkAnalysis(photo.rgb, options), marks, item.rating)
    return {"status": "ok", "sample": sample}
