"""Drawn photos with markers, cards, labels and grids, whose true areas and cells are known."""

import cv2
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg

from leafscout.demo.synthetic_leaves import LeafStyle, draw_leaf
from leafscout.severity.calibration.markers import MARKER_DICTIONARY
from leafscout.severity.calibration.quadrilaterals import UNIT_SQUARE, transform_points

PAPER_COLOR = (236, 234, 230)
LIGHT_GAINS = {"neutral": (1, 1, 1), "warm": (1, 0.8, 0.5), "cool": (0.7, 0.85, 1)}
_INK_LEVEL = 25
_CAMERA_DISTANCE = 1.2  # in diagonals of the page, as with a phone's main camera


def create_page(width, height):
    """Return blank paper of that size in pixels."""
    return np.full((height, width, 3), PAPER_COLOR, np.uint8)


def paste_image(page, image, x, y):
    """Copy a grey or RGB `image` into `page`, with its top left at (`x`, `y`)."""
    page[y : y + image.shape[0], x : x + image.shape[1]] = np.atleast_3d(image)


def paste_leaf(page, x, y, width, percent=10, seed=0):
    """Draw a leaf in a 4:3 box of `width` at (`x`, `y`), and return its area in pixels."""
    leaf = draw_leaf(percent, width=width, seed=seed, style=LeafStyle(has_shadow=False))
    alpha = cv2.GaussianBlur((leaf.tissue > 0).astype(np.float32), (0, 0), 0.6)[..., None]
    window = page[y : y + len(alpha), x : x + width]
    window[:] = window + np.minimum(2 * alpha, 1) * (leaf.rgb.astype(float) - window)
    return int(np.count_nonzero(leaf.tissue))


def draw_marker(identifier, side):
    """Return an ArUco marker as a grey image, in the levels of a print."""
    dictionary = cv2.aruco.getPredefinedDictionary(MARKER_DICTIONARY)
    return np.where(
        dictionary.generateImageMarker(identifier, side) > 0, PAPER_COLOR[1], _INK_LEVEL
    ).astype(np.uint8)


def draw_qr_code(text, module_pixels):
    """Return a QR code with its quiet zone as a grey image."""
    modules = cv2.QRCodeEncoder.create().encode(text)
    return (
        np.where(modules > 0, PAPER_COLOR[1], _INK_LEVEL)
        .astype(np.uint8)
        .repeat(module_pixels, 0)
        .repeat(module_pixels, 1)
    )


def draw_color_card(patch_side, gap):
    """Return a 24-patch card as an RGB image."""
    colors = cv2.mcc.CCheckerDetector.create().getRefColors().reshape(4, 6, 3)[..., ::-1]
    pitch = patch_side + gap
    card = np.full((4 * pitch + 3 * gap, 6 * pitch + 3 * gap, 3), 20, np.uint8)
    for row, column in np.ndindex(4, 6):
        patch = np.full((patch_side, patch_side, 3), colors[row, column])
        paste_image(card, patch, 2 * gap + column * pitch, 2 * gap + row * pitch)
    return card


def photograph_page(page, *, tilt=0, azimuth=0, roll=0, light="neutral", zoom=1.0, seed=0):
    """Return a noisy JPEG-compressed view of `page` by a pinhole camera. Angles are in degrees."""
    size = np.array(page.shape[1::-1])

    def build_rotation(degrees):
        return np.vstack([cv2.getRotationMatrix2D((0, 0), degrees, 1), [0, 0, 1]])

    slope = np.sin(np.radians(tilt)) / (_CAMERA_DISTANCE * np.linalg.norm(size))
    projection = np.array([[1, 0, 0], [0, np.cos(np.radians(tilt)), 0], [0, slope, 1]])
    homography = build_rotation(roll - azimuth) @ projection @ build_rotation(azimuth)
    homography = homography @ [[1, 0, -size[0] / 2], [0, 1, -size[1] / 2], [0, 0, 1]]
    corners = transform_points(UNIT_SQUARE * size, homography)
    left, top = corners.min(axis=0)
    homography = [[zoom, 0, -zoom * left], [0, zoom, -zoom * top], [0, 0, 1]] @ homography
    photo_size = np.ceil(zoom * np.ptp(corners, axis=0)).astype(int).tolist()
    photo = cv2.warpPerspective(page, homography, photo_size, borderValue=PAPER_COLOR)
    levels = np.arange(256)[:, None] / 255
    gains = np.array(LIGHT_GAINS[light])
    photo = cv2.LUT(photo, (255 * (levels**2.2 * gains) ** (1 / 2.2))[None].astype(np.float32))
    photo = cv2.GaussianBlur(photo, (0, 0), 0.7)
    photo += 2 * np.random.default_rng(seed).standard_normal((*photo.shape[:2], 1), np.float32)
    bgr = photo.round().clip(0, 255).astype(np.uint8)[..., ::-1]
    _, content = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 92])
    return cv2.imdecode(content, cv2.IMREAD_COLOR_RGB)


def render_page(figure, pixels_per_mm):
    """Return a page of `leafscout sheet` as it looks on paper."""
    figure.set_dpi(25.4 * pixels_per_mm)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    reflectance = np.asarray(canvas.buffer_rgba())[..., :3] / 255
    return (_INK_LEVEL + reflectance * (np.array(PAPER_COLOR) - _INK_LEVEL)).astype(np.uint8)
