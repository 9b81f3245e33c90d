"""Cases by crop, problem and week."""

import math
from datetime import date, timedelta

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.http import content_disposition_header

from leafscout.service.domain import cases
from leafscout.service.views.shortcuts import AuthenticatedRequest, parse_integers

_DEFAULT_WEEK_COUNT = 12
_MAX_WEEK_COUNT = 1500
_SHADE_COUNT = 5
MAX_SHOWN_WEEK_COUNT = 53
_WEEK_COUNT_CHOICES = (4, _DEFAULT_WEEK_COUNT, 26)
_MAX_BAR_HEIGHT = 70  # pixels


def show_dashboard(request: AuthenticatedRequest) -> HttpResponse:
    """Show a heat map of cases by problem and week."""
    weeks = get_requested_weeks(request, MAX_SHOWN_WEEK_COUNT)
    week_offset = _get_week_offset(request)
    summaries = cases.summarize_problems(request.user, weeks)
    totals = [
        sum(summary.weekly_counts[index] for summary in summaries) for index in range(len(weeks))
    ]
    max_count = max((max(summary.weekly_counts) for summary in summaries), default=1)

    def shade_counts(counts: list[int]) -> list[tuple[date, int, int]]:
        return [
            (week, count, math.ceil(_SHADE_COUNT * count / max_count))
            for week, count in zip(weeks, counts, strict=True)
        ]

    context = {
        "weeks": weeks,
        "rows": [(summary, shade_counts(summary.weekly_counts)) for summary in summaries],
        "bars": [
            (week, count, round(_MAX_BAR_HEIGHT * count / (max(totals) or 1)))
            for week, count in zip(weeks, totals, strict=True)
        ],
        "total_count": sum(totals),
        "confirmed_count": sum(summary.confirmed_count for summary in summaries),
        "last_week_count": totals[-1],
        "largest_summary": next((summary for summary in summaries if summary.problem), None),
        "week_count_choices": _WEEK_COUNT_CHOICES,
        "week_offset": week_offset,
        "earlier_offset": week_offset + len(weeks),
        "later_offset": max(0, week_offset - len(weeks)),
    }
    return render(request, "cases.html", context)


def download_csv(request: AuthenticatedRequest) -> HttpResponse:
    """Return the cases of the requested weeks as a CSV attachment."""
    content = cases.export_csv(cases.get_cases(request.user, get_requested_weeks(request)))
    return HttpResponse(
        content, "text/csv; charset=utf-8", headers=_get_download_headers("cases.csv")
    )


def download_geojson(request: AuthenticatedRequest) -> HttpResponse:
    """Return the cases of the requested weeks as a GeoJSON attachment."""
    content = cases.export_geojson(cases.get_cases(request.user, get_requested_weeks(request)))
    return JsonResponse(
        content, content_type="application/geo+json", headers=_get_download_headers("cases.geojson")
    )


def get_requested_weeks(
    request: AuthenticatedRequest, max_week_count: int = _MAX_WEEK_COUNT
) -> list[date]:
    """Return the starts of ``?weeks=`` weeks, ending ``?back=`` weeks ago."""
    week_count = min(
        [*(parse_integers(request.GET.getlist("weeks")) or [_DEFAULT_WEEK_COUNT]), max_week_count]
    )
    return cases.list_week_starts(
        week_count or 1, timezone.localdate() - timedelta(weeks=_get_week_offset(request))
    )


def _get_week_offset(request: AuthenticatedRequest) -> int:
    return min([*(parse_integers(request.GET.getlist("back")) or [0]), _MAX_WEEK_COUNT])


def _get_download_headers(name: str) -> dict[str, str | None]:
    return {"Content-Disposition": content_disposition_header(True, name)}
