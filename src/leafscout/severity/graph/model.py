"""The model from a photo to its severity and overlay, as the service measures them."""

import numpy as np
import onnx

from leafscout.backbones.tracing import Graph, Tensor
from leafscout.imaging import quality
from leafscout.severity import overlay
from leafscout.severity.graph import colors, networks
from leafscout.severity.graph import operations as ops
from leafscout.severity.graph.first_pass import detect_objects
from leafscout.severity.graph.second_pass import Scene, classify_organs
from leafscout.severity.measurements import network_pipeline, specimens
from leafscout.severity.network.inference import ObjectClass
from leafscout.severity.tissue.classes import NON_LEAF_TISSUES, Tissue

_SIGNATURE = """severity (uint8[1, H, W, 3] photo)
    => (bool measured, float severity_percent, uint8[h, w, 4] overlay)"""


def build_severity_graph() -> onnx.ModelProto:
    """Return the model that ``docs/export.md`` describes. It may download DINOv2's weights."""
    graph = Graph()
    photo = Tensor(graph, "photo").transpose(0, 3, 1, 2)
    zoom = (network_pipeline.WORKING_AREA / ops.get_area(photo)).apply("Sqrt").minimum(1)
    size = (ops.get_size(photo) * zoom).apply("Round").maximum(1)
    working_image = ops.resample_rgb(photo.to_float(), size)
    features = networks.describe_patches(colors.balance_by_frame(working_image))
    objects = detect_objects(photo, working_image, features)
    has_leaf = objects.classes.equals(ObjectClass.LEAF).any()
    scene = Scene(
        photo,
        features,
        objects,
        object_class=has_leaf.select(ObjectClass.LEAF, ObjectClass.FRUIT),
        channel_gains=colors.estimate_channel_gains(objects.image, objects.classes < 1),
        # Averaging would create colours that the full-size photo does not have.
        color_indices=colors.compute_color_indices(
            ops.resize_image(photo, size, "nearest").to_float()
        ),
    )
    other_objects = _mark_other_objects(ops.resize_image(objects.classes, size, "nearest"))
    is_available = other_objects.equals(has_leaf.select(Tissue.BACKGROUND, Tissue.FRUIT))
    tissue = (is_available & _is_classifiable(working_image)).select(classify_organs(scene), 0)
    area = tissue.minimum(1).reduce("Sum")
    is_affected = tissue > Tissue.HEALTHY
    # Healthy pixels of a fruit are drawn as `FRUIT`.
    drawn_tissue = (is_affected | (has_leaf & (tissue > 0))).select(tissue, other_objects)
    outputs = {
        "measured": area > 0,
        "severity_percent": 100 * is_affected.to_float().reduce("Sum") / area,
        "overlay": _draw_overlay(working_image, drawn_tissue),
    }
    return graph.build_model(_SIGNATURE, outputs)


def _is_classifiable(image: Tensor) -> Tensor:
    """Return whether `find_failure_status` would accept `image`."""
    chroma = image.reduce("Max", 1) - image.reduce("Min", 1)
    is_colored, is_bright = (
        mask.to_float().reduce("Mean") >= quality.NEGLIGIBLE_FRACTION
        for mask in (chroma > quality.MAX_COMPRESSION_CHROMA, image > quality.MIN_USABLE_LEVEL)
    )
    is_large = ops.get_size(image).reduce("Min") >= specimens.MIN_SIDE_PIXELS
    return is_colored & is_bright & is_large


def _mark_other_objects(classes: Tensor) -> Tensor:
    """Return the `Tissue` of fruit, flowers and pests, given each pixel's `ObjectClass`."""
    table = np.zeros(len(ObjectClass))
    for tissue_class in NON_LEAF_TISSUES:
        table[ObjectClass[tissue_class.name]] = tissue_class
    return ops.look_up(classes.graph.add_constant(table), classes)


def _draw_overlay(image: Tensor, tissue: Tensor) -> Tensor:
    """Return `image` with the colours of `tissue` blended in, as opaque RGBA."""
    palette = np.zeros((len(Tissue), 4))
    palette[list(overlay.TISSUE_RGBA)] = list(overlay.TISSUE_RGBA.values())
    alphas = palette[:, 3] / 255
    graph = image.graph
    transparency = ops.look_up(graph.add_constant(1 - alphas), tissue)
    red, green, blue = (
        ops.look_up(graph.add_constant(levels * alphas), tissue) for levels in palette.T[:3]
    )
    blended = image * transparency + red.apply("Concat", green, blue, axis=1)
    return blended[0].apply("Pad", [0, 1], 255.0, [0]).to_uint8().transpose(1, 2, 0)
