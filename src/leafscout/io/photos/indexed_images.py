"""Indexed PNG images, whose pixel values are class or segment labels."""

import io
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from leafscout.arrays import IntArray
from leafscout.errors import PhotoError
from leafscout.io.files import write_bytes
from leafscout.io.photos.decoding import open_image
from leafscout.io.photos.exif import apply_orientation, read_orientation

_PALETTE_BYTES = 256 * 3


def write_indexed_image(path: Path, labels: IntArray, palette: ArrayLike) -> None:
    """Write the result of `encode_indexed_image` to `path` atomically."""
    write_bytes(path, encode_indexed_image(labels, palette))


def encode_indexed_image(labels: IntArray, palette: ArrayLike) -> bytes:
    """Encode uint8 `labels` (height, width) as a PNG with `palette`, an RGB row for each label."""
    image = Image.fromarray(labels)
    image.putpalette(np.asarray(palette, np.uint8).tobytes().ljust(_PALETTE_BYTES, b"\0"))
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_type=zlib.Z_RLE)
    return buffer.getvalue()


def read_indexed_image(path: Path) -> IntArray:
    """Return the upright labels (height, width) of a palette or greyscale image.

    Grey levels that an editor saved as RGB are accepted; other colours raise `PhotoError`.
    """
    with open_image(path) as image:
        pixels = np.atleast_3d(np.asarray(apply_orientation(image, read_orientation(image))))
    color_channel_count = 3 if pixels.shape[2] >= 3 else 1  # excludes alpha
    colors = pixels[..., :color_channel_count]
    if (colors[..., 1:] != colors[..., :1]).any() or pixels.dtype == bool:
        reason = f"{path} holds colours and not class numbers. Save it as a palette or grey PNG."
        raise PhotoError("unreadable", reason)
    return np.ascontiguousarray(colors[..., 0])
