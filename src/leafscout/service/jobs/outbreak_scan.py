"""The scan of recent cases for outbreaks, which are put to the experts of the plots nearby."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np
from django.db import transaction
from django.db.models import Count, F, Q
from django.utils import timezone

from leafscout.service.domain.cluster_detection import (
    BASELINE_DAYS,
    MIN_CASE_COUNT,
    WINDOW_DAYS,
    PlotLayout,
    find_clusters,
)
from leafscout.service.domain.notifications import notify_experts
from leafscout.service.domain.triage import get_week_start
from leafscout.service.models import Outbreak, OutbreakPlot, Plot, Report, Sorting
from leafscout.service.models.fields import normalize_term

_DAY = timedelta(days=1)


class _Case(NamedTuple):
    report_id: int
    plot_id: int
    age_days: float
    coordinates: tuple[float, float] | None


def run_job() -> None:
    """Raise or extend an outbreak for each cluster, and withdraw those whose cases are gone."""
    for crop, cases_by_problem in _load_cases().items():
        plots = list(
            Plot.objects.filter(crop=crop, farm__farmer__is_active=True).select_related(
                "farm__farmer"
            )
        )
        indices = {plot.pk: index for index, plot in enumerate(plots)}
        layout = _create_layout(
            plots, [case for cases in cases_by_problem.values() for case in cases]
        )
        for problem, all_cases in cases_by_problem.items():
            cases = [case for case in all_cases if case.plot_id in indices]
            case_plots = np.array([indices[case.plot_id] for case in cases], int)
            case_ages = np.array([case.age_days for case in cases], float)
            for cluster in find_clusters(layout, case_plots, case_ages):
                nearby_indices = layout.find_nearby_plots(case_plots[cluster.case_indices])
                cluster_cases = [cases[index] for index in cluster.case_indices]
                _record_cluster(
                    crop, problem, cluster_cases, [plots[index] for index in nearby_indices]
                )
    _withdraw_unsupported_outbreaks()


def _load_cases() -> dict[str, dict[str, list[_Case]]]:
    """Return the diagnosed cases of the scanned period, by crop and problem, oldest first."""
    now = timezone.now()
    first_week = get_week_start(timezone.localdate() - timedelta(max(WINDOW_DAYS) + BASELINE_DAYS))
    reports = Report.objects.filter(week__gte=first_week).exclude(problem="").order_by("taken")
    cases: dict[str, dict[str, list[_Case]]] = defaultdict(lambda: defaultdict(list))
    for report in reports.only("plot", "crop", "problem", "taken", "latitude", "longitude"):
        case = _Case(
            report.pk, report.plot_id or 0, (now - report.taken) / _DAY, report.coordinates
        )
        cases[report.crop][report.problem].append(case)
    return cases


def _create_layout(plots: Sequence[Plot], cases: Sequence[_Case]) -> PlotLayout:
    """Locate each plot by its own coordinates, or else by those of one of its `cases`."""
    reported = {case.plot_id: case.coordinates for case in cases if case.coordinates}
    coordinates = [plot.coordinates or reported.get(plot.pk, (np.nan, np.nan)) for plot in plots]
    villages = [normalize_term(plot.farm.farmer.village) for plot in plots]
    village_ids = {name: index for index, name in enumerate(sorted(set(villages))) if name}
    return PlotLayout(
        np.array(coordinates, float).reshape(-1, 2),
        np.array([plot.farm.farmer_id for plot in plots], int),
        np.array([village_ids.get(name, -1) for name in villages], int),
    )


@transaction.atomic
def _record_cluster(crop: str, problem: str, cases: Sequence[_Case], plots: Sequence[Plot]) -> None:
    """Add `cases` and the nearby `plots` to the active outbreak in their area, or to a new one."""
    Sorting.objects.select_for_update().only("pk").get_or_create(pk=1)  # excludes other scans
    report_ids = {case.plot_id: case.report_id for case in cases}
    active_outbreaks = Outbreak.objects.filter(
        crop=crop,
        problem=problem,
        members__report__taken__gte=timezone.now() - timedelta(max(WINDOW_DAYS)),
    )
    outbreak = active_outbreaks.filter(members__plot__in=report_ids).order_by("pk").first()
    outbreak = outbreak or Outbreak.objects.create(crop=crop, problem=problem)
    members = [OutbreakPlot(outbreak=outbreak, plot=plot) for plot in plots]
    OutbreakPlot.objects.bulk_create(members, ignore_conflicts=True)
    for plot_id, report_id in report_ids.items():
        outbreak.members.filter(plot=plot_id).update(report=report_id)
    notify_experts({plot.farm.farmer_id for plot in plots}, outbreak=outbreak)


def _withdraw_unsupported_outbreaks() -> None:
    """Drop cases that were diagnosed otherwise, and unadvised outbreaks with too few left."""
    is_valid = Q(report__problem=F("outbreak__problem"), report__week__isnull=False)
    OutbreakPlot.objects.exclude(report=None).exclude(is_valid).update(report=None)
    outbreaks = Outbreak.objects.exclude(members__is_advised=True)
    outbreaks.annotate(case_count=Count("members__report")).filter(
        case_count__lt=MIN_CASE_COUNT
    ).delete()
