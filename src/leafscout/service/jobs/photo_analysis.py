"""Analysis of one photo: derived images, quality flags, duplicates, suggestion and severity."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypedDict

import numpy as np
from django.core.files.storage import default_storage
from PIL import ExifTags

from leafscout.arrays import RgbImage
from leafscout.backbones.networks import MIN_DECODED_SIDE, compute_photo_features
from leafscout.backbones.photo_checks import FLAG_NAMES, compute_photo_flags
from leafscout.clustering.duplicates import CANDIDATE_COUNT, find_duplicate
from leafscout.clustering.neighbors import normalize_rows
from leafscout.errors import LeafscoutError, PhotoError
from leafscout.imaging.resizing import downscale_to_max_side
from leafscout.io.photos.capture_times import read_capture_time
from leafscout.io.photos.decoding import Photo as DecodedPhoto
from leafscout.io.photos.decoding import open_image, read_photo
from leafscout.io.photos.pages import DECODE_ERRORS
from leafscout.reporting.image_encoding import encode_jpeg
from leafscout.service.domain.intake import validate_timestamp
from leafscout.service.domain.labeling import find_similar_photos, request_retraining
from leafscout.service.domain.taggers import get_active_version
from leafscout.service.domain.triage import link_repeat, revise_reports
from leafscout.service.jobs.features import Suggestion, compute_suggestions, get_backbone
from leafscout.service.models import Features, Kind, Photo, Report, Status
from leafscout.service.runtime.faults import describe_fault
from leafscout.service.runtime.storage import open_local_copy, store_file
from leafscout.service.tasks import Job, request_job
from leafscout.severity.measurements.photo import MEASURED_SHORT_SIDE, measure_photo
from leafscout.severity.overlay import draw_overlay

_MAX_IMAGE_SIDES = {"thumbnail": 320, "preview": 1280, "overlay": 1280}
_SIGNATURE_LENGTH = 384  # leading features that form the signature
_logger = logging.getLogger(__name__)


class _PhotoResult(Suggestion, total=False):
    """The fields of a `Photo` that are saved when its analysis ends."""

    status: Status
    reason: str
    severity: float | None
    flags: list[str]
    pictures: list[str]


class _Coordinates(TypedDict, total=False):
    latitude: float
    longitude: float


class _DuplicateLink(TypedDict, total=False):
    twin_id: int
    duplicate: bool


def run_job(photo_id: int) -> None:
    """Analyse a waiting photo. Each step saves its results, in case a later step fails."""
    photo = (
        Photo.objects.filter(pk=photo_id, status=Status.WAITING).select_related("report").first()
    )
    if photo is None:
        return
    try:
        with open_local_copy(photo.file) as path:
            result = _analyze_photo(photo, path)
        _save_result(photo, result)
    except LeafscoutError as error:
        if describe_fault(error):
            raise
        _save_result(photo, {"status": Status.FAILED, "reason": str(error)})
    finally:
        if not Photo.objects.filter(pk=photo_id).exists():  # its farmer was erased meanwhile
            delete_derived_images(photo)


def abandon_job(photo_id: int) -> None:
    """Mark the photo as failed, which puts its report first in the review queue."""
    reason = "Analysis failed on every attempt. See the worker's log for the cause."
    for photo in Photo.objects.filter(pk=photo_id, status=Status.WAITING):
        _save_result(photo, {"status": Status.FAILED, "reason": reason})


def preload_backbone() -> None:
    """Load the backbone before any job is claimed, so that a stop during startup loses none."""
    try:
        compute_photo_features(
            np.zeros((MIN_DECODED_SIDE, MIN_DECODED_SIDE, 3), np.uint8), get_backbone()
        )
    except LeafscoutError as error:
        _logger.error("%s", error)


@contextmanager
def translate_analysis_errors() -> Iterator[None]:
    """Re-raise unexpected errors as `PhotoError`, for work that a retry cannot fix.

    Storage faults propagate unchanged, so that the job is postponed.
    """
    try:
        yield
    except LeafscoutError:
        raise
    except Exception as error:
        if describe_fault(error):
            raise
        _logger.exception("A photo could not be analysed.")
        raise PhotoError("failed", f"Analysis failed ({type(error).__name__}).") from error


def store_derived_image(photo: Photo, variant: str, image: RgbImage) -> None:
    """Store `image` as the `variant` of `photo`: a downscaled JPEG without metadata."""
    store_file(
        photo.get_image_name(variant),
        encode_jpeg(downscale_to_max_side(image, _MAX_IMAGE_SIDES[variant])),
    )
    photo.pictures = sorted({*photo.pictures, variant})


def delete_derived_images(photo: Photo) -> None:
    """Delete the files that `store_derived_image` wrote for `photo`."""
    for variant in photo.pictures:
        default_storage.delete(photo.get_image_name(variant))


def _analyze_photo(photo: Photo, path: Path) -> _PhotoResult:
    needs_tag = photo.report.kind != Kind.INPUT
    needs_severity = needs_tag and photo.report.plot_id is not None  # for the plot's history
    with translate_analysis_errors():
        network_input = read_photo(path, short_side=MIN_DECODED_SIDE)  # as `train` and `tag` do
        decoded_photo = network_input
        if min(network_input.rgb.shape[:2]) < min(network_input.size):
            short_side = MEASURED_SHORT_SIDE if needs_severity else 2 * MIN_DECODED_SIDE
            decoded_photo = read_photo(path, short_side=short_side)
    preview = downscale_to_max_side(decoded_photo.rgb, _MAX_IMAGE_SIDES["preview"])
    photo.flags = list(network_input.flags)
    _store_metadata(photo, path, network_input.rgb, preview)
    _store_features(photo, network_input.rgb)
    result: _PhotoResult = {"status": Status.DONE}
    if needs_tag and (version := get_active_version()):
        result = {**result, **next(compute_suggestions(version, [photo]))}
    if needs_severity:
        result.update(_measure_severity(photo, decoded_photo, preview))
    return result


def _store_metadata(photo: Photo, path: Path, image: RgbImage, preview: RgbImage) -> None:
    """Save the quality flags, capture time, coordinates, thumbnail and preview of `photo`."""
    with translate_analysis_errors():
        photo.flags = [*photo.flags, *compute_photo_flags(image)]
        capture_time = validate_timestamp(read_capture_time(path, photo.name))
        coordinates = _read_coordinates(path)
    for variant in ("thumbnail", "preview"):
        store_derived_image(photo, variant, preview)
    with revise_reports([photo.report_id]):
        Photo.objects.filter(pk=photo.pk).update(
            pictures=photo.pictures, flags=photo.flags, taken=capture_time, **coordinates
        )
        if photo.report.kind == Kind.ARCHIVE and capture_time:
            Report.objects.filter(pk=photo.report_id).update(taken=capture_time)


def _store_features(photo: Photo, image: RgbImage) -> None:
    """Save the feature vector and signature of `photo`, and its link to a duplicate."""
    with translate_analysis_errors():
        vector = compute_photo_features(image, get_backbone())
    signature = normalize_rows(vector[None, :_SIGNATURE_LENGTH]).astype("<f2").tobytes()
    duplicate_link = _link_duplicate(photo, signature)
    copied_photos = Photo.objects.filter(pk=duplicate_link.get("twin_id", 0))
    copied_report_ids = (
        list(copied_photos.values_list("report", flat=True))
        if duplicate_link.get("duplicate")
        else []
    )
    with revise_reports([photo.report_id, *copied_report_ids]):
        for report_id in copied_report_ids:
            link_repeat(photo.report_id, report_id)
        if Photo.objects.filter(pk=photo.pk).update(signature=signature, **duplicate_link):
            values = {
                "network": get_backbone().fingerprint,
                "vector": vector.astype("<f2").tobytes(),
            }
            Features.objects.update_or_create(values, photo=photo)


def _link_duplicate(photo: Photo, signature: bytes) -> _DuplicateLink:
    """Return a link to an earlier identical file, or else to a sufficiently similar photo."""
    if identical_photo := Photo.objects.filter(digest=photo.digest, pk__lt=photo.pk).first():
        return {"twin_id": identical_photo.pk, "duplicate": True}
    other_photos = Photo.objects.exclude(digest=photo.digest)
    farmer_photos = other_photos.filter(report__farmer=photo.report.farmer_id)
    candidates = {
        *find_similar_photos(signature, other_photos, CANDIDATE_COUNT),
        *find_similar_photos(signature, farmer_photos, 1),
    }
    newest_first = sorted(candidates, key=lambda candidate: -candidate.pk)  # the first wins a tie
    if match := find_duplicate(photo, newest_first, _read_thumbnail):
        return {"twin_id": match.key.pk, "duplicate": match.is_near_duplicate}
    return {}


def _read_thumbnail(photo: Photo) -> RgbImage:
    with open_local_copy(photo.get_image_name("thumbnail")) as path:
        return read_photo(path).rgb


def _read_coordinates(path: Path) -> _Coordinates:
    """Return the EXIF coordinates, if they are valid. A phone without a GPS fix writes 0, 0."""
    with open_image(path) as image, suppress(*DECODE_ERRORS, ZeroDivisionError):
        gps = image.getexif().get_ifd(ExifTags.IFD.GPSInfo)
        latitude, longitude = (
            sum(float(part) / 60**index for index, part in enumerate(gps[tag]))
            * (-1 if gps[tag - 1] in ("S", "W") else 1)
            for tag in (ExifTags.GPS.GPSLatitude, ExifTags.GPS.GPSLongitude)
        )
        if abs(latitude) <= 90 and abs(longitude) <= 180 and math.hypot(latitude, longitude):
            return {"latitude": latitude, "longitude": longitude}
    return {}


def _measure_severity(photo: Photo, decoded_photo: DecodedPhoto, preview: RgbImage) -> _PhotoResult:
    with translate_analysis_errors():
        result = measure_photo(decoded_photo, fruit_fallback=True)
        overlay = draw_overlay(preview, result.measurement)
    # Blur and darkness are those of the whole photo, as the phone reported them.
    flags = {*photo.flags} | ({*result.measurement.flags} - {*FLAG_NAMES})
    if result.status == "no_plant":
        flags.add("no_plant")
    if result.measurement.specimens:
        store_derived_image(photo, "overlay", overlay)
    return {
        "severity": result.severity_percent,
        "reason": result.reason,
        "flags": sorted(flags),
        "pictures": photo.pictures,
    }


def _save_result(photo: Photo, result: _PhotoResult) -> None:
    with revise_reports([photo.report_id]):
        photo_row = Photo.objects.filter(pk=photo.pk)
        photo_row.filter(status=Status.WAITING).update(**result)
        if (version := get_active_version()) and result.get("tagged_by") != version.pk:
            request_job(Job.RETAG)
        if photo_row.exclude(category="", label="").exists():
            request_retraining()
        if not result.get("suggested_label"):
            request_job(Job.REGROUP)
