"""Drawn frames from a fixed camera, and helpers that monitor them."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import cv2
import numpy as np
from PIL import Image

from leafscout import monitor_series
from leafscout.demo.synthetic_leaves import LeafStyle, draw_leaf

YELLOW = (205, 180, 55)
BROWN = (112, 68, 38)
BACKDROP = LeafStyle().backdrop_color
GROWING_SEVERITIES = [0, 0, 3, 3, 3, 4, 12, 12, 12]
TIMEOUT_SECONDS = 120


@cache
def draw_healthy_leaf():
    return draw_leaf(0, width=320)


def draw_frame(percent=0, color=YELLOW, *, opacity=1.0):
    """Return the leaf with a round patch of `color` over `percent` of its area."""
    leaf_mask = draw_healthy_leaf().tissue > 0
    rows, columns = np.indices(leaf_mask.shape)
    distances = np.hypot(rows - rows[leaf_mask].mean(), columns - columns[leaf_mask].mean())
    patch_mask = leaf_mask & (distances < np.quantile(distances[leaf_mask], percent / 100))
    rgb = draw_healthy_leaf().rgb.astype(float)
    rgb[patch_mask] += opacity * (np.array(color) - rgb[patch_mask])
    return rgb.astype(np.uint8)


def draw_growing_series():
    """Return the frames of `GROWING_SEVERITIES`; ``monitor-1.sqlite`` holds the first five."""
    return perturb_frames([draw_frame(percent) for percent in GROWING_SEVERITIES])


def transform_frame(rgb, x=0, y=0, angle=0, scale=1):
    """Rotate `rgb` by `angle` degrees, scale it, and shift it by `x` and `y` pixels."""
    matrix = cv2.getRotationMatrix2D((160, 120), angle, scale) + np.array([[0, 0, x], [0, 0, y]])
    return cv2.warpAffine(rgb, matrix, rgb.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def perturb_frames(frames, seed=0):
    """Give each frame a random shift, exposure, white balance and noise."""
    rng = np.random.default_rng(seed)
    perturbed_frames = []
    for rgb in frames:
        shifted_rgb = transform_frame(rgb, *rng.uniform(-4, 4, 2))
        lit_rgb = shifted_rgb * rng.uniform(0.7, 1.05) * rng.uniform(0.93, 1.03, 3)
        noisy_rgb = lit_rgb + rng.normal(0, 2, rgb.shape)
        perturbed_frames.append(noisy_rgb.clip(0, 255).astype(np.uint8))
    return perturbed_frames


def save_frames(directory, frames, names=None):
    """Write `frames`, by default as ``f0.png``, ``f1.png`` and so on, and return `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    for index, rgb in enumerate(frames):
        name = names[index] if names else f"f{index}.png"
        Image.fromarray(rgb).save(directory / name, compress_level=1)
    return directory


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def start_watch(directory, output_directory, **options):
    """Watch `directory` on a thread, and yield the list to which its rows are appended."""
    stop = threading.Event()
    rows = []
    directory.mkdir(exist_ok=True)
    options |= {"watch": True, "stop": stop, "on_frame": lambda row, _: rows.append(row)}
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(monitor_series, directory, output_directory, **options)
        try:
            yield rows
        finally:
            stop.set()
            future.result()
