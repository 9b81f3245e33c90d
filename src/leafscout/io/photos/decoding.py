"""Decoding of photos to upright 8-bit sRGB."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO

import numpy as np
import pillow_heif
from PIL import Image, UnidentifiedImageError

from leafscout.arrays import RgbImage
from leafscout.errors import PhotoError
from leafscout.imaging.srgb import convert_to_srgb, has_corrupt_profile
from leafscout.io.files import PathLike
from leafscout.io.photos.exif import (
    apply_orientation,
    get_upright_size,
    has_camera_tags,
    read_orientation,
)
from leafscout.io.photos.pages import (
    DECODE_ERRORS,
    PAGED_FORMATS,
    Page,
    list_pages,
    merge_channels,
    read_imagej_dpi,
)

MAX_PIXELS = 250_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF")
_ANIMATED_FORMATS = ("PNG", "WEBP", "AVIF")
_HEADER_BYTES = 16384
_MAX_SCREEN_DPI = 97
# Many of these are TIFF containers whose first frame is a small preview.
RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".iiq", ".kdc", ".mrw", ".nef"}
    | {".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srw", ".x3f"}
)

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
if Image.MAX_IMAGE_PIXELS is not None:  # Pillow's own limit refuses 200 MP phones
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@dataclass(frozen=True)
class Photo:
    """A decoded photo.

    Attributes
    ----------
    rgb : ndarray of shape (height, width, 3)
        The upright sRGB pixels, as uint8.
    size : tuple of int
        The (width, height) of the upright photo before any downscaling, in pixels.
    scanner_dpi : float or None
        The resolution of a scan or of an ImageJ calibration, in pixels per inch.
    flags : tuple of str
        Any of `bad_exif`, `bad_icc`, `first_page_only` and, for an array, `maybe_bgr`.
    """

    rgb: RgbImage
    size: tuple[int, int]
    scanner_dpi: float | None = None
    flags: tuple[str, ...] = ()


def read_photo(path: PathLike, *, short_side: int | None = None, page: int | None = None) -> Photo:
    """Decode a photo to upright 8-bit sRGB.

    The EXIF orientation and the colour profile are applied, and transparent pixels become white.

    Parameters
    ----------
    path : str or path-like
        A JPEG, PNG, TIFF, HEIC, AVIF, WebP, BMP or GIF file of at most 250 megapixels.
    short_side : int, optional
        Downscale by the largest integer factor that leaves the shorter side at least this many
        pixels. For JPEG, that saves most of the decoding time.
    page : int, optional
        The page of a TIFF or the frame of a GIF, from 1. By default the first is read, and a file
        with several gets the flag `first_page_only`.

    Returns
    -------
    Photo
        `rgb` is a read-only uint8 array with shape (height, width, 3), and `size` is the upright
        (width, height) before downscaling. `scanner_dpi` and `flags` describe the file.

    Raises
    ------
    PhotoError
        With the status `unreadable` or `too_large`.

    Examples
    --------
    >>> import leafscout
    >>> from PIL import Image
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> Image.fromarray(draw_leaf(10, width=320).rgb).save("leaf.png")
    >>> photo = leafscout.read_photo("leaf.png", short_side=100)
    >>> photo.size
    (320, 240)
    >>> photo.rgb.shape
    (120, 160, 3)
    """
    if Path(path).suffix.lower() in RAW_SUFFIXES:
        raise PhotoError("unreadable", "The file is camera RAW. Export it as TIFF or JPEG.")
    with open_image(path) as source, Path(path).open("rb") as file:
        pages = read_pages(Path(path)) if source.format in PAGED_FORMATS else [(source.tell(),)]
        if page is not None and not 1 <= page <= len(pages):
            raise PhotoError("unreadable", f"page must be from 1 to {len(pages)}, got {page}.")
        frame_indices = pages[(page or 1) - 1]
        calibrated_dpi = read_imagej_dpi(source)  # stated in the first frame only
        image = _select_page(source, frame_indices)
        stored_size = image.size
        dpi = calibrated_dpi or _read_scanner_dpi(source)
        if short_side:
            image.draft(None, (short_side, short_side))
        orientation = read_orientation(image)
        is_animation = source.format in _ANIMATED_FORMATS and getattr(source, "is_animated", False)
        checks = {
            "bad_exif": orientation is None,
            "bad_icc": has_corrupt_profile(image),
            "first_page_only": page is None and (len(pages) > 1 or is_animation),
        }
        srgb_image = convert_to_srgb(image, file.read(_HEADER_BYTES))
        upright_image = apply_orientation(srgb_image, orientation)
        if short_side and (factor := min(upright_image.size) // short_side) > 1:
            upright_image = upright_image.reduce(factor)
        flags = tuple(flag for flag, applies in checks.items() if applies)
        return Photo(
            np.asarray(upright_image), get_upright_size(stored_size, orientation), dpi, flags
        )


def convert_image(image: Image.Image) -> Photo:
    """Convert a Pillow image as `read_photo` converts a file; raise `PhotoError`."""
    with _translate_decode_errors(None):
        _check_pixel_count(image)
        orientation = read_orientation(image)
        rgb = np.asarray(apply_orientation(convert_to_srgb(image, b""), orientation))
        checks = {"bad_exif": orientation is None, "bad_icc": has_corrupt_profile(image)}
        flags = tuple(flag for flag, applies in checks.items() if applies)
        return Photo(rgb, (rgb.shape[1], rgb.shape[0]), _read_scanner_dpi(image), flags)


def read_pages(source: Path | IO[bytes]) -> list[Page]:
    """Return the pages of a TIFF or GIF, or one page for another format; raise `PhotoError`."""
    if isinstance(source, Path):
        return _read_cached_pages(source, get_file_version(source))
    with open_image(source) as image:
        return list_pages(image) if image.format in PAGED_FORMATS else [(0,)]


def get_file_version(path: Path) -> tuple[int, ...]:
    """Return a cache key that changes when the file does; raise `OSError` if it is missing."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=4096)
