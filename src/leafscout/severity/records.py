"""The per-photo results of the severity job, as stored in the result cache.

Keys are named as the columns in ``docs/severity.md``. A value that was not measured has no key.
"""

from typing import NotRequired, TypedDict

from leafscout.execution.tasks import TaskRecord


class Figures(TypedDict, total=False):
    """The figures of one or more organs. Areas are in pixels of the original photo."""

    severity_percent: float
    necrotic_percent: float
    chlorotic_percent: float
    mildew_percent: float
    eaten_percent: float
    severity_low: float
    severity_high: float
    organ_pixels: int
    organ_count: int
    lesion_count: int
    mean_lesion_pixels: float


class ObjectCounts(TypedDict, total=False):
    """The number and area of the objects other than leaves, if they were searched for."""

    fruit_count: int
    fruit_pixels: int
    flower_count: int
    flower_pixels: int
    pest_count: int
    pest_pixels: int


class Morphometry(TypedDict):
    """The bounding box, dimensions and mean colour of a region of the original photo."""

    x: int
    y: int
    width: int
    height: int
    length_px: float
    width_px: float
    perimeter_px: float
    colour: str  # ``#rrggbb``; empty if the region is all eaten


class LesionRecord(Morphometry):
    """One lesion."""

    symptom: str
    pixels: int
    organ_percent: float
    centroid_x: float
    centroid_y: float
    circularity: float


class LeafRecord(Figures, Morphometry):
    """One leaf or fruit."""

    flags: str  # separated by `;`
    leaf: NotRequired[int]  # with a grid, the cell's number, or a number past the last cell
    qr_text: NotRequired[str]
    lesions: NotRequired[list[LesionRecord]]  # those in `lesion_count`
    # Only in a photo that the user has corrected.
    status: NotRequired[str]
    severity_source: NotRequired[str]
    measured_percent: NotRequired[float | None]


class GridRecord(TypedDict):
    """The fields of a `Grid`, for the measured image."""

    homography: list[list[float]]
    row_edges: list[float]
    column_edges: list[float]


class Calibration(TypedDict, total=False):
    """What a photo's references and grid determined, for measuring its corrected organs alike."""

    homography: list[list[float]]  # that of `PhotoMeasurement`
    color_matrix: list[list[float]]  # for `correct_colors`
    grid: GridRecord


class SeverityRecord(TaskRecord, Figures, ObjectCounts, total=False):
    """One photo. A photo that could not be read has only the keys of `TaskRecord`."""

    flags: str  # separated by `;`
    leaves: list[LeafRecord]
    scanner_dpi: float | None
    pixels_per_mm: float | None  # only if the scale is from a reference object in the photo
    calibration: Calibration
    qr_text: str
    captured_at: str  # the local time in EXIF
    severity_source: str  # if it is not `measured`
    measured_percent: float | None  # the severity before the user's corrections, if there are any
