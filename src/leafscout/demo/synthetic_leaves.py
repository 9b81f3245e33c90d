"""Synthetic leaf photos, whose severity is known exactly.

Shapes are defined in leaf coordinates: `axial` runs from the base (−1) to the tip (1), and
`lateral` is the signed distance from the midrib, in the same unit.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from leafscout.arrays import BoolArray, FloatArray, RgbImage, UInt8Array
from leafscout.imaging import masks
from leafscout.severity.tissue.classes import Tissue

Color = tuple[float, float, float]  # sRGB, from 0 to 255

# Fractions of the image's size.
_CENTER_X = 0.53
_CENTER_Y = 0.46
_HALF_LENGTH = 0.37  # of the width
_RULER_TOP = 0.91
# Leaf coordinates.
_HALF_WIDTH_RANGE = (0.42, 0.56)
_MAX_CURVATURE = 0.08
_PETIOLE_HALF_WIDTH = 0.014
_PETIOLE_AXIAL_RANGE = (-1.22, -0.9)
_HOLE_AXIAL_RANGE = (-0.5, 0.4)
_HOLE_LATERAL_OFFSET = 0.17
_HOLE_RADIUS_RANGE = (0.04, 0.08)
_VEIN_WIDTH = 0.009
_VEIN_SPACING = 0.24

_MAX_ROTATION_RADIANS = 0.2
_LESION_OCTAVES = ((0.7, 0.2), (2, 1), (7, 0.5))  # (multiple of the spot size, amplitude)
_SIDE_VEIN_OPACITY = 0.6
_GLARE_OPACITY = 0.9
_SHADOW_OPACITY = 0.3
_LENS_BLUR_SIGMA = 0.6  # pixels
_SENSOR_NOISE_SCALE = 40  # standard deviation in levels, at a `noise_level` of 1
_RULER_COLOR = (214, 176, 108)
_RULER_TICK_LEVEL = 30


@dataclass(frozen=True)
class LeafStyle:
    """The appearance of a synthetic photo.

    Attributes
    ----------
    leaf_color, vein_color, necrosis_color, chlorosis_color, backdrop_color : tuple of float
        sRGB colours, from 0 to 255.
    chlorosis_fraction : float
        The fraction of the lesion area that is a yellow halo.
    spot_scale : float
        The size of the lesions, as a fraction of the image's width.
    noise_level : float
        The relative amplitude of shading, which also scales the sensor noise.
    has_shadow, has_glare, has_ruler : bool
        Whether to draw a cast shadow, a specular highlight and a ruler.
    """

    leaf_color: Color = (72, 122, 48)
    vein_color: Color = (140, 165, 80)
    necrosis_color: Color = (112, 68, 38)
    chlorosis_color: Color = (205, 180, 55)
    backdrop_color: Color = (236, 234, 230)
    chlorosis_fraction: float = 0.4
    spot_scale: float = 0.02
    noise_level: float = 0.04
    has_shadow: bool = True
    has_glare: bool = False
    has_ruler: bool = False


@dataclass(frozen=True)
class SyntheticLeaf:
    """A synthetic photo and its ground truth.

    Attributes
    ----------
    rgb : ndarray of shape (height, width, 3)
        The sRGB image, as uint8.
    tissue : ndarray of shape (height, width)
        The `Tissue` of each pixel, as uint8.
    """

    rgb: RgbImage
    tissue: UInt8Array

    @property
    def severity_percent(self) -> float:
        """The necrotic, chlorotic and eaten area, as a percentage of the leaf's area."""
        affected_area = np.count_nonzero(self.tissue > Tissue.HEALTHY)
        return float(100 * affected_area / np.count_nonzero(self.tissue))


