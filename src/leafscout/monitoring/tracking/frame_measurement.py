"""Measurement of a frame by the pipeline of `severity`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leafscout.arrays import BoolArray, IntArray, RgbImage, UInt8Array
from leafscout.errors import PhotoError
from leafscout.imaging import masks
from leafscout.severity.measurements.measurement import STATUS_REASONS, UNCLASSIFIED_STATUSES
from leafscout.severity.measurements.network_pipeline import NetworkAnalysis
from leafscout.severity.network.organs import OrganView
from leafscout.severity.options import Setting, SeverityOptions
from leafscout.severity.profiles.profile import AnyProfile

type PatchFeatures = NDArray[np.float16]  # DINOv2's, with shape (rows, columns, channels)

_QUALITY_FLAGS = frozenset({"blurred", "dark", "unlike_profile"})


@dataclass(frozen=True)
class FrameMeasurement:
    """The tissue of one frame. `tissue` has the frame's height and width."""

    tissue: UInt8Array  # `Tissue` values
    leaves: tuple[OrganView, ...]  # in reading order
    flags: tuple[str, ...]
    patch_features: PatchFeatures | None  # None with the setting `plain`

    def label_leaves(self) -> IntArray:
        """Return each pixel's leaf number, as `severity` assigns it, or 0."""
        labels = np.zeros(self.tissue.shape, np.int32)
        for number, leaf in enumerate(self.leaves, 1):
            window_labels = labels[leaf.window]
            window_labels[masks.resize_mask(leaf.mask, window_labels.shape)] = number
        return labels


@dataclass(frozen=True)
class FrameMeasurer:
    """Measures frames with one `profile` and `setting`, as `measure_severity` takes them."""

    profile: AnyProfile | None = None
    setting: Setting = "auto"

    def measure_frame(
        self,
        rgb: RgbImage,
        *,
        patch_features: PatchFeatures | None = None,
        region: BoolArray | None = None,
    ) -> FrameMeasurement:
        """Classify the tissue of `rgb`. Raise `PhotoError` if no pixel can be classified.

        `patch_features` of an earlier frame of the same view save computing new ones. If the mask
        `region` is given, at any resolution, only the leaves that intersect it are classified.
        """
        analysis = NetworkAnalysis(
            rgb,
            SeverityOptions(setting=self.setting),
            patch_features=None if patch_features is None else patch_features.astype(np.float32),
        )
        leaves: list[OrganView] = []
        measurement = analysis.measure_organs(self.profile, on_organ=leaves.append, region=region)
        if measurement.status in UNCLASSIFIED_STATUSES:
            raise PhotoError(measurement.status, STATUS_REASONS[measurement.status])
        used_features = analysis.patch_features
        return FrameMeasurement(
            measurement.tissue,
            tuple(leaves),
            tuple(flag for flag in measurement.flags if flag in _QUALITY_FLAGS),
            None if used_features is None else used_features.astype(np.float16),
        )

    def detect_objects(self, rgb: RgbImage) -> UInt8Array:
        """Return the `Tissue` of the fruit, flowers and pests in `rgb`, and 0 elsewhere."""
        analysis = NetworkAnalysis(rgb, SeverityOptions(setting=self.setting))
        return analysis.measure_organs(region=np.zeros(rgb.shape[:2], bool)).tissue
