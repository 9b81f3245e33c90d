"""The geometry of the printable sheet, in millimetres from the top left of its printed area.

Printed sheets outlive releases: another geometry needs other marker identifiers.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from leafscout.arrays import FloatArray
from leafscout.severity.calibration.markers import Marker
from leafscout.severity.calibration.quadrilaterals import UNIT_SQUARE, transform_points

SHEET_SIZE_MM = (184.0, 252.0)  # fits both A4 and Letter
MARKER_SIDE_MM = 20.0
# The top left corner of each marker, by an identifier that common marker sets do not reach.
MARKER_ORIGINS_MM = {996: (0.0, 0.0), 997: (164.0, 0.0), 998: (164.0, 232.0), 999: (0.0, 232.0)}
WORK_AREA_MM = (0.0, 32.0, 184.0, 194.0)  # x, y, width, height

_MIN_MARKER_COUNT = 3
_MAX_MISFIT_MM = 3.0


def locate_work_area(markers: Sequence[Marker]) -> FloatArray | None:
    """Return the homography from pixels to the work area as a unit square, if there is a sheet."""
    markers = [marker for marker in markers if marker.identifier in MARKER_ORIGINS_MM]
    identifiers = [marker.identifier for marker in markers]
    if len(identifiers) < _MIN_MARKER_COUNT or len(set(identifiers)) < len(identifiers):
        return None
    points = np.concatenate([marker.corners for marker in markers])
    origins = np.array([MARKER_ORIGINS_MM[identifier] for identifier in identifiers])
    points_mm = (origins[:, None] + MARKER_SIDE_MM * UNIT_SQUARE).reshape(-1, 2)
    homography = np.asarray(cv2.findHomography(points, points_mm)[0], float)
    if np.abs(transform_points(points, homography) - points_mm).max() > _MAX_MISFIT_MM:
        return None
    x, y, width, height = WORK_AREA_MM
    return np.asarray(np.linalg.inv([[width, 0, x], [0, height, y], [0, 0, 1]]) @ homography)
