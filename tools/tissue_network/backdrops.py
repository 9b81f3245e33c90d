"""Drawn backdrops, and the equipment that lies beside leaves: cards, rulers, labels and pots."""

import cv2
import numpy as np

from leafscout.demo.synthetic_leaves import generate_smooth_noise
from tools.tissue_network.samples import ANY_TISSUE, BACKGROUND, COVERED, LEAF, Sample
from tools.tissue_network.symptoms import (
    blend_images,
    sample_color,
    sample_log_uniform,
    tint_image,
)

BACKGROUND_LABEL = (BACKGROUND, ANY_TISSUE, 0)
_PAPER = ((0, 360), (0, 0.08), (0.7, 1))
_ANY_COLOR = ((0, 360), (0.2, 1), (0.15, 1))
_BACKDROP_COLORS = (
    _PAPER,
    ((0, 360), (0, 0.15), (0.3, 0.75)),  # grey
    ((0, 360), (0, 0.3), (0, 0.15)),  # black cloth
    ((185, 245), (0.3, 1), (0.3, 0.95)),  # blue board
    ((10, 50), (0.15, 0.6), (0.35, 0.95)),  # wood, card and skin
    ((160, 400), (0.1, 0.9), (0.2, 1)),
)
_BACKDROP_PROBABILITIES = (0.45, 0.14, 0.1, 0.13, 0.1, 0.08)


def create_backdrop_sample(rgb):
    """Return a sample in which every pixel of `rgb` is background."""
    labels = np.empty_like(rgb)
    labels[:] = BACKGROUND_LABEL
    return Sample(rgb, labels)


def draw_plain_backdrop(side, rng):
    """Draw paper, cloth or board under uneven light, perhaps ruled with a grid."""
    shape = (side, side)
    color = sample_color(rng, *_BACKDROP_COLORS[rng.choice(6, p=_BACKDROP_PROBABILITIES)])
    shading = np.full(shape, rng.uniform(1, 1.1), np.float32)
    if rng.random() < 0.75:
        shading += rng.uniform(0, 0.1) * generate_smooth_noise(shape, side, rng)
        grain = generate_smooth_noise(shape, sample_log_uniform(rng, 1, 12), rng)
        shading += sample_log_uniform(rng, 0.003, 0.08) * grain
    if rng.random() < 0.08:
        step = rng.integers(6, 90)
        shading[::step] *= 0.6
        shading[:, ::step] *= 0.6
    return tint_image(shading, color)


def draw_soil(side, rng):
    """Draw compost or soil with pale grit."""
    shape = (side, side)
    shading = np.ones(shape, np.float32)
    for size in (1.5, rng.uniform(3, 8), rng.uniform(15, 60)):
        shading *= np.exp(
            np.float32(rng.uniform(0.1, 0.35)) * generate_smooth_noise(shape, size, rng)
        )
    rgb = tint_image(shading, sample_color(rng, (10, 45), (0.1, 0.55), (0.1, 0.55)))
    grit = generate_smooth_noise(shape, rng.uniform(2, 6), rng) > rng.uniform(1.7, 3.5)
    rgb[grit] = sample_color(rng, (25, 50), (0, 0.4), (0.6, 0.95))
    return rgb


def draw_pot(rgb, center, radius, color, is_round, *, is_filled=False):
    """Draw the rim of a pot, or of a tray's cell, around `center`."""
    thickness = cv2.FILLED if is_filled else max(2, round(radius / 6))
    if is_round:
        cv2.circle(rgb, center, radius, color, thickness, cv2.LINE_AA)
    else:
        cv2.rectangle(rgb, np.subtract(center, radius), np.add(center, radius), color, thickness)


def _draw_color_card(rng):
    rows, columns = ((4, 6), (1, 10), (2, 8), (3, 4))[rng.integers(4)]
    gap = rng.integers(0, 4)
    card = np.full((20 * rows + gap, 20 * columns + gap, 3), rng.choice([20, 30, 230]), np.uint8)
    for row, column in np.ndindex(rows, columns):
        color = sample_color(rng, *(_ANY_COLOR if row < 3 else ((0, 1), (0, 0), (0.1, 1))))
        card[20 * row + gap : 20 * row + 20, 20 * column + gap : 20 * column + 20] = color
    return card


def _draw_ruler(rng):
    ruler = np.empty((rng.integers(16, 40), 240, 3), np.uint8)
    ruler[:] = sample_color(
        rng, *(_PAPER, _ANY_COLOR, ((60, 150), (0.4, 0.9), (0.3, 0.8)))[rng.integers(3)]
    )
    step = rng.integers(3, 9)
    ruler[:5, ::step] //= 4
    ruler[:10, :: 5 * step] //= 4
    return ruler


def _draw_label(rng):
    label = np.empty((rng.integers(40, 100), 120, 3), np.uint8)
    label[:] = sample_color(rng, *(_PAPER if rng.random() < 0.6 else _ANY_COLOR))
    if rng.random() < 0.4:
        label[5:35, 5:35] = 255 * rng.integers(0, 2, (10, 10, 1)).repeat(3, 0).repeat(3, 1)
    if rng.random() < 0.7:
        text = "".join(rng.choice(list("ABRT-0123456789"), 5))
        cv2.putText(label, text, (40, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (20, 20, 40), 2)
    return label


def _draw_tape(rng):
    tape = np.empty((rng.integers(8, 36), 160, 3), np.uint8)
    tape[:] = sample_color(
        rng, *(((30, 55), (0.05, 0.45), (0.7, 0.98)), _ANY_COLOR)[rng.integers(3) // 2]
    )
    return tape


def add_equipment(sample, rng, *, on_top=False):
    """Lay a card, ruler, label, tape or coin on the sample. Only tape goes `on_top` of leaves."""
    drawers = (_draw_color_card, _draw_ruler, _draw_label, _draw_tape)
    item = _draw_tape(rng) if on_top else drawers[rng.integers(4)](rng)
    alpha = np.ones(item.shape[:2], np.float32)
    if not on_top and rng.random() < 0.12:  # a coin, cap or pin
        item = np.empty((60, 60, 3), np.uint8)
        item[:] = sample_color(rng, (170, 400), (0, 0.8), (0.05, 0.9))
        alpha = cv2.circle(np.zeros((60, 60), np.float32), (30, 30), 29, 1, -1)
    side = len(sample.rgb)
    angle = rng.uniform(0, 360) if rng.random() < 0.4 else 90 * rng.integers(4) + rng.normal(0, 2)
    center = np.array(item.shape[1::-1]) / 2
    scale = side * rng.uniform(0.4 if on_top else 0.15, 0.7) / item.shape[1]
    matrix = cv2.getRotationMatrix2D(center.tolist(), angle, scale)
    matrix[:, 2] += side * (rng.uniform(0.3, 0.7, 2) if on_top else rng.random(2)) - center
    alpha = cv2.warpAffine(alpha, matrix, (side, side))
    warped = cv2.warpAffine(item, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
    blend_images(sample.rgb, warped, alpha)
    is_under = alpha > 0.5
    is_covered = is_under & (sample.objects == LEAF)
    sample.labels[is_under & ~is_covered] = BACKGROUND_LABEL
    sample.labels[is_covered, :2] = (COVERED, ANY_TISSUE)
