"""Benchmark profiles taught from ratings, marks, masks and palettes, on the test split.

Each draw teaches from a few photos of a set, and scores the others. The network runs once on each
photo, and a profile repeats only the classification.
"""

import argparse
import math
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from leafscout.io.photos.decoding import read_photo
from leafscout.severity.evaluation.scores import compute_concordance
from leafscout.severity.measurements.measurement import compute_percentages
from leafscout.severity.measurements.network_pipeline import NetworkAnalysis
from leafscout.severity.network import inference
from leafscout.severity.options import SeverityOptions
from leafscout.severity.profiles.fitting import extract_sample, fit_profile
from leafscout.severity.profiles.palettes import PaletteClassifier
from leafscout.severity.tissue.classes import MASK_HEALTHY, MASK_LESION, MASK_UNLABELED
from tools.benchmarks.classifiers import sample_photos
from tools.benchmarks.common import print_table
from tools.datasets import catalog

PALETTE_DATASETS = ("bean", "rice", "soybean", "tobacco")
MASK_DATASETS = ("coffee", "potato", "field-blight")
CROPS_BY_DATASET = {"field-blight": "potato"}
DRAW_COUNT = 20
MASK_DRAW_COUNT = 5
RATINGS_PER_DRAW = 5
MASKS_PER_DRAW = 5
MARKS_PER_DRAW = 10
MARKED_PHOTO_COUNT = 3
PALETTE_PHOTO_COUNT = 10
MARK_RADIUS = 0.025  # of the side of a square with the leaves' area


class BenchmarkPhoto:
    """A photo with its ground truth, and the network's passes over it."""

    def __init__(self, path):
        self.photo = read_photo(path)
        self.true_mask = catalog.read_true_mask(path)
        self.rating = catalog.read_true_severity(path)
        self.analysis = NetworkAnalysis(self.photo.rgb, SeverityOptions(), keep_views=True)
        self.untaught = self.analysis.measure_organs()

    def measure_percentages(self, profile=None):
        """Return the photo's `Percentages` under `profile`."""
        measurement = self.analysis.measure_organs(profile) if profile else self.untaught
        return compute_percentages(measurement.specimens)


@cache
def load_photos(name, split="test"):
    """Return the photos of the data set `name` that the network measures."""
    dataset = f"severity/{name}/images"
    if split == "test":
        paths = sample_photos(dataset)
    else:
        paths = catalog.list_photos(dataset, split=split)[:PALETTE_PHOTO_COUNT]
    return [photo for photo in map(BenchmarkPhoto, paths) if photo.untaught.specimens]


def score_profile(profile, photos):
    """Return the CCC, the mean error, and the interval's coverage and mean width."""
    percentages = [photo.measure_percentages(profile) for photo in photos]
    measured = np.array([item.severity for item in percentages])
    low, high = np.transpose([item.interval for item in percentages])
    ratings = np.array([photo.rating for photo in photos])
    return (
        compute_concordance(measured, ratings),
        abs(measured - ratings).mean(),
        ((low <= ratings) & (ratings <= high)).mean(),
        (high - low).mean(),
    )


def run_draws(name, draw_samples, draw_count):
    """Return `score_profile` of each draw, as two arrays of (4, draws): untaught, then taught.

    `draw_samples` takes the shuffled photos and a generator, and returns samples by photo.
    """
    scores = []
    for seed in range(draw_count):
        rng = np.random.default_rng(seed)
        photos = rng.permutation(load_photos(name))
        samples = draw_samples(photos, rng)
        profile = fit_profile(list(samples.values()))
        held_out = [photo for photo in photos if photo not in samples]
        scores.append([score_profile(None, held_out), score_profile(profile, held_out)])
    return np.transpose(scores, (1, 2, 0))


def draw_ratings(photos, _rng):
    """Rate the first photos."""
    rated_photos = photos[:RATINGS_PER_DRAW]
    return {photo: extract_sample(photo.analysis, rating=photo.rating) for photo in rated_photos}


def draw_masks(photos, _rng):
    """Give the full masks of the first diseased photos."""
    masked_photos = [photo for photo in photos if photo.rating][:MASKS_PER_DRAW]
    return {photo: extract_sample(photo.analysis, photo.true_mask) for photo in masked_photos}


