"""The taught correction of the tissue network's disease logit.

Its inputs are colours and the network's class probabilities, which keep their meaning when the
network is retrained. Hidden features would not. Changing an input requires a new profile version.
"""

from dataclasses import dataclass, field
from typing import Self, TypedDict

import cv2
import numpy as np

from leafscout.arrays import FloatArray
from leafscout.imaging.color import convert_to_lab
from leafscout.severity.network.organs import OrganView

# The columns of a feature matrix are the disease logit, the probability of chlorosis given a
# symptom, CIELAB, and CIELAB minus the reference colour.
LOGIT_COLUMN = 0
_CHROMA_COLUMNS = slice(3, 5)
_CHROMA_DIFFERENCE_COLUMNS = slice(6, 8)

_MAX_LOGIT = 8.0  # bounds the correction that a confident pixel needs
_REFERENCE_PERCENTILE = 33  # of a*: the organ's greenest third gives the reference colour
# The standard deviation of a kernel along each column.
_KERNEL_WIDTHS = np.array([8, 1, 40, 20, 25, 20, 12, 15], np.float32)
_CHROMA_FLOOR = 10  # added to the reference colour's chroma, since that of a grey leaf is noisy
_RULE_SLOPE = 20  # logits for each unit of discoloration
_STORED_DECIMALS = 4


class StoredHead(TypedDict):
    """The JSON form of a `NetworkHead`."""

    kernels: list[list[float]]
    threshold: float
    max_shift: float


@dataclass(frozen=True, eq=False)
class NetworkHead:
    """Kernels, fitted to marks, and then a colour rule, fitted to ratings.

    The rule calls a pixel diseased if its discoloration exceeds `threshold`. It moves the logit
    towards its own by at most `max_shift`, and never past it. It therefore does not overcorrect a
    retrained network that already agrees with it. The default instance changes no result.
    """

    # Gaussian kernels, which vanish far from their centres. Each row is a centre, then a weight.
    kernels: FloatArray = field(default_factory=lambda: np.zeros((0, len(_KERNEL_WIDTHS) + 1)))
    threshold: float = 0.0
    max_shift: float = 0.0

    @property
    def is_identity(self) -> bool:
        """Whether the head changes no logit."""
        return not (self.max_shift or self.kernels[:, -1].any())

    def compute_logits(self, features: FloatArray) -> FloatArray:
        """Return the corrected logit of each row of `features`, shaped (pixels, 8)."""
        activations = compute_activations(features, self.kernels[:, :-1])
        logits = features[:, LOGIT_COLUMN] + activations @ self.kernels[:, -1].astype(np.float32)
        rule_logits = _RULE_SLOPE * (compute_discoloration(features) - self.threshold)
        shifts = (rule_logits - logits).clip(-self.max_shift, self.max_shift)
        return np.asarray(logits + shifts)

    def compute_logit_map(self, view: OrganView) -> FloatArray:
        """Return the corrected logits of an organ, with the shape of `view.mask`."""
        return self.compute_logits(compute_head_features(view)).reshape(view.mask.shape)

    def to_json(self) -> StoredHead:
        """Return the stored form."""
        return {
            "kernels": self.kernels.astype(float).round(_STORED_DECIMALS).tolist(),
            "threshold": self.threshold,
            "max_shift": self.max_shift,
        }

    @classmethod
    def from_json(cls, stored: StoredHead) -> Self:
        """Parse the stored form; raise `ValueError` for a wrong shape or a non-finite value."""
        rows = stored["kernels"]
        kernels = np.array(rows, float).reshape(len(rows), len(_KERNEL_WIDTHS) + 1)
        head = cls(kernels, float(stored["threshold"]), float(stored["max_shift"]))
        if not np.isfinite([*kernels.flat, head.threshold, head.max_shift]).all():
            raise ValueError("the kernels, threshold and max_shift must be finite")
        if head.max_shift < 0:
            raise ValueError("max_shift must not be negative")
        return head


def compute_head_features(view: OrganView) -> FloatArray:
    """Return float32 (pixels, 8) features, in the row-major order of a non-empty `view.mask`."""
    mask = view.mask
    image = cv2.resize(view.image, mask.shape[::-1], interpolation=cv2.INTER_AREA)
    colors = convert_to_lab(image).reshape(-1, 3)
    organ_colors = colors[mask.ravel()]
    max_redness = np.percentile(organ_colors[:, 1], _REFERENCE_PERCENTILE)
    reference_color = np.median(organ_colors[organ_colors[:, 1] <= max_redness], axis=0)
    symptom_logits = view.output.symptom_logits
    symptom_odds = np.exp(symptom_logits - symptom_logits.max(axis=0))
    _, chlorosis, _ = symptom_odds / symptom_odds.sum(axis=0)
    logits = view.output.compute_disease_logits().clip(-_MAX_LOGIT, _MAX_LOGIT)
    columns = [logits.ravel(), chlorosis.ravel(), colors, colors - reference_color]
    return np.column_stack(columns).astype(np.float32)


def compute_discoloration(features: FloatArray) -> FloatArray:
    """Return each pixel's loss of green: 0 at the reference colour, and about 0.7 at brown."""
    differences = features[:, _CHROMA_DIFFERENCE_COLUMNS]
    reference_chromas = np.hypot(*(features[:, _CHROMA_COLUMNS] - differences).T)
    return np.asarray(differences[:, 0] / (reference_chromas + _CHROMA_FLOOR))


def scale_features(features: FloatArray) -> FloatArray:
    """Return `features` as float32, in units of the kernels' widths."""
    return np.asarray(features / _KERNEL_WIDTHS, np.float32)


def compute_activations(features: FloatArray, centers: FloatArray) -> FloatArray:
    """Return the (pixels, centres) values of the Gaussian kernels, from 0 to 1."""
    points = scale_features(features)
    scaled_centers = scale_features(centers)
    exponents: FloatArray = points @ scaled_centers.T
    exponents -= np.square(points).sum(axis=1, keepdims=True) / 2
    exponents -= np.square(scaled_centers).sum(axis=1) / 2
    return np.exp(exponents)
