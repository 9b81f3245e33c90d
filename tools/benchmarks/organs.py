"""Benchmark fruit, flowers, pests, field leaves and leaf colours on the test split."""

from functools import partial

import cv2
import numpy as np
from sklearn.metrics import roc_auc_score

from leafscout import measure_severity, read_photo
from leafscout.demo.synthetic_leaves import generate_smooth_noise
from leafscout.imaging.masks import compute_distance_transform
from leafscout.severity.evaluation.scores import compute_confusion_matrix, compute_iou
from leafscout.severity.tissue.classes import MASK_FLOWER, MASK_FRUIT, MASK_PEST
from tools.benchmarks.common import print_table
from tools.datasets import catalog

MASK_VALUE_BY_DATASET = {"orange": MASK_FRUIT, "other-fruit": MASK_FRUIT, "insects": MASK_PEST}
MIN_BOX_COVERAGE = 1 / 3
LEAVES_PER_CROP = 6
CREAM_COLOR = (215, 220, 175)
YELLOW_COLOR = (215, 200, 80)
MILDEW_COLOR = (222, 226, 220)


def score_boxes(paths, masks, mask_value):
    """Return the recall of the true boxes and the precision of `mask_value` pixels, as text."""
    is_detected = []
    inside_count = 0
    total_count = 0
    for path, mask in zip(paths, masks, strict=True):
        object_mask = mask == mask_value
        box_mask = np.zeros(mask.shape, bool)
        for x0, y0, x1, y1 in catalog.read_true_boxes(path):
            is_detected.append(object_mask[y0:y1, x0:x1].mean() >= MIN_BOX_COVERAGE)
            box_mask[y0:y1, x0:x1] = True
        inside_count += (object_mask & box_mask).sum()
        total_count += object_mask.sum()
    return f"{np.mean(is_detected):.3f}, {inside_count / total_count:.3f}"


def compute_mean_iou(paths, masks, mask_values):
    """Return the IoU of `mask_values`, averaged over the photos in which it is defined."""
    ious = [
        compute_iou(compute_confusion_matrix(mask, catalog.read_true_mask(path)), mask_values)
        for path, mask in zip(paths, masks, strict=True)
    ]
    return float(np.nanmean(ious))


def measure_dataset(dataset):
    """Return the test paths of `dataset`, their severity table and their masks."""
    paths = catalog.list_photos(dataset)
    result = measure_severity(paths)
    return paths, result.photos, [result.mask(file) for file in result.photos["file"]]


def format_fraction_below(table, max_percent):
    """Describe the fraction of all photos with a severity below `max_percent`."""
    severities = table["severity_percent"]
    is_below = severities < max_percent
    return f"{is_below.mean():.3f} ({is_below.sum()} of the {severities.count()} measured)"


def score_objects():
    """Yield table rows for fruit, pests and flowers."""
    for name, mask_value in MASK_VALUE_BY_DATASET.items():
        paths, table, masks = measure_dataset(f"organs/{name}/images")
        yield [
            f"{name}: boxes found, pixels inside boxes",
            len(paths),
            score_boxes(paths, masks, mask_value),
        ]
        if name == "orange":
            yield ["orange photos under 3% severity", len(paths), format_fraction_below(table, 3)]
    paths, table, masks = measure_dataset("organs/flowers/images")
    yield ["flower IoU", len(paths), compute_mean_iou(paths, masks, [MASK_FLOWER])]
    yield ["flower photos under 3% severity", len(paths), format_fraction_below(table, 3)]
    table = measure_severity(catalog.list_photos("classes/citrus-fruit"), organ="fruit").photos
    table = table.dropna(subset="severity_percent")
    auc = roc_auc_score(~table["file"].str.startswith("healthy"), table["severity_percent"])
    yield ["citrus fruit, healthy against diseased: AUC", len(table), auc]


