"""Drawn photos: two crops that a tagger can tell apart, and the frames of a fixed camera."""

import io
import zlib

import numpy as np
from PIL import Image, ImageDraw

from leafscout.demo.synthetic_leaves import LeafStyle, draw_leaf

CROP_STYLES = {
    "coffee-leaves": LeafStyle(),
    "grape-leaves": LeafStyle(
        leaf_color=(110, 160, 70), backdrop_color=(60, 80, 150), has_ruler=True
    ),
}
DISEASED_PERCENT = 25


def save_crop_photos(directory, crop, label, start, stop):
    """Draw the photos `start` to `stop` of a class into ``crop/label/``; return their paths."""
    (directory / crop / label).mkdir(parents=True, exist_ok=True)
    paths = []
    for index in range(start, stop):
        path = directory / crop / label / f"{crop}-{label}-{index}.jpg"
        percent = 0 if label == "healthy" else DISEASED_PERCENT
        leaf = draw_leaf(
            percent, style=CROP_STYLES[crop], width=480, seed=zlib.crc32(path.name.encode())
        )
        Image.fromarray(leaf.rgb).save(path, quality=92)
        paths.append(path)
    return paths


def save_off_topic_photo(directory):
    """Draw a sharp, bright brick wall; return its path."""
    image = Image.new("RGB", (480, 360), "lightgray")
    drawing = ImageDraw.Draw(image)
    for top in range(0, image.height, 30):
        for left in range(-(top % 60), image.width, 60):
            drawing.rectangle((left, top, left + 54, top + 24), "firebrick")
    path = directory / "wall.jpg"
    image.save(path)
    return path


def draw_spreading_lesion(percent):
    """Return the PNG of one leaf, with a round yellow lesion on `percent` of its area."""
    leaf = draw_leaf(0, width=320)
    blade_mask = leaf.tissue > 0
    rows, columns = np.indices(blade_mask.shape)
    distances = np.hypot(rows - rows[blade_mask].mean(), columns - columns[blade_mask].mean())
    image = leaf.rgb.copy()
    image[blade_mask & (distances < np.quantile(distances[blade_mask], percent / 100))] = (
        205,
        180,
        55,
    )
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "PNG")
    return buffer.getvalue()
