"""The original photos of a result, as images that any browser can show."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from leafscout.arrays import RgbImage
from leafscout.errors import LeafscoutError
from leafscout.imaging.resizing import downscale_to_area, downscale_to_max_side
from leafscout.io.photos.decoding import get_file_version
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.sources import compute_photo_digest, load_photo
from leafscout.reporting.image_encoding import encode_jpeg

_SCREEN_SHORT_SIDE_PIXELS = 900
SCREEN_AREA_PIXELS = 1600 * 1200
# Limits of the JPEG format and of browsers' decoders.
_MAX_SIDE_PIXELS = 65_000
_MAX_AREA_PIXELS = 120_000_000
_JPEG_QUALITY = 93
_PROBED_PHOTO_COUNT = 10


class Originals:
    """The local photos of a run, by name. Only the content that was processed is ever served."""

    def __init__(self, photos: Mapping[str, PhotoFile]) -> None:
        self.photos = photos

    @property
    def are_missing(self) -> bool:
        """Whether the photos were local files, and none of a sample is at its path now."""
        photos = list(self.photos.values())
        sample = photos[
            :: -(len(photos) // _PROBED_PHOTO_COUNT + 1)
        ]  # a camera may keep only the last
        return bool(sample) and not any(photo.path.exists() for photo in sample)

    def find_photo(self, name: str, digest: str) -> PhotoFile | None:
        """Return the photo `name`, or None unless its file still has the content `digest`."""
        photo = self.photos.get(name)
        return photo if photo and has_content(photo, digest) else None

    def require_photo(self, name: str) -> PhotoFile:
        """Return the photo `name`; raise `LeafscoutError` if it is not at its path."""
        photo = self.photos.get(name)
        if photo is None:
            raise LeafscoutError(f"{name} is not a local file. Copy the photos to this machine.")
        if not photo.path.exists():
            raise LeafscoutError(
                f"{photo.path} is missing. Put it back, or run the command again without it."
            )
        return photo


def has_content(photo: PhotoFile, digest: str) -> bool:
    """Return whether the file of `photo` exists and has the content `digest`."""
    with suppress(OSError):
        return _compute_digest(photo, get_file_version(photo.path)) == digest
    return False


def encode_original(photo: PhotoFile, *, is_full_size: bool) -> bytes:
    """Return `photo` as an upright sRGB JPEG file, at its own size or at that of a screen."""
    rgb = load_photo(photo, short_side=None if is_full_size else _SCREEN_SHORT_SIDE_PIXELS).rgb
    return encode_display_image(rgb, is_full_size=is_full_size)


def encode_display_image(rgb: RgbImage, *, is_full_size: bool) -> bytes:
    """Encode decoded pixels as `encode_original` does."""
    rgb = downscale_to_area(rgb, _MAX_AREA_PIXELS if is_full_size else SCREEN_AREA_PIXELS)
    return encode_jpeg(downscale_to_max_side(rgb, _MAX_SIDE_PIXELS), quality=_JPEG_QUALITY)


@lru_cache(maxsize=1024)
def _compute_digest(photo: PhotoFile, _version: tuple[int, ...]) -> str:
    return compute_photo_digest(photo)
