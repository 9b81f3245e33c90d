"""Naming groups, confirming diagnoses in bulk, and the taggers that learn from them."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple, TypedDict

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from leafscout.service.access import get_visible_records
from leafscout.service.domain import labeling, taggers
from leafscout.service.domain.labeling import LabelAssignment
from leafscout.service.exceptions import RequestError
from leafscout.service.models import Diagnosis, Photo
from leafscout.service.views.shortcuts import (
    AuthenticatedRequest,
    build_page_context,
    get_page_slice,
    parse_integers,
    redirect_with_message,
)

_TYPICAL_PHOTO_COUNT = 8
_ATYPICAL_PHOTO_COUNT = 4
_PAGE_SIZE = 240
_SHORTCUT_LABEL_COUNT = 9  # one for each of the keys 1 to 9


class _GroupPosition(NamedTuple):
    group_number: int  # from 1
    rank: int  # 0 is the most typical photo


_UNGROUPED = _GroupPosition(10**9, 0)  # sorts after every group


class _Section(TypedDict):
    label: str
    is_group: bool
    photos: list[Photo]


def name_groups(request: AuthenticatedRequest) -> HttpResponse:
    """Show the unnamed groups, or save their names.

    The form posts the photo IDs that it showed, so a regrouping in between mislabels none.
    """
    if request.method == "POST":
        columns = (_get_posted_values(request, name) for name in ("photos", "category", "label"))
        unlabeled_revision = labeling.get_label_revision(Photo())
        assignments = {
            photo_id: LabelAssignment(category, label, revision=unlabeled_revision)
            for photo_ids, category, label in zip(*columns, strict=False)
            for photo_id in parse_integers(photo_ids.split())
            if category or label
        }
        return _save_assignments(request, assignments, "groups")
    groups = [
        {
            "photos": photos,
            "typical": photos[:_TYPICAL_PHOTO_COUNT],
            "atypical": photos[_TYPICAL_PHOTO_COUNT:][-_ATYPICAL_PHOTO_COUNT:],
        }
        for photos in labeling.list_unnamed_groups(request.user)
    ]
    context = {
        "groups": groups,
        "diagnoses": Diagnosis.objects.all(),
        "tagger": taggers.get_active_version(),
    }
    return render(request, "groups.html", context)


def list_photos(request: AuthenticatedRequest) -> HttpResponse:
    """List one category's undiagnosed or confirmed photos, or the off-topic ones, in sections."""
    visible_photos = get_visible_records(request.user, Photo)
    page_slice = get_page_slice(request, _PAGE_SIZE)
    diagnoses = list(Diagnosis.objects.all())
    view = request.GET.get("view", "")
    pending_photos = labeling.list_undiagnosed_photos(visible_photos)
    pending_counts = Counter(photo.best_category for photo in pending_photos)
    category = request.GET.get("category", min(filter(None, pending_counts), default=""))
    if view == "confirmed":
        confirmed_photos = (
            labeling.filter_crop_photos(visible_photos).filter(category=category).exclude(label="")
        )
        photos = list(confirmed_photos.order_by("label", "-pk")[page_slice])
    elif view == "off-topic":
        photos = list(visible_photos.filter(off_topic=True).order_by("-pk")[page_slice])
    else:
        category_photos = [photo for photo in pending_photos if photo.best_category == category]
        photos = _sort_pending_photos(category_photos, request)[page_slice]
    page = build_page_context(photos, page_slice)
    categories = {*pending_counts, *(diagnosis.category for diagnosis in diagnoses)}
    labels = [
        diagnosis.label
        for diagnosis in diagnoses
        if diagnosis.category == category and diagnosis.label
    ]
    context = {
        **page,
        "sections": _build_sections(page["rows"]),
        "view": view,
        "category": category,
        "diagnoses": diagnoses,
        "tabs": [(name, pending_counts[name]) for name in sorted(categories)],
        "labels": labels[:_SHORTCUT_LABEL_COUNT],
    }
    return render(request, "photos.html", context)


def _get_group_positions() -> dict[int, _GroupPosition]:
    groups = [
        *labeling.load_groups(is_uncategorized=True),
        *labeling.load_groups(is_uncategorized=False),
    ]
    return {
        pk: _GroupPosition(group_number, rank)
        for group_number, group in enumerate(groups, 1)
        for rank, pk in enumerate(group)
    }


