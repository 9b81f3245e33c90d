"""Cases by crop, problem and week, and their exports."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, TypedDict

from django.db.models import Count, QuerySet
from django.utils import timezone

from leafscout.service.access import get_visible_records
from leafscout.service.domain.triage import get_week_start
from leafscout.service.models import Report, User
from leafscout.service.runtime.storage import create_temporary_path

_COLUMN_LOOKUPS = {
    "report": "pk", "time": "taken", "week": "week", "farmer": "farmer__name",
    "village": "farmer__village", "plot": "plot__name", "crop": "crop", "stage": "stage",
    "category": "category", "problem": "problem", "confirmed": "confirmed",
    "confidence": "confidence", "severity_percent": "severity", "state": "state",
    "latitude": "latitude", "longitude": "longitude", "farm": "plot__farm__name",
}  # fmt: skip
_EXPORTED_DECIMALS = 2


class Feature(TypedDict):
    """A GeoJSON feature. `properties` has the columns of the CSV export, except coordinates."""

    type: Literal["Feature"]
    geometry: dict[str, object] | None
    properties: dict[str, object]


class FeatureCollection(TypedDict):
    """A GeoJSON document (RFC 7946)."""

    type: Literal["FeatureCollection"]
    features: list[Feature]


@dataclass(frozen=True)
class ProblemSummary:
    """The cases of one problem on one crop."""

    crop: str
    problem: str
    weekly_counts: list[int]
    confirmed_count: int

    @property
    def total_count(self) -> int:
        """The number of cases in all weeks."""
        return sum(self.weekly_counts)


def list_week_starts(week_count: int, end_date: date | None = None) -> list[date]:
    """Return the Mondays of the `week_count` weeks up to `end_date` (today), oldest first."""
    last_start = get_week_start(end_date or timezone.localdate())
    return [last_start - timedelta(weeks=offset) for offset in reversed(range(week_count))]


def get_cases(user: User, weeks: list[date]) -> QuerySet[Report]:
    """Return the reports in `weeks` that show a problem or still await a diagnosis."""
    return get_visible_records(user, Report).filter(week__range=(weeks[0], weeks[-1]))


def summarize_problems(user: User, weeks: list[date]) -> list[ProblemSummary]:
    """Return the counts of each problem that `user` may see in `weeks`, largest first."""
    weekly_counts: dict[tuple[str, str], Counter[date | None]] = defaultdict(Counter)
    confirmed_counts: Counter[tuple[str, str]] = Counter()
    groups = get_cases(user, weeks).values_list("week", "crop", "problem", "confirmed")
    for week, crop, problem, is_confirmed, count in groups.annotate(count=Count("*")):
        weekly_counts[crop, problem][week] += count
        if is_confirmed:
            confirmed_counts[crop, problem] += count
    summaries = [
        ProblemSummary(
            crop, problem, [counts[week] for week in weeks], confirmed_counts[crop, problem]
        )
        for (crop, problem), counts in weekly_counts.items()
    ]
    return sorted(
        summaries, key=lambda summary: (-summary.total_count, summary.crop, summary.problem)
    )


def export_csv(cases: QuerySet[Report]) -> bytes:
    """Return a CSV file with one row for each case."""
    import pandas as pd

    from leafscout.io.tables.writing import write_table

    with create_temporary_path("cases.csv") as path:
        write_table(pd.DataFrame(_iterate_case_records(cases), columns=list(_COLUMN_LOOKUPS)), path)
        return path.read_bytes()


def export_geojson(cases: QuerySet[Report]) -> FeatureCollection:
    """Return a point feature for each case. A case without coordinates has a null geometry."""
    features: list[Feature] = []
    for record in _iterate_case_records(cases):
        coordinates = [record.pop("longitude"), record.pop("latitude")]
        point: dict[str, object] = {"type": "Point", "coordinates": coordinates}
        geometry = None if None in coordinates else point
        features.append({"type": "Feature", "geometry": geometry, "properties": record})
    return {"type": "FeatureCollection", "features": features}


def _iterate_case_records(cases: QuerySet[Report]) -> Iterator[dict[str, object]]:
    """Yield each case's exported columns. Coordinates default to those of the plot."""
    rows = cases.order_by("taken", "pk").values_list(
        *_COLUMN_LOOKUPS.values(), "plot__latitude", "plot__longitude"
    )
    for *cells, plot_latitude, plot_longitude in rows.iterator():
        record = dict(zip(_COLUMN_LOOKUPS, cells, strict=True))
        if record["latitude"] is None:
            record |= {"latitude": plot_latitude, "longitude": plot_longitude}
        for column in ("confidence", "severity_percent"):
            if record[column]:
                record[column] = round(record[column], _EXPORTED_DECIMALS)
        record["time"] = timezone.localtime(record["time"]).isoformat(timespec="seconds")
        yield record
