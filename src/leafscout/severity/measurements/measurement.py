"""The result of measuring an image, and the percentages derived from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from leafscout.arrays import IntArray, UInt8Array
from leafscout.imaging.masks import convert_box_to_slices
from leafscout.imaging.resizing import resize_labels
from leafscout.segmentation.properties import Segments
from leafscout.severity.measurements.interval import (
    apply_arcsine_transform,
    compute_interval,
    load_default_margins,
)
from leafscout.severity.tissue.classes import MASK_VALUES, Tissue

STATUS_REASONS = {
    "greyscale": "The photo is grey, and tissue is judged by colour. Use a colour photo.",
    "too_dark": "The photo is too dark for its colours to be judged. Take it in more light.",
    "no_plant": "No leaf or fruit was found. Photograph it closer, or on a plain backdrop.",
    "no_leaf": "The photo shows fruit, flowers or pests, but no leaf. For fruit, set the organ.",
    "no_fruit": "No fruit was found. Photograph it closer, or measure the leaves.",
    "no_tissue": "No tissue is left within the region of interest and inside the trimmed rim.",
    "no_scale": "The rim's width is in millimetres, and the photo has no scale.",
    "no_network": "The pretrained weights could not be downloaded. Connect to the internet once, "
    "or use `leafscout install-weights`, and run again. `--setting plain` needs no download.",
}
# The statuses with which no pixel was classified.
UNCLASSIFIED_STATUSES = frozenset({"greyscale", "too_dark", "no_network"})


@dataclass(frozen=True)
class Specimen:
    """One leaf or fruit, in the pixels of the measured image."""

    box: tuple[int, int, int, int]  # x, y, width, height
    pixel_counts: IntArray  # healthy, then each of `AFFECTED_TISSUES`
    classes: UInt8Array = field(repr=False, compare=False)  # in `box`; healthy fruit is `HEALTHY`
    flags: tuple[str, ...]
    classifier_kind: str
    uncertain_fractions: tuple[float, float]  # see `compute_uncertain_fractions`
    interval_scale: float = 1.0  # a profile's factor on the margins of the interval

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and the columns of `box`."""
        return convert_box_to_slices(self.box)

    @property
    def area(self) -> int:
        """The number of healthy and affected pixels."""
        return int(self.pixel_counts.sum())

    @property
    def affected_area(self) -> int:
        """The number of pixels of `AFFECTED_TISSUES`."""
        return int(self.pixel_counts[1:].sum())


@dataclass(frozen=True)
class Percentages:
    """The affected percentage of an area, in total and by tissue class."""

    severity: float
    necrotic: float
    chlorotic: float
    eaten: float | None  # None if the classifier does not detect eaten tissue
    mildew: float | None  # None if the classifier does not detect mildew
    interval: tuple[float, float] | None  # the 90% limits of `severity`; None if uncalibrated


@dataclass(frozen=True)
class Measurement:
    """The classified tissue of one image. Unless `status` is `ok`, it has no specimens."""

    status: str
    flags: tuple[str, ...]
    tissue: UInt8Array  # the `Tissue` of each pixel, (height, width)
    specimens: tuple[Specimen, ...] = ()
    counts: Mapping[Tissue, int] = field(default_factory=dict)  # of each class searched for

    @property
    def mask(self) -> UInt8Array:
        """`tissue`, converted to the values of mask files."""
        return cv2.LUT(self.tissue, np.resize(MASK_VALUES, 256))

    @property
    def is_provisional(self) -> bool:
        """Whether the result could change once the pretrained network is available."""
        return self.status == "no_network"

    @property
    def severity_percent(self) -> float | None:
        """The affected percentage of all specimens together, or None if there are none."""
        return _compute_severity(self.specimens) if self.specimens else None

    def build_organ_labels(self) -> IntArray:
        """Return each pixel's specimen number from 1, or 0, as int32 of shape (height, width)."""
        labels = np.zeros(self.tissue.shape, np.int32)
        for number, specimen in enumerate(self.specimens, 1):
            labels[specimen.window][specimen.classes > 0] = number
        return labels

    def name_segments(self, segments: Segments) -> list[str]:
        """Return the name of each segment's majority tissue class, indexed by label."""
        labels = segments.labels
        tissue = resize_labels(self.tissue, labels.shape[::-1])
        pair_indices = labels.astype(int) * len(Tissue) + tissue
        segment_count = len(segments.area_fractions)
        votes = np.bincount(pair_indices.ravel(), minlength=segment_count * len(Tissue))
        majority_classes = votes.reshape(-1, len(Tissue)).argmax(axis=1)
        return [Tissue(value).name.lower() for value in majority_classes.tolist()]


def compute_percentages(specimens: Sequence[Specimen]) -> Percentages:
    """Return the percentages of the pooled area of `specimens`, which must not be empty."""
    pixel_counts = np.sum([specimen.pixel_counts for specimen in specimens], axis=0)
    necrotic, chlorotic, eaten, mildew = (100 * pixel_counts[1:] / pixel_counts.sum()).tolist()
    severity = _compute_severity(specimens)
    if specimens[0].classifier_kind == "segments":
        return Percentages(severity, necrotic, chlorotic, eaten=None, mildew=None, interval=None)
    interval = None
    if specimens[0].classifier_kind not in ("fruit", "mask"):
        fixed_margin, uncertainty_weight = load_default_margins()
        scale = specimens[0].interval_scale
        margins = (scale * fixed_margin, scale * uncertainty_weight)
        interval = compute_interval(severity, compute_uncertainty(specimens), margins)
    return Percentages(severity, necrotic, chlorotic, eaten, mildew, interval)


def compute_uncertainty(specimens: Sequence[Specimen]) -> float:
    """Return the arcsine-scale range of severity that flipping the uncertain pixels spans."""
    severity = _compute_severity(specimens)
    fractions = [specimen.uncertain_fractions for specimen in specimens]
    areas = [specimen.area for specimen in specimens]
    decrease, increase = 100 * np.average(fractions, axis=0, weights=areas)
    return apply_arcsine_transform(severity + increase) - apply_arcsine_transform(
        severity - decrease
    )


def _compute_severity(specimens: Sequence[Specimen]) -> float:
    affected_area = sum(specimen.affected_area for specimen in specimens)
    return 100 * affected_area / sum(specimen.area for specimen in specimens)
