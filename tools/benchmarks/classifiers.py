"""Compare the accuracy of the severity classifiers on the test split."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple, get_args

import numpy as np

from leafscout import read_photo
from leafscout.severity.evaluation.scores import compute_concordance
from leafscout.severity.measurements.measurement import compute_uncertainty
from leafscout.severity.measurements.photo import measure_photo
from leafscout.severity.network import organs
from leafscout.severity.options import Classifier, SeverityOptions
from leafscout.severity.tissue.classes import MASK_LESION, MASK_UNLABELED
from tools.benchmarks.common import print_table
from tools.datasets import catalog

MAX_PHOTO_COUNT = 30  # of a sampled set, evenly spaced in the order of their names


class Result(NamedTuple):
    """One photo's figures, which are NaN where they do not exist."""

    severity: float
    uncertainty: float
    lesion_iou: float


def sample_photos(dataset, name_part="", max_count=MAX_PHOTO_COUNT):
    """Return the test photos of `dataset` whose names contain `name_part`, up to `max_count`."""
    paths = [path for path in catalog.list_photos(dataset) if name_part in path.name]
    indices = np.unique(np.linspace(0, len(paths) - 1, max_count).round().astype(int))
    return [paths[index] for index in indices]


def measure_path(path, options):
    """Measure one photo, and compare it with its mask if it has one."""
    measurement = measure_photo(read_photo(path), options).measurement
    truth = catalog.read_true_mask(path)
    lesion_iou = np.nan
    if truth is not None and (truth == MASK_LESION).any():
        predicted = (measurement.mask == MASK_LESION) & (truth != MASK_UNLABELED)
        lesions = truth == MASK_LESION
        lesion_iou = (predicted & lesions).sum() / (predicted | lesions).sum()
    if not measurement.specimens:
        return Result(np.nan, np.nan, lesion_iou)
    uncertainty = compute_uncertainty(measurement.specimens)
    return Result(measurement.severity_percent, uncertainty, lesion_iou)


def score_concordance(paths, results):
    """Return the CCC of the photos that were measured."""
    is_measured = ~np.isnan(results.severity)
    truth = np.array([catalog.read_true_severity(path) for path in paths])
    return compute_concordance(results.severity[is_measured], truth[is_measured])


SCORERS = {
    "CCC": score_concordance,
    "lesion IoU": lambda paths, results: np.nanmean(results.lesion_iou),
    "under 1%": lambda paths, results: np.mean(results.severity < 1),
    "over 2%": lambda paths, results: np.mean(results.severity > 2),
    "not measured": lambda paths, results: np.isnan(results.severity).mean(),
}
# The data set, the part of the file name that selects its photos, and its measures.
BENCHMARKS = (
    *(
        (f"severity/{name}", "", ["CCC"])
        for name in ("bean", "rice", "soybean", "tobacco", "eaten")
    ),
    *(
        (f"severity/{name}", "", ["CCC", "lesion IoU"])
        for name in ("coffee", "potato", "field-blight")
    ),
    *(
        (f"severity/{name}", "", ["lesion IoU"])
        for name in ("field-mixed", "field-rice", "soybean-closeup")
    ),
    *(
        (f"lesions/{name}", "", ["lesion IoU"])
        for name in ("plantseg", "tomato", "wheat-mildew-rust")
    ),
    *(
        (f"classes/{crop}-leaves/healthy", "", ["under 1%"])
        for crop in (*catalog.HEALTHY_CROPS, "bean")
    ),
    *((f"healthy/{name}", "", ["under 1%"]) for name in ("plantvillage", "leafsnap-field")),
    ("diseased", "powdery", ["over 2%"]),
    ("classes/off-topic", "", ["not measured"]),
)


def measure_paths(executor, paths, options):
    """Return a `Result` whose fields are arrays, with a value for each of `paths`."""
    return Result(*np.array(list(executor.map(partial(measure_path, options=options), paths))).T)


def disable_self_training():
    """Make this process decide lesions by the network's logits alone."""
    organs.LESION_COLOR_WEIGHT = 0


def main():
    """Print each measure for each classifier."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classifiers", nargs="+", default=get_args(Classifier))
    parser.add_argument("--setting", default="auto")
    parser.add_argument("--without-self-training", action="store_true")
    arguments = parser.parse_args()
    initializer = disable_self_training if arguments.without_self_training else None
    rows = []
    with ProcessPoolExecutor(initializer=initializer) as executor:
        for dataset, name_part, measures in BENCHMARKS:
            is_whole = dataset.startswith("severity/")
            paths = catalog.list_photos(dataset) if is_whole else sample_photos(dataset, name_part)
            results = [
                measure_paths(
                    executor, paths, SeverityOptions(setting=arguments.setting, classifier=name)
                )
                for name in arguments.classifiers
            ]
            for measure in measures:
                scores = [float(SCORERS[measure](paths, result)) for result in results]
                rows.append([f"{dataset} {name_part}".strip(), len(paths), measure, *scores])
    print_table(["set", "photos", "measure", *arguments.classifiers], rows)


if __name__ == "__main__":
    main()
