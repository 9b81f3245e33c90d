"""Submission of reports and frames: store the files, commit one transaction, then respond."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from leafscout.io.files import compute_file_digest
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.tables.path_times import parse_file_time
from leafscout.service import limits
from leafscout.service.domain import quotas
from leafscout.service.domain.certification import append_entry, validate_entry_date
from leafscout.service.domain.triage import revise_reports
from leafscout.service.exceptions import ErrorCode, RequestError
from leafscout.service.models import Camera, Frame, InputRecord, Kind, Photo, Plot, Report, User
from leafscout.service.runtime.storage import get_farmer_directory, store_file
from leafscout.service.tasks import ARCHIVE_PRIORITY, Job, enqueue_job

_CLOCK_TOLERANCE = timedelta(minutes=10)
_MIN_YEAR = 2000  # a device that has lost its clock reports an earlier year
_FRAME_DELAY_SECONDS = 10  # so that frames sent together are processed in time order
_MAX_FILE_NAME_LENGTH = 255


def submit_report(
    report: Report,
    photos: Sequence[PhotoFile],
    taken: datetime | None = None,
    entry: InputRecord | None = None,
) -> tuple[Report, bool]:
    """Store `report` durably, or find the one with its key; also return whether it is new.

    `taken` defaults to the time of receipt. `entry` is required for the kind `Kind.INPUT`.
    """
    _validate_report(report, photos, entry)
    digests = [compute_file_digest(photo.path) for photo in photos]
    report.farmer = report.plot.farm.farmer if report.plot else None
    report.fingerprint = _compute_fingerprint(report, digests, entry)
    if existing_report := _find_existing_report(report):
        return existing_report, False
    if report.author and report.kind != Kind.ARCHIVE:
        consume_upload_quota(report.author, photos)
    stored_photos = [
        _store_photo(photo, digests[index], report, index) for index, photo in enumerate(photos)
    ]
    report.taken = validate_timestamp(taken) or report.received
    try:
        _commit_report(report, stored_photos, entry)
    except IntegrityError:
        if existing_report := _find_existing_report(report):  # a retry overtook this request
            return existing_report, False
        raise
    return report, True


def submit_frame(camera: Camera, photo: PhotoFile, taken: datetime | None) -> tuple[Frame, bool]:
    """Store a camera's frame durably, without parsing the file; also return whether it is new.

    Frames are deduplicated by content and by `taken`, or else by the time in the file name.
    Without a valid `taken`, the time is provisional until a worker has read the EXIF.
    """
    _validate_file_sizes([photo])
    consume_upload_quota(camera, [photo])
    known_time = validate_timestamp(taken) or validate_timestamp(parse_file_time(photo.name))
    content_key = _hash_values(
        camera.pk, compute_file_digest(photo.path), known_time and known_time.timestamp()
    )[:32]
    storage_name = f"{get_farmer_directory(camera.plot.farm.farmer_id)}/{content_key}"
    store_file(storage_name, photo.path)
    with transaction.atomic():
        explicit_time = resolve_frame_time(taken, camera.frames.all())
        defaults = {
            "name": sanitize_file_name(photo.name),
            "taken": explicit_time or known_time or timezone.now(),
            "has_provisional_time": explicit_time is None,
        }
        frame, is_new = camera.frames.get_or_create(file=storage_name, defaults=defaults)
        if is_new:
            enqueue_job(Job.FOLLOW, camera.pk, delay_seconds=_FRAME_DELAY_SECONDS)
    return frame, is_new


def validate_timestamp(time: datetime | None) -> datetime | None:
    """Return `time`, in the service's zone if it is naive, or None if it is implausible."""
    if time is None or not _MIN_YEAR <= time.year <= timezone.now().year + 1:
        return None
    aware_time = time if timezone.is_aware(time) else timezone.make_aware(time)
    return aware_time if aware_time <= timezone.now() + _CLOCK_TOLERANCE else None


def resolve_frame_time(time: datetime | None, earlier_frames: QuerySet[Frame]) -> datetime | None:
    """Return `time` as `validate_timestamp` does, keeping naive times in order across a DST change.

    `earlier_frames` are those that the camera sent before. A time in the repeated hour is its
    second occurrence if one of them is at or past its first. A time in the skipped hour is placed
    before the change, and no earlier than they are.
    """
    aware_time = validate_timestamp(time)
    if time is None or aware_time is None or timezone.is_aware(time):
        return aware_time
    before_change, after_change = (aware_time.replace(fold=fold).astimezone(UTC) for fold in (0, 1))
    start, end = sorted((before_change, after_change))
    latest_frame = earlier_frames.filter(taken__gte=start, taken__lt=end).order_by("taken").last()
    if latest_frame is None:
        return start
    return end if before_change < after_change else latest_frame.taken


