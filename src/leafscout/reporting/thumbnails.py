"""Thumbnails in an output directory, each named by the digest of its photo's content."""

import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from leafscout.arrays import RgbImage
from leafscout.imaging.resizing import downscale_to_max_side
from leafscout.io.files import claim_image_directory, write_atomically
from leafscout.reporting.image_encoding import encode_jpeg

_DIRECTORY_NAME = "thumbnails"
_FILE_NAME_PATTERN = "[0-9a-f]" * 32 + ".jpg"
_MAX_SIDE_PIXELS = 320


def claim_thumbnail_directory(output_directory: Path) -> Path:
    """Call `claim_image_directory` on the thumbnail directory, and return `output_directory`."""
    claim_image_directory(output_directory / _DIRECTORY_NAME)
    return output_directory


def get_thumbnail_path(output_directory: Path, digest: str) -> Path:
    """Return the path of the thumbnail of the content with `digest`."""
    return output_directory / _DIRECTORY_NAME / f"{digest}.jpg"


def encode_thumbnail(rgb: RgbImage) -> bytes:
    """Downscale `rgb` and encode it as the content of a JPEG file."""
    return encode_jpeg(downscale_to_max_side(rgb, _MAX_SIDE_PIXELS))


def copy_thumbnails(source_directory: Path, output_directory: Path, digests: Iterable[str]) -> None:
    """Copy the thumbnails of `digests` that `source_directory` has and `output_directory` lacks."""
    for digest in digests:
        source_path = get_thumbnail_path(source_directory, digest)
        target_path = get_thumbnail_path(output_directory, digest)
        if source_path.is_file() and not target_path.exists():
            with write_atomically(target_path) as temporary_path:
                shutil.copyfile(source_path, temporary_path)


def prune_thumbnails(output_directory: Path, digests: Collection[str]) -> None:
    """Delete all thumbnails but those of `digests`."""
    for path in (output_directory / _DIRECTORY_NAME).glob(_FILE_NAME_PATTERN):
        if path.stem not in digests:
            path.unlink()
