"""How often the `blurred` flag is set on sharp, shaken and defocused photos.

Usage: python -m tools.benchmarks.blur [PHOTOS_PER_DATASET]

The weights and threshold were chosen on `TUNING_DATASETS`. The table is for `TEST_DATASETS`.
"""

import sys

import cv2
import numpy as np

from leafscout.backbones.networks import MIN_DECODED_SIDE
from leafscout.backbones.photo_checks import compute_photo_flags
from leafscout.io.photos.decoding import read_photo
from tools.benchmarks.common import print_table
from tools.datasets.catalog import DATA_DIRECTORY

TUNING_DATASETS = [
    "classes/tea-leaves",
    "classes/citrus-leaves",
    "classes/grape-leaves",
    "classes/rice-leaves",
    "healthy/leafsnap-field",
    "lesions/plantseg",
    "severity/field-rice",
    "severity/tobacco",
]
TEST_DATASETS = [
    "classes/bean-leaves",
    "classes/coffee-leaves",
    "diseased/apple",
    "diseased/cauliflower",
    "healthy/banana",
    "lesions/tomato",
    "severity/field-mixed",
    "severity/soybean",
]
SHAKE_RANGE = (0.03, 0.10)  # length of the camera's path, as a fraction of the photo's width
MAX_TURN_RADIANS = np.pi / 2  # total change of direction along a curved path
DEFOCUS_RANGE = (0.02, 0.04)  # diameter of the blur circle, as a fraction of the photo's width
NOISE_SIGMA = 2  # levels; a sensor adds its noise after the blur
JPEG_QUALITY = 85
PATH_SAMPLE_COUNT = 400


def list_photos(dataset, photo_count):
    """Return a seeded sample of the photos in `dataset`."""
    paths = sorted(
        path
        for path in (DATA_DIRECTORY / dataset).rglob("*")
        if path.suffix.lower() in {".jpg", ".jpeg", ".webp"} and "palettes" not in path.parts
    )
    indices = np.random.default_rng(0).permutation(len(paths))[:photo_count]
    return [paths[index] for index in indices]


def build_shake_kernel(length, angle, turn):
    """Return the kernel of a path of `length` pixels that starts at `angle` and turns by `turn`."""
    angles = angle + np.linspace(0, turn, PATH_SAMPLE_COUNT)
    path = np.cumsum([np.sin(angles), np.cos(angles)], axis=1) * length / PATH_SAMPLE_COUNT
    path -= path.mean(axis=1, keepdims=True)
    radius = np.ceil(np.abs(path).max())
    edges = np.arange(-radius - 0.5, radius + 1)
    return np.histogram2d(*path, bins=edges)[0]


def build_defocus_kernel(diameter):
    """Return a disc of `diameter` pixels."""
    offsets = np.arange(-np.ceil(diameter / 2), np.ceil(diameter / 2) + 1)
    return np.clip(diameter / 2 + 0.5 - np.hypot(offsets, offsets[:, None]), 0, 1)


def apply_kernel(rgb, kernel, generator):
    """Return `rgb` convolved with `kernel`, with sensor noise and JPEG compression."""
    blurred = cv2.filter2D(rgb, cv2.CV_32F, (kernel / kernel.sum()).astype(np.float32))
    blurred += NOISE_SIGMA * generator.standard_normal((*rgb.shape[:2], 1), np.float32)
    bgr = np.clip(blurred[..., ::-1], 0, 255).round().astype(np.uint8)
    encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)


def generate_variants(path, generator):
    """Return the photo at `path` and its blurred copies, by condition."""
    rgb = read_photo(path, short_side=MIN_DECODED_SIDE).rgb
    width = rgb.shape[1]
    length = width * generator.uniform(*SHAKE_RANGE)
    angle = generator.uniform(0, np.pi)
    kernels = {
        "straight shake": build_shake_kernel(length, angle, 0),
        "curved shake": build_shake_kernel(length, angle, generator.uniform(0, MAX_TURN_RADIANS)),
        "defocus": build_defocus_kernel(width * generator.uniform(*DEFOCUS_RANGE)),
    }
    return {"original": rgb} | {
        condition: apply_kernel(rgb, kernel, generator) for condition, kernel in kernels.items()
    }


def main(photos_per_dataset=30):
    """Print the number of photos that are called blurred, by dataset and condition."""
    generator = np.random.default_rng(0)
    results_by_dataset = {}
    for dataset in TEST_DATASETS:
        results = results_by_dataset[dataset] = []
        for path in list_photos(dataset, photos_per_dataset):
            variants = generate_variants(path, generator)
            results.append(["blurred" in compute_photo_flags(rgb) for rgb in variants.values()])
    results_by_dataset["all"] = np.concatenate(list(results_by_dataset.values()))
    print_table(
        ["called blurred", "photos", *variants],
        [
            [dataset, len(results), *np.sum(results, axis=0)]
            for dataset, results in results_by_dataset.items()
        ],
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