def draw_marks(photos, rng, *, at_errors):
    """Click with a round brush on the first diseased photos, and keep each mark within its class.

    The clicks alternate between healthy tissue and lesions, or are all on misclassified pixels.
    """
    marked_photos = [photo for photo in photos if photo.rating][:MARKED_PHOTO_COUNT]
    marks = {photo: np.full_like(photo.true_mask, MASK_UNLABELED) for photo in marked_photos}
    for index in range(MARKS_PER_DRAW):
        photo = marked_photos[index % len(marked_photos)]
        truth = photo.true_mask
        measured = photo.untaught.mask
        tissue_values = (MASK_HEALTHY, MASK_LESION)
        tissue = np.isin(truth, tissue_values) & np.isin(measured, tissue_values)
        targets = truth != measured if at_errors else truth == tissue_values[index % 2]
        candidates = np.argwhere(tissue & targets)
        y, x = rng.choice(candidates if len(candidates) else np.argwhere(tissue)).tolist()
        radius = round(MARK_RADIUS * math.sqrt(tissue.sum()))
        brush = cv2.circle(np.zeros_like(truth), (x, y), radius, 1, cv2.FILLED)
        marks[photo][(brush > 0) & (truth == truth[y, x])] = truth[y, x]
    return {photo: extract_sample(photo.analysis, mask) for photo, mask in marks.items()}


def benchmark_ratings(names):
    """Print the mean scores of profiles taught from five ratings."""
    rows = []
    for name in names:
        untaught, taught = run_draws(name, draw_ratings, DRAW_COUNT)
        means = np.column_stack([untaught.mean(axis=1), taught.mean(axis=1)])
        rows.append([name, *means[0], (taught[0] - untaught[0]).min(), *means[2], *means[3]])
    header = ["five ratings", "CCC untaught", "CCC taught", "worst change"]
    print_table(
        [*header, "inside untaught", "inside taught", "width untaught", "width taught"], rows
    )


def benchmark_marks(names):
    """Print the error of profiles taught from marks or masks, relative to the untaught error."""
    users = {
        "ten marks, at random": (partial(draw_marks, at_errors=False), DRAW_COUNT),
        "ten marks, at errors": (partial(draw_marks, at_errors=True), DRAW_COUNT),
        "five masks": (draw_masks, MASK_DRAW_COUNT),
    }
    rows = []
    for user, (draw_samples, draw_count) in users.items():
        for name in filter(MASK_DATASETS.__contains__, names):
            untaught, taught = run_draws(name, draw_samples, draw_count)
            ratios = taught[1] / untaught[1]
            cccs = (untaught[0].mean(), taught[0].mean())
            rows.append([user, name, draw_count, ratios.mean(), ratios.max(), *cccs])
    header = ["taught from", "set", "draws", "error ratio: mean", "worst"]
    print_table([*header, "CCC untaught", "CCC taught"], rows)


def benchmark_palettes(names):
    """Print the CCC of profiles taught from pliman's palettes, applied to training photos."""
    rows = []
    for name in filter(PALETTE_DATASETS.__contains__, names):
        classifier = PaletteClassifier(catalog.DATA_DIRECTORY / "severity" / name / "palettes")
        samples = [
            extract_sample(photo.analysis, classifier.predict_marks(photo.photo, photo.untaught))
            for photo in load_photos(name, "train")
        ]
        profiles = (None, fit_profile(samples))
        rows.append([name, *(score_profile(item, load_photos(name))[0] for item in profiles)])
    print_table(["palettes", "CCC untaught", "CCC taught"], rows)


BENCHMARKS = {
    "ratings": benchmark_ratings,
    "marks": benchmark_marks,
    "palettes": benchmark_palettes,
}


def main():
    """Print the tables that the arguments select."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=BENCHMARKS, help="by default, all")
    parser.add_argument("--sets", nargs="+", default=(*PALETTE_DATASETS, *MASK_DATASETS))
    parser.add_argument("--model", type=Path, default=inference.MODEL_PATH, help="an ONNX file")
    parser.add_argument(
        "--without-fold",
        type=int,
        choices=range(len(catalog.NAMED_FOLDS)),
        help="score only the crops of this fold, which the model was trained without",
    )
    arguments = parser.parse_args()
    inference.MODEL_PATH = arguments.model
    names = [
        name
        for name in arguments.sets
        if arguments.without_fold in (None, catalog.get_crop_fold(CROPS_BY_DATASET.get(name, name)))
    ]
    for table in arguments.tables or BENCHMARKS:
        BENCHMARKS[table](names)


if __name__ == "__main__":
    main()
