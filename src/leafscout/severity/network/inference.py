"""Running the tissue network. ``python -m tools.tissue_network`` rebuilds its weights."""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from leafscout.arrays import FloatArray, RgbImage
from leafscout.imaging.resizing import downscale_to_size
from leafscout.severity.network.white_balance import balance_by_frame

if TYPE_CHECKING:
    import onnxruntime

MODEL_PATH = Path(__file__).with_name("tissue.onnx")
PATCH_COUNT = 441
STRIDE_PIXELS = 16
_PATCH_CHANNELS = 1152
_WHOLE_IMAGE = np.array([(0.0, 1.0), (0.0, 1.0)])


class ObjectClass(IntEnum):
    """The classes, in the order of their logits. Foliage behind the subject is background."""

    BACKGROUND = 0
    LEAF = 1
    FRUIT = 2
    FLOWER = 3
    PEST = 4
    EATEN = 5
    COVERED = 6  # the part of a leaf that lies under tape


@dataclass(frozen=True)
class NetworkOutput:
    """The network's float32 maps, at half the resolution of its input."""

    logits: FloatArray  # (12, rows, columns): the objects, healthy and three symptoms, the border

    def compute_object_probabilities(self) -> FloatArray:
        """Return (`ObjectClass`, rows, columns) probabilities."""
        logits = self.logits[: len(ObjectClass)]
        exponentials = np.exp(logits - logits.max(axis=0))
        return np.asarray(exponentials / exponentials.sum(axis=0))

    @property
    def symptom_logits(self) -> FloatArray:
        """The logits of necrosis, chlorosis and mildew, shaped (3, rows, columns)."""
        return self.logits[-4:-1]

    @property
    def border_logits(self) -> FloatArray:
        """The logit that a pixel lies on the border between two touching leaves."""
        return np.asarray(self.logits[-1])

    def compute_disease_logits(self) -> FloatArray:
        """Return the logit of any symptom against healthy tissue."""
        highest = self.symptom_logits.max(axis=0)
        total = np.exp(self.symptom_logits - highest).sum(axis=0)
        return np.asarray(highest + np.log(total) - self.logits[len(ObjectClass)])


def describe_patches(rgb: RgbImage) -> FloatArray:
    """Return the DINOv2 features that the network takes. The first call downloads the weights."""
    from leafscout.backbones.patch_features import compute_patch_features

    return compute_patch_features(balance_by_frame(rgb), PATCH_COUNT)


def resize_for_network(rgb: RgbImage, zoom: float) -> RgbImage:
    """Resize by about `zoom`, to sides that the network's stride divides."""
    width, height = (
        STRIDE_PIXELS * max(2, round(side * zoom / STRIDE_PIXELS)) for side in rgb.shape[1::-1]
    )
    if width <= rgb.shape[1] and height <= rgb.shape[0]:
        return downscale_to_size(rgb, (width, height))
    return np.asarray(cv2.resize(rgb, (width, height)), np.uint8)


def run_network(
    image: RgbImage,
    patch_features: FloatArray | None,
    backdrop_color: FloatArray,
    *,
    extent: FloatArray = _WHOLE_IMAGE,
    reference_color: FloatArray | None = None,
) -> NetworkOutput:
    """Run the network on a photo or a part of one.

    Parameters
    ----------
    image
        The output of `resize_for_network`.
    patch_features
        DINOv2's (rows, columns, 1152) features of the whole photo, or None to do without.
    backdrop_color
        The RGB colour around the objects, or black if it is unknown.
    extent
        The part of the photo that `image` shows: ((top, bottom), (left, right)), from 0 to 1.
    reference_color
        The result of `compute_reference_color`, if `image` is centred on one organ.
    """
    if patch_features is None:
        patch_features = np.zeros((1, 1, _PATCH_CHANNELS), np.float32)
    window = []
    coordinates = []
    for (start, stop), patch_count, side in zip(
        extent, patch_features.shape, image.shape, strict=False
    ):
        cell_count = side // STRIDE_PIXELS
        centers = patch_count * (
            start + (stop - start) * (np.arange(cell_count) + 0.5) / cell_count
        )
        first = max(0, math.floor(centers[0] - 0.5))
        end = min(patch_count, math.ceil(centers[-1] + 0.5))
        window.append(slice(first, end))
        coordinates.append(2 * (centers - first) / (end - first) - 1)
    if reference_color is None:
        reference_color = np.zeros(3, np.float32)
    inputs = {
        "image": image,
        "reference_colors": np.stack([reference_color, backdrop_color]),
        "patch_features": np.ascontiguousarray(patch_features[tuple(window)]),
        "patch_positions": np.dstack(np.meshgrid(*coordinates[::-1])).astype(np.float32),
    }
    return NetworkOutput(*_load_session().run(None, inputs))


@cache
def _load_session() -> onnxruntime.InferenceSession:
    from leafscout.backbones.sessions import open_session

    return open_session(MODEL_PATH)
