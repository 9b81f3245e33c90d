"""Benchmark the tagger's accuracy, calibration and refusals on photos left out of training."""

import argparse
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedGroupKFold

from leafscout import Tagger
from leafscout.backbones.weights import find_backbone
from leafscout.embeddings.extraction import FeatureExtractor
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.photos.discovery import find_photos
from leafscout.tagging.cross_validation import fit_and_cross_validate
from leafscout.tagging.metrics import compute_calibration_error
from leafscout.tagging.tagger_file import save_tagger
from tools.benchmarks.class_datasets import (
    BACKBONE,
    CLASSES_DIRECTORY,
    CROP_DATASETS,
    DIAGNOSIS_DATASETS,
    find_duplicate_sets,
    load_dataset,
    sample_per_class,
)
from tools.benchmarks.common import print_table

FOLD_COUNT = 10
FEW_SHOT_DRAW_COUNT = 30
HALF_OF_CLASS = 1000  # a per-class limit above half of the largest class
PHOTOS_PER_WRONG_LABEL = 20


def generate_few_shot_splits(labels, photos_per_class):
    """Yield random (training indices, test indices) with `photos_per_class` training photos."""
    rng = np.random.default_rng(0)
    for _ in range(FEW_SHOT_DRAW_COUNT):
        train = sample_per_class(labels, photos_per_class, rng)
        yield train, np.setdiff1d(np.arange(len(labels)), train)


def compute_refusal_rate(tagger, features):
    """Return the fraction of `features` that `tagger` finds unfamiliar."""
    return np.mean(tagger.strangeness(features) > 1)


