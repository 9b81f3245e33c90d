"""A plot's reports, advisories and inputs in time order."""

from dataclasses import dataclass
from datetime import datetime, time

from django.db.models import F, Q
from django.utils import timezone

from leafscout.service.domain.certification import get_effective_entries
from leafscout.service.models import Advisory, InputRecord, Kind, Plot, Report


@dataclass(frozen=True)
class TimelineEvent:
    """One event. Exactly one of `report`, `advisory` and `input` is set."""

    time: datetime
    report: Report | None = None
    advisory: Advisory | None = None
    input: InputRecord | None = None


def build_timeline(plot: Plot, limit: int, offset: int = 0) -> list[TimelineEvent]:
    """Return up to `limit` events of `plot`, newest first, after skipping `offset`."""
    end = offset + limit
    is_undated = Q(kind=Kind.ARCHIVE, taken=F("received"))
    reports = plot.reports.exclude(Q(kind=Kind.INPUT) | is_undated).order_by("-taken", "-pk")[:end]
    advisories = plot.advisories.select_related("author").order_by("-sent", "-pk")[:end]
    entries = get_effective_entries(plot).select_related("report").order_by("-date", "-pk")[:end]
    events = [
        *(TimelineEvent(report.taken, report=report) for report in reports),
        *(TimelineEvent(advisory.sent, advisory=advisory) for advisory in advisories),
        *(TimelineEvent(_get_application_time(entry), input=entry) for entry in entries),
    ]
    return sorted(events, key=lambda event: event.time, reverse=True)[offset:end]


def _get_application_time(entry: InputRecord) -> datetime:
    """Return the report's time if it is on `entry.date`, and otherwise noon of that day."""
    if timezone.localdate(entry.report.taken) == entry.date:
        return entry.report.taken
    return timezone.make_aware(datetime.combine(entry.date, time(12)))
