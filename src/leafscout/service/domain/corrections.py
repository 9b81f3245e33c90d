"""An expert's own values on a report: its severity, and its diagnosis if it has no photo."""

from django.utils.translation import gettext as _

from leafscout.service.domain.labeling import normalize_label, register_diagnoses
from leafscout.service.domain.triage import revise_reports
from leafscout.service.exceptions import RequestError
from leafscout.service.models import Kind, Report


def get_revision(report: Report) -> str:
    """Return text that changes whenever an expert changes their own values on `report`."""
    severity = (report.is_severity_corrected, report.expert_severity)
    return ascii((report.expert_category, report.expert_problem, *severity))


def diagnose_report(report: Report, category: str, problem: str, revision: str | None) -> None:
    """Set the diagnosis of a report with no photo. An empty `problem` clears it.

    Raises `RequestError` (409) if `revision` is given and is no longer that of `report`.
    """
    if report.kind == Kind.INPUT or report.photos.exists():
        raise RequestError(_("This report is diagnosed through its photos, or not at all."))
    category = normalize_label(category)
    problem = normalize_label(problem)
    _update_report(report, revision, expert_category=category, expert_problem=problem)
    if problem:
        register_diagnoses({(category, problem)})


def correct_severity(report: Report, percent: float | None, revision: str | None) -> None:
    """Replace the measured severity with `percent`, or clear it if that is None."""
    is_off_topic = report.photos.exists() and not report.photos.filter(off_topic=False).exists()
    if percent is not None and (report.is_confirmed_healthy or is_off_topic):
        raise RequestError(
            _("A report confirmed as healthy or as no crop has no severity. Diagnose it first.")
        )
    _update_report(report, revision, expert_severity=percent, is_severity_corrected=True)


def restore_severity(report: Report, revision: str | None) -> None:
    """Discard the expert's severity, so that the measured one applies."""
    _update_report(report, revision, expert_severity=None, is_severity_corrected=False)


def _update_report(report: Report, revision: str | None, **values: object) -> None:
    with revise_reports([report.pk]):
        report.refresh_from_db()
        is_changed = any(getattr(report, name) != value for name, value in values.items())
        if is_changed and revision not in (None, get_revision(report)):
            raise RequestError(
                _("Not saved: someone changed this after you opened it. Check it again."), 409
            )
        Report.objects.filter(pk=report.pk).update(**values)
