"""The plane in which a photo's organs and reference objects lie."""

from dataclasses import dataclass

import numpy as np

from leafscout.arrays import FloatArray


@dataclass(frozen=True, eq=False)
class Plane:
    """A plane, as fitted to markers or a card.

    Attributes
    ----------
    homography : ndarray of shape (3, 3)
        Maps pixel coordinates to millimetres.
    perturbed_homographies : ndarray of shape (count, 3, 3)
        Variants of `homography` whose squared deviations sum to its variance.
    """

    homography: FloatArray
    perturbed_homographies: FloatArray

    def compute_area_error(self, point: FloatArray) -> float:
        """Return the relative standard error of an area at the pixel coordinates `point`."""
        pixel_area = compute_pixel_areas(point, self.homography)
        ratios = [compute_pixel_areas(point, h) / pixel_area for h in self.perturbed_homographies]
        return float(np.linalg.norm(np.subtract(ratios, 1)))


def compute_pixel_areas(points: FloatArray, homography: FloatArray) -> FloatArray:
    """Return the area to which `homography` maps a pixel at each of `points`, shaped (..., 2)."""
    denominators = points @ homography[2, :2] + homography[2, 2]
    return np.asarray(np.abs(np.linalg.det(homography) / denominators**3))
