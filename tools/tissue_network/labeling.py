"""From a photo's annotation or class, and its model-labelled outline, to a training sample.

A labeller takes the path, the image and the outline, and returns a `Sample` or None. What an
annotation does not settle is left open, so that the loss ignores it.
"""

import cv2
import numpy as np
from PIL import Image
from scipy.ndimage import binary_fill_holes, binary_propagation

from leafscout.imaging.masks import (
    compute_distance_transform,
    dilate_mask,
    erode_mask,
    select_seeded_components,
)
from tools.datasets.catalog import read_true_boxes, read_true_mask, read_true_severity
from tools.tissue_network.outlines import find_green_pixels
from tools.tissue_network.samples import (
    ANY_OBJECT,
    ANY_SYMPTOM,
    ANY_TISSUE,
    BACKGROUND,
    CHLOROSIS,
    EATEN,
    FLOWER,
    FRUIT,
    HEALTHY,
    LEAF,
    MILDEW,
    NECROSIS,
    PEST,
    compute_greenness,
    create_sample,
)

_PETIOLE_WIDTH = 0.1  # as a fraction of the blade's width
_DISCOLORED_DROP = 0.08  # in greenness, below the green of the same leaf
_DISEASED_DROP = 0.15
# These diseases discolour a whole leaf, which leaves no healthy tissue to compare with.
_SYSTEMIC = ("greening", "virus", "mosaic", "mites")


