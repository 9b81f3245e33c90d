"""Real labelled photos, synthetic feature vectors, and the leaves of the stored taggers."""

import shutil

import cv2
import numpy as np

LABELS = {
    "bean-leaves": ["bean_rust", "healthy"],
    "coffee-leaves": ["healthy", "phoma", "rust"],
    "grape-leaves": ["esca", "healthy"],
}


def list_real_photos(data, crop, label, start, stop):
    """Return the paths of one class's real photos, from index `start` to `stop`."""
    return sorted((data / "classes" / crop / label).iterdir())[start:stop]


def copy_real_photos(data, directory, start, stop, labels=LABELS):
    """Copy photos `start` to `stop` of each class to ``directory/<crop>/<label>/``."""
    for crop, crop_labels in labels.items():
        for label in crop_labels:
            (directory / crop / label).mkdir(parents=True, exist_ok=True)
            for path in list_real_photos(data, crop, label, start, stop):
                shutil.copy(path, directory / crop / label)
    return directory


def generate_blobs(sizes, *, seed=0, noise=0.6, width=64):
    """Return Gaussian blobs of `sizes` and their labels. The centres do not depend on `seed`."""
    centers = np.random.default_rng(99).normal(size=(len(sizes), width))
    labels = np.repeat(np.arange(len(sizes)), sizes)
    offsets = np.random.default_rng(seed).normal(0, noise, (len(labels), width))
    return centers[labels] + offsets, labels


def draw_stored_tagger_leaf(seed, spotted):
    """Return a leaf image. The stored taggers were trained on seeds 0 to 7, plain and spotted."""
    rng = np.random.default_rng(seed)
    image = np.full((200, 300, 3), 225, np.uint8)
    axes = rng.integers([100, 50], [130, 80]).tolist()
    cv2.ellipse(image, (150, 100), axes, 0, 0, 360, (60, 130 + 4 * seed, 50), -1)
    spot_count = 5 if spotted else 0
    for center in rng.integers([90, 70], [210, 130], (spot_count, 2)).tolist():
        cv2.circle(image, center, 7, (130, 80, 30), -1)
    return image
