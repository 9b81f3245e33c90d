"""The geometry of a map of plots and cases, which ``parts/map.html`` draws with no map tiles."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import NamedTuple

from leafscout.service.domain.geography import EARTH_RADIUS_METERS

WIDTH = 720  # this and the lengths below are in SVG user units
HEIGHT = 520
COLOR_COUNT = 6  # problems after the most common ones share the colour 0
_MARGIN = 44
_MARKER_SPACING = 46  # cases nearer than this to a marker join it
_MIN_MARKER_RADIUS = 11
_MAX_MARKER_RADIUS = 19
_LABEL_OFFSETS = (16, -16, 32, -32)  # from a village's centre down to its name, by preference
_LABEL_CHARACTER_WIDTH = 8
_LABEL_HEIGHT = 18
_MAX_SCALE_LENGTH = 140
_MIN_SPAN_METERS = 1_000
_METERS_PER_DEGREE = math.radians(EARTH_RADIUS_METERS)


class MapPoint(NamedTuple):
    """A location in degrees. `label` is a case's problem, or a plot's village."""

    latitude: float
    longitude: float
    label: str


class Segment(NamedTuple):
    """One problem's arc of a marker's ring, in percent of the ring."""

    color: int
    start: float
    length: float


@dataclass(frozen=True)
class Marker:
    """The cases, by index, that are drawn as one count."""

    x: int
    y: int
    radius: int
    case_indices: list[int]
    problem_counts: list[tuple[str, int]]
    segments: list[Segment]


@dataclass(frozen=True)
class MapLayout:
    """Everything that is drawn. `legend` lists each problem's colour and number of cases."""

    plots: list[tuple[int, int]]
    villages: list[tuple[int, int, str]]
    markers: list[Marker]
    legend: list[tuple[str, int, int]]
    scale_length: int
    scale_text: str


class _Box(NamedTuple):
    x: int  # of its centre
    y: int
    width: int
    height: int

    def intersects(self, other: _Box) -> bool:
        return (
            2 * abs(self.x - other.x) < self.width + other.width
            and 2 * abs(self.y - other.y) < self.height + other.height
        )


class _Projection:
    """An equirectangular projection that fits `points`, also across the 180th meridian."""

    def __init__(self, points: Sequence[MapPoint]) -> None:
        self._origin_longitude = points[0].longitude
        self._longitude_factor = math.cos(math.radians(median(point.latitude for point in points)))
        eastings, northings = zip(*map(self._convert_to_meters, points), strict=True)
        self._center_easting = (min(eastings) + max(eastings)) / 2
        self._center_northing = (min(northings) + max(northings)) / 2
        self.meters_per_unit = max(
            (max(eastings) - min(eastings)) / (WIDTH - 2 * _MARGIN),
            max(max(northings) - min(northings), _MIN_SPAN_METERS) / (HEIGHT - 2 * _MARGIN),
        )

    def project_point(self, point: MapPoint) -> tuple[int, int]:
        easting, northing = self._convert_to_meters(point)
        x = WIDTH / 2 + (easting - self._center_easting) / self.meters_per_unit
        y = HEIGHT / 2 - (northing - self._center_northing) / self.meters_per_unit
        return round(x), round(y)

    def _convert_to_meters(self, point: MapPoint) -> tuple[float, float]:
        degrees_east = (point.longitude - self._origin_longitude + 180) % 360 - 180
        easting = degrees_east * self._longitude_factor * _METERS_PER_DEGREE
        return easting, point.latitude * _METERS_PER_DEGREE


def compute_map_layout(
    cases: Sequence[MapPoint],
    plots: Sequence[MapPoint],
    extent: Sequence[MapPoint],
    ranked_problems: Sequence[str],
) -> MapLayout | None:
    """Lay out `cases` and `plots` on a map that fits `extent`; None if that is empty.

    The first of `ranked_problems` get their own colours, so that maps of other weeks match.
    """
    if not extent:
        return None
    projection = _Projection(extent)
    colors = {problem: index for index, problem in enumerate(ranked_problems[:COLOR_COUNT], 1)}
    positions_by_village = defaultdict(list)
    for plot in plots:
        x, y = projection.project_point(plot)
        if 0 <= x <= WIDTH and 0 <= y <= HEIGHT:
            positions_by_village[plot.label].append((x, y))
    scale_meters = _round_distance(_MAX_SCALE_LENGTH * projection.meters_per_unit)
    problem_counts = Counter(case.label for case in cases).most_common()
    markers = _create_markers(cases, projection, colors)
    return MapLayout(
        plots=sorted({position for group in positions_by_village.values() for position in group}),
        villages=_position_villages(positions_by_village, markers),
        markers=markers,
        legend=[(problem, colors.get(problem, 0), count) for problem, count in problem_counts],
        scale_length=round(scale_meters / projection.meters_per_unit),
        scale_text=f"{scale_meters // 1000} km" if scale_meters >= 1000 else f"{scale_meters} m",
    )


def _round_distance(meters: float) -> int:
    """Return the largest of 1, 2 or 5 times a power of ten that is at most `meters`."""
    magnitude: int = 10 ** math.floor(math.log10(meters))
    return max(step * magnitude for step in (1, 2, 5) if step * magnitude <= meters)


def _position_villages(
    positions_by_village: dict[str, list[tuple[int, int]]], markers: Sequence[Marker]
) -> list[tuple[int, int, str]]:
    """Return a label near each village, largest first, unless it would overlap another shape."""
    boxes = [_Box(marker.x, marker.y, 2 * marker.radius, 2 * marker.radius) for marker in markers]
    labels = []
    for name, positions in sorted(positions_by_village.items(), key=lambda item: -len(item[1])):
        x = round(median(x for x, _y in positions))
        y = round(median(y for _x, y in positions))
        for offset in _LABEL_OFFSETS if name else ():
            box = _Box(x, y + offset, _LABEL_CHARACTER_WIDTH * len(name), _LABEL_HEIGHT)
            if not any(map(box.intersects, boxes)):
                boxes.append(box)
                labels.append((box.x, box.y, name))
                break
    return labels


def _create_markers(
    cases: Sequence[MapPoint], projection: _Projection, colors: dict[str, int]
) -> list[Marker]:
    """Group the cases around the fullest cells of a grid, so that no markers overlap."""
    positions = list(map(projection.project_point, cases))
    indices_by_cell = defaultdict(list)
    for index, (x, y) in enumerate(positions):
        indices_by_cell[2 * x // _MARKER_SPACING, 2 * y // _MARKER_SPACING].append(index)
    indices_by_center: dict[tuple[int, int], list[int]] = {}
    for indices in sorted(indices_by_cell.values(), key=len, reverse=True):
        x = round(fmean(positions[index][0] for index in indices))
        y = round(fmean(positions[index][1] for index in indices))
        distances = {center: math.dist(center, (x, y)) for center in indices_by_center}
        nearest = min(distances, key=distances.__getitem__, default=None)
        center = nearest if nearest and distances[nearest] < _MARKER_SPACING else (x, y)
        indices_by_center.setdefault(center, []).extend(indices)
    markers = []
    for (x, y), indices in indices_by_center.items():
        problem_counts = Counter(cases[index].label for index in indices).most_common()
        segments = []
        start = 0.0
        for problem, count in problem_counts:
            segments.append(Segment(colors.get(problem, 0), start, 100 * count / len(indices)))
            start += segments[-1].length
        radius = min(_MAX_MARKER_RADIUS, _MIN_MARKER_RADIUS + round(2 * math.log2(len(indices))))
        markers.append(Marker(x, y, radius, indices, problem_counts, segments))
    return markers
