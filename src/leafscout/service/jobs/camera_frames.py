"""Monitoring of a camera's frames in time order. Each change becomes a report in the queue."""

from contextlib import suppress
from functools import partial

from django.db import transaction
from django.db.models import Case, QuerySet, When
from django.utils import timezone

from leafscout.errors import LeafscoutError, PhotoError
from leafscout.io.files import compute_file_digest
from leafscout.io.photos.capture_times import read_capture_time
from leafscout.io.photos.decoding import read_photo
from leafscout.monitoring.driver import SeriesDriver
from leafscout.monitoring.tracking.events import Event
from leafscout.reporting.image_encoding import encode_jpeg
from leafscout.service.domain.deletion import delete_photo_files
from leafscout.service.domain.intake import resolve_frame_time
from leafscout.service.domain.triage import GROWTH_EVENTS, revise_reports
from leafscout.service.jobs.photo_analysis import (
    store_derived_image,
    translate_analysis_errors,
)
from leafscout.service.models import Camera, Frame, Kind, Photo, Report, State, Status
from leafscout.service.runtime.faults import describe_fault
from leafscout.service.runtime.storage import open_local_copy, store_file
from leafscout.service.tasks import Job, enqueue_job

_LATE_FRAME_REASON = (
    "The frame arrived after a later one had been processed. Send frames in time order."
)


def run_job(camera_id: int) -> None:
    """Process the camera's earliest waiting frame. One job is enqueued for each frame."""
    camera = Camera.objects.filter(pk=camera_id).first()
    if camera is None:
        return
    while (frame := _get_pending_frames(camera_id).first()) and frame.has_provisional_time:
        _finalize_time(frame)
    if frame is None:
        return
    try:
        with open_local_copy(frame.file) as path, translate_analysis_errors():
            driver = SeriesDriver(bytes(camera.state) if camera.state else None)
            result = driver.process_file(
                path, name=frame.name, time=timezone.localtime(frame.taken)
            )
            new_state = driver.serialize_state()
    except LeafscoutError as error:
        if describe_fault(error):
            raise
        _mark_frame_failed(frame, str(error))
        return
    events = [
        (event, _store_event_photos(frame, index, event))
        for index, event in enumerate(result.events)
    ]
    with transaction.atomic():
        locked_camera = Camera.objects.select_for_update().filter(pk=camera_id).first()
        if locked_camera is None:  # it was deleted meanwhile
            delete_photo_files(photo for _, photos in events for photo in photos)
            return
        if locked_camera.state != camera.state or not _get_pending_frames(camera_id).contains(
            frame
        ):
            enqueue_job(Job.FOLLOW, camera_id)  # another worker committed first
            return
        Camera.objects.filter(pk=camera_id).update(state=new_state)
        is_late = result.status == "late"
        frame.status = Status.FAILED if is_late else Status.DONE
        frame.reason = _LATE_FRAME_REASON if is_late else result.reason
        frame.severity = result.severity_percent
        frame.save()
        for event, photos in events:
            _record_event(camera, frame, event, photos)


def abandon_job(camera_id: int) -> None:
    """Mark the camera's earliest waiting frame as failed, so that later frames can proceed."""
    if frame := _get_pending_frames(camera_id).first():
        _mark_frame_failed(frame, "Processing failed on every attempt.")


def _get_pending_frames(camera_id: int) -> QuerySet[Frame]:
    """Return waiting frames: provisionally timed ones by receipt, then the others by time."""
    frames = Frame.objects.filter(camera=camera_id, status=Status.WAITING)
    receipt_order = Case(When(has_provisional_time=True, then="pk")).asc(nulls_last=True)
    return frames.order_by(receipt_order, "taken", "pk")


def _finalize_time(frame: Frame) -> None:
    """Replace the frame's provisional time with that of its EXIF or name, if it has a valid one."""
    time = None  # an unreadable frame gets its reason when it is processed
    with open_local_copy(frame.file) as path, suppress(PhotoError), translate_analysis_errors():
        time = read_capture_time(path, frame.name)
    earlier_frames = Frame.objects.filter(camera=frame.camera_id, pk__lt=frame.pk)
    taken = resolve_frame_time(time, earlier_frames) or frame.taken
    Frame.objects.filter(pk=frame.pk).update(taken=taken, has_provisional_time=False)


def _mark_frame_failed(frame: Frame, reason: str) -> None:
    frame_row = _get_pending_frames(frame.camera_id).filter(pk=frame.pk)
    if not frame_row.update(status=Status.FAILED, reason=reason):
        enqueue_job(Job.FOLLOW, frame.camera_id)  # another worker committed first


def _store_event_photos(frame: Frame, event_index: int, event: Event) -> list[Photo]:
    photos = []
    for name, image in [("after", event.after), ("before", event.before)]:
        photo = Photo(file=f"{frame.file}-{event_index}-{name}", name=name, status=Status.DONE)
        store_file(photo.file, encode_jpeg(image))
        with open_local_copy(photo.file) as path:
            photo.digest = compute_file_digest(path)
            decoded_image = read_photo(path).rgb
        for variant in ("thumbnail", "preview"):
            store_derived_image(photo, variant, decoded_image)
        photos.append(photo)
    return photos


def _record_event(camera: Camera, frame: Frame, event: Event, photos: list[Photo]) -> None:
    """Update the open report of the event's change, or else create a report in the same case."""
    plot = camera.plot
    change_key = f"{camera.pk}/{event.change_key}"
    earlier_report = plot.reports.filter(change_key=change_key).order_by("pk").last()
    values = {
        "event": event.kind,
        "taken": frame.taken,
        "note": f"{camera.name}: {event.summary} {event.meaning}",
    }
    after_photo = photos[0]
    after_photo.severity = frame.severity
    after_photo.suggested_label = "" if event.kind in GROWTH_EVENTS else event.kind
    report = Report(
        farmer=plot.farm.farmer, plot=plot, crop=plot.crop, stage=plot.stage, kind=Kind.CAMERA,
        key=after_photo.file, change_key=change_key, onset=frame.taken, **values,
    )  # fmt: skip
    if earlier_report:
        with revise_reports([earlier_report.pk]):
            if Report.objects.filter(pk=earlier_report.pk, state=State.OPEN).update(**values):
                _replace_photos(earlier_report, photos)
                return
        report.original_id = earlier_report.original_id or earlier_report.pk
        report.onset = earlier_report.onset
    report.save()
    with revise_reports([report.pk]):
        report.photos.add(*photos, bulk=False)


def _replace_photos(report: Report, photos: list[Photo]) -> None:
    """Replace the images of `report` with newer `photos`, which keep a confirmed problem."""
    old_photos = list(report.photos.all())
    for old_photo, photo in zip(old_photos, photos, strict=True):
        if not old_photo.is_symptomless:
            photo.category = old_photo.category
            photo.label = old_photo.label
            photo.confirmed_by = old_photo.confirmed_by
    report.photos.all().delete()
    report.photos.add(*photos, bulk=False)
    transaction.on_commit(partial(delete_photo_files, old_photos))
