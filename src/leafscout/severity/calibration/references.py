"""Everything that a photo's labels and reference objects determine before it is measured."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from leafscout.arrays import FloatArray, RgbImage
from leafscout.severity.calibration.color_card import (
    correct_colors,
    detect_color_card,
    fit_card_plane,
    fit_color_matrix,
)
from leafscout.severity.calibration.markers import Marker, detect_markers, fit_marker_plane
from leafscout.severity.calibration.planes import Plane
from leafscout.severity.calibration.qr_codes import QrCode, read_qr_codes
from leafscout.severity.calibration.quadrilaterals import (
    compute_side_length,
    expand_quadrilateral,
)
from leafscout.severity.calibration.scale import ScaleSource
from leafscout.severity.calibration.squares import compute_distortion, detect_squares

CLASSIC_PATCH_MM = 40.0  # the side of a patch of the ColorChecker Classic

_MIN_CLASSIC_PATCH_FRACTION = 0.83  # of the distance between patches; a Passport has 0.79
_MAX_SQUARE_SIZE_RATIO = 1.03
_MAX_SQUARE_DISTORTION = 1.04  # as from a tilt of 16°
# As fractions of an object's side:
_ERASED_MARGIN = 0.04
_SURROUNDING_MARGINS = (0.05, 0.08)
_SURROUNDING_SAMPLES = 25  # along each edge


@dataclass(frozen=True, eq=False)
class References:
    """The labels and reference objects of an image.

    Attributes
    ----------
    rgb : ndarray of shape (height, width, 3)
        The image, with its colours corrected if it has a card.
    qr_codes : list of QrCode
        The labels.
    markers : list of Marker
        Empty unless they were searched for.
    outlines : list of ndarray of shape (4, 2)
        The corners of the squares or the card.
    plane : Plane or None
        The scale, if it was to be found in the image and was.
    color_matrix : ndarray of shape (3, 3) or None
        The correction that `rgb` has had.
    problems : dict
        The reason for each flag: `no_scale` or `no_colour_correction`.
    """

    rgb: RgbImage
    qr_codes: list[QrCode]
    markers: list[Marker]
    outlines: list[FloatArray] = field(default_factory=list)
    plane: Plane | None = None
    color_matrix: FloatArray | None = None
    problems: dict[str, str] = field(default_factory=dict)

    @property
    def all_outlines(self) -> list[FloatArray]:
        """The corners of every object."""
        code_outlines = [code.corners for code in self.qr_codes]
        return [*code_outlines, *(marker.corners for marker in self.markers), *self.outlines]

    def erase_objects(self) -> RgbImage:
        """Return `rgb` with each object filled with the colour around it."""
        if not self.all_outlines:
            return self.rgb
        erased_rgb = self.rgb.copy()
        fractions = np.linspace(0, 1, _SURROUNDING_SAMPLES)[:, None, None, None]
        for corners in self.all_outlines:
            rings = np.array([expand_quadrilateral(corners, m) for m in _SURROUNDING_MARGINS])
            points = rings + fractions * (np.roll(rings, 1, axis=1) - rings)
            limits = np.subtract(self.rgb.shape[1::-1], 1)
            x, y = points.reshape(-1, 2).round().clip(0, limits).astype(int).T
            color = np.median(self.rgb[y, x], axis=0).tolist()
            polygon = expand_quadrilateral(corners, _ERASED_MARGIN).round().astype(np.int32)
            cv2.fillConvexPoly(erased_rgb, polygon, color)
        return erased_rgb


def find_references(rgb: RgbImage, scale: ScaleSource | None, *, has_grid: bool) -> References:
    """Read the labels of `rgb`, and the reference object that `scale` names.

    With `has_grid`, markers are searched for in any case, since those of a sheet frame its grid.
    """
    kind = scale.kind if scale else None
    side_mm = scale.value if scale else None
    markers = detect_markers(rgb) if has_grid or kind == "marker" else []
    references = References(rgb, read_qr_codes(rgb), markers)
    if kind == "card":
        return _add_card(references, side_mm)
    if kind == "marker" and side_mm:
        return _add_marker_plane(references, side_mm)
    if kind == "square" and side_mm:
        return _add_square(references, side_mm)
    return references


def _report_no_scale(references: References, reason: str) -> References:
    return replace(references, problems={**references.problems, "no_scale": reason})


def _add_marker_plane(references: References, side_mm: float) -> References:
    if not references.markers:
        return _report_no_scale(
            references, "No ArUco 4×4 marker was found. Show all of it, with a white margin."
        )
    if plane := fit_marker_plane(references.markers, side_mm):
        return replace(references, plane=plane)
    return _report_no_scale(
        references, "The markers differ in size or do not lie in one plane. Lay them flat."
    )


def _add_square(references: References, side_mm: float) -> References:
    squares = detect_squares(references.erase_objects())  # a QR code contains black squares
    references = replace(references, outlines=squares)
    if not squares:
        return _report_no_scale(
            references, "No plain coloured square was found. Show all of it, on another colour."
        )
    sides = [compute_side_length(corners) for corners in squares]
    if max(sides) > _MAX_SQUARE_SIZE_RATIO * min(sides):
        return _report_no_scale(
            references, f"The photo shows {len(sides)} plain squares of different sizes. Show one."
        )
    if max(map(compute_distortion, squares)) > _MAX_SQUARE_DISTORTION:
        return _report_no_scale(
            references,
            "The square is distorted, so the camera is tilted. Photograph it from straight above, "
            "or use a marker.",
        )
    mm_per_pixel = side_mm / float(np.mean(sides))
    homography = np.diag([mm_per_pixel, mm_per_pixel, 1])
    return replace(references, plane=Plane(homography, homography[None]))


def _add_card(references: References, patch_side_mm: float | None) -> References:
    card = detect_color_card(references.rgb)
    if card is None:
        problems = {
            "no_scale": "No 24-patch colour card was found. Show all of it, and closer.",
            "no_colour_correction": "",
        }
        return replace(references, problems=problems)
    references = replace(references, outlines=[card.outline])
    if (matrix := fit_color_matrix(card)) is None:
        reason = "The card's colours are overexposed, shaded or hidden, so none were corrected."
        references = replace(references, problems={"no_colour_correction": reason})
    else:
        references = replace(
            references, rgb=correct_colors(references.rgb, matrix), color_matrix=matrix
        )
    fit = fit_card_plane(card, patch_side_mm or CLASSIC_PATCH_MM)
    if fit is None:
        return _report_no_scale(
            references, "The card's patches are too small or blurred to measure."
        )
    plane, patch_fraction = fit
    if patch_side_mm is None and patch_fraction < _MIN_CLASSIC_PATCH_FRACTION:
        return _report_no_scale(
            references,
            "The card is not a ColorChecker Classic. Give the side of a patch in millimetres: "
            "card:12 for a Passport.",
        )
    return replace(references, plane=plane)
