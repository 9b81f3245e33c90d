"""Measuring a photo together with its labels, its reference objects and its grid."""

from dataclasses import dataclass, replace

import numpy as np

from leafscout.arrays import FloatArray
from leafscout.io.photos.decoding import Photo
from leafscout.severity.calibration.perspective import apply_plane, compute_center_scale
from leafscout.severity.calibration.qr_codes import QrCode, join_qr_texts
from leafscout.severity.calibration.references import find_references
from leafscout.severity.calibration.scale import ScaleSource
from leafscout.severity.calibration.sheet_layout import locate_work_area
from leafscout.severity.grid.cells import assign_cells
from leafscout.severity.measurements.mask_merging import UserMask
from leafscout.severity.measurements.measurement import Specimen
from leafscout.severity.measurements.photo import PhotoMeasurement
from leafscout.severity.measurements.restrictions import find_roi_window, measure_restricted_photo
from leafscout.severity.options import SeverityOptions
from leafscout.severity.profiles.profile import AnyProfile
from leafscout.severity.records import Calibration

_MIN_LABEL_DISTANCE_RATIO = 1.3  # of a label's second nearest organ to its nearest
_OUTLINE_STEP_PIXELS = 4  # at which an organ is sampled for its distance to a label


@dataclass(frozen=True, eq=False)
class Scene:
    """A measured photo.

    Attributes
    ----------
    result : PhotoMeasurement
        With a grid, its specimens are cells.
    cell_numbers : list of int
        The column `leaf` of each specimen. Empty without a grid.
    qr_text : str
        The text of all labels.
    specimen_qr_texts : list of str
        Each specimen's own label if each has one, else `qr_text`.
    outlines : list of ndarray of shape (4, 2)
        The corners of the reference objects and the cells, in the measured image.
    calibration : Calibration
        The corrections and the grid, as JSON data.
    reasons : list of str
        Why a scale, a colour correction or the grid is missing or uncertain.
    """

    result: PhotoMeasurement
    cell_numbers: list[int]
    qr_text: str
    specimen_qr_texts: list[str]
    outlines: list[FloatArray]
    calibration: Calibration
    reasons: list[str]


def measure_scene(
    photo: Photo,
    options: SeverityOptions,
    profile: AnyProfile | None,
    *,
    name: str,
    scale: ScaleSource | None,
    mask: UserMask | None,
) -> Scene:
    """Run `measure_restricted_photo` on the photo `name`, without its reference objects."""
    references = find_references(photo.rgb, scale, has_grid=options.grid is not None)
    problems = dict(references.problems)
    outlines = references.all_outlines
    calibration = Calibration()
    if references.color_matrix is not None:
        calibration["color_matrix"] = references.color_matrix.tolist()
    pixels_per_mm = scale.get_pixels_per_mm(name, photo.scanner_dpi) if scale else None
    if references.plane:
        zoom = photo.size[1] / len(photo.rgb)
        pixels_per_mm = zoom * compute_center_scale(references.plane, photo.rgb.shape)
    erased_photo = replace(photo, rgb=references.erase_objects())
    result = measure_restricted_photo(
        erased_photo, options, profile, pixels_per_mm=pixels_per_mm, mask=mask
    )
    result = replace(result, rgb=references.rgb)
    cell_numbers = []
    if options.grid:
        work_area = locate_work_area(references.markers)
        frame = _find_frame(photo, options)
        cells = assign_cells(result.measurement, options.grid, options, frame, work_area)
        result = replace(result, measurement=cells.measurement)
        cell_numbers = cells.numbers
        problems |= cells.problems
        if cells.grid:
            outlines.extend(cells.grid.compute_cell_outlines())
            calibration["grid"] = cells.grid.to_record()
    if references.plane:
        result, scale_problems = apply_plane(result, references.plane)
        problems |= scale_problems
    if result.homography is not None:
        calibration["homography"] = result.homography.tolist()
    qr_text = join_qr_texts(references.qr_codes)
    if references.qr_codes and not all(code.text for code in references.qr_codes):
        problems["unreadable_qr"] = ""
    own_labels = _assign_labels(references.qr_codes, result.measurement.specimens)
    return Scene(
        result=replace(result, flags=(*result.flags, *problems)),
        cell_numbers=cell_numbers,
        qr_text=qr_text,
        specimen_qr_texts=own_labels or [qr_text] * len(result.measurement.specimens),
        outlines=outlines,
        calibration=calibration,
        reasons=list(filter(None, problems.values())),
    )


def _find_frame(photo: Photo, options: SeverityOptions) -> tuple[float, float, float, float]:
    """Return the x, y, width and height of the measured part of ``photo.rgb``."""
    row_slice, column_slice = find_roi_window(options.counting.roi, photo)
    rows = range(photo.rgb.shape[0])[row_slice]
    columns = range(photo.rgb.shape[1])[column_slice]
    return columns.start, rows.start, len(columns), len(rows)


def _assign_labels(codes: list[QrCode], specimens: tuple[Specimen, ...]) -> list[str] | None:
    """Return each specimen's text, if there are several and each has one label clearly nearest."""
    if len(codes) != len(specimens) or len({code.text for code in codes}) < max(len(codes), 2):
        return None
    centers = np.array([code.corners.mean(axis=0) for code in codes])
    distances = np.full((len(codes), len(specimens)), np.inf)
    for index, specimen in enumerate(specimens):
        samples = np.argwhere(specimen.classes[::_OUTLINE_STEP_PIXELS, ::_OUTLINE_STEP_PIXELS])
        points = samples[:, ::-1] * _OUTLINE_STEP_PIXELS + specimen.box[:2]
        offsets = centers[:, None] - points
        distances[:, index] = np.linalg.norm(offsets, axis=2).min(axis=1, initial=np.inf)
    nearest_indices = distances.argmin(axis=1)
    nearest, second_nearest = np.sort(distances, axis=1).T[:2]
    is_clear = (second_nearest >= _MIN_LABEL_DISTANCE_RATIO * nearest).all()
    if not is_clear or len(set(nearest_indices)) < len(codes):
        return None
    return [codes[index].text for index in nearest_indices.argsort()]
