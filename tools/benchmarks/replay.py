"""Simulated fixed-camera frames from one real photo, with disturbances and known changes."""

import cv2
import numpy as np
from PIL import Image, ImageOps

from leafscout import measure_severity, read_photo
from leafscout.demo.synthetic_leaves import generate_smooth_noise
from leafscout.imaging import masks
from leafscout.severity.tissue.classes import MASK_HEALTHY
from tools.datasets import catalog

FRAME_SIZE_PX = (640, 480)
FRAME_SHAPE = FRAME_SIZE_PX[::-1]
DISTURBANCE_PERIOD_FRAMES = 50
_HAND_FRAMES = range(10, 13)
_FOG_OPACITY_BY_FRAME = {22: 0.25, 23: 0.5, 24: 0.75, 25: 0.5, 26: 0.25}
_NIGHT_FRAMES = range(36, 39)
_SKIN_COLOR = (225, 170, 140)
_CHLOROSIS_COLOR = (200, 178, 55)
_PIXEL_GRID = np.dstack(np.meshgrid(*map(np.arange, FRAME_SIZE_PX))).astype(np.float32)


def load_scene(path):
    """Return the photo in landscape at `FRAME_SIZE_PX`, and the mask of its healthy leaf."""
    rgb = read_photo(path).rgb
    if len(rgb) > rgb.shape[1]:
        rgb = np.rot90(rgb)
    rgb = np.asarray(ImageOps.fit(Image.fromarray(rgb), FRAME_SIZE_PX))
    return rgb, measure_severity(rgb).mask("0") == MASK_HEALTHY


def simulate_capture(rgb, rng, *, is_windy):
    """Return `rgb` with random exposure, white balance, cloud shadows, camera shake and noise."""
    transform = cv2.getRotationMatrix2D((320, 240), rng.normal(0, 0.4), 1)
    transform[:, 2] += rng.uniform(-6, 6, 2)
    coordinates = cv2.transform(_PIXEL_GRID, transform)
    if is_windy:
        displacement = np.dstack([generate_smooth_noise(FRAME_SHAPE, 120, rng) for _ in range(2)])
        coordinates += 2 * displacement.astype(np.float32)
    warped_rgb = cv2.remap(rgb, coordinates, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    levels = (np.arange(256)[:, None] / 255) ** rng.uniform(0.9, 1.1)
    lookup_table = 255 * levels * rng.uniform(0.65, 1.25) * rng.uniform(0.92, 1.08, 3)
    frame = cv2.LUT(warped_rgb, lookup_table.astype(np.float32)[:, None])
    if rng.random() < 0.4:
        shadow = generate_smooth_noise(FRAME_SHAPE, 200, rng).clip(0, 1).astype(np.float32)
        frame *= 1 - 0.35 * shadow[..., None]
    frame += 3 * rng.standard_normal(frame.shape, np.float32)
    return frame.clip(0, 255).astype(np.uint8)


def add_disturbance(rgb, frame_index, rng):
    """Return `rgb` with the hand, fog or darkness that is scheduled for `frame_index`, if any."""
    phase = frame_index % DISTURBANCE_PERIOD_FRAMES
    if phase in _HAND_FRAMES:
        tip = (200 + 70 * _HAND_FRAMES.index(phase), int(rng.integers(180, 260)))
        skin_color = np.multiply(_SKIN_COLOR, rng.uniform(0.55, 1)).tolist()
        return cv2.line(rgb.copy(), (tip[0] + 60, 520), tip, skin_color, 110)
    if opacity := _FOG_OPACITY_BY_FRAME.get(phase):
        return (rgb * (1 - opacity) + 205 * opacity).astype(np.uint8)
    return (rgb * 0.06).astype(np.uint8) if phase in _NIGHT_FRAMES else rgb


def sample_change_center(leaf_mask, rng):
    """Return a point (x, y) well inside `leaf_mask`, and a noisy map of distances from it."""
    edge_distances = masks.compute_distance_transform(np.pad(leaf_mask, 1))[1:-1, 1:-1]
    y, x = rng.choice(np.argwhere(edge_distances > 0.5 * edge_distances.max()))
    noise = 1 + 0.12 * generate_smooth_noise(FRAME_SHAPE, 25, rng)
    return (int(x), int(y)), np.linalg.norm(_PIXEL_GRID - (x, y), axis=2) * noise


def paint_chlorosis(rgb, leaf_mask, distances, fraction):
    """Paint the `fraction` of the leaf with the lowest `distances` yellow, keeping its shading."""
    if not fraction:
        return rgb
    patch = leaf_mask & (distances < np.quantile(distances[leaf_mask], fraction))
    alpha = cv2.GaussianBlur(patch.astype(np.float32), (0, 0), 1.5)[..., None]
    shading = (rgb[..., 1:2] / np.median(rgb[patch, 1])).clip(0.6, 1.2)
    return (rgb + (shading * _CHLOROSIS_COLOR - rgb) * alpha).clip(0, 255).astype(np.uint8)


def load_fruit_images():
    """Return square crops of large, round, ripe oranges from the test split."""
    images = []
    for path in catalog.list_photos("organs/orange/images"):
        x0, y0, x1, y1 = max(catalog.read_true_boxes(path), key=lambda box: box[2] - box[0])
        rgb = read_photo(path).rgb[y0:y1, x0:x1]
        ripe_fraction = (rgb[..., 0] > 1.15 * rgb[..., 1]).mean()
        if x1 - x0 > 50 and abs((x1 - x0) / (y1 - y0) - 1) < 0.15 and ripe_fraction > 0.7:
            images.append(rgb)
    return images


def paste_fruit(rgb, leaf_mask, center, fraction, fruit_rgb):
    """Paste `fruit_rgb` at `center` as a disc with `fraction` of the area of `leaf_mask`."""
    radius = np.sqrt(fraction * leaf_mask.sum() / np.pi)
    if radius < 2:
        return rgb
    scale = 2.2 * radius / len(fruit_rgb)
    blurred_fruit = cv2.GaussianBlur(fruit_rgb, (0, 0), max(0.3, 0.35 / scale))
    transform = np.column_stack([scale * np.eye(2), np.subtract(center, 1.1 * radius)])
    warped_fruit = cv2.warpAffine(blurred_fruit, transform, FRAME_SIZE_PX)
    alpha = (radius - np.linalg.norm(_PIXEL_GRID - center, axis=2)).clip(0, 1)[..., None]
    return (rgb + (warped_fruit - rgb.astype(float)) * alpha).astype(np.uint8)
