"""Benchmark `trial`: interval coverage, false positive rate, and the CPU time of large trials."""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from leafscout import analyse_trial
from leafscout.trial.layout import Layout
from leafscout.trial.means import compare_treatments
from tools.benchmarks.common import print_table

TRUE_MEANS = {"Untreated": 40, "A": 28, "B": 16, "C": 10, "D": 5, "E": 2}
NULL_MEANS = dict.fromkeys(TRUE_MEANS, 20)
BLOCK_EFFECTS = {"1": -1, "2": -0.3, "3": 0.3, "4": 1}
Z_SCORES = {"severity_percent": 0, "severity_low": -1.645, "severity_high": 1.645}
SIMULATION_COUNT = 400
TREATMENT_COUNTS = (6, 25, 250)
DATE_COUNT = 5
PHOTOS_PER_PLOT = 10


@dataclass(frozen=True)
class Scenario:
    """The error structure of a simulated trial."""

    is_heteroscedastic: bool = False
    missing_plot_count: int = 0
    shared_error: float = 0  # standard deviation of a bias on all plots, on the arcsine scale


SCENARIOS = {
    "equal variances": Scenario(),
    "variance grows with disease": Scenario(is_heteroscedastic=True),
    "and two plots lost": Scenario(is_heteroscedastic=True, missing_plot_count=2),
    "and an error shared by all photos": Scenario(
        is_heteroscedastic=True, missing_plot_count=2, shared_error=0.04
    ),
}


def simulate_plots(true_means, scenario, rng):
    """Return a table of plots in randomised complete blocks, with severity and its interval."""
    plots = pd.DataFrame(
        [(treatment, block) for block in BLOCK_EFFECTS for treatment in true_means],
        columns=["treatment", "block"],
    )
    means = plots["treatment"].map(true_means)
    noise = rng.normal(size=len(plots)) * (0.2 * means if scenario.is_heteroscedastic else 0.5)
    percents = (means + plots["block"].map(BLOCK_EFFECTS) + noise).clip(0, 100)
    angles = np.arcsin((percents / 100) ** 0.5) + rng.normal() * scenario.shared_error
    for column, z_score in Z_SCORES.items():
        plots[column] = 100 * np.sin((angles + z_score * scenario.shared_error).clip(0)) ** 2
    return plots.drop(rng.choice(len(plots), scenario.missing_plot_count, replace=False))


def estimate_means(plots):
    """Return the table of treatment means for `plots`."""
    treatments = list(TRUE_MEANS)
    layout = Layout(pd.DataFrame({"treatment": treatments}, treatments))
    checks = dict.fromkeys(treatments, "Untreated")
    return compare_treatments(
        plots, "severity", max_value=100, layout=layout, checks=checks, transform="none"
    ).means


def measure_coverage(scenario):
    """Return the coverage of means, the check's mean and control, and the false positive rate."""
    rng = np.random.default_rng(0)
    true_means = pd.Series(TRUE_MEANS)
    true_control = 100 * (1 - true_means / true_means["Untreated"]).drop("Untreated")
    outcomes = []
    for _ in range(SIMULATION_COUNT):
        means = estimate_means(simulate_plots(TRUE_MEANS, scenario, rng)).loc[true_means.index]
        is_mean_covered = true_means.between(means["low"], means["high"])
        treated_means = means.loc[true_control.index]
        is_control_covered = true_control.between(
            treated_means["control_low"].fillna(-np.inf), treated_means["control_high"].fillna(100)
        )
        null_groups = estimate_means(simulate_plots(NULL_MEANS, scenario, rng))["group"]
        outcomes.append(
            [
                is_mean_covered.mean(),
                is_mean_covered["Untreated"],
                is_control_covered.mean(),
                (null_groups != "a").any(),
            ]
        )
    return np.mean(outcomes, axis=0).tolist()


def write_trial(directory, treatment_count):
    """Write severity.csv and design.csv, and return their row counts."""
    rng = np.random.default_rng(0)
    photo_rows = []
    design_rows = []
    for plot in range(len(BLOCK_EFFECTS) * treatment_count):
        block, treatment = divmod(plot, treatment_count)
        for date in pd.date_range("2024-06-03", periods=DATE_COUNT, freq="7D"):
            prefix = f"{date:%m%d}_plot{plot}_"
            design_rows.append((f"*{prefix}*", plot, treatment or "Untreated", block, date))
            percents = rng.uniform(0, 40 + 40 / (1 + treatment), PHOTOS_PER_PLOT)
            for index, percent in enumerate(percents):
                photo_rows.append(
                    (f"field/{prefix}{index}.jpg", percent, 0.8 * percent, 1.2 * percent)
                )
    photos = pd.DataFrame(photo_rows, columns=["file", *Z_SCORES])
    photos.to_csv(directory / "severity.csv", index=False)
    design = pd.DataFrame(design_rows, columns=["pattern", "plot", "treatment", "block", "date"])
    design.to_csv(directory / "design.csv", index=False)
    return len(photos), len(design)


def measure_cpu_time(treatment_count):
    """Return the treatment, photo and pattern counts of a trial, and its CPU seconds."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        photo_count, pattern_count = write_trial(directory, treatment_count)
        start_time = time.process_time()
        analyse_trial(directory, directory / "design.csv", directory / "out")
        return [treatment_count, photo_count, pattern_count, time.process_time() - start_time]


def main():
    """Print the coverage table and the timing table."""
    header = ["simulated trials", "mean inside", "check's mean inside", "control inside"]
    rows = [[name, *measure_coverage(scenario)] for name, scenario in SCENARIOS.items()]
    print_table([*header, "false difference"], rows)
    measure_cpu_time(2)  # a warm-up, so that imports are not timed
    timings = [measure_cpu_time(treatment_count) for treatment_count in TREATMENT_COUNTS]
    rows = [[*timing, timing[-1] / timings[0][-1]] for timing in timings]
    print_table(["treatments", "photos", "patterns", "CPU seconds", "ratio to the first"], rows)


if __name__ == "__main__":
    main()
