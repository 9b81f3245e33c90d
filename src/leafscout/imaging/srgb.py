"""Conversion of decoded images to 8-bit sRGB, which tissue classification assumes."""

import io
import re
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageCms

from leafscout.arrays import FloatArray

# Matrices from linear light in other primaries to linear sRGB.
_BT2020 = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
_DISPLAY_P3 = [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]]
# ITU-T H.273 code points of colour primaries and transfer characteristics.
_PRIMARIES_MATRICES = {9: _BT2020, 12: _DISPLAY_P3}
_PQ_TRANSFER = 16
_HLG_TRANSFER = 18
_NCLX_BOX = re.compile(b"colrnclx\0(.)\0(.)", re.DOTALL)
_SRGB_GAMMA = 0.45
_GAMMA_TOLERANCE = 0.02
_ENCODING_TABLE_SIZE = 8192
_CHUNK_ROW_COUNT = 256
_LEVELS = np.linspace(0, 1, 256)
# The linear light of each 8-bit sRGB level.
LINEAR_LIGHT = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)


def convert_to_srgb(image: Image.Image, header: bytes) -> Image.Image:
    """Convert `image` to RGB mode in sRGB, composited over white.

    `header` is the start of the file. AVIF and HEIF may state their colour space there as H.273
    code points, which Pillow does not apply.
    """
    metadata = image.info
    is_profile_corrupt = has_corrupt_profile(image)
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip and not scale
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGBA" if alpha else "RGB").convert("RGB")
    gamma = metadata.get("gamma", _SRGB_GAMMA)
    if (profile := metadata.get("icc_profile")) and not is_profile_corrupt:
        transform = _build_icc_transform(profile, image.mode)
        image = transform.apply(image) if transform else image
    elif header[4:8] == b"ftyp" and (box := _NCLX_BOX.search(header)):
        image = _convert_from_code_points(image, ord(box[1]), ord(box[2]))
    elif "srgb" not in metadata and abs(gamma - _SRGB_GAMMA) > _GAMMA_TOLERANCE and gamma > 0:
        image = _convert_via_linear_light(image, _LEVELS ** (1 / gamma), np.eye(3))
    image = image if image.mode == "RGB" else image.convert("RGB")
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha) if alpha else image


def has_corrupt_profile(image: Image.Image) -> bool:
    """Return whether `image` embeds an unusable ICC profile, in which case sRGB is assumed."""
    profile = image.info.get("icc_profile", b"")
    if profile is None:  # Pillow's value for a profile that it could not reassemble
        return image.format in ("JPEG", "MPO", "PNG")
    try:
        if profile:
            _build_icc_transform(profile, "CMYK" if image.mode == "CMYK" else "RGB")
    except OSError, TypeError, ValueError, ImageCms.PyCMSError:
        return True
    return False


@lru_cache(maxsize=8)
def _build_icc_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return the transform to sRGB; None if it is the identity or `profile` is not for `mode`."""
    source_profile = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    if source_profile.profile.xcolor_space.strip() != mode:
        return None
    srgb_profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
    transform = ImageCms.ImageCmsTransform(source_profile, srgb_profile, mode, "RGB")
    return None if mode == "RGB" and _is_identity(transform) else transform


def _is_identity(transform: ImageCms.ImageCmsTransform) -> bool:
    """Return whether `transform` changes no colour of a 6×6×6 cube by more than one level."""
    cube = (np.indices((6, 6, 6)).reshape(3, 36, 6).transpose(1, 2, 0) * 51).astype(np.uint8)
    transformed_cube = np.asarray(transform.apply(Image.fromarray(cube)))
    return bool(cv2.absdiff(transformed_cube, cube).max() <= 1)


def _convert_from_code_points(image: Image.Image, primaries: int, transfer: int) -> Image.Image:
    if primaries not in _PRIMARIES_MATRICES and transfer not in (_PQ_TRANSFER, _HLG_TRANSFER):
        return image
    matrix = np.array(_PRIMARIES_MATRICES.get(primaries, np.eye(3)))
    return _convert_via_linear_light(image, _compute_linear_levels(transfer), matrix)


def _compute_linear_levels(transfer: int) -> FloatArray:
    """Return the linear light of each 8-bit level, by the curves of ITU-R BT.2100.

    1 is the diffuse white of ITU-R BT.2408.
    """
    if transfer == _PQ_TRANSFER:
        power = _LEVELS ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        return np.asarray(ratio ** (1 / 0.1593017578125) * 10000 / 203)
    if transfer == _HLG_TRANSFER:
        upper_branch = (np.exp((_LEVELS - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.asarray(np.where(_LEVELS <= 0.5, _LEVELS**2 / 3, upper_branch) / 0.265)
    return LINEAR_LIGHT


def _convert_via_linear_light(
    image: Image.Image, linear_levels: FloatArray, matrix: FloatArray
) -> Image.Image:
    """Decode by the lookup table `linear_levels`, apply the 3×3 `matrix`, and encode as sRGB."""
    pixels = np.array(image)
    table_inputs = np.linspace(0, 1, _ENCODING_TABLE_SIZE)
    encoding_table = np.interp(table_inputs, LINEAR_LIGHT, np.arange(256)).round()
    for start_row in range(0, len(pixels), _CHUNK_ROW_COUNT):
        chunk = pixels[start_row : start_row + _CHUNK_ROW_COUNT]
        linear = np.maximum(cv2.transform(linear_levels.astype(np.float32)[chunk], matrix), 0)
        linear /= np.maximum(linear.max(axis=2, keepdims=True), 1)  # preserves highlights' hue
        chunk[:] = encoding_table[np.rint(linear * (_ENCODING_TABLE_SIZE - 1)).astype(np.uint16)]
    return Image.fromarray(pixels)
