"""Uniform access to input photos: local files, remote files and images in memory."""

import hashlib
import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image

from leafscout.arrays import RgbImage
from leafscout.errors import LeafscoutError, PhotoError
from leafscout.imaging.channel_order import infer_channel_order
from leafscout.io.files import compute_file_digest
from leafscout.io.photos.decoding import (
    MAX_PIXELS,
    Photo,
    convert_image,
    get_file_version,
    read_photo,
)
from leafscout.io.photos.discovery import PhotoFile, PhotoPaths, find_photos, is_url
from leafscout.io.photos.remote import find_remote_photos

type _Image = RgbImage | Image.Image
Photos = PhotoPaths | _Image | Iterable[_Image] | Mapping[str, _Image]

_DIGEST_LENGTH = 32  # hexadecimal digits


@dataclass(frozen=True)
class PhotoArray(PhotoFile):
    """A photo in memory. No file exists at its `path`.

    `decoded` is set for a Pillow image, whose channel order is known and which has metadata.
    """

    rgb: RgbImage = field(compare=False, repr=False)
    decoded: Photo | None = field(default=None, compare=False, repr=False)


def gather_photos(photos: Photos, *, allow_remote: bool = False) -> list[PhotoFile]:
    """List the photos in files and directories, or wrap arrays and Pillow images.

    Those are named by their keys in a mapping, or else ``0``, ``1`` and so on. `allow_remote`
    also accepts URLs. It is for callers whose workers do all the reading.
    """
    if isinstance(photos, Mapping):
        _validate_names(list(map(str, photos)))
        return [_wrap_image(str(name), image) for name, image in photos.items()]
    is_array = getattr(photos, "ndim", None) in (2, 3)
    is_single = is_array or isinstance(photos, str | os.PathLike | Image.Image)
    inputs = [photos] if is_single else list(photos)  # type: ignore[arg-type]
    if allow_remote and inputs and all(map(is_url, inputs)):
        return find_remote_photos(list(map(str, inputs)))
    paths = [item for item in inputs if isinstance(item, str | os.PathLike)]
    if len(paths) == len(inputs):
        return find_photos(paths)
    return [_wrap_image(str(index), image) for index, image in enumerate(inputs)]


def load_photo(photo: PhotoFile, *, short_side: int | None = None) -> Photo:
    """Decode `photo`; raise `PhotoError`. `short_side` applies to files, as in `read_photo`."""
    if isinstance(photo, PhotoArray):
        if photo.decoded:
            return photo.decoded
        flags = () if infer_channel_order(photo.rgb) == "rgb" else ("maybe_bgr",)
        return Photo(photo.rgb, (photo.rgb.shape[1], photo.rgb.shape[0]), flags=flags)
    return read_photo(photo.path, short_side=short_side, page=photo.page)


def compute_photo_digest(photo: PhotoFile) -> str:
    """Return a hash of the content of `photo`, or an empty string if it is unreadable."""
    if isinstance(photo, PhotoArray):
        digest = hashlib.sha256(str(photo.rgb.shape).encode())
        digest.update(photo.rgb.data)
        if photo.decoded:
            digest.update(str((photo.decoded.scanner_dpi, photo.decoded.flags)).encode())
        return digest.hexdigest()[:_DIGEST_LENGTH]
    try:
        if photo.page is None:
            return compute_file_digest(photo.path)
        file_digest = _compute_cached_digest(photo.path, get_file_version(photo.path))
    except OSError:
        return ""
    return hashlib.sha256(f"{file_digest}#{photo.page}".encode()).hexdigest()[:_DIGEST_LENGTH]


def encode_page(photo: PhotoFile) -> bytes:
    """Return one page as a standalone PNG file, upright and in sRGB; raise `PhotoError`."""
    decoded_photo = load_photo(photo)
    buffer = io.BytesIO()
    dpi = (
        (decoded_photo.scanner_dpi, decoded_photo.scanner_dpi)
        if decoded_photo.scanner_dpi
        else None
    )
    Image.fromarray(decoded_photo.rgb).save(buffer, "PNG", dpi=dpi)
    return buffer.getvalue()


@lru_cache(maxsize=16)
def _compute_cached_digest(path: Path, _version: tuple[int, ...]) -> str:
    return compute_file_digest(path)


def _validate_names(names: list[str]) -> None:
    """Refuse names that cannot each name a file within an output directory."""
    if not names:
        raise LeafscoutError("photos must hold at least one image, got an empty mapping.")
    folded_names = set()
    for name in names:
        parts = name.replace("\\", "/").split("/")
        if PureWindowsPath(name).anchor or "\0" in name or {"", ".", ".."}.intersection(parts):
            raise LeafscoutError(
                f"A photo's name must be a relative file name such as 'plot1/a', got {name!r}."
            )
        if name.casefold() in folded_names:
            raise LeafscoutError(f"Photo names must differ by more than case, got {name!r} twice.")
        folded_names.add(name.casefold())


def _wrap_image(name: str, image: object) -> PhotoArray:
    if isinstance(image, Image.Image):
        try:
            photo = convert_image(image)
        except PhotoError as error:
            raise LeafscoutError(f"Image {name}: {error.reason}") from None
        return PhotoArray(name, Path(name), _validate_array(photo.rgb), photo)
    rgb = _validate_array(image)
    if infer_channel_order(rgb) == "bgr":
        raise LeafscoutError(
            f"Array {name} has cyan foliage, so it is BGR, as from cv2.imread. "
            "Pass array[..., ::-1], or the photo's path."
        )
    return PhotoArray(name, Path(name), rgb)


def _validate_array(value: object) -> RgbImage:
    """Return `value` as a contiguous RGB image, or raise `LeafscoutError` if it is not one."""
    if isinstance(value, np.ndarray):
        is_rgb = value.dtype == np.uint8 and value.shape[2:] == (3,)
        if is_rgb and 0 < value.size <= 3 * MAX_PIXELS:
            return np.ascontiguousarray(value)
        description = f"{value.dtype} {value.shape}"
    else:
        description = type(value).__name__
    raise LeafscoutError(
        f"A photo was given as {description}. Give only paths, or only Pillow images and RGB "
        "arrays of uint8 with the shape (height, width, 3) and at most "
        f"{MAX_PIXELS // 10**6} megapixels."
    )
