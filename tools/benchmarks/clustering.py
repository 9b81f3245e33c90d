"""Benchmark `cluster`: categories, duplicates, outliers, and joining new photos to groups."""

import argparse
import tempfile
from typing import get_args

import numpy as np
import pandas as pd
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from leafscout import Grouper, cluster_photos, extract_features, read_photo
from leafscout.backbones.weights import find_backbone
from leafscout.clustering.options import Method
from tools.benchmarks.class_datasets import (
    BACKBONE,
    CLASSES_DIRECTORY,
    load_global_features,
    simulate_chat_compression,
)
from tools.benchmarks.common import print_table

MIXTURE_COUNT = 40
MAX_GROUP_SIZES = (40, 250)  # mixtures alternate between them
COPY_STRIDE = 18  # one photo in this many is copied for each alteration


def read_five_categories():
    """Return the paths of the five-category photos, and their categories indexed by file name."""
    table = pd.read_csv(CLASSES_DIRECTORY / "five-categories.csv", index_col="file").sort_index()
    return [CLASSES_DIRECTORY / file for file in table.index], table["category"]


def compute_purity(true_labels, groups):
    """Return the accuracy when each group is given its most common true label."""
    return contingency_matrix(true_labels, groups).max(axis=0).sum() / len(true_labels)


def score_method(features, true_labels, method):
    """Return NMI with the true group count, then NMI, count and purity with an estimated one."""
    given_groups = Grouper(len(set(true_labels)), method=method).fit_predict(features)
    estimated_groups = Grouper(method=method).fit_predict(features)
    return (
        normalized_mutual_info_score(true_labels, given_groups),
        normalized_mutual_info_score(true_labels, estimated_groups),
        len(set(estimated_groups)),
        compute_purity(true_labels, estimated_groups),
    )


def benchmark_five_categories(backbone, workers):
    """Score each method on the five categories."""
    paths, categories = read_five_categories()
    features = extract_features(paths, backbone=backbone, workers=workers).to_numpy()
    features = features[:, : find_backbone(backbone).global_feature_count]
    rows = [[method, *score_method(features, categories, method)] for method in get_args(Method)]
    print_table(["method", "NMI, given", "NMI, estimated", "groups", "purity, estimated"], rows)


def benchmark_mixtures(backbone, workers):
    """Score each method on random mixtures of two to eight crops, of 8 to 250 photos each."""
    rng = np.random.default_rng(1)
    crop_features = load_global_features(backbone, workers)
    scores_by_method = {method: [] for method in get_args(Method)}
    for mixture_index in range(MIXTURE_COUNT):
        crop_indices = rng.choice(len(crop_features), rng.integers(2, 9), replace=False)
        sizes = MAX_GROUP_SIZES[mixture_index % 2] * np.exp(rng.uniform(-1.6, 0, len(crop_indices)))
        samples = [
            rng.permutation(crop_features[crop_index])[: int(size)]
            for crop_index, size in zip(crop_indices, sizes, strict=True)
        ]
        true_labels = np.repeat(crop_indices, list(map(len, samples)))
        for method, scores in scores_by_method.items():
            scores.append(score_method(np.concatenate(samples), true_labels, method))
    rows = [
        [method, *np.mean(scores, axis=0)[[0, 1, 3]]] for method, scores in scores_by_method.items()
    ]
    print_table(["method", "NMI, given", "NMI, estimated", "purity, estimated"], rows)


def benchmark_flags(backbone, workers):
    """Add altered copies and off-topic photos to the five categories, and count their flags."""
    originals = [read_photo(path).rgb for path in read_five_categories()[0]]
    alterations = {
        "sent by a chat app": simulate_chat_compression,
        "cropped by a tenth": lambda rgb: rgb[len(rgb) // 10 :, : -rgb.shape[1] // 10],
        "rotated": np.rot90,
        "mirrored": np.fliplr,
    }
    images_by_kind = {"original": originals}
    for offset, (kind, alter_image) in enumerate(alterations.items()):
        images_by_kind[kind] = [alter_image(rgb) for rgb in originals[offset::COPY_STRIDE]]
    off_topic_paths = sorted(CLASSES_DIRECTORY.glob("off-topic/*/*"))[::5]
    images_by_kind["off-topic"] = [read_photo(path).rgb for path in off_topic_paths]
    all_images = [rgb for images in images_by_kind.values() for rgb in images]
    kinds = np.array([kind for kind, images in images_by_kind.items() for _ in images])
    table = cluster_photos(all_images, backbone=backbone, workers=workers).photos
    has_flag = {flag: table["flags"].str.contains(flag) for flag in ("duplicate", "outlier")}
    fractions = pd.DataFrame(has_flag).groupby(kinds, sort=False).mean()
    print_table(["photos", "flagged duplicate", "flagged outlier"], fractions.itertuples())


def benchmark_joining(backbone, workers):
    """Cluster a third of the five categories, then join all of them and bean as a new crop."""
    paths, categories = read_five_categories()
    bean_paths = sorted(CLASSES_DIRECTORY.glob("bean-leaves/*/*"))[::5]
    with tempfile.TemporaryDirectory() as output_directory:
        cluster_photos(paths[::3], output_directory, groups=5, backbone=backbone, workers=workers)
        table = cluster_photos([*bean_paths, *paths], join=output_directory, workers=workers).photos
    true_labels = table["file"].map(categories).fillna("bean")
    groups = table["group"]
    row = [
        groups.nunique(),
        normalized_mutual_info_score(true_labels, groups),
        compute_purity(true_labels, groups),
    ]
    print_table(["groups after joining", "NMI", "purity"], [row])


PARTS = {
    "five": benchmark_five_categories,
    "mixtures": benchmark_mixtures,
    "marks": benchmark_flags,
    "joining": benchmark_joining,
}


def main():
    """Run the part named on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--backbone", default=BACKBONE)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    PARTS[arguments.part](arguments.backbone, arguments.workers)


if __name__ == "__main__":
    main()
