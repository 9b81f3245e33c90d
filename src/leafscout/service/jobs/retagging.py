"""Update of the suggestions that experts will see, after the active tagger changes."""

from django.db.models import Q

from leafscout.service.domain.labeling import filter_crop_photos, list_undiagnosed_photos
from leafscout.service.domain.taggers import get_active_version
from leafscout.service.domain.triage import revise_reports
from leafscout.service.jobs.features import compute_suggestions
from leafscout.service.models import Photo, State, TaggerVersion
from leafscout.service.tasks import Job, request_job

_BATCH_SIZE = 250


def run_job() -> None:
    """Retag one batch and enqueue the next. When no stale photo remains, request regrouping."""
    version = get_active_version()
    if not version or not (photos := _list_stale_photos(version)):
        request_job(Job.REGROUP, delay_seconds=0)
        return
    suggestions = list(compute_suggestions(version, photos))
    with revise_reports([photo.report_id for photo in photos]):
        for photo, suggestion in zip(photos, suggestions, strict=True):
            Photo.objects.filter(pk=photo.pk).update(**suggestion)
        request_job(Job.RETAG, delay_seconds=0)


def _list_stale_photos(version: TaggerVersion) -> list[Photo]:
    """Return photos in the queue or listed for labelling. Resolved reports keep suggestions."""
    listed_ids = [photo.pk for photo in list_undiagnosed_photos(Photo.objects.all())]
    is_changeable = Q(report__state=State.FILED) | Q(suggested_label="")
    candidates = Photo.objects.filter(
        Q(report__state=State.OPEN) | Q(pk__in=listed_ids) & is_changeable
    )
    return list(
        filter_crop_photos(candidates).filter(label="").exclude(tagged_by=version.pk)[:_BATCH_SIZE]
    )