def _read_cached_pages(path: Path, _version: tuple[int, ...]) -> list[Page]:
    with path.open("rb") as file:
        return read_pages(file)


def _select_page(image: Image.Image, page: Page) -> Image.Image:
    if len(page) > 1:
        return merge_channels(image, page)
    image.seek(page[0])
    _check_pixel_count(image)
    return image


def _check_pixel_count(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError


def _read_scanner_dpi(image: Image.Image) -> float | None:
    """Return the stated resolution, unless it is a screen's or a camera's, which is no scale."""
    x_dpi, y_dpi = (float(value) for value in image.info.get("dpi", (0, 0)))
    is_scan = x_dpi > _MAX_SCREEN_DPI and y_dpi > _MAX_SCREEN_DPI and not has_camera_tags(image)
    return math.sqrt(x_dpi * y_dpi) if is_scan else None


@contextmanager
def open_image(path: PathLike | IO[bytes]) -> Iterator[Image.Image]:
    """Open an image of at most `MAX_PIXELS`; decoding errors in the block become `PhotoError`."""
    with _translate_decode_errors(path), Image.open(path, formats=_FORMATS) as image:
        _check_pixel_count(image)
        yield image


@contextmanager
def _translate_decode_errors(path: PathLike | IO[bytes] | None) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        reason = f"The photo is over the limit of {MAX_PIXELS // 10**6} megapixels. Downscale it."
        raise PhotoError("too_large", reason) from None
    except UnidentifiedImageError:
        is_empty = isinstance(path, str | os.PathLike) and not Path(path).stat().st_size
        cause = "empty" if is_empty else "not a photo in a known format"
        reason = f"The file is {cause}. Copy it again from its source, or save it as JPEG."
        raise PhotoError("unreadable", reason) from None
    except DECODE_ERRORS as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        reason = f"The file cannot be read ({cause}). Copy it again from its source."
        raise PhotoError("unreadable", reason) from None
