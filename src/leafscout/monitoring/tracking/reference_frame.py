"""The per-pixel state of one camera view, and its initialisation from a measured frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from leafscout.arrays import BoolArray, RgbImage, UInt8Array
from leafscout.imaging import masks
from leafscout.imaging.color import split_hsv
from leafscout.imaging.resizing import resize_labels
from leafscout.monitoring.tracking.frame_measurement import FrameMeasurement, PatchFeatures
from leafscout.monitoring.tracking.illumination import apply_tint, compute_tint
from leafscout.monitoring.tracking.motion import LuminanceMap, Motion
from leafscout.severity.network.white_balance import estimate_channel_gains
from leafscout.severity.tissue.classes import AFFECTED_TISSUES, NON_LEAF_TISSUES, Tissue

# Values of `ReferenceFrame.leaf_labels` that are not leaf numbers.
WHOLE_PLANT = 0  # a plant whose leaves are not separated
SURROUNDING_FOLIAGE = 255  # raises events, but is excluded from the curves
LEAF_LABEL_COUNT = 256

NEUTRAL_TINT = 128
_DENOISING_KERNEL = (3, 3)  # pixels; the box filter applied before colours are compared
_TINT_SCALE = 100  # quantised levels per unit of `compute_tint`
_MAX_AGE = 9  # frames
MIN_REPORTED_AGE = 251  # an `age` from this value marks the pixels of a reported event

_MIN_FOLIAGE_HUE = 60  # degrees
_MAX_FOLIAGE_HUE = 165
_MIN_FOLIAGE_SATURATION = 0.2
_CHROMA_NOISE_LEVELS = 4
_FOLIAGE_MEDIAN_SIZE = 5  # pixels
_MIN_FOLIAGE_PIXELS = 8
_MIN_FIELD_FOLIAGE_FRACTION = 0.01  # of the frame; less is specks, such as moss in a bare wood
_EDGE_BLUR_RADIUS = 2
_SUBJECT_MARGIN = 3  # pixels
_MAX_CANOPY_SUBJECT_RATIO = 0.3  # a subject up to this ratio to the other foliage is in a canopy

# A backdrop is plain if most of it has one tint.
_BACKDROP_SAMPLE_GRID = np.s_[::4, ::4]
_MIN_BACKDROP_FRACTION = 0.1  # of the frame
_BACKDROP_PERCENTILE = 75
_MAX_BACKDROP_TINT_DEVIATION = 0.06  # from its median, at that percentile
_MAX_BACKDROP_FOLIAGE_FRACTION = 0.15  # of the pixels outside the subject

# Lookup tables, indexed by `Tissue`.
_LEAF_TABLE = np.isin(range(256), [Tissue.HEALTHY, *AFFECTED_TISSUES])
_DISCOLORED_TABLE = np.isin(range(256), [Tissue.NECROTIC, Tissue.CHLOROTIC, Tissue.MILDEW])
_OBJECT_TABLE = np.isin(range(256), NON_LEAF_TISSUES)


@dataclass(frozen=True)
class ReferenceFrame:
    """The state with which frames of one view are compared. All arrays have one height and width.

    Attributes
    ----------
    rgb
        Each pixel's colour when it was last classified, in one illumination.
    tissue
        `Tissue` values, of all the foliage in view.
    counted
        1 where leaf tissue counts in the figures, otherwise 0.
    leaf_labels
        The number of the nearest leaf, `WHOLE_PLANT` or `SURROUNDING_FOLIAGE`.
    age
        The number of frames in which a change was seen; 0 if there is none, and at least
        `MIN_REPORTED_AGE` once it is reported.
    initial_tint
        Each pixel's `quantize_tint` when it first became plant or background; two channels.
    has_plain_backdrop
        Whether the plant lies on a plain backdrop.
    is_canopy
        Whether all the foliage is the subject.
    is_outdated
        Whether `tissue` is from another version or setting of the measurement.
    patch_features
        The pretrained network's features of an earlier frame, which later ones may reuse.
    feature_offset
        The camera's shift (x, y) since that frame, in pixels.
    feature_reuse_area
        The number of pixels by which lesions may still grow before new features are needed.
    """

    rgb: RgbImage
    tissue: UInt8Array
    counted: UInt8Array
    leaf_labels: UInt8Array
    age: UInt8Array
    initial_tint: UInt8Array
    has_plain_backdrop: bool
    is_canopy: bool
    is_outdated: bool = False
    patch_features: PatchFeatures | None = None
    feature_offset: Sequence[float] = (0.0, 0.0)
    feature_reuse_area: int = 0

    @cached_property
    def luminance(self) -> LuminanceMap:
        """The luminance of `rgb`, for motion estimation."""
        return LuminanceMap(self.rgb)

    @cached_property
    def plant_mask(self) -> BoolArray:
        """The mask of leaf tissue, healthy or affected."""
        return is_leaf_tissue(self.tissue)

    @cached_property
    def counted_tissue(self) -> UInt8Array:
        """The `tissue`, without the foliage that does not count in the figures."""
        return np.where(self.plant_mask & (self.counted == 0), 0, self.tissue)

    @property
    def reported_mask(self) -> BoolArray:
        """The mask of the changes that have raised an event."""
        return self.age >= MIN_REPORTED_AGE

    @cached_property
    def initial_rgb(self) -> RgbImage:
        """The `rgb` with the initial tint on unaffected pixels, so that no cast accumulates."""
        tint = (self.initial_tint - np.float32(NEUTRAL_TINT - 0.5)) / _TINT_SCALE
        return merge_images(apply_tint(self.rgb, tint), self.rgb, self.tissue > int(Tissue.HEALTHY))

    def compute_leaf_centers(self) -> dict[int, tuple[float, float]]:
        """Return the column and row of the centroid of each numbered leaf."""
        rows, columns = np.nonzero(self.plant_mask[::2, ::2])
        labels = self.leaf_labels[::2, ::2][rows, columns]
        areas = np.bincount(labels)
        column_sums = np.bincount(labels, 2 * columns)
        row_sums = np.bincount(labels, 2 * rows)
        return {
            label: (float(column_sums[label] / area), float(row_sums[label] / area))
            for label, area in enumerate(areas.tolist())
            if area and label not in (WHOLE_PLANT, SURROUNDING_FOLIAGE)
        }

    def increment_age(self) -> ReferenceFrame:
        """Return the reference with each unreported change one frame older."""
        aging_mask = (self.age > 0) & (self.age < _MAX_AGE)
        if not aging_mask.any():
            return self
        return replace(self, age=np.where(aging_mask, self.age + 1, self.age))

    def apply_motion(self, motion: Motion) -> ReferenceFrame:
        """Return the reference aligned with the frame that has `motion`."""
        return replace(
            self,
            rgb=motion.warp_image(self.rgb),
            tissue=np.where(motion.valid_mask, motion.warp_image(self.tissue), 0),
            leaf_labels=motion.warp_image(self.leaf_labels),
            age=np.where(motion.valid_mask, motion.warp_image(self.age), 0),
            initial_tint=motion.warp_image(self.initial_tint),
            counted=motion.warp_image(self.counted),
            feature_offset=np.add(self.feature_offset, motion.shift).tolist(),
        )


def is_leaf_tissue(tissue: UInt8Array) -> BoolArray:
    """Return the mask of the healthy and the affected pixels of `tissue`."""
    return _look_up_classes(tissue, _LEAF_TABLE)


def is_discolored(tissue: UInt8Array) -> BoolArray:
    """Return the mask of necrosis, chlorosis and mildew in `tissue`."""
    return _look_up_classes(tissue, _DISCOLORED_TABLE)


def is_object(tissue: UInt8Array) -> BoolArray:
    """Return the mask of fruit, flowers and pests in `tissue`."""
    return _look_up_classes(tissue, _OBJECT_TABLE)


def merge_images(base: UInt8Array, overlay: UInt8Array, mask: BoolArray) -> UInt8Array:
    """Return a copy of `base` with the pixels of `overlay` where `mask` is set."""
    return np.asarray(cv2.copyTo(overlay, mask.view(np.uint8), base.copy()), np.uint8)


def denoise_image(rgb: RgbImage) -> RgbImage:
    """Return `rgb` after the box filter that precedes colour comparisons."""
    return np.asarray(cv2.blur(rgb, _DENOISING_KERNEL), np.uint8)


def detect_foliage(rgb: RgbImage) -> BoolArray:
    """Return the mask of clearly green pixels, shape (height, width)."""
    hue, saturation, value = split_hsv(rgb.astype(np.float32))
    is_saturated = saturation * value > _MIN_FOLIAGE_SATURATION * value + _CHROMA_NOISE_LEVELS
    return np.asarray((hue > _MIN_FOLIAGE_HUE) & (hue < _MAX_FOLIAGE_HUE) & is_saturated)


def quantize_tint(rgb: RgbImage) -> UInt8Array:
    """Return `compute_tint` in hundredths from `NEUTRAL_TINT`, shape (height, width, 2)."""
    levels = _TINT_SCALE * compute_tint(denoise_image(rgb)) + NEUTRAL_TINT
    return np.asarray(levels.clip(0, 255), np.uint8)


def create_reference_frame(
    downscaled_rgb: RgbImage, measurement: FrameMeasurement, is_canopy: bool | None
) -> ReferenceFrame:
    """Initialise a reference of the size of `downscaled_rgb` from a fully measured frame.

    If `is_canopy` is None, it is decided from the frame.
    """
    size = downscaled_rgb.shape[1::-1]
    tissue = resize_labels(measurement.tissue, size)
    gains = estimate_channel_gains(downscaled_rgb, tissue == 0)
    rgb = np.asarray(cv2.transform(downscaled_rgb, np.diag(gains / gains.max())), np.uint8)
    subject_mask = is_leaf_tissue(tissue)
    has_plain_backdrop = _is_plain_backdrop(rgb, tissue == 0)
    foliage_mask = _find_other_foliage(rgb, tissue, has_plain_backdrop=has_plain_backdrop)
    if not has_plain_backdrop and foliage_mask.mean() < _MIN_FIELD_FOLIAGE_FRACTION:
        foliage_mask[:] = False
    if is_canopy is None:
        is_canopy = not has_plain_backdrop and bool(
            subject_mask.sum() <= _MAX_CANOPY_SUBJECT_RATIO * foliage_mask.sum()
        )
    tissue[foliage_mask] = Tissue.HEALTHY
    leaf_labels = np.full_like(tissue, WHOLE_PLANT)
    if not is_canopy and subject_mask.any():
        leaf_labels = _label_nearest_leaves(measurement, size)
        if not has_plain_backdrop:
            leaf_labels[~masks.dilate_mask(subject_mask, _SUBJECT_MARGIN)] = SURROUNDING_FOLIAGE
    return ReferenceFrame(
        rgb=rgb,
        tissue=tissue,
        counted=(subject_mask | (foliage_mask & is_canopy)).view(np.uint8),
        leaf_labels=leaf_labels,
        age=np.zeros(tissue.shape, np.uint8),
        initial_tint=quantize_tint(rgb),
        has_plain_backdrop=has_plain_backdrop,
        is_canopy=is_canopy,
    )


def _look_up_classes(tissue: UInt8Array, table: BoolArray) -> BoolArray:
    return np.asarray(cv2.LUT(tissue, table.view(np.uint8))).view(bool)


def _is_plain_backdrop(rgb: RgbImage, background_mask: BoolArray) -> bool:
    sample_mask = background_mask[_BACKDROP_SAMPLE_GRID]
    if sample_mask.mean() < _MIN_BACKDROP_FRACTION:
        return False
    colors = denoise_image(rgb)[_BACKDROP_SAMPLE_GRID][sample_mask][None]
    tints = compute_tint(colors)[0]
    deviations = abs(tints - np.median(tints, axis=0)).max(axis=1)
    return bool(
        np.percentile(deviations, _BACKDROP_PERCENTILE) < _MAX_BACKDROP_TINT_DEVIATION
        and detect_foliage(colors).mean() < _MAX_BACKDROP_FOLIAGE_FRACTION
    )


def _find_other_foliage(
    rgb: RgbImage, tissue: UInt8Array, *, has_plain_backdrop: bool
) -> BoolArray:
    """Return the mask of green pixels that `tissue` has as background."""
    if not has_plain_backdrop:
        rgb = np.asarray(cv2.medianBlur(rgb, _FOLIAGE_MEDIAN_SIZE), np.uint8)
    foliage_mask = masks.remove_small_components(detect_foliage(rgb), _MIN_FOLIAGE_PIXELS) & (
        tissue == 0
    )
    if not has_plain_backdrop:
        return foliage_mask
    # Keep stalks and cotyledons, but not the blur along a leaf's edge.
    edge_mask = masks.dilate_mask(is_leaf_tissue(tissue), _EDGE_BLUR_RADIUS)
    return masks.select_seeded_components(foliage_mask, foliage_mask & ~edge_mask)


def _label_nearest_leaves(measurement: FrameMeasurement, size: tuple[int, ...]) -> UInt8Array:
    """Return each pixel's nearest leaf, numbered as by `severity`, at `size` (width, height)."""
    if len(measurement.leaves) >= SURROUNDING_FOLIAGE:
        return np.full(size[::-1], WHOLE_PLANT, np.uint8)
    labels = resize_labels(measurement.label_leaves(), size).astype(np.uint8)
    nearest_indices = ndimage.distance_transform_edt(
        labels == 0, return_distances=False, return_indices=True
    )
    return np.asarray(labels[tuple(nearest_indices)])
