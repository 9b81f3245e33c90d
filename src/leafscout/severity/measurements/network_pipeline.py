"""Measuring an image with the tissue network."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, RgbImage, UInt8Array
from leafscout.backbones.photo_checks import compute_photo_flags
from leafscout.errors import LeafscoutError
from leafscout.imaging import masks
from leafscout.imaging.resizing import downscale_to_area
from leafscout.severity.measurements.interval import compute_uncertain_fractions
from leafscout.severity.measurements.measurement import Measurement, Specimen
from leafscout.severity.measurements.specimens import (
    build_specimen,
    collect_flags,
    find_failure_status,
    get_status,
)
from leafscout.severity.network.inference import ObjectClass, describe_patches
from leafscout.severity.network.instances import Instance
from leafscout.severity.network.objects import ObjectMap, detect_objects
from leafscout.severity.network.organs import OrganView, classify_tissue, view_organ
from leafscout.severity.options import Organ, SeverityOptions
from leafscout.severity.profiles.profile import (
    AnyProfile,
    NetworkProfile,
    compute_appearance,
    is_familiar,
)
from leafscout.severity.tissue.classes import LESION_TISSUES, NON_LEAF_TISSUES, Tissue
from leafscout.severity.tissue.color_classifier import ColorClassifier
from leafscout.severity.tissue.color_features import estimate_backdrop_gains

# The first resize of a photo. The network's passes resize this copy, or crop the photo itself.
WORKING_AREA = 640 * 640
_CERTAIN_LOGIT = np.float32(9)


class NetworkAnalysis:
    """The network's first pass over an image, from which its organs are measured.

    Parameters
    ----------
    rgb
        An sRGB image of shape (height, width, 3).
    options
        The organ, and the setting.
    patch_features
        The attribute of another analysis of the same scene, which saves running the backbone.
    keep_views
        Keep the second pass over each organ, so that measuring with another profile is fast.
    """

    def __init__(
        self,
        rgb: RgbImage,
        options: SeverityOptions,
        *,
        patch_features: FloatArray | None = None,
        keep_views: bool = False,
    ) -> None:
        """Detect the objects in `rgb`, unless the image cannot be classified."""
        self.patch_features = patch_features
        self._rgb = rgb
        self._organ = options.organ
        self._keep_views = keep_views
        self._views: dict[tuple[Organ, int], OrganView] = {}
        self._working_rgb = downscale_to_area(rgb, WORKING_AREA)
        self._failure_status = find_failure_status(self._working_rgb)
        if not self._failure_status and options.setting != "plain" and patch_features is None:
            self._failure_status = "no_network"
            with suppress(LeafscoutError):
                self.patch_features = describe_patches(self._working_rgb)
                self._failure_status = ""
        if not self._failure_status:
            self._objects = detect_objects(rgb, self._working_rgb, self.patch_features)

    def measure_organs(
        self,
        profile: AnyProfile | None = None,
        *,
        fruit_fallback: bool = False,
        region: BoolArray | None = None,
        on_organ: Callable[[OrganView], object] | None = None,
    ) -> Measurement:
        """Classify the tissue.

        Parameters
        ----------
        profile
            The user's definition of disease.
        fruit_fallback
            Measure the fruit, if the image shows fruit but no leaf.
        region
            A mask of the whole image, at any size. Only organs that intersect it are measured.
        on_organ
            Called for each specimen of the options' organ.
        """
        tissue = np.zeros(self._rgb.shape[:2], np.uint8)
        if self._failure_status:
            quality_flags = tuple(compute_photo_flags(self._working_rgb))
            return Measurement(self._failure_status, quality_flags, tissue)
        counts = _mark_other_objects(tissue, self._objects)
        organ = self._organ
        if organ == "fruit":  # leaves appear in the mask even if fruit is measured
            self._classify_organs(tissue, "leaf", region)
        specimens = self._classify_organs(tissue, organ, region, profile, on_organ)
        if fruit_fallback and organ != "fruit" and self._objects.fruit and not specimens:
            organ = "fruit"
            specimens = self._classify_organs(tissue, organ, region)
        flags = collect_flags(self._working_rgb, self._build_organ_mask(organ), tissue, specimens)
        if organ != "fruit" and self._objects.has_uncertain_leaves:
            flags.append("uncertain_leaves")
        if profile and specimens and not is_familiar(profile, self.compute_appearance()):
            flags.append("unlike_profile")
        return Measurement(
            get_status(specimens, tissue, organ), tuple(flags), tissue, specimens, counts
        )

    def compute_appearance(self) -> FloatArray:
        """Return the colours that a profile compares photos by, for an image with specimens."""
        organ_mask = self._build_organ_mask(self._organ)
        return compute_appearance(
            self._working_rgb, masks.resize_mask(organ_mask, self._working_rgb.shape)
        )

    def _view_organs(
        self, organ: Organ, region: BoolArray | None
    ) -> Iterable[tuple[Instance, OrganView]]:
        """Run the network's second pass lazily, since a scan can hold hundreds of leaves."""
        objects = self._objects
        if organ == "fruit":
            instances = objects.fruit
        else:
            instances = objects.plants if organ == "plant" else objects.leaves
        object_class = _get_object_class(organ)
        if region is not None:
            region = masks.resize_mask(region, objects.classes.shape)
        for index, instance in enumerate(instances):
            if region is not None and not (region[instance.window] & instance.mask).any():
                continue
            view = self._views.get((organ, index)) or view_organ(
                self._rgb, self.patch_features, objects, instance, object_class
            )
            if self._keep_views:
                self._views[organ, index] = view
            yield instance, view

    def _build_organ_mask(self, organ: Organ) -> BoolArray:
        return np.asarray(self._objects.classes == _get_object_class(organ))

    def _classify_organs(
        self,
        tissue: UInt8Array,
        organ: Organ,
        region: BoolArray | None,
        profile: AnyProfile | None = None,
        on_organ: Callable[[OrganView], object] | None = None,
    ) -> tuple[Specimen, ...]:
        """Write the classes of each instance of `organ` into `tissue`; return their specimens."""
        is_fruit = organ == "fruit"
        unassigned = tissue == int(Tissue.FRUIT if is_fruit else Tissue.BACKGROUND)
        # Healthy pixels of a fruit keep the class `FRUIT`.
        min_written_class = int(Tissue.NECROTIC if is_fruit else Tissue.HEALTHY)
        specimens = []
        for instance, view in self._view_organs(organ, region):
            if not view.mask.any():
                continue
            classes = self._classify_organ(view, profile)
            classes *= unassigned[view.window]
            if not classes.any():
                continue
            cv2.copyTo(classes, (classes >= min_written_class).view(np.uint8), tissue[view.window])
            unassigned[view.window] &= classes == 0
            flags = ("cut_off",) if instance.is_cut_off else ()
            # The interval is calibrated on the untaught logits.
            logits = view.output.compute_disease_logits()
            uncertain_fractions = compute_uncertain_fractions(logits, view.mask)
            kind = "fruit" if is_fruit else "network"
            specimen = build_specimen(classes, view.window, kind, flags, uncertain_fractions)
            specimens.append(replace(specimen, interval_scale=_get_interval_scale(profile)))
            if on_organ:
                on_organ(view)
        return tuple(specimens)

    def _classify_organ(self, view: OrganView, profile: AnyProfile | None) -> UInt8Array:
        """Return the `Tissue` of each full-size pixel in the window of `view`."""
        if isinstance(profile, NetworkProfile):
            return classify_tissue(self._rgb, view, profile.head.compute_logit_map(view))
        if profile and (
            classifier := profile.select_classifier(
                is_plain_backdrop=self._backdrop_gains is not None
            )
        ):
            return self._classify_by_color(view, classifier)
        return classify_tissue(self._rgb, view, view.output.compute_disease_logits())

    def _classify_by_color(self, view: OrganView, classifier: ColorClassifier) -> UInt8Array:
        """Take the outline and the symptoms from the network, and the lesions from `classifier`."""
        classes = classify_tissue(self._rgb, view, np.full(view.mask.shape, _CERTAIN_LOGIT))
        is_tissue = np.isin(classes, (Tissue.HEALTHY, *LESION_TISSUES))
        if is_tissue.any():
            is_leaf = self._organ != "fruit"
            gains = self._backdrop_gains if is_leaf else None
            lesions = classifier.find_lesions(
                self._rgb[view.window],
                is_tissue,
                view.output.compute_disease_logits(),
                gains=np.ones(3) if gains is None else gains,
                is_leaf=is_leaf,
            )
            classes[is_tissue & ~lesions] = Tissue.HEALTHY
        return classes

    @cached_property
    def _backdrop_gains(self) -> FloatArray | None:
        background = self._objects.classes == ObjectClass.BACKGROUND
        return estimate_backdrop_gains(
            self._working_rgb, masks.resize_mask(background, self._working_rgb.shape)
        )


def _mark_other_objects(tissue: UInt8Array, objects: ObjectMap) -> dict[Tissue, int]:
    """Write fruit, flowers and pests into `tissue`, and return their counts."""
    counts = {}
    for tissue_class in NON_LEAF_TISSUES:
        mask = objects.classes == ObjectClass[tissue_class.name]
        counts[tissue_class] = len(masks.ConnectedComponents(mask).areas)
        if mask.any():
            tissue[masks.resize_mask(mask, tissue.shape)] = tissue_class
    return counts | {Tissue.FRUIT: len(objects.fruit)}


def _get_interval_scale(profile: AnyProfile | None) -> float:
    """Return the profile's factor. Errors under other weights do not justify a narrower one."""
    if not isinstance(profile, NetworkProfile):
        return 1.0
    return profile.interval_scale if profile.has_current_weights else max(profile.interval_scale, 1)


def _get_object_class(organ: Organ) -> ObjectClass:
    return ObjectClass.FRUIT if organ == "fruit" else ObjectClass.LEAF
