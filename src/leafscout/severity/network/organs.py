"""The second pass of the tissue network: one organ at a standard size, and its tissue."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, RgbImage, UInt8Array
from leafscout.imaging import masks
from leafscout.severity.network.inference import (
    NetworkOutput,
    ObjectClass,
    resize_for_network,
    run_network,
)
from leafscout.severity.network.instances import Instance
from leafscout.severity.network.objects import ObjectMap
from leafscout.severity.network.reference_color import (
    compute_backdrop_color,
    compute_reference_color,
)
from leafscout.severity.network.refinement import find_tissue_in_gaps, refine_decisions
from leafscout.severity.tissue.classes import Tissue

# Each organ is seen at this area, so that neither camera nor distance changes its result.
ORGAN_AREA = 320 * 320
MAX_WINDOW_AREA = 700 * 700  # bounds the work for a thin leaf that lies on a diagonal
MAX_ZOOM = 2.5
EDGE_BAND_PIXELS = 3  # of the object map: further inside, the first pass has a weight
SURROUNDINGS_PIXELS = 7  # around the organ, in which the backdrop's colour is read
FIRST_PASS_WEIGHT = 0.3
MIN_PROBABILITY = 1e-4
OUTLINE_COLOR_WEIGHT = 0.6
LESION_COLOR_WEIGHT = 0.4
# Lesions are the rarer class, so their colour logit is low; this many of its units make up for it.
LESION_COLOR_OFFSET = 1.4
MIN_EATEN_CONFIDENCE = 0.8
MIN_HOLE_PROBABILITY = 0.15
_CERTAIN_PROBABILITY = 0.95
_SIMILAR_PIXEL_COUNT = 50
MIN_HOLE_FRACTION = 0.25  # of a gap, which has that probability
SYMPTOMS = np.array([Tissue.NECROTIC, Tissue.CHLOROTIC, Tissue.MILDEW], np.uint8)


@dataclass(frozen=True)
class OrganView:
    """One organ as the network saw it. Its maps have half the size of `image`."""

    window: tuple[slice, slice]  # in the photo
    image: RgbImage
    output: NetworkOutput
    outline_logits: FloatArray  # that a pixel is tissue of this organ
    eaten: BoolArray

    @property
    def mask(self) -> BoolArray:
        """The organ's tissue, without its eaten parts."""
        return self.outline_logits > 0


