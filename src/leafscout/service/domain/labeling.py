"""Confirmation of photo labels, and the groups and similar photos that support it."""

import zlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from leafscout.arrays import FloatArray
from leafscout.service import limits
from leafscout.service.access import get_visible_records
from leafscout.service.domain.triage import revise_reports
from leafscout.service.exceptions import RequestError
from leafscout.service.models import Diagnosis, Kind, Photo, Sorting, Status, User
from leafscout.service.models.fields import normalize_term
from leafscout.service.tasks import Job, enqueue_job, request_job

MAX_SEARCHED_PHOTOS = 3000  # a similarity search covers this many of the newest photos
# The delay before retraining grows with the square of the number of labelled photos.
_MIN_RETRAINING_DELAY_SECONDS = 2
_RETRAINING_DELAY_SCALE = 150  # photos that add one second
_MAX_COUNTED_LABELS = 3000


@dataclass(frozen=True)
class LabelAssignment:
    """The labels that a user gives a photo. An empty field keeps its current value.

    With `clear`, an empty field is cleared instead, and so is the tagger's suggestion. `revision`
    is that of the photo when the user saw it, or None to overwrite any.
    """

    category: str = ""
    label: str = ""
    off_topic: bool = False
    clear: bool = False
    revision: str | None = None


@dataclass(frozen=True)
class _Labels:
    """The fields of a `Photo` that hold an expert's decision."""

    category: str = ""
    label: str = ""
    off_topic: bool = False
    is_suggestion_rejected: bool = False


class LabelingResult(NamedTuple):
    """The number of changed photos, and those skipped as someone else had just labelled them."""

    changed_count: int
    conflicting_photos: list[Photo]


def get_label_revision(photo: Photo) -> str:
    """Return a hash that changes whenever an expert changes the labels of `photo`."""
    return f"{zlib.crc32(ascii(astuple(_get_labels(photo))).encode()):x}"


def confirm_labels(user: User | None, assignments: Mapping[int, LabelAssignment]) -> LabelingResult:
    """Save `assignments`, by photo ID, for the photos that `user` may see."""
    visible_photos = get_visible_records(user, Photo) if user else Photo.objects.all()
    photos = visible_photos.filter(pk__in=assignments).defer("signature")
    ids_by_labels = defaultdict(list)
    conflicting_photos = []
    with revise_reports(list(photos.values_list("report", flat=True))):
        for photo in photos:
            assignment = assignments[photo.pk]
            labels = _resolve_assignment(photo, assignment)
            if labels == _get_labels(photo):
                continue
            if assignment.revision in (None, get_label_revision(photo)):
                ids_by_labels[labels].append(photo.pk)
            else:
                conflicting_photos.append(photo)
        for labels, photo_ids in ids_by_labels.items():
            Photo.objects.filter(pk__in=photo_ids).update(**vars(labels), confirmed_by=user)
    register_diagnoses({(labels.category, labels.label) for labels in ids_by_labels} - {("", "")})
    request_retraining()
    request_job(Job.RETAG)  # for the older photos that now come up for labelling
    return LabelingResult(sum(map(len, ids_by_labels.values())), conflicting_photos)


def normalize_label(name: str) -> str:
    """Return the canonical spelling of a category or diagnosis, which cannot contain ``/``."""
    return normalize_term(name.replace("/", " "))


def _get_labels(photo: Photo) -> _Labels:
    return _Labels(photo.category, photo.label, photo.off_topic, photo.is_suggestion_rejected)


def _resolve_assignment(photo: Photo, assignment: LabelAssignment) -> _Labels:
    if assignment.off_topic:
        return _Labels(off_topic=True)
    category = normalize_label(assignment.category)
    label = normalize_label(assignment.label)
    if assignment.clear and not label:
        is_name_removed = bool(photo.best_label or (photo.best_category and not category))
        is_rejected = photo.is_suggestion_rejected or is_name_removed
        return _Labels(category, is_suggestion_rejected=is_rejected)
    if not (category or label):
        raise RequestError(_("Give a category or a diagnosis."))
    category = category or photo.best_category
    label = label or (photo.label if photo.category in ("", category) else "")
    return _Labels(
        category, label, is_suggestion_rejected=photo.is_suggestion_rejected and not label
    )


