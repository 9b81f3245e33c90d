"""Benchmark the segmentation methods: lesion IoU, and agreement with BSDS500's annotators."""

import argparse

import numpy as np
from PIL import Image
from skimage.metrics import variation_of_information
from sklearn.metrics import rand_score
from sklearn.metrics.cluster import contingency_matrix

from leafscout import segment_photos
from leafscout.severity.evaluation.scores import compute_best_lesion_iou
from leafscout.severity.tissue.classes import MASK_LESION
from tools.benchmarks.common import print_table
from tools.datasets import catalog

LESION_DATASETS = ("coffee", "field-blight")


def compute_label_images(paths, method):
    """Return the segment labels of each of `paths`."""
    result = segment_photos(paths, method=method, setting="plain", workers=None)
    return [result.labels(file) for file in result.segments["file"].unique()]


def compute_covering(labels, true_labels):
    """Return the area-weighted mean of each true region's best IoU with a segment."""
    intersections = contingency_matrix(true_labels.ravel(), labels.ravel())
    true_areas = intersections.sum(axis=1)
    unions = true_areas[:, None] + intersections.sum(axis=0) - intersections
    return (intersections / unions).max(axis=1) @ true_areas / true_areas.sum()


def score_against_annotators(path, labels):
    """Return covering, Rand index and variation of information, averaged over annotators."""
    scores = []
    for mask_path in path.parents[1].glob(f"masks/{path.stem}_*.png"):
        true_labels = np.asarray(Image.open(mask_path))
        covering = compute_covering(labels, true_labels)
        rand_index = rand_score(true_labels.ravel(), labels.ravel())
        scores.append((covering, rand_index, variation_of_information(true_labels, labels).sum()))
    return np.mean(scores, axis=0)


def score_method(method, sample_size=None):
    """Return the table row of `method` on `sample_size` photos per data set, or on all."""
    row = [method, sample_size or "all"]
    for name in LESION_DATASETS:
        paths = catalog.list_photos(f"severity/{name}/images")
        paths = [path for path in paths if (catalog.read_true_mask(path) == MASK_LESION).any()]
        if sample_size:
            paths = paths[:: max(1, len(paths) // sample_size)][:sample_size]
        label_images = compute_label_images(paths, method)
        true_masks = map(catalog.read_true_mask, paths)
        ious = list(map(compute_best_lesion_iou, label_images, true_masks, strict=True))
        row += [float(np.mean(ious)), max(int(labels.max()) for labels in label_images)]
    paths = catalog.list_photos("regions/bsds500/images", split="all")[:sample_size]
    label_images = compute_label_images(paths, method)
    scores = list(map(score_against_annotators, paths, label_images, strict=True))
    return [*row, *np.mean(scores, axis=0)]


def main():
    """Score the fast methods on all photos, then every method on a sample."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=6, help="the sample's photos per data set")
    sample_size = parser.parse_args().sample
    rows = [score_method(method) for method in ("fast", "kmeans")]
    rows += [score_method(method, sample_size) for method in ("reference", "fast", "kmeans")]
    header = ["method", "photos per set"]
    for name in LESION_DATASETS:
        header += [f"{name} IoU", "max segments"]
    print_table([*header, "covering", "Rand index", "VI, bits"], rows)


if __name__ == "__main__":
    main()
