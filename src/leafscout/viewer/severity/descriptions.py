"""The JSON data from which the page shows a photo, its leaves and its lesions."""

from collections.abc import Mapping, Sequence
from typing import TypedDict, cast

import cv2
import numpy as np

from leafscout.arrays import BoolArray
from leafscout.imaging.masks import compute_distance_transform
from leafscout.severity.corrections.edits import Edit
from leafscout.severity.corrections.figures import CorrectedOrgan
from leafscout.severity.corrections.photos import CorrectedPhoto
from leafscout.severity.corrections.tissue_maps import TissueMaps
from leafscout.severity.counting_options import SYMPTOMS
from leafscout.severity.options import SeverityOptions
from leafscout.severity.overlay import LEGEND_COLORS
from leafscout.severity.review import Verdict

type _Row = Mapping[str, object]

_OTHER_TISSUE_COLORS = {"healthy": "#3ca046", "background": "#4b5160"}
_FIGURE_COLUMNS = (
    *(f"{name}_percent" for name in (*SYMPTOMS, "measured")),
    *("severity_low", "severity_high", "reason"),
)
_BOX_COLUMNS = ("x", "y", "width", "height")
_EDIT_FIELDS = ("id", "kind", "tissue", "excluded", "severity_percent")
_OUTLINE_TOLERANCE_PIXELS = 0.75
_ANCHOR_SEARCH_SIDE_PIXELS = 100
_MAX_LISTED_LESIONS = 5000
_CORNER_KERNEL = np.ones((2, 2), np.uint8)


class GalleryEntry(TypedDict):
    """A photo in the gallery. Its figures include the user's verdict and corrections."""

    id: str
    version: str
    file: str
    status: str
    flags: str
    note: str
    severity_percent: float | None
    interval_width: float
    has_image: bool
    is_by_user: bool
    is_rated: bool
    is_corrected: bool


def build_entry(
    photo_id: str, version: str, row: _Row, verdict: Verdict, is_corrected: bool
) -> GalleryEntry:
    """Return the entry of the photo with this `row` of ``severity.csv``."""
    low, high = (cast(float, row.get(name) or 0) for name in ("severity_low", "severity_high"))
    return GalleryEntry(
        id=photo_id,
        version=version,
        file=str(row["file"]),
        status=str(row["status"]),
        flags=str(row["flags"]),
        note=verdict.note,
        severity_percent=cast(float | None, row.get("severity_percent")),
        interval_width=round(high - low, 2),
        has_image="pictures" in row,
        is_by_user=row["severity_source"] == "user",
        is_rated=verdict.severity_percent is not None,
        is_corrected=is_corrected,
    )


def list_symptoms(names: Sequence[str] = SYMPTOMS) -> list[_Row]:
    """Return the name and the overlay's colour of each symptom."""
    return [
        {"name": name, "color": f"#{bytes(LEGEND_COLORS[name]).hex()}", "is_symptom": True}
        for name in names
    ]


def list_tissues(options: SeverityOptions | None) -> list[_Row]:
    """Return the classes that can be painted: the counted symptoms, healthy and background."""
    symptoms = list_symptoms(options.counting.symptoms if options else SYMPTOMS)
    others = [{"name": name, "color": color} for name, color in _OTHER_TISSUE_COLORS.items()]
    return [*symptoms, *others]


def select_figures(row: _Row) -> _Row:
    """Return the cells of a photo's row that the page shows besides its `GalleryEntry`."""
    return {name: row.get(name) for name in _FIGURE_COLUMNS}


def summarize_edit(edit: Edit) -> _Row:
    """Return `edit` without its geometry."""
    return {name: getattr(edit, name) for name in _EDIT_FIELDS if hasattr(edit, name)}


def describe_leaves(rows: Sequence[_Row], photo: CorrectedPhoto | None) -> list[_Row]:
    """Describe each row of ``leaves.csv``. Without `photo`, a leaf's outline is its box."""
    leaves: list[_Row] = []
    for index, row in enumerate(rows):
        x, y, width, height = box = [cast(int, row.get(name) or 0) for name in _BOX_COLUMNS]
        organ = photo.organs[index] if photo else None
        outline: list[list[float]] = [[x, y, x + width, y, x + width, y + height, x, y + height]]
        anchor = [x + width / 2, y + height / 2]
        if photo and organ:
            outline, anchor = _trace_organ(photo.maps, organ)
        leaves.append(
            {
                **{name: row.get(name) for name in ("leaf", "severity_percent", "lesion_count")},
                "box": box,
                "outline": outline,
                "anchor": anchor,
                "excluded": bool(organ and organ.is_excluded),
                "rating": organ.rating if organ else None,
            }
        )
    return leaves


def describe_lesions(rows: Sequence[_Row]) -> list[_Row]:
    """Describe the rows of ``lesions.csv``, largest first."""
    lesions: list[_Row] = []
    for row in sorted(rows, key=lambda row: -cast(int, row["pixels"]))[:_MAX_LISTED_LESIONS]:
        pixels_per_mm = cast(float | None, row["pixels_per_mm"])
        lesions.append(
            {
                **{name: row[name] for name in ("leaf", "lesion", "symptom", "pixels")},
                "area_mm2": cast(int, row["pixels"]) / pixels_per_mm**2 if pixels_per_mm else None,
                "box": [row[name] for name in _BOX_COLUMNS],
            }
        )
    return lesions


def trace_outline(
    mask: BoolArray, origin: Sequence[int], zoom: Sequence[float]
) -> list[list[float]]:
    """Return the rings along the pixel edges of `mask`, each as a flat list of x and y.

    `origin` is the (x, y) of `mask` in its image, and `zoom` scales that image to the photo.
    """
    # The contour of the pixels' corners follows their edges, and not their centres.
    corners = cv2.dilate(np.pad(mask.view(np.uint8), (0, 1)), _CORNER_KERNEL)
    contours, _ = cv2.findContours(corners, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = (cv2.approxPolyDP(contour, _OUTLINE_TOLERANCE_PIXELS, True) for contour in contours)
    return [((ring + np.array(origin)) * zoom).round(1).ravel().tolist() for ring in rings]


def _trace_organ(maps: TissueMaps, organ: CorrectedOrgan) -> tuple[list[list[float]], list[float]]:
    """Return the outline of `organ`, and a point deep inside it."""
    zoom = np.divide(maps.photo_size, maps.organs.shape[::-1]).tolist()
    rows, columns = organ.window
    left = max(int(columns.start / zoom[0]) - 1, 0)
    top = max(int(rows.start / zoom[1]) - 1, 0)
    window = np.s_[top : int(rows.stop / zoom[1]) + 2, left : int(columns.stop / zoom[0]) + 2]
    mask = maps.organs[window] == organ.number
    if not mask.any():
        return [], [(columns.start + columns.stop) / 2, (rows.start + rows.stop) / 2]
    step = min(mask.shape) // _ANCHOR_SEARCH_SIDE_PIXELS + 1
    step = step if mask[::step, ::step].any() else 1
    distances = compute_distance_transform(np.pad(mask[::step, ::step], 1))[1:-1, 1:-1]
    row, column = divmod(int(distances.argmax()), distances.shape[1])
    anchor = [(left + step * column + 0.5) * zoom[0], (top + step * row + 0.5) * zoom[1]]
    return trace_outline(mask, (left, top), zoom), anchor