def draw_leaf(
    lesion_percent: float,
    *,
    hole_count: int = 0,
    style: LeafStyle | None = None,
    width: int = 800,
    seed: int = 0,
) -> SyntheticLeaf:
    """Draw a leaf with veins and a petiole on a plain backdrop.

    Parameters
    ----------
    lesion_percent : float
        The lesion area, as a percentage of the blade's area.
    hole_count : int, default 0
        The number of eaten holes, which add to the severity.
    style : LeafStyle, optional
        The colours and distractors.
    width : int, default 800
        The image's width in pixels. Its height is three quarters of that.
    seed : int, default 0
        The random seed.

    Returns
    -------
    SyntheticLeaf
        The image and the tissue of each pixel.

    Examples
    --------
    >>> leaf = draw_leaf(20, width=320)
    >>> leaf.rgb.shape
    (240, 320, 3)
    >>> round(leaf.severity_percent)
    20
    """
    style = style or LeafStyle()
    rng = np.random.default_rng(seed)
    axial, lateral = _compute_leaf_coordinates((width * 3 // 4, width), rng)
    blade_mask = _draw_blade(axial, lateral, rng)
    petiole_mask = _draw_petiole(axial, lateral) & ~blade_mask
    tissue = _draw_lesions(blade_mask, lesion_percent / 100, style, rng)
    for axial_center in np.linspace(*_HOLE_AXIAL_RANGE, hole_count):
        lateral_center = rng.choice([-_HOLE_LATERAL_OFFSET, _HOLE_LATERAL_OFFSET])
        distances = np.hypot(axial - axial_center, lateral - lateral_center)
        tissue[distances < rng.uniform(*_HOLE_RADIUS_RANGE)] = Tissue.EATEN
    opaque_mask = (blade_mask & (tissue != Tissue.EATEN)) | petiole_mask
    leaf_rgb = _render_leaf(tissue, _draw_veins(axial, lateral), petiole_mask, style, rng)
    if style.has_glare:
        leaf_rgb += (255 - leaf_rgb) * _GLARE_OPACITY * _draw_highlight(axial, lateral)[..., None]
    scene = np.where(opaque_mask[..., None], leaf_rgb, _render_backdrop(blade_mask, style))
    sensor_noise = rng.normal(0, _SENSOR_NOISE_SCALE * style.noise_level, (*blade_mask.shape, 1))
    rgb = cv2.GaussianBlur(scene, (0, 0), _LENS_BLUR_SIGMA) + sensor_noise
    return SyntheticLeaf(rgb.clip(0, 255).astype(np.uint8), tissue)


def generate_smooth_noise(
    shape: tuple[int, ...], blob_size: float, rng: np.random.Generator
) -> FloatArray:
    """Return float32 noise of about unit variance, correlated over `blob_size` pixels."""
    grid_shape = (int(shape[0] / blob_size) + 3, int(shape[1] / blob_size) + 3)
    grid = rng.standard_normal(grid_shape, np.float32)
    return cv2.resize(grid, shape[1::-1], interpolation=cv2.INTER_CUBIC)


def _compute_leaf_coordinates(
    shape: tuple[int, int], rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return each pixel's axial and lateral coordinate, for a randomly rotated, curved leaf."""
    height, width = shape
    rows, columns = np.indices(shape, np.float32)
    y = (rows - _CENTER_Y * height) / (_HALF_LENGTH * width)
    x = (columns - _CENTER_X * width) / (_HALF_LENGTH * width)
    angle = rng.uniform(-_MAX_ROTATION_RADIANS, _MAX_ROTATION_RADIANS)
    curvature = rng.uniform(-_MAX_CURVATURE, _MAX_CURVATURE)
    axial = x * np.cos(angle) + y * np.sin(angle)
    lateral = y * np.cos(angle) - x * np.sin(angle) + curvature * axial**2
    return axial, lateral


def _draw_blade(axial: FloatArray, lateral: FloatArray, rng: np.random.Generator) -> BoolArray:
    """Return the mask of an ovate blade with a serrated margin."""
    profile = np.maximum(1 - axial**2, 0) ** 0.9
    taper = 1 - 0.25 * axial
    serration = 1 + 0.012 * np.sin(60 * axial)
    half_widths = rng.uniform(*_HALF_WIDTH_RANGE) * profile * taper * serration
    return np.asarray(np.abs(lateral) < half_widths)


def _draw_petiole(axial: FloatArray, lateral: FloatArray) -> BoolArray:
    start, end = _PETIOLE_AXIAL_RANGE
    return np.asarray((np.abs(lateral) < _PETIOLE_HALF_WIDTH) & (axial > start) & (axial < end))


def _draw_lesions(
    blade_mask: BoolArray, lesion_fraction: float, style: LeafStyle, rng: np.random.Generator
) -> UInt8Array:
    """Return the tissue of each pixel, with lesions at the peaks of a random field."""
    spot_size = style.spot_scale * blade_mask.shape[1]
    octaves = [
        amplitude * generate_smooth_noise(blade_mask.shape, scale * spot_size, rng)
        for scale, amplitude in _LESION_OCTAVES
    ]
    field = np.asarray(sum(octaves))
    fractions = {
        Tissue.CHLOROTIC: lesion_fraction,
        Tissue.NECROTIC: lesion_fraction * (1 - style.chlorosis_fraction),  # drawn over the halo
    }
    tissue = blade_mask.astype(np.uint8)
    for tissue_class, fraction in fractions.items():
        if fraction > 0:
            threshold = np.quantile(field[blade_mask], 1 - fraction)
            tissue[blade_mask & (field >= threshold)] = tissue_class
    return tissue


def _draw_veins(axial: FloatArray, lateral: FloatArray) -> FloatArray:
    """Return the opacity of a tapering midrib and of oblique side veins."""
    midrib_mask = np.abs(lateral) < _VEIN_WIDTH * (1.3 - axial)
    side_vein_mask = (axial - 0.9 * np.abs(lateral)) % _VEIN_SPACING < _VEIN_WIDTH
    opacity = np.select([midrib_mask, side_vein_mask], [1, _SIDE_VEIN_OPACITY])
    return opacity.astype(np.float32)


def _draw_highlight(axial: FloatArray, lateral: FloatArray) -> FloatArray:
    """Return an elongated Gaussian beside the midrib, with a peak of 1."""
    return np.asarray(np.exp(-(((axial + 0.1) / 0.2) ** 2) - ((lateral - 0.2) / 0.07) ** 2))


def _render_leaf(
    tissue: UInt8Array,
    vein_opacity: FloatArray,
    petiole_mask: BoolArray,
    style: LeafStyle,
    rng: np.random.Generator,
) -> FloatArray:
    """Return the shaded colours of the leaf, extended over the whole image."""
    palette = np.full((len(Tissue), 3), style.leaf_color, np.float32)
    palette[Tissue.NECROTIC] = style.necrosis_color
    palette[Tissue.CHLOROTIC] = style.chlorosis_color
    rgb = palette[tissue]
    visible_opacity = np.where(tissue == Tissue.HEALTHY, vein_opacity, 0)
    rgb += (style.vein_color - rgb) * visible_opacity[..., None]
    rgb[petiole_mask] = np.add(style.vein_color, style.necrosis_color) / 2
    coarse_shading = generate_smooth_noise(tissue.shape, tissue.shape[1] / 6, rng)
    shading = coarse_shading + 0.6 * generate_smooth_noise(tissue.shape, 3, rng)
    return np.asarray(rgb * (1 + style.noise_level * shading[..., None]))


def _render_backdrop(blade_mask: BoolArray, style: LeafStyle) -> FloatArray:
    height, width = blade_mask.shape
    rgb = np.full((height, width, 3), style.backdrop_color, np.float32)
    if style.has_ruler:
        top = int(_RULER_TOP * height)
        tick_spacing = max(1, width // 80)
        tick_columns = slice(9 * tick_spacing, 49 * tick_spacing, tick_spacing)
        rgb[top : top + 4 * tick_spacing, 8 * tick_spacing : 50 * tick_spacing] = _RULER_COLOR
        rgb[top : top + tick_spacing, tick_columns] = _RULER_TICK_LEVEL
    if style.has_shadow:
        offset = (width // 60, width // 70)
        shadow = np.roll(masks.dilate_mask(blade_mask, 1), offset, (0, 1)).astype(np.float32)
        rgb *= 1 - _SHADOW_OPACITY * cv2.GaussianBlur(shadow, (0, 0), width / 110)[..., None]
    return rgb
