"""Deletion of mistaken records, with their files."""

from collections.abc import Iterable

from django.core.files.storage import default_storage
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from leafscout.service.domain.certification import get_effective_entries
from leafscout.service.domain.labeling import request_retraining
from leafscout.service.domain.triage import revise_reports
from leafscout.service.exceptions import RequestError
from leafscout.service.models import (
    Advisory,
    Camera,
    InputRecord,
    Kind,
    Photo,
    Plot,
    Reply,
    Report,
    User,
)
from leafscout.service.tasks import Job, request_job


def delete_photo_files(photos: Iterable[Photo]) -> None:
    """Delete the original file and the derived images of each of `photos`."""
    for photo in photos:
        for name in (photo.file, *map(photo.get_image_name, photo.pictures)):
            default_storage.delete(name)


def delete_reports(reports: QuerySet[Report]) -> None:
    """Delete `reports`, with their photos and advisories. Their repeats remain one case."""
    photos = list(Photo.objects.filter(report__in=reports).only("file", "pictures"))
    original_ids = set(reports.exclude(original=None).values_list("original", flat=True))
    repeats = Report.objects.filter(original__in=reports).exclude(pk__in=reports).order_by("pk")
    links = list(repeats.values_list("pk", "original"))
    with revise_reports([*original_ids, *(pk for pk, _original_id in links)]):
        reports.delete()
        successor_ids: dict[int, int] = {}
        for pk, original_id in links:
            if (successor_id := successor_ids.setdefault(original_id, pk)) != pk:
                Report.objects.filter(pk=pk).update(original=successor_id)
        request_retraining()
        request_job(Job.REGROUP)
        request_job(Job.SCAN)
    delete_photo_files(photos)


def delete_report(report: Report) -> None:
    """Delete `report`; raise `RequestError` (409) if it belongs to the append-only input log."""
    if report.kind == Kind.INPUT:
        raise RequestError(_("An entry of the input log is never deleted. Withdraw it."), 409)
    delete_reports(Report.objects.filter(pk=report.pk))


def delete_camera(camera: Camera) -> None:
    """Delete `camera` and its frames. The reports of its events are kept."""
    frame_files = list(camera.frames.values_list("file", flat=True))
    camera.delete()
    for name in frame_files:
        default_storage.delete(name)


def delete_plot(plot: Plot) -> None:
    """Delete `plot` with all its records; raise `RequestError` (409) if it has logged inputs."""
    if get_effective_entries(plot).exists():
        raise RequestError(_("This plot has entries in its input log. Withdraw them first."), 409)
    for camera in plot.cameras.defer("state"):
        delete_camera(camera)
    delete_reports(plot.reports.all())
    plot.delete()


def delete_staff_member(user: User) -> None:
    """Delete an expert or administrator; raise `RequestError` (409) if records name them."""
    authored_models = (Advisory, Reply, Report, InputRecord)
    if any(model._default_manager.filter(author=user).exists() for model in authored_models):
        raise RequestError(
            _("Records name this person as their author. Untick “may sign in” instead."), 409
        )
    user.delete()