def read_resized_mask(path, rgb, directory="masks"):
    """Return the photo's annotated mask at the size of `rgb`."""
    mask = read_true_mask(path, directory)
    return cv2.resize(mask, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def read_relative_boxes(path):
    """Return the photo's boxes in fractions of its sides."""
    with Image.open(path) as image:
        return np.divide(read_true_boxes(path), image.size * 2)


def _classify_symptoms(path, rgb):
    """Return the symptom classes that a diseased pixel of each colour may be."""
    if "powdery" in path.name:
        return np.full(rgb.shape[:2], MILDEW)
    smoothed = cv2.GaussianBlur(rgb, (0, 0), 1).astype(np.float32) / 255
    hue, saturation, value = cv2.split(cv2.cvtColor(smoothed, cv2.COLOR_RGB2HSV))
    pale = saturation < 0.22
    yellow = (hue > 44) & (hue < 100) & (saturation > 0.35) & (value > 0.35)
    brown = (hue < 38) | (hue > 280) | (value < 0.25)
    return np.select(
        [pale & ("mildew" in path.name), pale & (value > 0.6), yellow, brown | pale],
        [MILDEW, NECROSIS | MILDEW, CHLOROSIS, NECROSIS],
        NECROSIS | CHLOROSIS,
    )


def _measure_discoloration(rgb, leaf):
    """Return how far each pixel's greenness lies below that of the leaf's green part."""
    greenness = compute_greenness(rgb)
    return np.percentile(greenness[leaf], 70) - greenness


def _label_polygons(path, rgb, leaf, mask):
    """Annotators leave yellowing and tiny spots unmarked, so those pixels stay open."""
    drop = _measure_discoloration(rgb, leaf)
    greenness = compute_greenness(rgb)
    unmarked = ((drop > _DISCOLORED_DROP) & (greenness < 0.01)) | (greenness < -0.03)
    if "powdery" in path.name:
        unmarked |= _measure_whiteness(rgb, leaf) > 0.1
    return np.select(
        [mask == 2, (mask == 255) | unmarked], [_classify_symptoms(path, rgb), ANY_TISSUE], HEALTHY
    )


def _measure_whiteness(rgb, leaf):
    """Return the fraction of white that is mixed into the leaf's own colour."""
    darkest = cv2.GaussianBlur(rgb.min(axis=2).astype(np.float32), (0, 0), 1)
    baseline = np.percentile(darkest[leaf], 25)
    return (darkest - baseline) / (256 - baseline)


def _label_by_class(path, rgb, leaf):
    """Label only the pixels that the photo's class and their colour together leave in no doubt."""
    name = f"{path.parent.name} {path.name}"
    drop = _measure_discoloration(rgb, leaf)
    greenness = compute_greenness(rgb)
    if "variegated" in str(path):
        return HEALTHY
    if "healthy" in name or "healthy" in path.parts:
        blemishes = (drop > _DISEASED_DROP) & (greenness < -0.04)
        return np.where(dilate_mask(blemishes, 1), ANY_TISSUE, HEALTHY)
    if any(word in name for word in _SYSTEMIC):
        return ANY_TISSUE
    if "powdery" in name:
        whiteness = _measure_whiteness(rgb, leaf)
        coated = erode_mask(whiteness > 0.17, 1) & erode_mask(leaf, 4)
        return np.select(
            [coated, (whiteness < 0.05) & (drop < 0.04)], [MILDEW, HEALTHY], ANY_TISSUE
        )
    diseased = (drop > _DISCOLORED_DROP + 0.02) & (greenness < -0.02) & erode_mask(leaf, 2)
    healthy = (drop < 0.03) & (greenness > 0.02) & ~dilate_mask(diseased, 2)
    return np.select([diseased, healthy], [_classify_symptoms(path, rgb), HEALTHY], ANY_TISSUE)


def _refine_outline(rgb, outline):
    """Assign each pixel near the edge to the side whose local colour is nearer."""
    radius = max(1, round(np.sqrt(outline.sum()) / 100))
    inside = erode_mask(outline, radius)
    outside = ~dilate_mask(outline, radius)
    image = rgb.astype(np.float32)
    distances = []
    for side in (inside, outside):
        weights = cv2.GaussianBlur(side.astype(np.float32), (0, 0), 1.5 * radius) + 1e-9
        means = cv2.GaussianBlur(image * side[..., None], (0, 0), 1.5 * radius) / weights[..., None]
        distances.append(np.linalg.norm(image - means, axis=2))
    nearer = inside | (~outside & (distances[0] < distances[1]))
    return cv2.medianBlur(nearer.view(np.uint8), 3) > 0


def _find_petioles(leaf):
    """Return the long, narrow parts of a leaf. Short ones are the blade's tip and teeth."""
    distances = compute_distance_transform(leaf)
    radius = _PETIOLE_WIDTH * distances.max()
    beyond_blade = compute_distance_transform(distances <= radius) - (1.3 * radius + 1)
    narrow = leaf & (beyond_blade > 0)
    return binary_propagation(narrow & (beyond_blade > 2 * radius + 1), mask=narrow)


def _create_detached_sample(rgb, leaf, tissue):
    gaps = binary_fill_holes(leaf) & ~leaf
    objects = np.select(
        [leaf & ~_find_petioles(leaf), gaps], [LEAF, BACKGROUND | LEAF | EATEN], BACKGROUND
    )
    return create_sample(rgb, objects, tissue, leaf)


def _remove_backdrop(rgb, outline):
    """Correct an outline that has spread over a pale backdrop, as it does around a tight crop."""
    coverage = cv2.resize(outline.astype(np.float32), (7, 7), interpolation=cv2.INTER_AREA)
    if np.count_nonzero(coverage[::6, ::6] > 0.4) < 2:  # of the four corners
        return outline
    saturation = cv2.cvtColor(cv2.GaussianBlur(rgb, (0, 0), 1), cv2.COLOR_RGB2HSV)[..., 1]
    colored = cv2.threshold(saturation, 0, 1, cv2.THRESH_OTSU)[1]
    _, components, stats, _ = cv2.connectedComponentsWithStats(colored)
    leaf = binary_fill_holes(components == stats[1:, cv2.CC_STAT_AREA].argmax() + 1)
    return leaf & (leaf.mean() > 0.35)


def _find_omitted_tissue(rgb, leaf):
    """Return what adjoins the outline and is neither backdrop nor shadow: often dead tissue."""
    smoothed = cv2.GaussianBlur(rgb, (0, 0), 1).astype(np.float32)
    chromaticities = smoothed / (smoothed.sum(axis=2, keepdims=True) + 10)
    backdrop = np.median(chromaticities[~leaf][::7], axis=0)
    is_warmer = (chromaticities - backdrop) @ (1, 0, -1) > 0.1
    candidates = is_warmer & ~dilate_mask(leaf, 2)
    return select_seeded_components(candidates, candidates & dilate_mask(leaf, 4))


def _find_sharp_foliage(rgb):
    detail = cv2.GaussianBlur(np.abs(cv2.Laplacian(rgb[..., 1], cv2.CV_32F)), (0, 0), 8)
    return find_green_pixels(rgb) & (detail > 0.55 * np.percentile(detail, 90))


def _label_surroundings(rgb, leaf):
    """Label dull, dark pixels away from `leaf` as background, such as soil; leave the rest open."""
    smoothed = cv2.GaussianBlur(rgb, (0, 0), 2)
    _, saturation, value = cv2.split(cv2.cvtColor(smoothed, cv2.COLOR_RGB2HSV))
    is_dull = (compute_greenness(smoothed) < 0.02) & ((saturation < 90) | (value < 110))
    is_background = is_dull & ~dilate_mask(leaf, 6)
    return np.where(is_background, BACKGROUND, BACKGROUND | LEAF)


def _label_field_objects(rgb, leaf):
    """Label the outlined leaves as the subject, and leave other foliage in focus open."""
    others = dilate_mask(_find_sharp_foliage(rgb), 2) & ~dilate_mask(leaf, 3)
    return np.select([leaf, others], [LEAF, BACKGROUND | LEAF], BACKGROUND)


def label_rated_leaf(path, rgb, outline):
    """Mark the least green pixels as diseased, up to the rated severity."""
    outline = _remove_backdrop(rgb, outline)
    if not outline.any():
        return None
    leaf = _refine_outline(rgb, binary_fill_holes(outline))
    greenness = compute_greenness(rgb)
    interior = erode_mask(leaf, 1)
    diseased = greenness < np.quantile(greenness[interior], read_true_severity(path) / 100)
    tissue = np.select([~interior, diseased], [ANY_TISSUE, _classify_symptoms(path, rgb)], HEALTHY)
    return _create_detached_sample(rgb, leaf, tissue)


def label_tight_mask(path, rgb, outline):
    """Follow a leaf and lesion mask exactly."""
    mask = read_resized_mask(path, rgb)
    tissue = np.where(mask == 2, _classify_symptoms(path, rgb), HEALTHY)
    return _create_detached_sample(rgb, mask > 0, tissue)


def label_coarse_mask(path, rgb, outline):
    """Follow a leaf mask, or else the outline, and the lesion polygons."""
    mask = read_resized_mask(path, rgb)
    leaf = mask > 0 if outline is None else outline | (mask > 0)
    if not (leaf & (mask != 2)).any():
        return None
    return _create_detached_sample(rgb, leaf, _label_polygons(path, rgb, leaf, mask))


def label_detached_leaf(path, rgb, outline):
    """Label a leaf on a plain backdrop that has only a class."""
    if path.name.startswith("corn"):  # these fill the frame
        leaf = erode_mask(rgb.max(axis=2) > 25, 1)
        objects = np.where(find_green_pixels(rgb), LEAF, BACKGROUND | LEAF)
        return create_sample(rgb, objects, _label_by_class(path, rgb, leaf))
    leaf = read_resized_mask(path, rgb) > 0 if outline is None else _remove_backdrop(rgb, outline)
    if leaf.sum() < 1500:
        return None
    sample = _create_detached_sample(rgb, _refine_outline(rgb, leaf), ANY_TISSUE)
    if outline is not None:
        sample.objects[_find_omitted_tissue(rgb, leaf)] = BACKGROUND | LEAF
    if "objects" not in path.parts:
        blade = sample.objects == LEAF
        sample.tissue[:] = np.where(blade, _label_by_class(path, rgb, leaf), ANY_TISSUE)
    return sample


def label_eaten_leaf(path, rgb, outline):
    """Label a backlit leaf, if its enclosed holes account for the measured loss."""
    dark = (rgb.max(axis=2) < 110).view(np.uint8)
    _, components, stats, centers = cv2.connectedComponentsWithStats(dark)
    offsets = np.abs(centers / rgb.shape[1::-1] - 0.5).max(axis=1)
    leaf = components == (stats[1:, cv2.CC_STAT_AREA] * (offsets[1:] < 0.25)).argmax() + 1
    whole = binary_fill_holes(leaf)
    if abs(100 * (1 - leaf.sum() / whole.sum()) - read_true_severity(path)) > 1.5:
        return None
    sample = _create_detached_sample(rgb, whole, HEALTHY)
    sample.labels[whole & ~leaf] = (EATEN, ANY_TISSUE, 1)
    return sample


def label_field_mask(path, rgb, outline):
    """Follow a mask of the foreground leaves and their lesions."""
    mask = read_resized_mask(path, rgb)
    tissue = _label_polygons(path, rgb, mask > 0, mask)
    return create_sample(rgb, np.where(mask > 0, LEAF, BACKGROUND), tissue)


def label_field_lesions(path, rgb, outline):
    """Follow lesion polygons, on the outlined leaves or else on whatever is green."""
    mask = read_resized_mask(path, rgb)
    green = find_green_pixels(rgb)
    if outline is not None and outline.sum() > 1.3 * (mask == 2).sum():
        leaf = outline | (mask > 0)
        objects = _label_field_objects(rgb, leaf)
    else:
        leaf = (green & dilate_mask(mask > 0, 25)) | (mask > 0)
        objects = np.where(leaf, LEAF, _label_surroundings(rgb, green | leaf))
    if not leaf.any():
        return None
    tissue = np.where(leaf, _label_polygons(path, rgb, leaf, mask), ANY_TISSUE)
    return create_sample(rgb, objects, tissue)


def label_whole_plant(path, rgb, outline):
    """Follow lesion polygons on a plant whose every green part is leaf."""
    lesions = read_resized_mask(path, rgb) == 2
    green = find_green_pixels(rgb)
    objects = np.select(
        [lesions | green, dilate_mask(green, 3)], [LEAF, BACKGROUND | LEAF], BACKGROUND
    )
    return create_sample(rgb, objects, np.where(lesions, _classify_symptoms(path, rgb), HEALTHY))


def label_closeup(path, rgb, outline):
    """Follow a lesion mask on a leaf that fills the frame."""
    lesions = read_resized_mask(path, rgb) == 2
    return create_sample(rgb, LEAF, np.where(lesions, NECROSIS | CHLOROSIS, HEALTHY), 1)


def label_field_leaf(path, rgb, outline):
    """Label the central leaf of a field photo that has only a class."""
    if not outline.any():
        return None
    tissue = _label_by_class(path, rgb, outline)
    objects = np.where(outline, LEAF, BACKGROUND)
    objects[binary_fill_holes(outline) & ~outline] = BACKGROUND | LEAF | EATEN
    return create_sample(rgb, objects, np.where(outline, tissue, ANY_TISSUE))


def label_healthy_foliage(path, rgb, outline):
    """Label whatever is green as healthy leaf."""
    green = find_green_pixels(rgb)
    objects = np.where(green, LEAF, _label_surroundings(rgb, green))
    return create_sample(rgb, objects, np.where(green, HEALTHY, ANY_TISSUE))


def label_seedlings(path, rgb, outline):
    """Follow a mask of healthy whole plants."""
    plant = read_resized_mask(path, rgb) > 0
    return create_sample(rgb, np.where(plant, LEAF, BACKGROUND), HEALTHY)


def label_instances(path, rgb, outline):
    """Follow numbered leaves, among others that are unmarked."""
    instances = read_resized_mask(path, rgb, "instances")
    leaf = instances > 0
    if not leaf.any():
        return None
    objects = np.select(
        [leaf, dilate_mask(find_green_pixels(rgb), 3)], [LEAF, BACKGROUND | LEAF], BACKGROUND
    )
    tissue = HEALTHY if "hibiscus" in path.name else _label_by_class(path, rgb, leaf)
    return create_sample(rgb, objects, np.where(leaf, tissue, ANY_TISSUE), instances)


def label_leaf_on_hand(path, rgb, outline):
    """Follow a mask that covers only the part of the leaf that lies on the hand."""
    leaf = read_resized_mask(path, rgb) > 0
    objects = np.select([leaf, find_green_pixels(rgb)], [LEAF, BACKGROUND | LEAF], BACKGROUND)
    healthy = leaf & (_measure_discoloration(rgb, leaf) < 0.04)
    return create_sample(rgb, objects, np.where(healthy, HEALTHY, ANY_TISSUE))


def _create_foliage_sample(rgb, object_class, mask):
    """Fruit and the foliage in focus around a fruit, flower or pest count as healthy."""
    objects = np.select([mask, _find_sharp_foliage(rgb)], [object_class, LEAF], BACKGROUND | LEAF)
    objects[~mask & ~dilate_mask(find_green_pixels(rgb), 10)] = BACKGROUND
    return create_sample(rgb, objects, HEALTHY, mask & (object_class != FRUIT))


def label_boxed_objects(path, rgb, outline):
    """Label fruit or insects among foliage."""
    return _create_foliage_sample(rgb, PEST if "insects" in path.parts else FRUIT, outline)


def label_flower(path, rgb, outline):
    """Follow a flower mask."""
    mask = read_resized_mask(path, rgb)
    sample = _create_foliage_sample(rgb, FLOWER, mask == 4)
    sample.labels[mask == 255] = (ANY_OBJECT, ANY_TISSUE, 0)
    return sample


def label_single_fruit(path, rgb, outline):
    """Label a fruit that has only a class. On a diseased one, dark spots are lesions."""
    if not outline.any():
        return None
    fruit = binary_fill_holes(outline)
    on_backdrop = "lab" in path.parents[1].name
    objects = np.where(fruit, FRUIT, BACKGROUND if on_backdrop else BACKGROUND | LEAF | FRUIT)
    tissue = HEALTHY if path.parent.name == "healthy" else ANY_TISSUE
    if path.parent.name in ("black_spot", "canker", "scab"):
        brightness = cv2.GaussianBlur(rgb.max(axis=2), (0, 0), 1)
        contrast = brightness / (cv2.medianBlur(brightness, 51) + 1.0)
        spots = (contrast < 0.8) & erode_mask(fruit, 10)
        even = (np.abs(contrast - 1) < 0.04) & ~dilate_mask(spots, 6)
        tissue = np.select([spots, even], [NECROSIS, HEALTHY], ANY_TISSUE)
    return create_sample(rgb, objects, np.where(fruit, tissue, ANY_TISSUE), fruit & on_backdrop)


def label_fruit_lesions(path, rgb, outline):
    """Follow lesion polygons on fruit, beside which other fruit may lie."""
    mask = read_resized_mask(path, rgb)
    fruit = outline | (mask > 0)
    tissue = np.select(
        [mask == 2, (mask == 0) & fruit], [ANY_SYMPTOM & ~MILDEW, HEALTHY], ANY_TISSUE
    )
    return create_sample(rgb, np.where(fruit, FRUIT, BACKGROUND | LEAF | FRUIT), tissue)


def label_pest(path, rgb, outline):
    """Label the central animal, unless the outline is more likely the leaf that it sits on."""
    green = find_green_pixels(rgb)
    if not outline.any() or green[outline].mean() > 0.7 or outline[[0, -1]].mean() > 0.05:
        return None
    surroundings = np.where(green, BACKGROUND | LEAF, BACKGROUND | LEAF | FLOWER | FRUIT)
    return create_sample(rgb, np.where(outline, PEST, surroundings), ANY_TISSUE, outline)


def label_off_topic(path, rgb, outline):
    """Nothing in the photo is a plant to be measured."""
    return create_sample(rgb, BACKGROUND)