@transaction.atomic
def _commit_report(report: Report, photos: list[Photo], entry: InputRecord | None) -> None:
    if plot := report.plot:
        later_reports = plot.reports.filter(taken__gt=report.taken, kind=Kind.GROWTH)
        if report.stage and not later_reports.exists():
            Plot.objects.filter(pk=plot.pk).update(stage=report.stage)
        current_stage = "" if report.kind == Kind.ARCHIVE else plot.stage  # unknown for old photos
        report.crop = plot.crop
        report.stage = report.stage or current_stage
    report.save()
    priority = ARCHIVE_PRIORITY if report.kind == Kind.ARCHIVE else None
    with revise_reports([report.pk]):
        for photo in photos:
            photo.report = report
            photo.save()
            enqueue_job(Job.ANALYSE, photo.pk, priority=priority)
        if entry and plot:
            entry.report = report
            entry.plot = plot
            entry.crop = plot.crop
            append_entry(entry, report.author)
    report.refresh_from_db()


def _validate_report(
    report: Report, photos: Sequence[PhotoFile], entry: InputRecord | None
) -> None:
    if (report.kind == Kind.INPUT) != (entry is not None):
        raise RequestError(
            _("A report of an input, and no other, needs its date, product, dose and operator."),
            code=ErrorCode.INCOMPLETE_INPUT,
        )
    if not (photos or entry or report.note.strip() or report.stage):
        raise RequestError(
            _("The report is empty. Add a photo or a note."), code=ErrorCode.EMPTY_REPORT
        )
    if (report.latitude is None) != (report.longitude is None):
        raise RequestError(
            _("Give both latitude and longitude, or neither."), code=ErrorCode.INCOMPLETE_LOCATION
        )
    if len(photos) > limits.MAX_REPORT_PHOTOS:
        raise RequestError(
            _("A report takes at most %(limit)d photos. Send the others in a second report."),
            413,
            ErrorCode.TOO_MANY_PHOTOS,
            values={"limit": limits.MAX_REPORT_PHOTOS},
        )
    if entry:
        validate_entry_date(entry)
    _validate_file_sizes(photos)


def _validate_file_sizes(photos: Sequence[PhotoFile]) -> None:
    for photo in photos:
        values: dict[str, str | int] = {
            "name": sanitize_file_name(photo.name),
            "limit": limits.MAX_PHOTO_BYTES // limits.BYTES_PER_MEGABYTE,
        }
        if (size := photo.path.stat().st_size) > limits.MAX_PHOTO_BYTES:
            raise RequestError(
                _("%(name)s is over %(limit)d MB. Shrink it."),
                413,
                ErrorCode.PHOTO_TOO_LARGE,
                values=values,
            )
        if not size:
            raise RequestError(
                _("%(name)s is empty. Send the photo again."),
                422,
                ErrorCode.EMPTY_PHOTO,
                values=values,
            )


def consume_upload_quota(sender: User | Camera, photos: Sequence[PhotoFile]) -> None:
    """Count the bytes of `photos` against the daily limit of `sender`."""
    size = sum(photo.path.stat().st_size for photo in photos)
    quotas.consume_quota(limits.UPLOADED_BYTES, (type(sender).__name__, sender.pk), size)


def _find_existing_report(report: Report) -> Report | None:
    existing_report = Report.objects.filter(farmer=report.farmer, key=report.key).first()
    if existing_report and existing_report.fingerprint != report.fingerprint:
        raise RequestError(
            _("Another report was sent with this key. Send this one with a new key."),
            409,
            ErrorCode.KEY_REUSED,
        )
    return existing_report


def _compute_fingerprint(report: Report, digests: Sequence[str], entry: InputRecord | None) -> str:
    entry_values = entry and (str(entry.date), entry.product, entry.dose, entry.operator)
    report_values = map(str, (report.plot_id, report.kind, report.note, report.stage, report.guess))
    return _hash_values(*report_values, sorted(digests), entry_values)


def _store_photo(photo: PhotoFile, digest: str, report: Report, index: int) -> Photo:
    """Store `photo` under a deterministic name, so that a retry leaves no orphaned file."""
    storage_name = (
        f"{get_farmer_directory(report.farmer_id)}/{_hash_values(report.key, index, digest)[:32]}"
    )
    store_file(storage_name, photo.path)
    return Photo(file=storage_name, name=sanitize_file_name(photo.name), digest=digest)


def _hash_values(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def sanitize_file_name(name: str) -> str:
    """Return the printable characters of `name`, shortened to fit its column."""
    return "".join(filter(str.isprintable, name))[-_MAX_FILE_NAME_LENGTH:]
