"""A space-time scan for clusters of one problem among plots of one crop. It uses no database.

Every circle around a recent case is tested against a Poisson count. Its expected value comes from
the higher of two rates: that of the plots outside it in the same days, which absorbs a seasonal
rise, and its own in the preceding weeks, which absorbs a village that always reports more.
"""

from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import pdtrc

from leafscout.arrays import BoolArray, IntArray
from leafscout.service.domain.geography import compute_distances

WINDOW_DAYS = (14, 28)
BASELINE_DAYS = 84  # before the longest window
MIN_CASE_COUNT = 3  # of different farmers
MAX_P_VALUE = 3e-5  # of one circle; `tools.benchmarks.outbreaks` measures the false alarms
_MAX_RADIUS_METERS = 10_000
_MAX_CIRCLE_PLOTS = 60  # unless more are at the same distance
_MAX_RANKED_PLOTS = 400
_NEARBY_METERS = 2_000
_VILLAGE_METERS = 1_000  # the distance between plots of one village, if either has no location
# The outside rate starts from one case among this many plots, so a new problem is not impossible.
_PRIOR_PLOT_COUNT = 100

type _Floats = NDArray[np.float64]


class _Neighborhood(NamedTuple):
    plot_indices: IntArray  # nearest first
    is_circle_end: BoolArray  # whether the plots up to this one form a circle to test


class PlotLayout:
    """The plots of one crop.

    Parameters
    ----------
    coordinates
        Latitude and longitude in degrees, with shape (plot count, 2); NaN if unknown.
    farmer_ids, village_ids
        Shape (plot count,). A negative village ID means that the village is unknown.
    """

    def __init__(self, coordinates: _Floats, farmer_ids: IntArray, village_ids: IntArray) -> None:
        self.coordinates = coordinates
        self.farmer_ids = farmer_ids
        self.village_ids = village_ids
        self._neighborhoods: dict[int, _Neighborhood] = {}

    def compute_distances(self, plot_index: int) -> _Floats:
        """Return the metres from one plot to every plot; infinite if they cannot be neighbours."""
        distances = compute_distances(self.coordinates[plot_index], self.coordinates)
        village_id = self.village_ids[plot_index]
        is_same_village = (self.village_ids == village_id) & (village_id >= 0)
        assumed_distances = np.where(is_same_village, _VILLAGE_METERS, np.inf)
        distances = np.where(np.isnan(distances), assumed_distances, distances)
        distances[plot_index] = 0
        return distances

    def find_nearby_plots(self, plot_indices: IntArray) -> IntArray:
        """Return the indices of the plots within 2 km of any of `plot_indices`, and of those."""
        distances = np.min([self.compute_distances(index) for index in plot_indices], axis=0)
        return np.flatnonzero(distances <= _NEARBY_METERS)

    def get_neighborhood(self, plot_index: int) -> _Neighborhood:
        """Return the nearest plots to one plot, and the circles that they form."""
        if plot_index not in self._neighborhoods:
            distances = self.compute_distances(plot_index)
            order = np.argsort(distances, kind="stable")
            distances = distances[order]
            max_radius = min(_MAX_RADIUS_METERS, distances[:_MAX_CIRCLE_PLOTS][-1])
            is_circle_end = (distances < np.append(distances[1:], np.inf)) & (
                distances <= max_radius
            )
            self._neighborhoods[plot_index] = _Neighborhood(
                order[:_MAX_RANKED_PLOTS], is_circle_end[:_MAX_RANKED_PLOTS]
            )
        return self._neighborhoods[plot_index]


@dataclass(frozen=True)
class Cluster:
    """Cases, by index, that are closer together in space and time than chance explains."""

    case_indices: IntArray
    p_value: float


def find_clusters(
    layout: PlotLayout,
    case_plots: IntArray,
    case_ages: _Floats,
    *,
    max_p_value: float = MAX_P_VALUE,
) -> list[Cluster]:
    """Return the clusters of cases that share no plot, the least probable first.

    `case_plots` holds each case's index in `layout`, and `case_ages` its age in days. Both have
    shape (case count,).
    """
    baseline_ages = case_ages - max(WINDOW_DAYS)
    is_baseline = (baseline_ages > 0) & (baseline_ages <= BASELINE_DAYS)
    baseline_counts = np.bincount(case_plots[is_baseline], minlength=len(layout.farmer_ids))
    candidates = []
    for window_days in WINDOW_DAYS:
        case_indices = _select_recent_cases(layout.farmer_ids[case_plots], case_ages, window_days)
        if len(case_indices) >= MIN_CASE_COUNT:
            baseline_rates = baseline_counts * (window_days / BASELINE_DAYS)
            candidates += _scan_circles(
                layout, case_plots, case_indices, baseline_rates, max_p_value
            )
    clusters = []
    used_plots: set[int] = set()
    for cluster in sorted(candidates, key=attrgetter("p_value")):
        plots = case_plots[cluster.case_indices].tolist()
        if used_plots.isdisjoint(plots):
            clusters.append(cluster)
            used_plots.update(plots)
    return clusters


def _select_recent_cases(farmer_ids: IntArray, ages: _Floats, window_days: int) -> IntArray:
    """Return the index of each farmer's newest case in the window."""
    recent_indices = np.flatnonzero(ages <= window_days)
    newest_first = recent_indices[np.argsort(ages[recent_indices], kind="stable")]
    return np.asarray(newest_first[np.unique(farmer_ids[newest_first], return_index=True)[1]])


def _scan_circles(
    layout: PlotLayout,
    case_plots: IntArray,
    case_indices: IntArray,
    baseline_rates: _Floats,
    max_p_value: float,
) -> list[Cluster]:
    """Return the least probable circle around each of `case_indices`, if it is significant."""
    plot_count = len(layout.farmer_ids)
    case_by_plot = np.full(plot_count, -1)
    case_by_plot[case_plots[case_indices]] = case_indices
    neighborhoods = [layout.get_neighborhood(plot) for plot in case_plots[case_indices].tolist()]
    is_circle_end = np.array([neighborhood.is_circle_end for neighborhood in neighborhoods])
    rank_count = np.flatnonzero(is_circle_end.any(axis=0)).max(initial=0) + 1
    neighbors = np.array([neighborhood.plot_indices[:rank_count] for neighborhood in neighborhoods])
    neighbor_cases = case_by_plot[neighbors]
    case_counts = np.cumsum(neighbor_cases >= 0, axis=1)
    circle_sizes = np.arange(1, rank_count + 1)
    outside_counts = len(case_indices) - case_counts
    outside_rates = (outside_counts + 1) / (plot_count - circle_sizes + _PRIOR_PLOT_COUNT)
    baseline_counts = np.cumsum(baseline_rates[neighbors], axis=1)
    expected_counts = np.maximum(outside_rates * circle_sizes, baseline_counts)
    is_tested = is_circle_end[:, :rank_count] & (case_counts >= MIN_CASE_COUNT)
    p_values = np.ones(neighbors.shape)
    # The case at the centre is given, so this is the probability of at least the others.
    p_values[is_tested] = pdtrc(case_counts[is_tested] - 2, expected_counts[is_tested])
    clusters = []
    for row in np.flatnonzero(p_values.min(axis=1) <= max_p_value):
        rank = p_values[row].argmin()
        circle_cases = neighbor_cases[row, : rank + 1]
        clusters.append(Cluster(circle_cases[circle_cases >= 0], float(p_values[row, rank])))
    return clusters
