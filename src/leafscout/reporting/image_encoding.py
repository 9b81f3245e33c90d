"""JPEG encoding of images for display."""

import base64
from pathlib import Path

import cv2

from leafscout.arrays import RgbImage
from leafscout.io.files import write_bytes

_JPEG_QUALITY = 85  # of 100


def write_jpeg(path: Path, rgb: RgbImage) -> None:
    """Write `rgb` to `path` atomically, with no metadata."""
    write_bytes(path, encode_jpeg(rgb))


def encode_jpeg(rgb: RgbImage, *, quality: int = _JPEG_QUALITY) -> bytes:
    """Encode `rgb` as the content of a JPEG file. `quality` is from 0 to 100."""
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def encode_jpeg_url(rgb: RgbImage) -> str:
    """Encode `rgb` as a JPEG ``data:`` URL."""
    return "data:image/jpeg;base64," + base64.b64encode(encode_jpeg(rgb)).decode()
