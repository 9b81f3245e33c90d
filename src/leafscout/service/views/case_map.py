"""The map of cases by problem and week, with the reports that it counts."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from django import forms
from django.db.models import QuerySet
from django.db.models.functions import Coalesce
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from leafscout.service.access import get_visible_records
from leafscout.service.domain import cases, outbreaks
from leafscout.service.models import Plot, Report, User
from leafscout.service.views.dashboard import MAX_SHOWN_WEEK_COUNT, get_requested_weeks
from leafscout.service.views.map_layout import MapLayout, MapPoint, compute_map_layout
from leafscout.service.views.shortcuts import (
    AuthenticatedRequest,
    build_page_context,
    get_page_slice,
    parse_integers,
)

_PAGE_SIZE = 25
_MAX_ZOOM_DEPTH = 8


class _Case(NamedTuple):
    report_id: int
    week: date
    crop: str
    problem: str
    point: MapPoint | None


class _FilterForm(forms.Form):
    week = forms.DateField(required=False)


def show_map(request: AuthenticatedRequest) -> HttpResponse:
    """Show and list the cases that match the query.

    ``?crop=`` with ``?problem=`` selects a problem, and ``?week=`` a week. Each ``?at=`` is a
    report's ID, and narrows the map to the marker that holds it. ``?unlocated`` selects the cases
    with no location.
    """
    weeks = get_requested_weeks(request, MAX_SHOWN_WEEK_COUNT)
    period_cases = _load_cases(cases.get_cases(request.user, weeks))
    ranked_problems = [
        problem
        for problem, _count in Counter(case.problem for case in period_cases).most_common()
        if problem
    ]
    form = _FilterForm(request.GET)
    week = form.cleaned_data["week"] if form.is_valid() else None
    crop = request.GET.get("crop")
    problem = request.GET.get("problem", "")
    problem_cases = [
        case for case in period_cases if not crop or (case.crop, case.problem) == (crop, problem)
    ]
    selected_cases = [case for case in problem_cases if week in (None, case.week)]
    unlocated_cases = [case for case in selected_cases if not case.point]
    located_cases = [case for case in selected_cases if case.point]
    plots = load_plot_points(request.user, crop)
    layout = compute_map_layout(
        _list_points(located_cases), plots, [*plots, *_list_points(problem_cases)], ranked_problems
    )
    zoom_ids = parse_integers(request.GET.getlist("at"))[:_MAX_ZOOM_DEPTH]
    for report_id in zoom_ids:
        selected_cases = located_cases = _get_marker_cases(layout, located_cases, report_id)
        points = _list_points(located_cases)
        layout = compute_map_layout(points, plots, points, ranked_problems)
    if "unlocated" in request.GET:
        selected_cases = unlocated_cases
    page_slice = get_page_slice(request, _PAGE_SIZE)
    reports = Report.objects.filter(pk__in=[case.report_id for case in selected_cases[page_slice]])
    reports = reports.select_related("farmer", "plot__farm").prefetch_related("photos")
    week_counts = Counter(case.week for case in problem_cases)
    problem_counts = Counter(
        (case.crop, case.problem) for case in period_cases if week in (None, case.week)
    )
    context = {
        **build_page_context(reports.order_by("-taken", "-pk"), page_slice),
        "layout": layout,
        "markers": _link_markers(request, layout, located_cases, zoom_ids),
        "case_count": len(selected_cases),
        "unlocated_count": 0 if zoom_ids else len(unlocated_cases),
        "weeks": [(start, week_counts[start]) for start in weeks],
        "week": week,
        "crop": crop,
        "problem": problem,
        "problems": problem_counts.most_common(),
        "outbreaks": outbreaks.list_outbreaks(request.user, only_pending=False),
    }
    return render(request, "case_map.html", context)


def load_plot_points(user: User, crop: str | None) -> list[MapPoint]:
    """Return the located plots that `user` may see, of `crop` if it is given."""
    plots = get_visible_records(user, Plot).exclude(latitude=None).order_by("pk")
    rows = (plots.filter(crop=crop) if crop else plots).values_list(
        "latitude", "longitude", "farm__farmer__village"
    )
    return list(map(MapPoint._make, rows))


def _load_cases(reports: QuerySet[Report]) -> list[_Case]:
    rows = reports.order_by("-taken", "-pk").values_list(
        "pk",
        "week",
        "crop",
        "problem",
        Coalesce("latitude", "plot__latitude"),
        Coalesce("longitude", "plot__longitude"),
    )
    return [
        _Case(
            pk,
            week,
            crop,
            problem,
            None if latitude is None else MapPoint(latitude, longitude, problem),
        )
        for pk, week, crop, problem, latitude, longitude in rows
    ]


def _list_points(cases: Sequence[_Case]) -> list[MapPoint]:
    return [case.point for case in cases if case.point]


def _get_marker_cases(layout: MapLayout | None, cases: list[_Case], report_id: int) -> list[_Case]:
    for marker in layout.markers if layout else []:
        marker_cases = [cases[index] for index in sorted(marker.case_indices)]
        if any(case.report_id == report_id for case in marker_cases):
            return marker_cases
    return []


def _link_markers(
    request: AuthenticatedRequest, layout: MapLayout | None, cases: list[_Case], zoom_ids: list[int]
) -> list[tuple[object, str]]:
    """Return each marker with the URL of its report or, if it has several, of their list."""
    links: list[tuple[object, str]] = []
    for marker in layout.markers if layout else []:
        report_id = cases[marker.case_indices[0]].report_id
        query = request.GET.copy()
        query.setlist("at", list(map(str, [*zoom_ids, report_id])))
        for name in ("page", "unlocated"):
            query.pop(name, None)
        is_single = len(marker.case_indices) == 1
        url = reverse("report", args=[report_id]) if is_single else f"?{query.urlencode()}"
        links.append((marker, url))
    return links