def register_diagnoses(names: set[tuple[str, str]]) -> None:
    """Add the (category, label) pairs in `names` to those that forms offer."""
    rows = [Diagnosis(category=category, label=label) for category, label in sorted(names)]
    Diagnosis.objects.bulk_create(rows, ignore_conflicts=True)


def request_retraining() -> None:
    """Schedule retraining, after a delay that grows with the training time."""
    labeled_count = Photo.objects.exclude(category="", label="")[:_MAX_COUNTED_LABELS].count()
    delay_seconds = _MIN_RETRAINING_DELAY_SECONDS + (labeled_count / _RETRAINING_DELAY_SCALE) ** 2
    request_job(Job.RETRAIN, delay_seconds)


def retry_failed_photos(photos: QuerySet[Photo]) -> int:
    """Enqueue analysis again for the failed ones of `photos`; return their count."""
    report_ids_by_photo = dict(photos.filter(status=Status.FAILED).values_list("pk", "report"))
    with revise_reports(list(report_ids_by_photo.values())):
        Photo.objects.filter(pk__in=report_ids_by_photo).update(status=Status.WAITING, reason="")
        for photo_id in report_ids_by_photo:
            enqueue_job(Job.ANALYSE, photo_id)
    return len(report_ids_by_photo)


def filter_crop_photos(photos: QuerySet[Photo]) -> QuerySet[Photo]:
    """Return those of `photos` that can be grouped, tagged and trained on, newest first."""
    usable_photos = photos.filter(signature__isnull=False, off_topic=False)
    return usable_photos.exclude(report__kind=Kind.INPUT).order_by("-pk")


def list_undiagnosed_photos(photos: QuerySet[Photo]) -> list[Photo]:
    """Return the newest of `photos` that have no confirmed diagnosis."""
    return list(
        filter_crop_photos(photos).filter(label="").defer("signature")[: limits.MAX_GROUPED_PHOTOS]
    )


def load_groups(*, is_uncategorized: bool) -> list[list[int]]:
    """Return the latest groups of photo IDs, each with its most typical photo first.

    They hold photos without a category if `is_uncategorized`, and else those without a label.
    """
    column = "nameless" if is_uncategorized else "undiagnosed"
    return Sorting.objects.values_list(column, flat=True).first() or []


def list_unnamed_groups(user: User) -> list[list[Photo]]:
    """Return the uncategorised groups, limited to photos that `user` may see, largest first."""
    groups = load_groups(is_uncategorized=True)
    photos = {photo.pk: photo for photo in _get_unnamed_photos(user, groups).defer("signature")}
    visible_groups = ([photos[pk] for pk in group if pk in photos] for group in groups)
    return sorted(filter(None, visible_groups), key=len, reverse=True)


def count_unnamed_groups(user: User) -> int:
    """Return the number of groups that `list_unnamed_groups` would return."""
    groups = load_groups(is_uncategorized=True)
    photo_ids = set(_get_unnamed_photos(user, groups).values_list("pk", flat=True))
    return sum(1 for group in groups if not photo_ids.isdisjoint(group))


def _get_unnamed_photos(user: User, groups: list[list[int]]) -> QuerySet[Photo]:
    grouped_photos = get_visible_records(user, Photo).filter(
        pk__in=[pk for group in groups for pk in group]
    )
    names = ("category", "label", "suggested_category", "suggested_label")
    return grouped_photos.filter(
        off_topic=False, is_suggestion_rejected=False, **dict.fromkeys(names, "")
    )


def find_similar_photos(signature: bytes, candidates: QuerySet[Photo], count: int) -> list[Photo]:
    """Return the `count` photos nearest to `signature` among the newest `candidates`."""
    newest_candidates = candidates.filter(signature__isnull=False).order_by("-pk")
    rows = list(newest_candidates.values_list("pk", "signature")[:MAX_SEARCHED_PHOTOS])
    if not rows:
        return []
    content = b"".join(row_signature or b"" for _pk, row_signature in rows)
    signatures = _decode_signatures(content).reshape(len(rows), -1)
    order = np.argsort(-(signatures @ _decode_signatures(signature)), kind="stable")
    nearest_ids = [rows[index][0] for index in order[:count]]
    photos_by_id = Photo.objects.select_related("report").in_bulk(nearest_ids)
    return [photos_by_id[pk] for pk in nearest_ids if pk in photos_by_id]


def _decode_signatures(content: bytes) -> FloatArray:
    return np.frombuffer(content, "<f2").astype(np.float32)
