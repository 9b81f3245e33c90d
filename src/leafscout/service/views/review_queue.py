"""The expert's review queue."""

from django.db import transaction
from django.db.models import Sum, prefetch_related_objects
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from leafscout.service import tasks
from leafscout.service.access import ADMINISTER, get_visible_records
from leafscout.service.domain import labeling, outbreaks, taggers, triage
from leafscout.service.domain.advisories import list_rules, select_template
from leafscout.service.domain.people import filter_unattended_farmers
from leafscout.service.models import Advisory, Kind, Photo, Report, State, Status, User
from leafscout.service.views.shortcuts import (
    AuthenticatedRequest,
    build_page_context,
    get_page_slice,
    parse_integers,
    redirect_with_message,
)

_MAX_COUNTED_REPORTS = 1000  # the page says "999+" rather than count a long queue
_STALLED_SECONDS = 900
_PAGE_SIZE = 25
_MAX_SHOWN_REPLIES = 50  # the rest are counted, and listed under Advisories
_STRANDED_NOTICE_COUNT = 10


def show_queue(request: AuthenticatedRequest) -> HttpResponse:
    """List the open reports, with notices of replies, unnamed groups and stalled jobs."""
    user = request.user
    page_slice = get_page_slice(request, _PAGE_SIZE)
    rules = list_rules()
    open_reports = triage.get_review_queue(user)
    page = build_page_context(open_reports[page_slice], page_slice)
    reports = page["rows"]
    prefetch_related_objects(reports, "farmer", "plot__farm", "photos")
    replied_advisories = (
        get_visible_records(user, Advisory)
        .filter(awaiting__in=[True])
        .prefetch_related("plot__farm__farmer", "replies")
    )
    farmers = get_visible_records(user, User).filter(role="farmer")
    stranded_farmers = farmers.filter(tokens__unsent_count__gt=0).annotate(
        stranded_count=Sum("tokens__unsent_count")
    )
    context = {
        **page,
        "rows": [(report, select_template(report, rules)) for report in reports],
        "report_count": open_reports.values("pk")[:_MAX_COUNTED_REPORTS].count(),
        "replied_advisories": replied_advisories[:_MAX_SHOWN_REPLIES],
        "hidden_reply_count": max(0, replied_advisories.count() - _MAX_SHOWN_REPLIES),
        "stranded_farmers": stranded_farmers[:_STRANDED_NOTICE_COUNT],
        "unattended_count": user.has_perm(ADMINISTER)
        and filter_unattended_farmers(farmers).count(),
        "outbreaks": outbreaks.list_outbreaks(user, only_pending=True),
        "failing_address": user.addresses.filter(failure_count__gt=0).exists(),
        "group_count": labeling.count_unnamed_groups(user),
        "tagger": taggers.get_active_version(),
        "is_stalled": tasks.get_backlog().oldest_job_seconds > _STALLED_SECONDS,
        "has_no_farmers": not reports and not farmers.exists(),
        "has_failed_report": any(report.status == Status.FAILED for report in reports),
    }
    return render(request, "queue.html", context)


@require_POST
def close_reports(request: AuthenticatedRequest) -> HttpResponse:
    """Close the posted reports without an advisory or, with `reopen`, open them again."""
    reports = get_visible_records(request.user, Report).filter(
        pk__in=parse_integers(request.POST.getlist("report"))
    )
    if "reopen" in request.POST:
        count = reports.update(state=State.OPEN, closed=None)
        return redirect_with_message(
            request, ngettext("Reopened %d report.", "Reopened %d reports.", count) % count, "queue"
        )
    open_reports = reports.filter(state=State.OPEN)
    with transaction.atomic():
        unadvised_reports = open_reports.filter(advisories=None)
        unadvised_reports.exclude(kind__in=(Kind.CAMERA, Kind.ARCHIVE)).update(
            closed=timezone.now()
        )
        count = open_reports.update(state=State.CLOSED)
    return redirect_with_message(
        request, ngettext("Closed %d report.", "Closed %d reports.", count) % count, "queue"
    )


@require_POST
def retry_analysis(request: AuthenticatedRequest) -> HttpResponse:
    """Retry the failed photos of the posted reports, or else of all open reports."""
    photos = get_visible_records(request.user, Photo)
    report_ids = parse_integers(request.POST.getlist("report"))
    count = labeling.retry_failed_photos(
        photos.filter(report__in=report_ids)
        if report_ids
        else photos.filter(report__state=State.OPEN)
    )
    message = ngettext(
        "%d photo will be analysed again.", "%d photos will be analysed again.", count
    )
    return redirect_with_message(request, message % count, "queue")
