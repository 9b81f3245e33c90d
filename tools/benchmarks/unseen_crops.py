"""Score severity on crops left out of training, and calibrate the 90% interval on those errors.

WORK_DIRECTORY holds the runs `fold0` and `fold1` of ``python -m tools.tissue_network``. Each is
scored on the test photos of the crops that it was trained without.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from leafscout.severity.measurements.interval import (
    MARGINS_PATH,
    apply_arcsine_transform,
    compute_interval,
)
from leafscout.severity.network import inference
from leafscout.severity.options import SeverityOptions
from tools.benchmarks.classifiers import SCORERS, Result, measure_paths, sample_photos
from tools.benchmarks.common import print_table
from tools.datasets import catalog

MISS_RATE = 0.1
# The data set, its crop unless each file's name gives it, a part of the names, and the measures.
BENCHMARKS = (
    *((f"severity/{crop}", crop, "", ["CCC"]) for crop in ("rice", "soybean", "bean", "tobacco")),
    *((f"severity/{crop}", crop, "", ["CCC", "lesion IoU"]) for crop in ("coffee", "potato")),
    ("severity/field-blight", "potato", "", ["CCC", "lesion IoU"]),
    ("severity/field-rice", "rice", "", ["lesion IoU"]),
    ("lesions/plantseg", None, "", ["lesion IoU"]),
    *(
        (f"classes/{crop}-leaves/healthy", crop, "", ["under 1%"])
        for crop in (*catalog.HEALTHY_CROPS, "bean")
    ),
    ("healthy/plantvillage", None, "", ["under 1%"]),
    ("diseased", None, "powdery", ["over 2%"]),
)


def use_model(model_path):
    """Make this process measure with the network at `model_path`."""
    inference.MODEL_PATH = model_path


def measure_unseen_photos(executors, dataset, crop, name_part):
    """Return a sample of the set's paths, and their `Result` from the network of their fold."""
    paths_by_fold = ([], [])
    for path in sample_photos(dataset, name_part):
        paths_by_fold[catalog.get_crop_fold(crop or catalog.normalize_crop(path.name))].append(path)
    results = [
        measure_paths(executor, fold_paths, SeverityOptions())
        for executor, fold_paths in zip(executors, paths_by_fold, strict=True)
        if fold_paths
    ]
    return [*paths_by_fold[0], *paths_by_fold[1]], Result(*np.hstack(results))


def fit_margins(rated_sets):
    """Return the margins with the best interval score, scaled to miss `MISS_RATE` of the photos.

    Each of `rated_sets` has rows of measured severity, uncertainty and true severity.
    """
    transform = np.vectorize(apply_arcsine_transform)
    errors = [np.abs(transform(rows[:, 0]) - transform(rows[:, 2])) for rows in rated_sets]
    fixed, growing = np.meshgrid(np.linspace(0.002, 0.15, 75), np.linspace(0, 2, 81))
    scores = 0
    for rows, set_errors in zip(rated_sets, errors, strict=True):
        margins = fixed[..., None] + growing[..., None] * rows[:, 1]
        costs = MISS_RATE * margins + (set_errors - margins).clip(0)
        scores = scores + costs.mean(axis=2) / set_errors.mean()
    best = np.array([fixed.flat[scores.argmin()], growing.flat[scores.argmin()]])
    ratios = np.concatenate(errors) / (best[0] + best[1] * np.vstack(rated_sets)[:, 1])
    return (best * np.quantile(ratios, 1 - MISS_RATE)).round(3).tolist()


def score_intervals(rated_sets):
    """Yield each set's coverage and width, under margins that are fitted on the other sets."""
    for dataset, rows in rated_sets.items():
        margins = fit_margins([rated_sets[other] for other in rated_sets if other != dataset])
        low, high = np.array([compute_interval(*row[:2], margins) for row in rows]).T
        is_inside = (low <= rows[:, 2]) & (rows[:, 2] <= high)
        yield [dataset, len(rows), is_inside.mean(), np.median(high - low)]


def main():
    """Print the scores and the interval's coverage."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--write-margins", action="store_true", help="update the package's file")
    arguments = parser.parse_args()
    executors = [
        ProcessPoolExecutor(
            initializer=use_model,
            initargs=[arguments.work_directory / f"fold{fold}" / "tissue.onnx"],
        )
        for fold in (0, 1)
    ]
    table_rows = []
    rated_sets = {}
    with executors[0], executors[1]:
        for dataset, crop, name_part, measures in BENCHMARKS:
            paths, results = measure_unseen_photos(executors, dataset, crop, name_part)
            is_measured = ~np.isnan(results.severity)
            table_rows += [
                [dataset, len(paths), is_measured.sum(), name, SCORERS[name](paths, results)]
                for name in measures
            ]
            if "CCC" in measures:
                truth = [catalog.read_true_severity(path) for path in paths]
                rows = np.column_stack([results.severity, results.uncertainty, truth])
                rated_sets[dataset] = rows[is_measured]
    print_table(["set", "photos", "measured", "measure", "value"], table_rows)
    print_table(["set", "photos", "truth inside", "median width"], score_intervals(rated_sets))
    if arguments.write_margins:
        stored = {
            "fitted_on": {dataset: catalog.read_credit(dataset) for dataset in rated_sets},
            "margins": fit_margins(list(rated_sets.values())),
        }
        MARGINS_PATH.write_text(json.dumps(stored, indent=1) + "\n")


if __name__ == "__main__":
    main()