class TaggingBenchmark:
    """The benchmark's parts, for one backbone and classifier."""

    def __init__(self, backbone_name, classifier, dataset_names, workers):
        self.backbone = find_backbone(backbone_name)
        self.dataset_names = dataset_names
        self.workers = workers
        self.create_tagger = partial(Tagger, classifier, gist=self.backbone.global_feature_count)
        self.load_dataset = cache(partial(load_dataset, backbone=backbone_name, workers=workers))
        self.find_duplicate_sets = cache(partial(find_duplicate_sets, workers=workers))

    def print_accuracy(self):
        """Print accuracy in percent, and calibration error, for four ways of splitting."""
        rows = []
        for name in self.dataset_names:
            dataset = self.load_dataset(name)
            groups = self.find_duplicate_sets(name)
            folds = RepeatedStratifiedKFold(n_splits=FOLD_COUNT, n_repeats=2, random_state=0)
            grouped_folds = StratifiedGroupKFold(FOLD_COUNT, shuffle=True, random_state=0)
            accuracies, calibration_errors = zip(
                self._score_splits(dataset, folds.split(groups, dataset.labels)),
                self._score_splits(
                    dataset, grouped_folds.split(groups, dataset.labels, groups), groups
                ),
                self._score_splits(dataset, generate_few_shot_splits(dataset.labels, 10)),
                self._score_splits(dataset, generate_few_shot_splits(dataset.labels, 3)),
                strict=True,
            )
            rows.append([name, *accuracies, *calibration_errors])
        schemes = ["10-fold", "near-duplicates together", "10 per class", "3 per class"]
        print_table(["set", *schemes, *(f"calibration, {scheme}" for scheme in schemes)], rows)

    def print_refusals(self):
        """Print the refusal rates of a tagger of all crops, without each crop, and of pests."""
        off_topic_features = self.load_dataset("off-topic").features
        rows = []
        for title, max_count in (("half of each set", HALF_OF_CLASS), ("10 per class", 10)):
            rng = np.random.default_rng(0)
            train_by_crop = {
                name: sample_per_class(self.load_dataset(name).labels, max_count, rng)
                for name in CROP_DATASETS
            }
            tagger = self._fit_crops(train_by_crop)
            features, true_categories = self._select_test_photos(train_by_crop)
            categories = np.char.partition(tagger.predict(features), "/")[:, 0]
            unseen_crop_rates = [
                compute_refusal_rate(
                    self._fit_crops(train_by_crop, excluded_name=name),
                    self.load_dataset(name).features,
                )
                for name in CROP_DATASETS
            ]
            fractions = [
                np.mean(categories == true_categories),
                compute_refusal_rate(tagger, features),
                compute_refusal_rate(tagger, off_topic_features),
                np.mean(unseen_crop_rates),
                *unseen_crop_rates,
            ]
            rows.append([title, *(f"{100 * fraction:.1f}" for fraction in fractions)])
        header = ["trained on", "category correct", "real refused", "off-topic refused"]
        print_table([*header, "crop left out, mean", *CROP_DATASETS], rows)
        self._print_pest_refusals(off_topic_features)
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "tagger")
            save_tagger(path, tagger.fitted_, self.backbone)
            print(f"{len(tagger.classes_)} labels take {path.stat().st_size / 1000:.0f} kB.\n")

    def print_wrong_labels(self):
        """Change some labels at random, and print how many `train` flags as suspect."""
        rng = np.random.default_rng(0)
        extractor = FeatureExtractor(self.backbone, workers=WorkerPool(self.workers))
        rows = []
        for name in self.dataset_names:
            labels = self.load_dataset(name).labels.copy()
            changed_indices = rng.permutation(len(labels))[: len(labels) // PHOTOS_PER_WRONG_LABEL]
            labels[changed_indices] = [
                rng.choice(np.setdiff1d(labels, labels[index])) for index in changed_indices
            ]
            features = extractor.extract(find_photos(CLASSES_DIRECTORY / name))
            duplicate_sets = np.arange(len(labels))
            examples = fit_and_cross_validate(
                self.create_tagger(), features, labels, duplicate_sets
            ).examples
            suspect_files = examples.loc[examples["is_suspect"], "file"]
            detected_count = suspect_files.isin(features.photos["file"][changed_indices]).sum()
            rows.append(
                [name, len(changed_indices), detected_count, len(suspect_files) - detected_count]
            )
        print_table(["set", "labels changed", "of those, flagged", "others flagged"], rows)

    def _score_splits(self, dataset, splits, groups=None):
        """Return accuracy in percent, as text, and calibration error, over all test photos."""
        is_correct = []
        confidences = []
        for train, test in splits:
            train_groups = None if groups is None else groups[train]
            tagger = self.create_tagger().fit(
                dataset.features[train], dataset.labels[train], train_groups
            )
            is_correct.extend(tagger.predict(dataset.features[test]) == dataset.labels[test])
            confidences.extend(tagger.predict_proba(dataset.features[test]).max(axis=1))
        calibration_error = compute_calibration_error(np.array(confidences), np.array(is_correct))
        return f"{100 * np.mean(is_correct):.1f}", calibration_error

    def _fit_crops(self, train_by_crop, excluded_name=None):
        """Fit one tagger on the training indices of every crop except `excluded_name`."""
        features = []
        classes = []
        groups = []
        for name, train in train_by_crop.items():
            if name != excluded_name:
                dataset = self.load_dataset(name)
                features.append(dataset.features[train])
                classes += [f"{name}/{label}" for label in dataset.labels[train]]
                groups += [f"{name} {group}" for group in self.find_duplicate_sets(name)[train]]
        return self.create_tagger().fit(np.concatenate(features), classes, groups)

    def _select_test_photos(self, train_by_crop):
        """Return the features and categories of photos with no near-duplicate in training."""
        features = []
        categories = []
        for name, train in train_by_crop.items():
            duplicate_sets = self.find_duplicate_sets(name)
            is_test = ~np.isin(duplicate_sets, duplicate_sets[train])
            features.append(self.load_dataset(name).features[is_test])
            categories += [name] * np.count_nonzero(is_test)
        return np.concatenate(features), np.array(categories)

    def _print_pest_refusals(self, off_topic_features):
        pests = self.load_dataset("pests")
        train = sample_per_class(pests.labels, HALF_OF_CLASS, np.random.default_rng(0))
        tagger = self.create_tagger().fit(pests.features[train], pests.labels[train])
        real_rate = compute_refusal_rate(tagger, np.delete(pests.features, train, axis=0))
        row = ["half of the pests", real_rate, compute_refusal_rate(tagger, off_topic_features)]
        print_table(["trained on", "real refused", "off-topic refused"], [row])


PARTS = {
    "accuracy": TaggingBenchmark.print_accuracy,
    "refusals": TaggingBenchmark.print_refusals,
    "wrong-labels": TaggingBenchmark.print_wrong_labels,
}


def main():
    """Run the part named on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--sets", nargs="+", default=DIAGNOSIS_DATASETS)
    parser.add_argument("--backbone", default=BACKBONE)
    parser.add_argument("--classifier", default="ridge")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    benchmark = TaggingBenchmark(
        arguments.backbone, arguments.classifier, arguments.sets, arguments.workers
    )
    PARTS[arguments.part](benchmark)


if __name__ == "__main__":
    main()
