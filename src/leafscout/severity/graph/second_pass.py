"""`severity.network.organs` on graph tensors. Organs that touch are not separated."""

from dataclasses import dataclass

import numpy as np

from leafscout.backbones.tracing import Tensor
from leafscout.severity.graph import colors, networks
from leafscout.severity.graph import operations as ops
from leafscout.severity.graph.first_pass import ObjectMap
from leafscout.severity.network import instances, organs
from leafscout.severity.network.inference import ObjectClass
from leafscout.severity.tissue.classes import Tissue

_MAX_CROP_COUNT = 4  # bounds the time; the last crop holds all remaining organs


@dataclass(frozen=True)
class Scene:
    """What the crops of one photo share."""

    photo: Tensor  # uint8
    features: Tensor
    objects: ObjectMap
    object_class: Tensor  # the `ObjectClass` to measure
    channel_gains: Tensor
    color_indices: Tensor  # of the photo's pixels, sampled at the size of the result


@dataclass(frozen=True)
class _Instance:
    """As `instances.Instance`. `territory` and `reach` have half the resolution of `mask`."""

    start: Tensor  # of the window, in the object map
    stop: Tensor
    mask: Tensor
    territory: Tensor
    reach: Tensor


@dataclass(frozen=True)
class _OrganView:
    """As `organs.OrganView`."""

    image: Tensor
    logits: Tensor
    outline_logits: Tensor
    eaten: Tensor


def classify_organs(scene: Scene) -> Tensor:
    """Return the `Tissue` of the organs' pixels, at the size of `scene.color_indices`."""
    objects = scene.objects
    is_organ = objects.classes.equals(scene.object_class)
    map_size = ops.get_size(objects.classes)
    size = ops.get_size(scene.color_indices)

    def add_largest(index: Tensor, labels: Tensor, tissue: Tensor) -> tuple[Tensor, list[Tensor]]:
        areas = ops.sum_by_label(labels, labels.minimum(1))
        is_last = index.to_float() >= _MAX_CROP_COUNT - 1
        mask = labels.equals(areas.apply("ArgMax").to_float()) | (is_last & (labels > 0))
        organ_count = is_last.select(areas.minimum(1).reduce("Sum"), 1)
        instance = _extract_instance(mask, is_organ & ~mask)
        start = (instance.start / map_size * size).apply("Floor")
        stop = (instance.stop / map_size * size).apply("Ceil")
        classes = _classify_tissue(
            _view_organ(scene, instance, organ_count),
            ops.crop_image(scene.color_indices, start, stop),
        )
        tissue = (tissue > 0).select(tissue, ops.pad_image(classes, start, size - stop))
        labels = mask.select(0, labels)
        return (labels > 0).any(), [labels, tissue]

    state = [is_organ.select(objects.labels, 0), scene.color_indices * 0]
    return is_organ.graph.add_loop(_MAX_CROP_COUNT, is_organ.any(), state, add_largest)[1]


def _extract_instance(mask: Tensor, other_organs: Tensor) -> _Instance:
    weights = mask.to_float()
    size = ops.get_size(mask)
    margin = instances.WINDOW_MARGIN_FRACTION * weights.reduce("Sum").apply("Sqrt")
    margin = margin.apply("Round").maximum(instances.MIN_WINDOW_MARGIN_PIXELS)
    firsts = []
    lasts = []
    for axis in range(2):
        is_occupied = weights.reduce("Max", 3 - axis).reshape(-1) > 0
        indices = ops.create_range(size[axis])
        firsts.append(is_occupied.select(indices, np.inf).reduce("Min"))
        lasts.append(is_occupied.select(indices, 0).reduce("Max"))
    start = (ops.stack_scalars(*firsts) - margin).maximum(0)
    stop = (ops.stack_scalars(*lasts) + 1 + margin).minimum(size)
    mask = ops.crop_image(mask, start, stop)
    half_size = ((stop - start) / 2).apply("Ceil")
    small_mask = ops.resize_mask(mask, half_size)
    others = ops.resize_mask(ops.crop_image(other_organs, start, stop), half_size)
    is_nearest = small_mask | ~ops.dilate_by_square(others, 1)
    territory = ops.fill_holes(ops.dilate_mask(small_mask, (margin / 3).maximum(2) / 2))
    reach = territory | ops.fill_convex_hull(small_mask, margin / 4)
    return _Instance(start, stop, mask, territory & is_nearest, reach & is_nearest)


