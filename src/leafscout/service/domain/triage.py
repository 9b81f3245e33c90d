"""Derivation of a report's diagnosis, severity and queue priority from its photos."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from statistics import fmean

import numpy as np
from django.db import transaction
from django.db.models import Prefetch, Q, QuerySet
from django.utils import timezone

from leafscout.service.access import get_visible_records
from leafscout.service.domain.notifications import notify_experts
from leafscout.service.models import Kind, Photo, Report, State, Status, User
from leafscout.service.tasks import Job, request_job
from leafscout.tagging.options import is_healthy
from leafscout.tagging.voting import rank_label, select_diagnosis

GROWTH_EVENTS = ("flower", "fruit")  # any other camera event is a symptom
_SCAN_DELAY_SECONDS = 10  # so that one scan covers a burst of changes
_SEVERE_PERCENT = 25  # higher severity adds no priority
_BASE_PRIORITIES = {Kind.CAMERA: 50, Kind.PROBLEM: 20}
_SEVERITY_WEIGHT = 45
_UNCERTAINTY_WEIGHT = 35
_FAILURE_WEIGHT = 100
_DERIVED_FIELDS = [
    "status",
    "category",
    "problem",
    "confirmed",
    "confidence",
    "severity",
    "priority",
    "week",
    "state",
]


def get_review_queue(user: User) -> QuerySet[Report]:
    """Return the open reports that `user` may see, by descending priority and then by age."""
    return get_visible_records(user, Report).filter(state=State.OPEN).order_by("-priority", "pk")


@contextmanager
def revise_reports(report_ids: Collection[int]) -> Iterator[None]:
    """Lock the reports in a transaction, and update their derived fields when the block ends.

    Every change to a report's photos, or to an expert's values, must be made within this block.
    Other reports of the same cases are updated too, as only one of them counts.
    """
    with transaction.atomic():
        list(_lock_case_reports(report_ids).values_list("pk"))
        yield
        photos = Prefetch("photos", Photo.objects.defer("signature"))
        reports = list(_lock_case_reports(report_ids).prefetch_related(photos))
        previous_values = {report: _get_derived_values(report) for report in reports}
        previous_cases = _list_diagnosed_cases(reports)
        urgent_reports = set(filter(_is_urgent, reports))
        for report in reports:
            _update_derived_fields(report, list(report.photos.all()))
        _count_each_case_once(reports)
        for report in reports:
            if previous_values[report] != _get_derived_values(report):
                report.save(update_fields=_DERIVED_FIELDS)
            if report.farmer_id and report not in urgent_reports and _is_urgent(report):
                notify_experts([report.farmer_id], report=report)
        if previous_cases != _list_diagnosed_cases(reports):
            request_job(Job.SCAN, _SCAN_DELAY_SECONDS)


def get_case_reports(user: User, report: Report) -> QuerySet[Report]:
    """Return the other reports of the same case as `report` that `user` may see."""
    original_id = report.original_id or report.pk
    reports = get_visible_records(user, Report).filter(Q(pk=original_id) | Q(original=original_id))
    return reports.exclude(pk=report.pk).order_by("pk")


def link_repeat(report_id: int, other_report_id: int) -> None:
    """Join a report to the case of another with the same photo, within `revise_reports`."""
    for other_report in Report.objects.filter(pk=other_report_id):
        original_id = other_report.original_id or other_report.pk
        unlinked_report = Report.objects.filter(pk=report_id, original=None)
        if report_id != original_id and unlinked_report.update(original=original_id):
            Report.objects.filter(original=report_id).update(original=original_id)


def get_week_start(day: date) -> date:
    """Return the Monday of the week that contains `day`."""
    return day - timedelta(day.weekday())


def _lock_case_reports(report_ids: Collection[int]) -> QuerySet[Report]:
    links = Report.objects.filter(pk__in=report_ids).values_list("pk", "original")
    original_ids = {original_id or pk for pk, original_id in links}
    reports = Report.objects.filter(Q(pk__in=original_ids) | Q(original__in=original_ids))
    return reports.order_by("pk").select_for_update()


def _get_derived_values(report: Report) -> list[object]:
    return [getattr(report, name) for name in _DERIVED_FIELDS]


def _list_diagnosed_cases(reports: Sequence[Report]) -> list[tuple[int, str]]:
    return [(report.pk, report.problem) for report in reports if report.week and report.problem]


def _is_urgent(report: Report) -> bool:
    """Return whether `report` is open and is severe, failed in analysis, or a camera's symptom."""
    if report.state != State.OPEN or report.status == Status.WAITING or report.kind == Kind.ARCHIVE:
        return False
    is_severe = (report.severity or 0) >= _SEVERE_PERCENT and not report.is_severity_corrected
    return is_severe or report.status == Status.FAILED or _is_symptom(report)


