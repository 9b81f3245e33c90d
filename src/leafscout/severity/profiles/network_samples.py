"""The untaught network's result on a teaching photo, with the features of its organs' pixels."""

from dataclasses import dataclass

import numpy as np

from leafscout.arrays import FloatArray, IntArray
from leafscout.errors import PhotoError
from leafscout.severity.measurements.measurement import STATUS_REASONS, Measurement
from leafscout.severity.measurements.network_pipeline import NetworkAnalysis
from leafscout.severity.network.organs import OrganView
from leafscout.severity.profiles.network_head import compute_head_features


@dataclass(frozen=True)
class OrganPixels:
    """The pixels of all measured organs of a photo, at the resolution of the network's output."""

    measurement: Measurement  # without a profile
    features: FloatArray  # (pixels, 8), from `compute_head_features`
    areas: FloatArray  # the number of photo pixels that each covers
    rows: IntArray  # of each centre, in the photo
    columns: IntArray

    def select_marks(self, marks: IntArray) -> IntArray:
        """Return each pixel's value in `marks`, a mask of the whole photo at any size."""
        row_step, column_step = np.divide(marks.shape, self.measurement.tissue.shape)
        rows = ((self.rows + 0.5) * row_step).astype(int)
        columns = ((self.columns + 0.5) * column_step).astype(int)
        return np.asarray(marks[rows, columns])


def collect_organ_pixels(analysis: NetworkAnalysis) -> OrganPixels:
    """Measure a photo without a profile; raise `PhotoError` if it has no figure."""
    features: list[FloatArray] = []
    areas: list[FloatArray] = []
    coordinates: tuple[list[IntArray], list[IntArray]] = ([], [])

    def append_organ(view: OrganView) -> None:
        mask = view.mask
        features.append(compute_head_features(view)[mask.ravel()])
        pixel_area = 1.0
        for axis, indices in enumerate(np.nonzero(mask)):
            span = view.window[axis]
            step = (span.stop - span.start) / mask.shape[axis]
            centers = span.start + step * (indices + 0.5)
            coordinates[axis].append(centers.astype(np.int32))
            pixel_area *= step
        areas.append(np.full(len(features[-1]), pixel_area))

    measurement = analysis.measure_organs(on_organ=append_organ)
    if not measurement.specimens:
        raise PhotoError(measurement.status, STATUS_REASONS[measurement.status])
    rows, columns = (np.concatenate(parts) for parts in coordinates)
    return OrganPixels(measurement, np.concatenate(features), np.concatenate(areas), rows, columns)
