"""Drawn photos of several crops and diagnoses, for the clustering and tagging tests."""

import zlib

import cv2
import numpy as np
from PIL import Image

CROP_LABELS = {
    "bean": ["healthy", "rust"],
    "coffee": ["healthy", "phoma", "rust"],
    "grape": ["esca", "healthy"],
}

_WIDTH = 320
_HEIGHT = 240
# For each crop: background color, leaf color, semi-axes in pixels, lobe count and lobe depth.
_CROP_STYLES = {
    "bean": ((120, 90, 60), (90, 170, 60), (95, 90), 3, 0.25),
    "coffee": ((235, 232, 225), (40, 100, 45), (130, 65), 2, 0.1),
    "grape": ((25, 25, 30), (110, 150, 70), (95, 95), 9, 0.15),
    "rice": ((150, 190, 235), (130, 180, 50), (150, 14), 2, 0.0),
}
# For each label: lesion color, lesion count and lesion radius in pixels.
_LESION_STYLES = {
    "healthy": ((0, 0, 0), 0, 0),
    "rust": ((235, 140, 20), 45, 4),
    "phoma": ((35, 20, 15), 3, 20),
    "esca": ((140, 40, 40), 12, 10),
    "miner": ((225, 215, 170), 6, 12),
}


def draw_crop_photo(crop, label, index):
    """Return an RGB image of one leaf. Each `index` gives another leaf, with its own texture."""
    rng = np.random.default_rng([zlib.crc32(f"{crop}/{label}".encode()), index])
    background_color, leaf_color, semi_axes, lobe_count, lobe_depth = _CROP_STYLES[crop]
    angles = np.linspace(0, 2 * np.pi, 120)
    radii = rng.uniform(0.8, 1) * (1 + lobe_depth * np.cos(lobe_count * angles))
    outline = radii * (semi_axes[0] * np.cos(angles) + 1j * semi_axes[1] * np.sin(angles))
    center = complex(_WIDTH / 2 + rng.uniform(-12, 12), _HEIGHT / 2 + rng.uniform(-12, 12))
    outline = center + outline * np.exp(1j * rng.uniform(-0.4, 0.4))
    leaf_mask = np.zeros((_HEIGHT, _WIDTH), np.uint8)
    cv2.fillPoly(leaf_mask, [np.column_stack([outline.real, outline.imag]).astype(np.int32)], 1)

    leaf = np.full((_HEIGHT, _WIDTH, 3), leaf_color, np.uint8)
    lesion_color, lesion_count, lesion_radius = _LESION_STYLES[label]
    for row, column in rng.choice(np.argwhere(leaf_mask), lesion_count).tolist():
        cv2.circle(leaf, (column, row), lesion_radius, lesion_color, -1)
    image = np.where(leaf_mask[..., None], leaf, background_color)
    texture = cv2.resize(rng.normal(0, 7, (_HEIGHT // 4, _WIDTH // 4)), (_WIDTH, _HEIGHT))
    return (image + texture[..., None]).clip(0, 255).astype(np.uint8)


def write_crop_photos(directory, indices, labels=CROP_LABELS):
    """Write ``directory/<crop>/<label>/<name>.jpg`` for each of `indices`; return `directory`."""
    for crop, crop_labels in labels.items():
        for label in crop_labels:
            (directory / crop / label).mkdir(parents=True, exist_ok=True)
            for index in indices:
                path = directory / crop / label / f"{crop}-{label}-{index:02}.jpg"
                Image.fromarray(draw_crop_photo(crop, label, index)).save(path, quality=92)
    return directory


def write_multipage_tiff(path, images):
    """Write the RGB arrays `images` as the pages of one TIFF file; return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    first_page, *other_pages = map(Image.fromarray, images)
    first_page.save(path, save_all=True, append_images=other_pages)
    return path


def get_crops_by_group(table):
    """Return the set of crops in each group of a `cluster` table, from the file names."""
    crops = table["file"].str.extract(r"(bean|coffee|grape|rice)")[0]
    return {
        group: set(group_crops.dropna()) for group, group_crops in crops.groupby(table["group"])
    }
