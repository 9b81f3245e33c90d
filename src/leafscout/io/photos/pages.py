"""Pages of a TIFF and frames of a GIF, and ImageJ's TIFF conventions."""

import itertools
import math
import os
import re
import struct
from collections.abc import Sequence

import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import TiffImageFile

from leafscout.errors import PhotoError

PAGED_FORMATS = ("TIFF", "GIF")
MAX_PAGES = 20_000
# What Pillow's parsers raise for a corrupt file.
DECODE_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError),
    *(TypeError, LookupError, struct.error),
)
_REDUCED_OR_MASK_BITS = 0b101  # of NewSubfileType
_REDUCED_SUBFILE_TYPE = 2  # of the older SubfileType
_MIN_PYRAMID_FACTOR = 1.9
_MAX_ASPECT_ERROR = 0.02
_IMAGEJ_METADATA_TAG = 50839
_UNITS_PER_INCH = {"m": 0.0254, "meter": 0.0254, "cm": 2.54, "mm": 25.4} | dict.fromkeys(
    ("micron", "microns", "um", "µm", "\\u00B5m"), 25400.0
)

# The frame indices that form one page: one index, or one for each ImageJ channel.
Page = tuple[int, ...]


def list_pages(image: Image.Image) -> list[Page]:
    """Return the pages of an open TIFF or GIF, without thumbnails, pyramid levels and masks.

    A corrupt frame is listed, so that decoding it reports the error. Seeks in `image`.
    """
    properties = _parse_imagej_description(image)
    if (frame_count := int(properties.get("images", 1))) > 1:
        channel_count = max(int(properties.get("channels", 1)), 1) if image.mode != "RGB" else 1
        _check_page_count(frame_count // channel_count)
        return list(itertools.batched(range(frame_count), channel_count, strict=False))
    pages: list[Page] = []
    page_size = None
    for index in itertools.count():
        _check_page_count(index)
        try:
            image.seek(index)
        except EOFError:
            break
        except (*DECODE_ERRORS, Image.DecompressionBombError):
            pages.append((index,))
            if image.tell() != index:  # the offset of the next frame is unknown
                break
        else:
            if not _is_auxiliary_frame(image, page_size):
                pages.append((index,))
                page_size = image.size
    return pages or [(0,)]


def merge_channels(image: Image.Image, page: Page) -> Image.Image:
    """Return the RGB image of an ImageJ composite, whose channels are the frames in `page`."""
    colors = _read_channel_colors(image, len(page))
    rgb = np.zeros((image.height, image.width, 3), np.uint16)
    for index, color in zip(page, colors, strict=True):
        image.seek(index)
        plane = np.asarray(image)
        if plane.dtype.kind != "u":
            raise PhotoError("unreadable", _describe_unsupported(f"{plane.dtype} channels"))
        lookup_table = np.rint(np.outer(np.linspace(0, 1, 256), color)).astype(np.uint8)
        rgb += lookup_table[plane >> 8 * (plane.itemsize - 1)]
    return Image.fromarray(rgb.clip(max=255).astype(np.uint8))


def read_imagej_dpi(image: Image.Image) -> float | None:
    """Return the pixels per inch of an ImageJ calibration in a metric unit, if there is one."""
    units_per_inch = _UNITS_PER_INCH.get(_parse_imagej_description(image).get("unit", ""))
    if units_per_inch is None or not isinstance(image, TiffImageFile):
        return None
    x_resolution = float(image.tag_v2.get(ExifTags.Base.XResolution, 0))
    y_resolution = float(image.tag_v2.get(ExifTags.Base.YResolution, x_resolution))
    pixel_density = x_resolution * y_resolution
    return math.sqrt(pixel_density) * units_per_inch if pixel_density > 0 else None


def _check_page_count(page_count: int) -> None:
    if page_count > MAX_PAGES:
        raise PhotoError("too_large", f"The file has over {MAX_PAGES} pages. Split it.")


def _is_auxiliary_frame(image: Image.Image, page_size: tuple[int, int] | None) -> bool:
    """Return whether the current frame is a mask, or a reduced copy of a page of `page_size`."""
    if not isinstance(image, TiffImageFile):
        return False
    tags = image.tag_v2
    if tags.get(ExifTags.Base.NewSubfileType, 0) & _REDUCED_OR_MASK_BITS:
        return True
    if tags.get(ExifTags.Base.SubfileType) == _REDUCED_SUBFILE_TYPE:
        return True
    if page_size is None or ExifTags.Base.TileWidth not in tags:
        return False
    x_factor = page_size[0] / max(image.width, 1)
    y_factor = page_size[1] / max(image.height, 1)
    is_proportional = math.isclose(x_factor, y_factor, rel_tol=_MAX_ASPECT_ERROR)
    return is_proportional and x_factor > _MIN_PYRAMID_FACTOR


def _parse_imagej_description(image: Image.Image) -> dict[str, str]:
    if not isinstance(image, TiffImageFile):
        return {}
    description = str(image.tag_v2.get(ExifTags.Base.ImageDescription, ""))
    if not description.startswith("ImageJ="):
        return {}
    return dict(re.findall(r"^(\w+)=(.*)$", description, re.MULTILINE))


def _read_channel_colors(image: Image.Image, channel_count: int) -> Sequence[Sequence[int]]:
    """Return the RGB colour of each channel at full intensity."""
    if isinstance(image, TiffImageFile) and _IMAGEJ_METADATA_TAG in image.tag_v2:
        from tifffile import TiffFile

        with TiffFile(os.fsdecode(image.filename)) as tiff:
            lookup_tables = (tiff.imagej_metadata or {}).get("LUTs", [])
        if len(lookup_tables) == channel_count:
            return [table[:, -1].tolist() for table in lookup_tables]
    if channel_count != 3:
        raise PhotoError("unreadable", _describe_unsupported(f"{channel_count} channels"))
    return [(255, 0, 0), (0, 255, 0), (0, 0, 255)]


def _describe_unsupported(content: str) -> str:
    return f"The ImageJ file has {content}. Convert it with Image > Type > RGB Color."
