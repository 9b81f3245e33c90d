"""Benchmark the tagger's robustness to changes of backdrop and camera.

A tagger is trained on four fifths of a data set. The other photos are altered, then tagged.
"""

import argparse

import cv2
import numpy as np
from scipy import ndimage
from sklearn.model_selection import StratifiedGroupKFold

from leafscout import read_photo, tag_photos, train_tagger
from tools.benchmarks.class_datasets import (
    find_duplicate_sets,
    load_dataset,
    simulate_chat_compression,
)
from tools.benchmarks.common import print_table

PLAIN_DATASETS = ["tea-leaves", "coffee-leaves", "citrus-leaves"]
INPAINTING_SIZE_PX = (64, 64)
WARM_CHANNEL_GAINS = (0.8, 0.74, 0.66)
SWAPPED_BACKDROP = "on another class's backdrop"


def segment_leaf(rgb):
    """Return the largest component that is darker in blue than the backdrop, with holes filled."""
    is_dark = cv2.threshold(rgb[..., 2].copy(), 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    labels = ndimage.label(is_dark)[0]
    return ndimage.binary_fill_holes(labels == np.bincount(labels.ravel())[1:].argmax() + 1)


def inpaint_leaf(rgb):
    """Return `rgb` with its leaf replaced by the surrounding backdrop."""
    downscaled_rgb = cv2.resize(rgb, INPAINTING_SIZE_PX, interpolation=cv2.INTER_AREA)
    mask = ndimage.binary_dilation(segment_leaf(downscaled_rgb), iterations=3).astype(np.uint8)
    return cv2.resize(cv2.inpaint(downscaled_rgb, mask, 3, cv2.INPAINT_TELEA), rgb.shape[1::-1])


def swap_backdrop(rgb, backdrop_rgb):
    """Return the leaf of `rgb` on the backdrop of `backdrop_rgb`."""
    alpha = cv2.GaussianBlur(segment_leaf(rgb).astype(np.float32), (0, 0), 0.7)[..., None]
    backdrop = cv2.resize(inpaint_leaf(backdrop_rgb), rgb.shape[1::-1])
    return (alpha * rgb + (1 - alpha) * backdrop).astype(np.uint8)


def score_dataset(name, workers):
    """Yield a table row for each alteration of the test photos of the data set `name`."""
    dataset = load_dataset(name, workers=workers)
    rng = np.random.default_rng(0)
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    train, test = next(
        folds.split(dataset.paths, dataset.labels, find_duplicate_sets(name, workers))
    )
    training = train_tagger(dataset.paths[train], labels=dataset.labels[train], workers=workers)
    true_labels = dataset.labels[test]
    images = [read_photo(path).rgb for path in dataset.paths[test]]
    backdrop_indices = [rng.choice(np.flatnonzero(true_labels != label)) for label in true_labels]
    images_by_alteration = {
        "unchanged": images,
        SWAPPED_BACKDROP: [
            swap_backdrop(rgb, images[index])
            for rgb, index in zip(images, backdrop_indices, strict=True)
        ],
        "rotated by 90 degrees": [np.rot90(rgb) for rgb in images],
        "warmer and darker": [(rgb * WARM_CHANNEL_GAINS).astype(np.uint8) for rgb in images],
        "sent by a chat app": [simulate_chat_compression(rgb) for rgb in images],
        "leaf inpainted": [inpaint_leaf(rgb) for rgb in images],
    }
    for alteration, altered_images in images_by_alteration.items():
        tags = tag_photos(altered_images, training.model, workers=workers).photos
        labels = tags["label"][tags["status"] == "ok"]
        accuracy = (labels == true_labels[labels.index]).mean()
        backdrop_fraction = np.nan
        if alteration == SWAPPED_BACKDROP:
            backdrop_fraction = (labels == true_labels[backdrop_indices][labels.index]).mean()
        yield name, alteration, 1 - len(labels) / len(tags), accuracy, backdrop_fraction


def main():
    """Print the results for all plain-backdrop data sets."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int)
    workers = parser.parse_args().workers
    header = ["set", "alteration", "refused", "accuracy on the rest", "the backdrop's label"]
    print_table(header, [row for name in PLAIN_DATASETS for row in score_dataset(name, workers)])


if __name__ == "__main__":
    main()