def shift_hue(rgb, leaf_mask, *, hue_degrees):
    """Rotate the leaf's hues so that their median is `hue_degrees`."""
    hsv = cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2HSV)
    hsv[leaf_mask, 0] = (hsv[leaf_mask, 0] - np.median(hsv[leaf_mask, 0]) + hue_degrees) % 360
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB).astype(np.uint8)


def paint_margin(rgb, leaf_mask, *, rng, color, fade_fraction=0.0):
    """Paint a margin of `color` that fades over `fade_fraction` of the leaf's half-width."""
    distances = compute_distance_transform(leaf_mask)
    margin_width = 0.25 + 0.05 * generate_smooth_noise(leaf_mask.shape, 15, rng)
    alpha = (0.5 + (margin_width - distances / distances.max()) / (fade_fraction + 1e-6)).clip(0, 1)
    shading = (rgb[..., 1:2] / np.median(rgb[leaf_mask, 1])).clip(0.5, 1.3) ** 0.3
    return blend_color(rgb, shading * color, alpha * leaf_mask)


def paint_mildew(rgb, leaf_mask, *, rng):
    """Paint powdery white colonies over a fifth of the leaf."""
    noise = generate_smooth_noise(leaf_mask.shape, 0.12 * np.sqrt(leaf_mask.sum()), rng)
    colonies = (0.5 + 2 * (noise - np.quantile(noise[leaf_mask], 0.8))).clip(0, 1)
    texture = (0.6 + 0.2 * generate_smooth_noise(leaf_mask.shape, 2, rng)).clip(0, 1)
    return blend_color(rgb, np.array(MILDEW_COLOR), colonies * texture * leaf_mask)


def blend_color(rgb, color, alpha):
    """Blend `color` into `rgb` with the opacity `alpha`, of shape (height, width)."""
    return (rgb + (color - rgb) * alpha[..., None]).clip(0, 255).astype(np.uint8)


def score_leaf_colors():
    """Yield table rows for healthy leaves: unaltered, recoloured, and with painted symptoms."""
    table = measure_severity(catalog.list_photos("classes/bean-leaves/healthy")).photos
    yield ["healthy field bean leaves under 2%", len(table), format_fraction_below(table, 2)]
    images = [
        read_photo(path).rgb
        for crop in (*catalog.HEALTHY_CROPS, "bean")
        for path in catalog.list_photos(f"classes/{crop}-leaves/healthy")[:LEAVES_PER_CROP]
    ]
    result = measure_severity(images)
    leaves = [(rgb, result.mask(str(index)) > 0) for index, rgb in enumerate(images)]

    def measure_altered_leaves(alter_leaf):
        return measure_severity(
            [alter_leaf(rgb, mask) for rgb, mask in leaves if mask.any()]
        ).photos

    rng = np.random.default_rng(0)
    healthy_alterations = {
        "purple": partial(shift_hue, hue_degrees=295),
        "red": partial(shift_hue, hue_degrees=350),
        "variegated in cream": partial(paint_margin, rng=rng, color=CREAM_COLOR),
        "variegated in yellow": partial(paint_margin, rng=rng, color=YELLOW_COLOR),
    }
    for name, alter_leaf in healthy_alterations.items():
        table = measure_altered_leaves(alter_leaf)
        yield [f"healthy leaves made {name}, under 2%", len(table), format_fraction_below(table, 2)]
    symptoms = {
        "mildew": partial(paint_mildew, rng=rng),
        "a fading yellow margin": partial(
            paint_margin, rng=rng, color=YELLOW_COLOR, fade_fraction=0.4
        ),
    }
    for name, alter_leaf in symptoms.items():
        table = measure_altered_leaves(alter_leaf)
        yield [f"the same with {name}: over 5%", len(table), (table["severity_percent"] > 5).mean()]


def main():
    """Print each measure."""
    print_table(["measure", "photos", "value"], [*score_objects(), *score_leaf_colors()])


if __name__ == "__main__":
    main()