def _view_organ(scene: Scene, instance: _Instance, organ_count: Tensor) -> _OrganView:
    graph = scene.photo.graph
    objects = scene.objects
    map_size = ops.get_size(objects.classes)
    extent = (instance.start / map_size, instance.stop / map_size)
    start, stop = (corner * ops.get_size(scene.photo) for corner in extent)
    crop = ops.crop_image(scene.photo, start.apply("Floor"), stop.apply("Ceil")).to_float()
    area = organs.ORGAN_AREA * organ_count / instance.mask.to_float().reduce("Mean")
    zoom = (area.minimum(organs.MAX_WINDOW_AREA) / ops.get_area(crop)).apply("Sqrt")
    image = networks.resize_for_network(crop, zoom.minimum(organs.MAX_ZOOM))
    size = ops.get_size(image) / 2

    def resize_window(object_map: Tensor) -> Tensor:
        return ops.resize_image(ops.crop_image(object_map, instance.start, instance.stop), size)

    class_index = scene.object_class.reshape(1).to_int()
    first_pass = objects.probabilities.apply("Gather", class_index, axis=1)
    first_pass = resize_window(ops.resize_image(first_pass, map_size))
    mask = ops.resize_mask(instance.mask, size)
    balanced = colors.apply_gains(image, scene.channel_gains)
    sample = balanced[:, :, ::2, ::2]
    organ_pixels = ops.sample_pixels(sample, mask & (first_pass > 0.5), 3)
    surroundings = ops.dilate_by_square(mask, organs.SURROUNDINGS_PIXELS)
    surroundings &= resize_window(objects.classes.minimum(1)) <= 0.5
    reference_colors = (
        colors.compute_reference_color(organ_pixels),
        colors.compute_backdrop_color(ops.sample_pixels(sample, surroundings, 3)),
    )
    logits = networks.run_network(balanced, scene.features, reference_colors, extent)

    probabilities = networks.compute_probabilities(logits[:, : len(ObjectClass)])
    reach = ops.resize_mask(instance.reach, size)
    eaten_probability = networks.get_channel(probabilities, ObjectClass.EATEN) * reach.to_float()
    blade = (networks.get_channel(probabilities, ObjectClass.LEAF) > 0.5) & reach
    [eaten] = graph.add_branch(
        scene.object_class.equals(ObjectClass.LEAF)
        & (eaten_probability > organs.MIN_HOLE_PROBABILITY).any(),
        [eaten_probability * 0],
        lambda: [_find_eaten_regions(eaten_probability, blade).to_float()],
    )
    eaten = eaten > 0
    edge_band = graph.add_constant(float(organs.EDGE_BAND_PIXELS))
    interior = ops.resize_mask(~ops.dilate_mask(~instance.mask, edge_band), size)
    is_settled = interior & ~ops.dilate_by_square(eaten, 2)
    probability = probabilities.apply("Gather", class_index, axis=1)
    probability += is_settled.select(organs.FIRST_PASS_WEIGHT * (first_pass - probability), 0)
    probability *= ops.resize_mask(instance.territory, size).to_float()
    probability = probability.apply("Clip", organs.MIN_PROBABILITY, 1 - organs.MIN_PROBABILITY)
    return _OrganView(image, logits, (probability / (1 - probability)).apply("Log"), eaten)


def _find_eaten_regions(probability: Tensor, blade: Tensor) -> Tensor:
    seeds = probability > organs.MIN_EATEN_CONFIDENCE
    eaten = ops.compute_component_fractions(probability > 0.5, seeds) > 0
    gaps = ops.fill_holes(blade | eaten) & ~blade
    fractions = ops.compute_component_fractions(gaps, probability > organs.MIN_HOLE_PROBABILITY)
    return eaten | (fractions > organs.MIN_HOLE_FRACTION)


def _classify_tissue(view: _OrganView, full_indices: Tensor) -> Tensor:
    """Return the `Tissue` of each pixel of `full_indices`, the colours in the view's window."""
    size = ops.get_size(full_indices)
    mask = view.outline_logits > 0
    indices = colors.compute_color_indices(
        ops.resize_image(view.image, ops.get_size(mask)).apply("Round")
    )
    surroundings = ops.dilate_by_square(mask, 6)
    solid = colors.refine_decisions(
        view.outline_logits, indices, surroundings, full_indices, organs.OUTLINE_COLOR_WEIGHT
    )
    symptom_logits = view.logits[:, len(ObjectClass) + 1 : -1]
    highest = symptom_logits.reduce("Max", 1)
    total = (symptom_logits - highest).apply("Exp").reduce("Sum", 1)
    logits = highest + total.apply("Log") - networks.get_channel(view.logits, len(ObjectClass))
    logits += organs.LESION_COLOR_WEIGHT * organs.LESION_COLOR_OFFSET
    logits = ops.dilate_by_square(mask, 2).select(logits, -9)
    diseased = colors.refine_decisions(
        logits, indices, mask, full_indices, organs.LESION_COLOR_WEIGHT
    )
    symptom_table = mask.graph.add_constant(organs.SYMPTOMS).to_float()
    symptoms = ops.look_up(symptom_table, symptom_logits.apply("ArgMax", axis=1))
    symptoms = ops.resize_image(symptoms, size, "nearest")
    eaten = view.eaten | (ops.dilate_by_square(view.eaten, 2) & ops.dilate_by_square(mask, 1))
    return solid.select(
        diseased.select(symptoms, Tissue.HEALTHY),
        ops.resize_mask(eaten, size).select(Tissue.EATEN, Tissue.BACKGROUND),
    )