def _sort_pending_photos(photos: list[Photo], request: AuthenticatedRequest) -> list[Photo]:
    """Sort by suggestion and confidence, then by group. ``?like=`` keeps one photo's group."""
    positions = defaultdict(lambda: _UNGROUPED, _get_group_positions())
    for photo_id in parse_integers(request.GET.getlist("like")):
        group_number = positions[photo_id].group_number
        photos = [photo for photo in photos if positions[photo.pk].group_number == group_number]

    def get_sort_key(photo: Photo) -> tuple[object, ...]:
        if photo.best_label:
            return 0, photo.best_label, photo.confidence or 0
        return 1, *positions[photo.pk]

    return sorted(photos, key=get_sort_key)


def _build_sections(photos: list[Photo]) -> list[_Section]:
    positions = _get_group_positions()
    photos_by_section = defaultdict(list)
    for photo in photos:
        position = None if photo.best_label else positions.get(photo.pk)
        photos_by_section[photo.best_label, position.group_number if position else 0].append(photo)
    return [
        _Section(label=label, is_group=group_number > 0, photos=section_photos)
        for (label, group_number), section_photos in photos_by_section.items()
    ]


@require_POST
def confirm_photos(request: AuthenticatedRequest) -> HttpResponse:
    """Label the posted photos.

    Each `photo` value is ``id/category/label/revision`` as displayed, so only what was seen is
    confirmed or replaced.
    """
    action = request.POST.get("action")
    assignments: dict[int, LabelAssignment] = {}
    category, label = (
        "".join(_get_posted_values(request, name)[-1:]) for name in ("category", "label")
    )
    for posted_photo in _get_posted_values(request, "photo"):
        photo_id, shown_category, shown_label, revision = [*posted_photo.split("/"), "", "", ""][:4]
        if action == "off-topic":
            assignment = LabelAssignment(off_topic=True)
        elif action == "confirm":
            assignment = LabelAssignment(shown_category, shown_label)
        elif action == "clear":
            assignment = LabelAssignment(shown_category, clear=True)
        elif "replace" in request.POST and not label:  # the fields showed the current labels
            assignment = LabelAssignment(category, clear=True)
        else:
            assignment = LabelAssignment(category or (shown_category if label else ""), label)
        if assignment != LabelAssignment():
            assignment = replace(assignment, revision=revision or None)
            assignments |= dict.fromkeys(parse_integers([photo_id]), assignment)
    return _save_assignments(request, assignments, "photos")


def _get_posted_values(request: AuthenticatedRequest, name: str) -> list[str]:
    return [value.replace("\0", "").strip() for value in request.POST.getlist(name)]


def _save_assignments(
    request: AuthenticatedRequest, assignments: dict[int, LabelAssignment], route_name: str
) -> HttpResponse:
    if not assignments:
        raise RequestError(
            _("Nothing was saved. Choose some photos, and give a category or a diagnosis.")
        )
    count, conflicting_photos = labeling.confirm_labels(request.user, assignments)
    if conflicting_photos:
        messages.warning(request, _describe_conflicts(conflicting_photos))
    if not count:
        return redirect_with_message(request, _("Nothing was changed."), route_name, messages.INFO)
    message = ngettext("Saved for %d photo.", "Saved for %d photos.", count)
    return redirect_with_message(request, message % count, route_name)


def _describe_conflicts(photos: list[Photo]) -> str:
    decisions = {
        f"{photo.confirmed_by or '–'}: "
        + (_("not a crop photo") if photo.off_topic else photo.label or photo.category or "–")
        for photo in photos
    }
    message = ngettext(
        "%(count)d photo was left as it is, as it was labelled after you opened the page "
        "(%(decisions)s).",
        "%(count)d photos were left as they are, as they were labelled after you opened the page "
        "(%(decisions)s).",
        len(photos),
    )
    return message % {"count": len(photos), "decisions": "; ".join(sorted(decisions))}


def list_taggers(request: AuthenticatedRequest) -> HttpResponse:
    """List the tagger versions and their scores."""
    context = {"versions": taggers.get_versions(), "tagger": taggers.get_active_version()}
    return render(request, "taggers.html", context)


@require_POST
def activate_tagger(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Activate and pin a version or, with `resume`, let retraining replace it again."""
    version = get_object_or_404(taggers.get_versions(), pk=pk)
    is_pinned = "resume" not in request.POST
    taggers.activate_version(version, pinned=is_pinned)
    if not is_pinned:
        labeling.request_retraining()
    return redirect_with_message(request, _("Version %d is in use.") % pk, "taggers")
