"""The reference colours, white balance and refinement of `severity.network`, on graph tensors.

A colour has shape (3, 1), and a list of pixels (3, count).
"""

import numpy as np

from leafscout.backbones.tracing import Tensor
from leafscout.severity.graph import operations as ops
from leafscout.severity.network import reference_color, refinement, white_balance


def compute_reference_color(pixels: Tensor) -> Tensor:
    """Return the mean colour of the greener `pixels`."""
    greenness = (pixels[1] - pixels[0]) / (pixels.reduce("Sum", 0) + 25)
    low, high = (
        ops.compute_percentile(greenness, percent)
        for percent in reference_color.GREENEST_PERCENTILES
    )
    weights = ((greenness >= low) & (greenness <= high)).to_float()
    return (pixels * weights).reduce("Sum", 1) / weights.reduce("Sum")


def compute_backdrop_color(pixels: Tensor) -> Tensor:
    """Return the median colour of `pixels`, or black if there is only one."""
    has_pixels = pixels.apply("Shape", start=1).to_float() > 1
    return ops.compute_percentile(pixels, 50).maximum(1) * has_pixels.to_float()


def compute_frame_color(image: Tensor) -> Tensor:
    """Return the median colour of the frame of `image`."""
    sides = (image[0, :, -2], image[0, :, :, 1], image[0, :, :, -2])
    return compute_backdrop_color(image[0, :, 1].apply("Concat", *sides, axis=1)[:, ::4])


def estimate_channel_gains(image: Tensor, background: Tensor) -> Tensor:
    """Return the gains, (1, 3, 1, 1), that neutralise a plain `background`, or ones."""
    colors = ops.sample_pixels(image[:, :, ::4, ::4], background[:, :, ::4, ::4]) + 1
    color = ops.compute_percentile(colors, 50)
    differences = colors / colors.reduce("Sum", 0) - color / color.reduce("Sum")
    deviations = differences.apply("Abs").reduce("Max", 0)
    is_white = (
        (background.to_float().reduce("Mean") >= white_balance.MIN_BACKDROP_FRACTION)
        & (ops.compute_percentile(deviations, 75) < white_balance.MAX_CHROMATICITY_SPREAD)
        & (color.reduce("Min") > white_balance.MIN_CHANNEL_RATIO * color.reduce("Max"))
        & (color.reduce("Max") > white_balance.MIN_BACKDROP_LEVEL)
    )
    return is_white.select(color[1] / color, 1).reshape(1, 3, 1, 1)


def apply_gains(image: Tensor, gains: Tensor) -> Tensor:
    """Multiply the channels of `image` by `gains`, giving 8-bit levels."""
    return (image * gains).apply("Round").minimum(255)


def balance_by_frame(image: Tensor) -> Tensor:
    """Neutralise `image`, taking its frame for the backdrop."""
    size = ops.get_size(image)
    width = (white_balance.FRAME_FRACTION * size.reduce("Min")).apply("Round").maximum(1)
    rows, columns = (ops.create_range(size[axis]) for axis in range(2))
    row_distances = rows.minimum(size[0] - 1 - rows).reshape(1, 1, -1, 1)
    frame = (row_distances < width) | (columns.minimum(size[1] - 1 - columns) < width)
    return apply_gains(image, estimate_channel_gains(image, frame))


def compute_color_indices(image: Tensor) -> Tensor:
    """Return each pixel's bin in the colour histogram, as an image with one channel."""
    levels = (image / 2**refinement.COLOR_SHIFT).apply("Floor")
    strides = refinement.LEVEL_COUNT ** np.array([2, 1, 0]).reshape(3, 1, 1)
    offsets: Tensor = levels * strides
    return offsets.reduce("Sum", 1)


def refine_decisions(
    logits: Tensor, indices: Tensor, region: Tensor, full_indices: Tensor, color_weight: float
) -> Tensor:
    """Return where a class holds, at the size of `full_indices`.

    `indices`, at the size of `logits`, and `full_indices` are from `compute_color_indices`.
    """
    positive_counts, negative_counts = (
        _count_colors(indices, region & is_member)
        for is_member in (
            logits > refinement.CONFIDENT_LOGIT,
            logits < -refinement.CONFIDENT_LOGIT,
        )
    )
    color_logits = _clip_logits(
        (positive_counts / negative_counts).apply("Log"), refinement.MAX_COLOR_LOGIT
    )
    logits = _clip_logits(logits, 127 / refinement.LOGIT_SCALE)
    enlarged_logits = ops.resize_image(logits, ops.get_size(full_indices))
    return enlarged_logits + ops.look_up(color_weight * color_logits, full_indices) > 0


def _clip_logits(logits: Tensor, limit: float) -> Tensor:
    return logits.apply("Clip", -float(limit), float(limit))


def _count_colors(indices: Tensor, mask: Tensor) -> Tensor:
    """Return the smoothed histogram of `indices` in `mask`."""
    level_count = refinement.LEVEL_COUNT
    histogram = ops.sum_by_label(indices, mask.to_float(), [level_count**3])
    rows = [np.convolve(row, refinement.SMOOTHING_KERNEL, "same") for row in np.eye(level_count)]
    smoothing = indices.graph.add_constant(np.array(rows))
    for _ in range(3):
        histogram = histogram.reshape(-1, level_count).apply("MatMul", smoothing).transpose(1, 0)
    return histogram.reshape(-1) + refinement.PRIOR_COUNT
