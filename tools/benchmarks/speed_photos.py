"""Generation of the speed benchmark's input photos."""

import random

import cv2
import numpy as np
from PIL import Image

from leafscout import read_photo
from tools.benchmarks import replay
from tools.datasets import catalog

SMALL_DATASETS = ("citrus-leaves", "coffee-leaves", "grape-leaves", "rice-leaves", "tea-leaves")
SIZES_PX = {"12 MP": (4000, 3000), "48 MP": (8000, 6000), "0.5 MP": (816, 612)}
DISTINCT_FRAME_COUNT = 10
JPEG_QUALITY = 92


def write_small_photos(directory, photo_count):
    """Write photos of 0.07 to 0.13 MP as ``crop/label/file``, then mirrored copies if needed."""
    paths = [
        path
        for name in SMALL_DATASETS
        for path in catalog.list_photos(f"classes/{name}", split="all")
    ]
    random.Random(0).shuffle(paths)
    for index in range(photo_count):
        repetition, source_index = divmod(index, len(paths))
        path = paths[source_index]
        output_path = directory.joinpath(*path.parts[-3:-1], f"{index}{path.suffix}")
        output_path.parent.mkdir(parents=True, exist_ok=True)
        if repetition == 0:
            path.copy(output_path)
        else:  # a different quality makes each repetition a distinct file
            image = Image.fromarray(read_photo(path).rgb[:, ::-1])
            image.save(output_path, quality=JPEG_QUALITY + 1 - repetition)


def write_resized_photos(directory, photo_count, size):
    """Write tobacco leaves at `size`, a key of `SIZES_PX`, into two label directories."""
    paths = catalog.list_photos("severity/tobacco/images", split="all")
    for index in range(photo_count):
        rgb = np.rot90(read_photo(paths[index % len(paths)]).rgb)
        _save_with_noise(directory / "ab"[index % 2] / f"{index}.jpg", rgb, SIZES_PX[size], index)


def write_series(directory, frame_count, size):
    """Write a repeating sequence of frames of one leaf, with changing light and camera shake."""
    rgb = replay.load_scene(catalog.list_photos("classes/grape-leaves/healthy", split="all")[0])[0]
    for index in range(frame_count):
        path = directory / f"{index}.jpg"
        if index < DISTINCT_FRAME_COUNT:
            frame = replay.simulate_capture(rgb, np.random.default_rng(index), is_windy=False)
            _save_with_noise(path, frame, SIZES_PX.get(size, replay.FRAME_SIZE_PX), index)
        else:
            path.hardlink_to(directory / f"{index % DISTINCT_FRAME_COUNT}.jpg")


def _save_with_noise(path, rgb, size_px, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    resized_rgb = cv2.resize(rgb, size_px, interpolation=cv2.INTER_CUBIC)
    noise = np.random.default_rng(seed).integers(0, 5, resized_rgb.shape, np.uint8)
    Image.fromarray(cv2.add(resized_rgb, noise)).save(path, quality=JPEG_QUALITY)
