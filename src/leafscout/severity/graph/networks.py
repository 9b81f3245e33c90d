"""DINOv2 and the tissue network, embedded in a graph with their preprocessing."""

import onnx
from onnx.inliner import inline_local_functions

from leafscout.backbones import patch_features
from leafscout.backbones.tracing import Tensor
from leafscout.severity.graph import operations as ops
from leafscout.severity.network import inference


def describe_patches(image: Tensor) -> Tensor:
    """Return DINOv2's (rows, columns, channels) features, as `compute_patch_features` does."""
    size = ops.get_size(image)
    aspect_ratio = size.reduce("Min") / size.reduce("Max")
    short_count = (inference.PATCH_COUNT * aspect_ratio).apply("Sqrt").apply("Round")
    short_count = short_count.maximum(patch_features.MIN_GRID_SIDE)
    long_count = (inference.PATCH_COUNT / short_count).apply("Floor")
    grid = (size[0] <= size[1]).select(
        ops.stack_scalars(short_count, long_count), ops.stack_scalars(long_count, short_count)
    )
    side = patch_features.PATCH_SIDE_PIXELS
    resized = ops.resample_rgb(image, grid * side)
    step = patch_features.SAMPLING_STRIDE_PIXELS
    sample = resized[:, :, ::step, ::step].reshape(1, -1)
    bright_level = ops.compute_percentile(sample, patch_features.BRIGHT_PERCENTILE)
    gain = patch_features.BRIGHT_TARGET / bright_level.maximum(patch_features.MIN_BRIGHT_LEVEL)
    band_shape = grid[:1].to_int().apply("Concat", [side, -1, 3 * side], axis=0)
    patches = resized.transpose(0, 2, 3, 1).apply("Reshape", band_shape).transpose(0, 2, 1, 3)
    features = image.graph.add_model(
        inline_local_functions(patch_features.build_patch_model()),
        pixels=patches.reshape(-1, 3 * side * side) * gain,
        grid=grid.to_int(),
    )
    return features.apply("Reshape", grid.to_int().apply("Concat", [-1], axis=0))


def resize_for_network(image: Tensor, zoom: Tensor) -> Tensor:
    """Resize by about `zoom`, to sides that the network's stride divides."""
    cell_counts = (ops.get_size(image) * zoom / inference.STRIDE_PIXELS).apply("Round").maximum(2)
    return ops.resample_rgb(image, cell_counts * inference.STRIDE_PIXELS)


def run_network(
    image: Tensor, features: Tensor, colors: tuple[Tensor, Tensor], extent: tuple[Tensor, Tensor]
) -> Tensor:
    """Return the logits of `inference.NetworkOutput`, as an image.

    `colors` are the reference and the backdrop's colour. `extent` is the first and the last corner
    of `image` in the photo, each (row, column) from 0 to 1.
    """
    start, stop = extent
    cell_counts = ops.get_size(image) / inference.STRIDE_PIXELS
    steps = (stop - start) / cell_counts
    rows, columns = (
        2 * (start[axis] + steps[axis] * (ops.create_range(cell_counts[axis]) + 0.5)) - 1
        for axis in range(2)
    )
    logits = image.graph.add_model(
        onnx.load(inference.MODEL_PATH),
        image=image[0].to_uint8().transpose(1, 2, 0),
        reference_colors=colors[0].apply("Concat", colors[1], axis=1).transpose(1, 0),
        patch_features=features,
        patch_positions=columns.reshape(1, -1, 1) * [1, 0] + rows.reshape(-1, 1, 1) * [0, 1],
    )
    return logits.apply("Unsqueeze", [0])


def compute_probabilities(logits: Tensor) -> Tensor:
    """Return the softmax over the channels of `logits`."""
    exponentials = (logits - logits.reduce("Max", 1)).apply("Exp")
    return exponentials / exponentials.reduce("Sum", 1)


def get_channel(image: Tensor, index: int) -> Tensor:
    """Return one channel of `image`, as an image."""
    return image[:, index : index + 1]
