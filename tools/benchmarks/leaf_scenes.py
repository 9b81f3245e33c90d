"""Benchmark leaf counts and margin bites, on test leaves that are pasted on a page."""

import cv2
import numpy as np

from leafscout import read_photo
from leafscout.imaging import masks
from leafscout.severity.measurements.measurement import compute_percentages
from leafscout.severity.measurements.network_pipeline import NetworkAnalysis
from leafscout.severity.options import SeverityOptions
from tools.benchmarks.common import print_table
from tools.datasets import catalog

DATASETS = ("severity/coffee", "severity/potato", "healthy/leafsnap-field")
LEAVES_PER_DATASET = 20
SCENE_COUNT = 40
LEAF_LENGTH = 400  # pixels
OVERLAP_FRACTIONS = (0.002, 0.04)  # of the area of a touching leaf
EATEN_FRACTIONS = (0.03, 0.3)
MIN_SOLIDITY = 0.85  # of a whole, simple leaf
SCAN_SHAPE = (20, 25)
SCAN_CELL_PIXELS = 130


def load_leaves():
    """Return upright RGBA cutouts of simple leaves that lie wholly inside their photos."""
    leaves = []
    for dataset in DATASETS:
        cutouts = [extract_leaf(path) for path in catalog.list_photos(dataset)]
        leaves += [cutout for cutout in cutouts if cutout is not None][:LEAVES_PER_DATASET]
    return leaves


def extract_leaf(path):
    """Return the photo's leaf as an RGBA cutout, or None if it is lobed, compound or cut off."""
    mask = catalog.read_true_mask(path) > 0
    hull_area = cv2.contourArea(cv2.convexHull(np.argwhere(mask).astype(np.int32)))
    if mask.sum() < MIN_SOLIDITY * hull_area or mask[masks.create_border_mask(mask.shape)].any():
        return None
    alpha = 255 * masks.erode_mask(mask, 1).astype(np.uint8)
    leaf = np.dstack([read_photo(path).rgb, alpha])[masks.find_bounding_slices(mask)]
    return np.rot90(leaf) if leaf.shape[1] > leaf.shape[0] else leaf