def view_organ(
    rgb: RgbImage,
    patch_features: FloatArray | None,
    objects: ObjectMap,
    instance: Instance,
    object_class: ObjectClass,
) -> OrganView:
    """Run the network on the part of the full-size `rgb` that holds `instance`."""
    extent = np.array([(part.start, part.stop) for part in instance.window], float)
    extent /= np.array(objects.classes.shape)[:, None]
    rows, columns = (
        slice(math.floor(start * side), math.ceil(stop * side))
        for (start, stop), side in zip(extent, rgb.shape, strict=False)
    )
    crop = rgb[rows, columns]
    area = min(ORGAN_AREA * instance.mask.size / instance.area, MAX_WINDOW_AREA)
    image = resize_for_network(crop, min(math.sqrt(3 * area / crop.size), MAX_ZOOM))
    size = (image.shape[1] // 2, image.shape[0] // 2)
    first_pass = cv2.resize(objects.enlarged_probabilities[object_class][instance.window], size)
    mask = masks.resize_mask(instance.mask, size[::-1])
    balanced = cv2.transform(image, np.diag(objects.channel_gains))
    reference_color = compute_reference_color(balanced[::2, ::2][mask & (first_pass > 0.5)][::3])
    surroundings = masks.dilate_mask(mask, SURROUNDINGS_PIXELS)
    surroundings &= masks.resize_mask(objects.classes[instance.window] == 0, size[::-1])
    backdrop_color = compute_backdrop_color(balanced[::2, ::2][surroundings][::3])
    output = run_network(
        balanced, patch_features, backdrop_color, extent=extent, reference_color=reference_color
    )

    territory = masks.resize_mask(instance.territory, size[::-1])
    probabilities = output.compute_object_probabilities()
    if filled_output := _fill_false_holes(output, probabilities[object_class], image, territory):
        output = filled_output
        probabilities = output.compute_object_probabilities()
    interior = masks.resize_mask(masks.erode_mask(instance.mask, EDGE_BAND_PIXELS), size[::-1])
    probability = probabilities[object_class]
    eaten = np.zeros_like(mask)
    if object_class == ObjectClass.LEAF:
        eaten = _find_eaten_regions(probabilities, masks.resize_mask(instance.reach, size[::-1]))
    is_settled = interior & ~masks.dilate_mask(eaten, 2)
    probability = (
        np.where(
            is_settled, probability + FIRST_PASS_WEIGHT * (first_pass - probability), probability
        )
        * territory
    )
    probability = probability.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    outline_logits = np.log(probability / (1 - probability))
    return OrganView((rows, columns), image, output, outline_logits, eaten)


def _fill_false_holes(
    output: NetworkOutput, probability: FloatArray, image: RgbImage, territory: BoolArray
) -> NetworkOutput | None:
    """Give each gap in the organ's own colours the logits of the most similar certain tissue.

    `probability` is that of the organ's class. Return None if there is nothing to fill.
    """
    tissue = (probability > 0.5) & territory
    gaps = find_tissue_in_gaps(image, tissue)
    is_certain = probability > _CERTAIN_PROBABILITY
    if not (gaps.any() and is_certain.any()):
        return None
    colors = cv2.resize(image, tissue.shape[::-1]).astype(np.float32)
    certain_colors, certain_logits = colors[is_certain], output.logits[:, is_certain]
    is_uncertain = masks.fill_holes(tissue) & ~is_certain
    labels = masks.label_components(is_uncertain & masks.dilate_mask(gaps, SURROUNDINGS_PIXELS))
    logits = output.logits.copy()
    for label in np.unique(labels[gaps & is_uncertain]):
        region = labels == label
        distances = np.abs(certain_colors - np.median(colors[region & gaps], axis=0)).sum(axis=1)
        nearest = distances.argsort(kind="stable")[:_SIMILAR_PIXEL_COUNT]
        logits[:, region] = certain_logits[:, nearest].mean(axis=1, keepdims=True)
    return NetworkOutput(logits)


def _find_eaten_regions(probabilities: FloatArray, territory: BoolArray) -> BoolArray:
    """Return the confident eaten regions, and whole gaps in the blade that are probably holes."""
    probability = probabilities[ObjectClass.EATEN] * territory
    eaten = masks.select_seeded_components(probability > 0.5, probability > MIN_EATEN_CONFIDENCE)
    blade = (probabilities[ObjectClass.LEAF] > 0.5) & territory
    gaps = masks.ConnectedComponents(masks.fill_holes(blade | eaten) & ~blade)
    is_hole = gaps.compute_fractions(probability > MIN_HOLE_PROBABILITY) > MIN_HOLE_FRACTION
    return eaten | gaps.select_components(is_hole)


def classify_tissue(rgb: RgbImage, view: OrganView, disease_logits: FloatArray) -> UInt8Array:
    """Return the `Tissue` of each pixel in the window of `view`, at the full size of `rgb`."""
    crop = rgb[view.window]
    mask = view.mask
    surroundings = masks.dilate_mask(mask, 6)
    solid = refine_decisions(
        view.outline_logits, view.image, surroundings, crop, OUTLINE_COLOR_WEIGHT
    )
    # Outside the organ the logits mean nothing, and would cost time.
    disease_logits = disease_logits + np.float32(LESION_COLOR_WEIGHT * LESION_COLOR_OFFSET)
    disease_logits = np.where(masks.dilate_mask(mask, 2), disease_logits, np.float32(-9))
    diseased = refine_decisions(disease_logits, view.image, mask, crop, LESION_COLOR_WEIGHT)
    symptoms = cv2.resize(
        SYMPTOMS[view.output.symptom_logits.argmax(axis=0)],
        crop.shape[1::-1],
        interpolation=cv2.INTER_NEAREST_EXACT,
    )
    classes: UInt8Array = solid.astype(np.uint8)
    cv2.copyTo(symptoms, (solid & diseased).view(np.uint8), classes)
    if view.eaten.any():
        # The gap between a hole and the refined edge of the tissue belongs to the hole.
        eaten = view.eaten | (masks.dilate_mask(view.eaten, 2) & masks.dilate_mask(mask, 1))
        classes[masks.resize_mask(eaten, crop.shape) & ~solid] = Tissue.EATEN
    return classes
