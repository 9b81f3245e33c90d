"""`severity.network.objects` on graph tensors."""

from functools import partial
from typing import NamedTuple

import numpy as np

from leafscout.backbones.tracing import Tensor
from leafscout.severity.graph import colors, networks
from leafscout.severity.graph import operations as ops
from leafscout.severity.network import objects
from leafscout.severity.network.inference import ObjectClass

# DINOv2's 8-bit rounding differs from the server's. With this margin on a class's confidence, a
# borderline photo gets no figure, instead of one that the server would not give.
_CONFIDENCE_MARGIN = 0.03


class ObjectMap(NamedTuple):
    """What a photo shows, at the size that the network saw."""

    classes: Tensor  # the `ObjectClass` of each pixel
    labels: Tensor  # a number for each connected object, or 0
    probabilities: Tensor  # of each `ObjectClass`, at half that size
    image: Tensor  # the network's input


def detect_objects(photo: Tensor, working_image: Tensor, features: Tensor) -> ObjectMap:
    """Find the objects in the uint8 `photo`, at a higher resolution if its leaves are small."""
    photo_area = ops.get_area(photo)
    first_area = (objects.MAX_ZOOM**2 * photo_area).minimum(objects.FIRST_AREA)
    first_map = _detect_at_area(working_image, features, first_area)
    is_leaf = first_map.classes.equals(ObjectClass.LEAF)
    areas = ops.sum_by_label(first_map.labels, is_leaf.to_float())
    # The appended 1 keeps the list from being empty.
    areas = areas.apply("Pad", [0, 1], 1.0)
    areas = ops.sort_values(areas.apply("Compress", areas > 0, axis=0))
    is_large = areas.apply("CumSum", 0) >= areas.reduce("Sum") / 2
    typical_area = is_large.select(areas, np.inf).reduce("Min")
    area = 2 * objects.FIRST_AREA * objects.MIN_TYPICAL_LEAF_AREA / typical_area
    area = area.minimum(objects.MAX_AREA).minimum(4 * photo_area)
    return ObjectMap(
        *photo.graph.add_branch(
            is_leaf.any() & (area > 2 * objects.FIRST_AREA),
            first_map,
            lambda: _detect_at_area(photo.to_float(), features, area),
        )
    )


def _detect_at_area(source: Tensor, features: Tensor, area: Tensor) -> ObjectMap:
    graph = source.graph
    image = networks.resize_for_network(source, (area / ops.get_area(source)).apply("Sqrt"))
    frame_color = colors.compute_frame_color(image)
    whole_extent = (graph.add_constant([0.0, 0.0]), graph.add_constant([1.0, 1.0]))
    logits = networks.run_network(image, features, (frame_color * 0, frame_color), whole_extent)
    probabilities = networks.compute_probabilities(logits[:, : len(ObjectClass)])
    min_area = objects.MIN_PHOTO_OBJECT_AREA * ops.get_area(image) / ops.get_area(source)
    min_area = min_area.maximum(objects.MIN_OBJECT_AREA)
    classes = labels = zeros = image[:, :1] * 0
    for object_class, min_confidence in objects.MIN_CONFIDENCE.items():
        probability = networks.get_channel(probabilities, object_class)
        if object_class == ObjectClass.LEAF:
            probability = probability + networks.get_channel(probabilities, ObjectClass.COVERED)
        [class_labels] = graph.add_branch(
            probability.reduce("Max") >= min_confidence,
            [zeros],
            partial(_label_confident_regions, probability, min_confidence, min_area),
        )
        classes = classes + class_labels.minimum(1) * object_class
        labels = labels + class_labels
    return ObjectMap(classes, labels, probabilities, image)


def _label_confident_regions(
    probability: Tensor, min_confidence: float, min_area: Tensor
) -> list[Tensor]:
    """Return the labels at twice the size. They are found before enlarging, which is faster."""
    size = 2 * ops.get_size(probability)
    enlarged = ops.resize_image(probability, size)
    mask = (enlarged > 0.5).to_float()
    labels = ops.compute_local_maxima(ops.label_components(probability > 0.5), 1)
    labels = ops.resize_image(labels, size, "nearest") * mask
    areas = ops.sum_by_label(labels, mask)
    totals = ops.sum_by_label(labels, enlarged * mask)
    confidences = (areas >= min_area).select(totals / areas.maximum(1), 0)
    largest_area = (confidences >= min_confidence).select(areas, 0).reduce("Max")
    is_speck = areas < objects.SPECK_FRACTION * largest_area
    thresholds = is_speck.select(objects.MIN_SPECK_CONFIDENCE, objects.MIN_COMPANION_CONFIDENCE)
    is_present = confidences.reduce("Max") >= min_confidence + _CONFIDENCE_MARGIN
    is_kept = (confidences >= thresholds) & is_present
    return [labels * ops.look_up(is_kept.to_float(), labels)]