def place_leaf(leaf, shape, center, length, angle):
    """Return an RGBA layer of `shape` with `leaf` at `center` (x, y), `length` pixels long."""
    scale = length / len(leaf)
    leaf = cv2.resize(leaf, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    leaf_center = np.array(leaf.shape[1::-1]) / 2
    matrix = cv2.getRotationMatrix2D(leaf_center.tolist(), angle, 1)
    matrix[:, 2] += center - leaf_center
    return cv2.warpAffine(leaf, matrix, shape[::-1])


def flatten_layers(layers, rng):
    """Return the RGB image of `layers` on a page that is white, grey or blue."""
    image = np.array(rng.choice([(240, 240, 238), (250, 250, 250), (170, 170, 175), (70, 90, 170)]))
    for layer in layers:
        image = image + (layer[..., :3] - image) * (layer[..., 3:] / np.float32(255))
    return image.astype(np.uint8)


def measure_leaves(rgb):
    """Return the specimens of `rgb` under the default options."""
    return NetworkAnalysis(rgb, SeverityOptions()).measure_organs().specimens


def compose_touching_leaves(leaves, rng):
    """Slide each of `leaves` from the right until it overlaps the one before it."""
    shape = (round(1.4 * LEAF_LENGTH), LEAF_LENGTH * (len(leaves) + 1))
    layers = []
    for index, leaf in enumerate(leaves):
        center = np.array([index + 0.7, rng.normal(0.7, 0.04)]) * LEAF_LENGTH
        length = rng.uniform(0.8, 1) * LEAF_LENGTH
        layer = place_leaf(leaf, shape, center, length, rng.normal(0, 12))
        if layers:
            mask, previous_mask = layer[..., 3] > 127, layers[-1][..., 3] > 127
            min_overlap = rng.uniform(*OVERLAP_FRACTIONS) * mask.sum()
            shift = 0
            while np.count_nonzero(np.roll(mask, shift, 1) & previous_mask) < min_overlap:
                shift -= 3
            layer = np.roll(layer, shift, 1)
        layers.append(layer)
    used_width = np.flatnonzero(layers[-1][..., 3].any(axis=0))[-1]
    return flatten_layers(layers, rng)[:, : used_width + LEAF_LENGTH // 4]


def compose_bitten_leaf(leaf, rng):
    """Cut round bites out of the margin; return the image and the eaten percentage."""
    side = round(1.4 * LEAF_LENGTH)
    layer = place_leaf(leaf, (side, side), np.full(2, side / 2), LEAF_LENGTH, rng.uniform(0, 360))
    mask = layer[..., 3] > 127
    margin = masks.find_largest_contour(mask).reshape(-1, 2)
    half_width = float(masks.compute_distance_transform(mask).max())
    target_fraction = rng.uniform(*EATEN_FRACTIONS)
    bites = np.zeros(mask.shape, np.uint8)
    for _ in range(12):
        radius = round(rng.uniform(0.25, 0.85) * half_width)
        larger = cv2.circle(bites.copy(), rng.choice(margin).tolist(), radius, 1, -1)
        if larger[mask].mean() <= target_fraction:
            bites = larger
    layer[bites > 0] = 0
    return flatten_layers([layer], rng), 100 * bites[mask].mean()


def compose_scan(leaves, rng):
    """Return a white page with a separate leaf in each cell of `SCAN_SHAPE`."""
    cell = SCAN_CELL_PIXELS
    page = np.zeros((SCAN_SHAPE[0] * cell, SCAN_SHAPE[1] * cell, 4), np.uint8)
    for row, column in np.ndindex(SCAN_SHAPE):
        leaf = leaves[rng.integers(len(leaves))]
        length = rng.uniform(0.6, 0.85) * cell
        layer = place_leaf(leaf, (cell, cell), np.full(2, cell / 2), length, rng.normal(0, 15))
        page[row * cell : (row + 1) * cell, column * cell : (column + 1) * cell] = layer
    return flatten_layers([page], np.random.default_rng(2))


def score_touching_leaves(leaves, rng):
    """Return the fraction of pairs and threes that are counted rightly."""
    is_right = []
    for index in range(SCENE_COUNT):
        chosen = [leaves[i] for i in rng.integers(len(leaves), size=2 + index % 2)]
        is_right.append(len(measure_leaves(compose_touching_leaves(chosen, rng))) == len(chosen))
    return np.mean(is_right)


def score_margin_bites(leaves, rng):
    """Return the mean absolute error of `eaten_percent`. A leaf that is not found counts as 0."""
    errors = []
    for index in rng.integers(len(leaves), size=SCENE_COUNT):
        rgb, true_percent = compose_bitten_leaf(leaves[index], rng)
        specimens = measure_leaves(rgb)
        errors.append((compute_percentages(specimens).eaten if specimens else 0) - true_percent)
    return np.abs(errors).mean()


def main():
    """Print each measure."""
    leaves = load_leaves()
    touching_rng, bite_rng, scan_rng = np.random.default_rng(0).spawn(3)
    touching_fraction = score_touching_leaves(leaves, touching_rng)
    bite_error = score_margin_bites(leaves, bite_rng)
    leaf_count = len(measure_leaves(compose_scan(leaves, scan_rng)))
    rows = [
        ["touching pairs and threes counted rightly", SCENE_COUNT, touching_fraction],
        ["margin bites: mean error, points", SCENE_COUNT, bite_error],
        [f"leaves counted, of {np.prod(SCAN_SHAPE)} in one scan", 1, leaf_count],
    ]
    print_table(["measure", "photos", "value"], rows)


if __name__ == "__main__":
    main()
