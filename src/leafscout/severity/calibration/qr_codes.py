"""Reading of QR labels."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from leafscout.arrays import FloatArray, RgbImage, UInt8Array
from leafscout.severity.calibration.quadrilaterals import (
    compute_side_length,
    downscale_for_detection,
    expand_quadrilateral,
    transform_points,
)

QR_TEXT_SEPARATOR = ";"

_MIN_DETECTION_SIDE_PIXELS = 1400  # the image is halved while its longer side stays at least this
_THRESHOLD_WINDOW_PIXELS = 23
# A finder pattern is the square in three corners of a code. Within its black border it is this.
_FINDER_BITS = np.pad(np.zeros((3, 3), np.uint8), 1, constant_values=1)
_FINDER_CORRECTION_BITS = 4
_FINDERS_PER_CODE = 3
_MIN_FINDER_PERIMETER_PIXELS = 40
_SEARCH_RADIUS_FINDERS = 11  # sides of a finder pattern, which spans a code of 270 bytes
_SEARCH_FINDER_PIXELS = 21
_CROP_MARGIN_FRACTION = 0.3
_DECODING_SIDES_PIXELS = (200, 400)


@dataclass(frozen=True, eq=False)
class QrCode:
    """A QR code in an image. `text` is empty if it could not be decoded."""

    text: str
    corners: FloatArray  # (4, 2)


def read_qr_codes(rgb: RgbImage) -> list[QrCode]:
    """Return the QR codes in an image of shape (height, width, 3), sorted by their text.

    OpenCV's detector is slow on a large image, so it runs only around finder patterns.
    """
    gray = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
    finders = _detect_finders(gray)
    codes: list[QrCode] = []
    for finder in finders if len(finders) >= _FINDERS_PER_CODE else ():
        if not _is_in_code(finder, codes):
            for corners in _detect_codes_near(gray, finder):
                if not _is_in_code(corners, codes):
                    codes.append(QrCode(_decode_region(gray, corners), corners))
    return sorted(codes, key=lambda code: code.text)


def join_qr_texts(codes: list[QrCode]) -> str:
    """Return the value of the column `qr_text`: each distinct text once."""
    return QR_TEXT_SEPARATOR.join(dict.fromkeys(code.text for code in codes if code.text))


def _detect_finders(gray: UInt8Array) -> list[FloatArray]:
    halving_count = max(0, math.floor(math.log2(max(gray.shape) / _MIN_DETECTION_SIDE_PIXELS)))
    image = gray
    for _ in range(halving_count if min(gray.shape) >> halving_count else 0):
        image = np.asarray(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    parameters = cv2.aruco.DetectorParameters()
    # One threshold instead of three: this runs on every photo.
    parameters.adaptiveThreshWinSizeMin = _THRESHOLD_WINDOW_PIXELS
    parameters.adaptiveThreshWinSizeMax = _THRESHOLD_WINDOW_PIXELS
    parameters.minMarkerPerimeterRate = _MIN_FINDER_PERIMETER_PIXELS / max(image.shape)
    byte_list = cv2.aruco.Dictionary.getByteListFromBits(_FINDER_BITS)
    dictionary = cv2.aruco.Dictionary(byte_list, len(_FINDER_BITS), _FINDER_CORRECTION_BITS)
    outlines, _, _ = cv2.aruco.ArucoDetector(dictionary, parameters).detectMarkers(image)
    return [np.asarray(outline[0], float) * len(gray) / len(image) for outline in outlines]


def _is_in_code(corners: FloatArray, codes: list[QrCode]) -> bool:
    center = corners.mean(axis=0).tolist()
    outlines = (code.corners.astype(np.float32) for code in codes)
    return any(cv2.pointPolygonTest(outline, center, False) > 0 for outline in outlines)


def _detect_codes_near(gray: UInt8Array, finder: FloatArray) -> list[FloatArray]:
    side = compute_side_length(finder)
    radius = _SEARCH_RADIUS_FINDERS * side
    crop, origin = _crop_to_points(gray, finder.mean(axis=0) + np.array([[-radius], [radius]]))
    image, to_crop = downscale_for_detection(
        crop, round(max(crop.shape) * _SEARCH_FINDER_PIXELS / side)
    )
    is_found, outlines = cv2.QRCodeDetectorAruco().detectMulti(image)
    return list(transform_points(np.asarray(outlines, float), to_crop) + origin) if is_found else []


def _crop_to_points(gray: UInt8Array, points: FloatArray) -> tuple[UInt8Array, tuple[int, int]]:
    """Return the part of `gray` that the bounding box of `points` covers, and its top left."""
    left, top = points.min(axis=0).clip(0).astype(int).tolist()
    right, bottom = (points.max(axis=0).astype(int) + 1).tolist()
    return gray[top:bottom, left:right], (left, top)


def _decode_region(gray: UInt8Array, corners: FloatArray) -> str:
    crop, _ = _crop_to_points(gray, expand_quadrilateral(corners, _CROP_MARGIN_FRACTION))
    # Each detector fails at some sizes and angles at which the other succeeds.
    for side in _DECODING_SIDES_PIXELS:
        zoom = side / compute_side_length(corners)
        interpolation = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        resized_crop = cv2.resize(crop, None, fx=zoom, fy=zoom, interpolation=interpolation)
        for detector in (cv2.QRCodeDetectorAruco(), cv2.QRCodeDetector()):
            content, _, _ = detector.detectAndDecodeBytes(resized_crop)
            if content:
                return content.decode(errors="replace").strip()
    return ""
