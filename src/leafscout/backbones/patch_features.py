"""Features of each patch of an image, from the default network."""

import math
import time
from typing import TYPE_CHECKING

import cv2
import numpy as np
import onnxruntime

from leafscout.arrays import FloatArray, RgbImage
from leafscout.backbones.sessions import load_cached_session
from leafscout.backbones.weights import WEIGHTS_FILE, find_backbone
from leafscout.errors import LeafscoutError
from leafscout.imaging.percentiles import compute_percentile

if TYPE_CHECKING:
    import onnx

PATCH_SIDE_PIXELS = 14
_MAX_PATCH_COUNT = 576
MIN_GRID_SIDE = 4  # patches
# Exposure is normalised so that this percentile of the 8-bit levels maps to `BRIGHT_TARGET`.
BRIGHT_PERCENTILE = 98
BRIGHT_TARGET = 0.9
MIN_BRIGHT_LEVEL = 60
SAMPLING_STRIDE_PIXELS = 4
_RETRY_INTERVAL_SECONDS = 120


def compute_patch_features(rgb: RgbImage, patch_count: int = _MAX_PATCH_COUNT) -> FloatArray:
    """Return float32 features, (rows, columns, 1152), of at most `patch_count` patches."""
    row_count, column_count = _compute_grid_shape(len(rgb), rgb.shape[1], patch_count)
    height = row_count * PATCH_SIDE_PIXELS
    width = column_count * PATCH_SIDE_PIXELS
    interpolation = cv2.INTER_AREA if len(rgb) > height else cv2.INTER_LINEAR
    image = cv2.resize(rgb, (width, height), interpolation=interpolation)
    sample = image[::SAMPLING_STRIDE_PIXELS, ::SAMPLING_STRIDE_PIXELS]
    bright_level = max(compute_percentile(sample, BRIGHT_PERCENTILE), MIN_BRIGHT_LEVEL)
    patches = image.reshape(row_count, PATCH_SIDE_PIXELS, column_count, -1).swapaxes(1, 2)
    pixels = patches.reshape(row_count * column_count, -1)
    inputs = {
        "pixels": pixels / np.float32(bright_level / BRIGHT_TARGET),
        "grid": np.array([row_count, column_count], np.int64),
    }
    features = _session_loader.load_session().run(None, inputs)[0]
    return np.asarray(features.reshape(row_count, column_count, -1))


def _compute_grid_shape(height: int, width: int, patch_count: int) -> tuple[int, int]:
    """Return the numbers of rows and columns of patches, in about the image's aspect ratio."""
    exact_short_side = math.sqrt(patch_count * min(height, width) / max(height, width))
    short_side = max(MIN_GRID_SIDE, round(exact_short_side))
    long_side = patch_count // short_side
    return (short_side, long_side) if height <= width else (long_side, short_side)


def build_patch_model() -> onnx.ModelProto:
    """Build ``patches.onnxtxt`` with the default weights, which the first call downloads."""
    from leafscout.backbones.dinov2 import build_model

    weights_path = find_backbone("dinov2-s").directory / WEIGHTS_FILE
    graph_names = ("patches", "brightness", "transformer", "integers")
    return build_model(weights_path, graph_names, blocks="")


class _SessionLoader:
    """Loads the network once, and retries a failed download at an interval, not per photo."""

    def __init__(self) -> None:
        self._session: onnxruntime.InferenceSession | None = None
        self._failure_time = -math.inf

    def load_session(self) -> onnxruntime.InferenceSession:
        if self._session is None:
            if time.monotonic() < self._failure_time + _RETRY_INTERVAL_SECONDS:
                raise LeafscoutError("The pretrained network could not be downloaded.")
            try:
                self._session = load_cached_session("patches", build_patch_model)
            except LeafscoutError:
                self._failure_time = time.monotonic()
                raise
        return self._session


_session_loader = _SessionLoader()
