"""Benchmark the stability of severity under rotation, downscaling, exposure and colour casts."""

import cv2
import numpy as np

from leafscout import measure_severity, read_photo
from leafscout.imaging.resizing import downscale_image
from tools.benchmarks.classifiers import sample_photos
from tools.benchmarks.common import print_table

DATASETS_BY_SETTING = {
    "plain backdrops": ("bean", "rice", "soybean", "tobacco", "coffee", "potato"),
    "field": ("field-blight", "field-mixed"),
}
ALTERATIONS = {
    "rotated": np.rot90,
    "halved": lambda rgb: downscale_image(rgb, 0.5),
    "30% darker": lambda rgb: cv2.convertScaleAbs(rgb, alpha=0.7),
    "30% brighter": lambda rgb: cv2.convertScaleAbs(rgb, alpha=1.3),
    "warm": lambda rgb: apply_cast(rgb, (1, 0.8, 0.5)),
    "cool": lambda rgb: apply_cast(rgb, (0.7, 0.85, 1)),
}
PHOTOS_PER_DATASET = 8
ABSOLUTE_TOLERANCE_POINTS = 1
RELATIVE_TOLERANCE = 0.05


def apply_cast(rgb, linear_gains):
    """Return `rgb` under a light that scales each channel's linear value by `linear_gains`."""
    return cv2.transform(rgb, np.diag(np.power(linear_gains, 1 / 2.2)))


def measure_images(images):
    """Return the severity of each of `images`, in percent."""
    return measure_severity(images).photos["severity_percent"].to_numpy()


def score_stability(names):
    """Return the photo count of the data sets `names`, and each alteration's stable fraction."""
    images = [
        read_photo(path).rgb
        for name in names
        for path in sample_photos(f"severity/{name}", max_count=PHOTOS_PER_DATASET)
    ]
    baseline = measure_images(images)
    severities = [measure_images(list(map(alter, images))) for alter in ALTERATIONS.values()]
    tolerance = np.maximum(ABSOLUTE_TOLERANCE_POINTS, RELATIVE_TOLERANCE * baseline)
    is_stable = np.abs(np.array(severities) - baseline) <= tolerance
    return [len(images), *is_stable.mean(axis=1)]


def main():
    """Print the stable fractions for each setting."""
    rows = [[setting, *score_stability(names)] for setting, names in DATASETS_BY_SETTING.items()]
    print_table(["within 1 point or 5%", "photos", *ALTERATIONS], rows)


if __name__ == "__main__":
    main()