def _count_each_case_once(reports: Sequence[Report]) -> None:
    """Clear `week` in all but one report of each case.

    A confirmed report counts before others; then a camera's latest, or a farmer's first.
    """
    reports_by_case = defaultdict(list)
    for report in reports:
        reports_by_case[report.original_id or report.pk].append(report)
    for case_reports in reports_by_case.values():
        counted_report = max(case_reports, key=_rank_case_report)
        for report in case_reports:
            if report != counted_report:
                report.week = None


def _rank_case_report(report: Report) -> tuple[bool, bool, int]:
    is_confirmed = report.confirmed and report.kind != Kind.ARCHIVE
    return is_confirmed, report.week is not None, report.pk if report.event else -report.pk


def _update_derived_fields(report: Report, photos: Sequence[Photo]) -> None:
    was_analyzed = report.status != Status.WAITING
    was_queued_manually = (
        was_analyzed and report.state == State.OPEN and not _is_review_required(report)
    )
    statuses = {photo.status for photo in photos}
    report.status = next(
        (status for status in (Status.WAITING, Status.FAILED) if status in statuses), Status.DONE
    )
    crop_photos = [photo for photo in photos if not photo.off_topic]
    is_off_topic = bool(photos) and not crop_photos
    _update_diagnosis(report, crop_photos)
    if not photos:
        report.category = report.expert_category
        report.problem = report.expert_problem
        report.confirmed = bool(report.expert_problem)
    report.severity = None if is_off_topic else _compute_severity(report, crop_photos)
    report.priority = _compute_priority(report, has_failed_photo=Status.FAILED in statuses)
    is_undiagnosed = not report.problem and (report.kind == Kind.PROBLEM or _is_symptom(report))
    is_undated = report.kind == Kind.ARCHIVE and report.taken == report.received
    is_case = (_has_problem(report) or is_undiagnosed) and not (is_undated or is_off_topic)
    week = get_week_start(timezone.localdate(report.onset or report.taken))
    report.week = week if is_case and report.plot_id else None
    if report.state in (State.OPEN, State.FILED) and not was_queued_manually:
        report.state = State.OPEN if _is_review_required(report) else State.FILED


def _compute_severity(report: Report, photos: Sequence[Photo]) -> float | None:
    if report.is_confirmed_healthy:
        return None
    if report.is_severity_corrected:
        return report.expert_severity
    return compute_measured_severity(photos)


def compute_measured_severity(photos: Sequence[Photo]) -> float | None:
    """Return the mean severity in percent of the `photos` that may show a problem, if any."""
    severities = [
        photo.severity
        for photo in photos
        if photo.severity is not None and not photo.is_symptomless
    ]
    return fmean(severities) if severities else None


def _update_diagnosis(report: Report, photos: Sequence[Photo]) -> None:
    """Set the diagnosis by a vote among the confirmed photos, or else among the suggestions."""
    confirmed_photos = [photo for photo in photos if photo.label]
    voting_photos = confirmed_photos or [
        photo for photo in photos if photo.best_category or photo.best_label
    ]
    report.category = ""
    report.problem = ""
    report.confidence = None
    report.confirmed = bool(confirmed_photos)
    if voting_photos:
        names = [(photo.best_category, photo.best_label) for photo in voting_photos]
        winner_index, confidence = select_diagnosis(
            np.array([names.index(name) for name in names]),
            np.array(
                [1.0 if confirmed_photos else photo.confidence or 0.0 for photo in voting_photos]
            ),
            np.array([rank_label(label) for _, label in names]),
        )
        report.category, report.problem = names[winner_index]
        is_tagged = report.problem and not confirmed_photos and not report.event
        report.confidence = float(confidence) if is_tagged else None


def _compute_priority(report: Report, *, has_failed_photo: bool) -> int:
    uncertainty = 0 if report.confirmed else 1 - (report.confidence or 0)
    severity = report.severity or 0
    return round(
        _BASE_PRIORITIES.get(Kind(report.kind), 0)
        + _SEVERITY_WEIGHT * min(severity / _SEVERE_PERCENT, 1)
        + _UNCERTAINTY_WEIGHT * uncertainty
        + (_FAILURE_WEIGHT if has_failed_photo else 0)
    )


def _is_symptom(report: Report) -> bool:
    return report.event not in ("", *GROWTH_EVENTS)


def _has_problem(report: Report) -> bool:
    return bool(report.problem) and not is_healthy(report.problem)


def _is_review_required(report: Report) -> bool:
    if report.kind in _BASE_PRIORITIES or report.status == Status.FAILED:
        return True
    if report.kind == Kind.ARCHIVE:
        return False
    is_undiagnosed = not report.problem and (report.severity or 0) >= _SEVERE_PERCENT
    return _has_problem(report) or is_undiagnosed or bool(report.note or report.guess)
