"""Detection of simulated outbreaks among 500 plots, and false alarms in seasons with none.

Usage: python -m tools.benchmarks.outbreaks [FIRST_SEED [SEASONS]]

The threshold was chosen on seeds below 1000, and the default seeds start there.
"""

import sys
from dataclasses import dataclass

import numpy as np

from leafscout.service.domain.cluster_detection import WINDOW_DAYS, PlotLayout, find_clusters

PLOT_COUNT = 500
VILLAGE_COUNT = 25
DISTRICT_KILOMETERS = 20
VILLAGE_SPREAD_KILOMETERS = 0.6  # standard deviation
KILOMETERS_PER_DEGREE = 111.2
SEASON_DAYS = 182
ENDEMIC_PROBLEM_COUNT = 5  # the frequency of each is inversely proportional to its rank
NEW_PROBLEM = ENDEMIC_PROBLEM_COUNT
SEASONAL_AMPLITUDE = 0.5  # each problem's peak is three times its trough
FARMER_RATE_SHAPE = 2  # of the gamma distributions of how often farmers and villages report
VILLAGE_RATE_SHAPE = 8
SPREAD_METERS = 500  # the chance that a plot is the next falls by e over this distance
DAYS_BETWEEN_REPORTS = 2  # on average, in an outbreak
OUTBREAK_REPORT_COUNT = 10
TARGET_REPORT_COUNT = 5
OUTBREAKS_PER_SEASON = 4  # each is simulated on its own
BACKGROUND_REPORT_COUNTS = (125, 250, 500)


@dataclass(frozen=True)
class Season:
    """The plots, and the day, plot index and problem of each unrelated report, in time order."""

    layout: PlotLayout
    days: np.ndarray
    plots: np.ndarray
    problems: np.ndarray


def simulate_season(rng, report_count):
    """Return a season with no outbreak and about `report_count` reports."""
    villages = rng.integers(VILLAGE_COUNT, size=PLOT_COUNT)
    centers = rng.uniform(0, DISTRICT_KILOMETERS, (VILLAGE_COUNT, 2))
    positions = rng.normal(centers[villages], VILLAGE_SPREAD_KILOMETERS)
    layout = PlotLayout(positions / KILOMETERS_PER_DEGREE, np.arange(PLOT_COUNT), villages)
    plot_weights = rng.gamma(FARMER_RATE_SHAPE, size=PLOT_COUNT)
    plot_weights *= rng.gamma(VILLAGE_RATE_SHAPE, size=VILLAGE_COUNT)[villages]
    phases = np.arange(SEASON_DAYS)[:, None] / SEASON_DAYS + rng.random(ENDEMIC_PROBLEM_COUNT)
    rates = 1 + SEASONAL_AMPLITUDE * np.sin(2 * np.pi * phases)
    rates /= np.arange(1, ENDEMIC_PROBLEM_COUNT + 1)
    count = rng.poisson(report_count)
    cells = np.sort(rng.choice(rates.size, count, p=rates.ravel() / rates.sum()))
    days, problems = np.unravel_index(cells, rates.shape)
    plots = rng.choice(PLOT_COUNT, count, p=plot_weights / plot_weights.sum())
    return Season(layout, days.astype(float), plots, problems)


def count_false_alarms(season, **options):
    """Scan after each report. As in the service, a cluster in a recent alarm's area is not new."""
    alarm_count = 0
    last_alarm_days = np.full((ENDEMIC_PROBLEM_COUNT, PLOT_COUNT), -np.inf)
    for index, (day, problem) in enumerate(zip(season.days, season.problems, strict=True)):
        cases = np.flatnonzero(season.problems[: index + 1] == problem)
        plots = season.plots[cases]
        for cluster in find_clusters(season.layout, plots, day - season.days[cases], **options):
            cluster_plots = plots[cluster.case_indices]
            if day - last_alarm_days[problem, cluster_plots].max() > max(WINDOW_DAYS):
                alarm_count += 1
            last_alarm_days[problem, season.layout.find_nearby_plots(cluster_plots)] = day
    return alarm_count


def count_reports_until_raised(season, rng, problem, **options):
    """Add an outbreak of `problem`; return the number of its reports when it is raised, or inf."""
    distances = season.layout.compute_distances(rng.integers(PLOT_COUNT))
    weights = np.exp(-distances / SPREAD_METERS)
    plots = rng.choice(PLOT_COUNT, OUTBREAK_REPORT_COUNT, replace=False, p=weights / weights.sum())
    start_day = rng.uniform(0, SEASON_DAYS - OUTBREAK_REPORT_COUNT * DAYS_BETWEEN_REPORTS)
    days = start_day + np.cumsum(rng.exponential(DAYS_BETWEEN_REPORTS, OUTBREAK_REPORT_COUNT))
    for count, day in enumerate(days, 1):
        is_background = (season.problems == problem) & (season.days <= day)
        case_plots = np.concatenate([plots[:count], season.plots[is_background]])
        case_ages = day - np.concatenate([days[:count], season.days[is_background]])
        clusters = find_clusters(season.layout, case_plots, case_ages, **options)
        if any(np.count_nonzero(cluster.case_indices < count) > 1 for cluster in clusters):
            return count
    return np.inf


def main(first_seed=1000, season_count=100, **options):
    """Print a Markdown table with a row for each level of unrelated reports."""
    print(
        "| unrelated reports | false alarms a season | seasons with at most one "
        "| new problem: raised by report 5 | endemic problem: by report 5 | by report 10 |"
    )
    print("|---" * 6 + "|")
    for report_count in BACKGROUND_REPORT_COUNTS:
        alarm_counts = []
        new_delays = []
        endemic_delays = []
        for seed in range(first_seed, first_seed + season_count):
            rng = np.random.default_rng([seed, report_count])
            season = simulate_season(rng, report_count)
            alarm_counts.append(count_false_alarms(season, **options))
            for problem in rng.integers(ENDEMIC_PROBLEM_COUNT, size=OUTBREAKS_PER_SEASON):
                new_delays.append(count_reports_until_raised(season, rng, NEW_PROBLEM, **options))
                endemic_delays.append(count_reports_until_raised(season, rng, problem, **options))
        print(
            f"| {report_count} | {np.mean(alarm_counts):.2f} "
            f"| {np.mean(np.array(alarm_counts) <= 1):.0%} "
            f"| {np.mean(np.array(new_delays) <= TARGET_REPORT_COUNT):.0%} "
            f"| {np.mean(np.array(endemic_delays) <= TARGET_REPORT_COUNT):.0%} "
            f"| {np.mean(np.isfinite(endemic_delays)):.0%} |"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
