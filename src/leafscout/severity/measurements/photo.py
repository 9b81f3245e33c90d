"""The entry point from a decoded photo to its measurement and figures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from leafscout.arrays import FloatArray, RgbImage
from leafscout.io.photos.decoding import Photo
from leafscout.severity.counting_options import SYMPTOMS, CountingOptions
from leafscout.severity.measurements.measurement import (
    STATUS_REASONS,
    Measurement,
    compute_percentages,
)
from leafscout.severity.measurements.morphometry import measure_lesions, measure_organ
from leafscout.severity.measurements.network_pipeline import NetworkAnalysis
from leafscout.severity.measurements.segment_pipeline import measure_with_segments
from leafscout.severity.options import SeverityOptions
from leafscout.severity.profiles.profile import AnyProfile
from leafscout.severity.records import Figures, LeafRecord, LesionRecord

# The `short_side` at which to decode, in pixels. A photo at least twice as large is reduced.
MEASURED_SHORT_SIDE = 3000

_PERCENT_DECIMALS = 4
_PIXEL_DECIMALS = 2


@dataclass(frozen=True)
class PhotoMeasurement:
    """The measurement of a photo, with figures in the pixels of the original photo."""

    measurement: Measurement
    rgb: RgbImage  # the image that was measured, which may be smaller than the original
    original_size: tuple[int, int]  # width, height
    flags: tuple[str, ...]  # the measurement's, then the decoder's
    counting: CountingOptions = field(default_factory=CountingOptions)
    pixels_per_mm: float | None = None  # of the original photo, for `counting.min_lesion`
    homography: FloatArray | None = None  # from `rgb` to a view without perspective

    @property
    def status(self) -> str:
        """`ok`, or a key of `STATUS_REASONS`."""
        return self.measurement.status

    @property
    def reason(self) -> str:
        """The explanation of `status` for users; empty if it is `ok`."""
        return STATUS_REASONS.get(self.status, "")

    @property
    def severity_percent(self) -> float | None:
        """The unrounded severity of all specimens together, or None if there are none."""
        return self.measurement.severity_percent

    @cached_property
    def lesions(self) -> list[list[LesionRecord]] | None:
        """The counted lesions of each specimen; None if the minimum size needs a missing scale."""
        lesions = []
        for specimen in self.measurement.specimens:
            organ_pixels = specimen.area * self.zoom**2
            min_size = self.counting.min_lesion.convert_to_pixels(organ_pixels, self.pixels_per_mm)
            if min_size is None:
                return None
            lesions.append(
                measure_lesions(specimen, self.rgb, self.zoom, min_size, self.homography)
            )
        return lesions

    def compute_figures(self, indices: Sequence[int] | None = None) -> Figures:
        """Return the pooled figures of the specimens at `indices`, or of all; empty for none."""
        if indices is None:
            indices = range(len(self.measurement.specimens))
        return self._summarize_areas(indices) | self._summarize_lesions(indices) if indices else {}

    def build_leaf_records(self) -> list[LeafRecord]:
        """Return a record for each specimen, in reading order."""
        records = []
        for index, specimen in enumerate(self.measurement.specimens):
            figures = self.compute_figures([index])
            morphometry = measure_organ(specimen, self.rgb, self.zoom, self.homography)
            record = cast(LeafRecord, {**figures, **morphometry, "flags": ";".join(specimen.flags)})
            if self.lesions is not None:
                record["lesions"] = self.lesions[index]
            records.append(record)
        return records

    @property
    def zoom(self) -> float:
        """The number of original pixels along one pixel of `rgb`."""
        original_width, original_height = self.original_size
        height, width = self.rgb.shape[:2]
        return math.sqrt(original_width * original_height / (width * height))

    def _summarize_areas(self, indices: Sequence[int]) -> Figures:
        specimens = [self.measurement.specimens[index] for index in indices]
        percentages = compute_percentages(specimens)
        percents = {"severity_percent": percentages.severity}
        for symptom in self.counting.symptoms:
            if (percent := getattr(percentages, symptom)) is not None:
                percents[f"{symptom}_percent"] = percent
        # The interval is calibrated on ratings of all symptoms together.
        if percentages.interval is not None and self.counting.symptoms == SYMPTOMS:
            percents["severity_low"], percents["severity_high"] = percentages.interval
        figures = {name: round(value, _PERCENT_DECIMALS) for name, value in percents.items()}
        return cast(Figures, figures) | Figures(
            organ_pixels=sum(round(specimen.area * self.zoom**2) for specimen in specimens),
            organ_count=len(specimens),
        )

    def _summarize_lesions(self, indices: Sequence[int]) -> Figures:
        if self.lesions is None:
            return {}
        areas = [lesion["pixels"] for index in indices for lesion in self.lesions[index]]
        figures = Figures(lesion_count=len(areas))
        if areas:
            figures["mean_lesion_pixels"] = round(sum(areas) / len(areas), _PIXEL_DECIMALS)
        return figures


def measure_photo(
    photo: Photo,
    options: SeverityOptions | None = None,
    profile: AnyProfile | None = None,
    *,
    fruit_fallback: bool = False,
) -> PhotoMeasurement:
    """Measure a decoded photo.

    Parameters
    ----------
    photo : Photo
        The photo. For the figures of `measure_severity`, decode it at `MEASURED_SHORT_SIDE`.
    options : SeverityOptions, optional
        By default, leaves are measured with the tissue network.
    profile : ColorProfile or NetworkProfile, optional
        The user's definition of disease. Only the tissue network uses it.
    fruit_fallback : bool
        If the status would be `no_leaf` and the photo shows fruit, measure the fruit.

    Returns
    -------
    PhotoMeasurement
        It has figures only if its status is `ok`.
    """
    options = options or SeverityOptions()
    if options.classifier == "segments":
        measurement = measure_with_segments(photo.rgb, options)
    else:
        analysis = NetworkAnalysis(photo.rgb, options)
        measurement = analysis.measure_organs(profile, fruit_fallback=fruit_fallback)
    return PhotoMeasurement(measurement, photo.rgb, photo.size, (*measurement.flags, *photo.flags))
