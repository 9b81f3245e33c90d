"""EXIF orientation, read so that a corrupt block never fails the decoding of valid pixels."""

import warnings

from PIL import ExifTags, Image

from leafscout.io.photos.pages import DECODE_ERRORS

_TRANSPOSITIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_AXIS_SWAPPING_ORIENTATIONS = (5, 6, 7, 8)
_EMPTY_BLOCK_BYTES = 20  # the EXIF and TIFF headers, and a directory with no entry

# The `bad_exif` flag reports these, with the photo's name.
warnings.filterwarnings("ignore", "Corrupt EXIF|Truncated File Read", module="PIL.TiffImagePlugin")


def read_orientation(image: Image.Image) -> int | None:
    """Load `image` and return the EXIF orientation (1 to 8) still to apply; None if corrupt."""
    image.load()  # applies and removes the orientation of a TIFF
    try:
        exif = image.getexif()
        orientation = int(exif.get(ExifTags.Base.Orientation) or 1)  # some phones write 0
    except DECODE_ERRORS:
        return None
    is_unparsed = not exif and len(image.info.get("exif") or b"") > _EMPTY_BLOCK_BYTES
    return orientation if 1 <= orientation <= 8 and not is_unparsed else None


def apply_orientation(image: Image.Image, orientation: int | None) -> Image.Image:
    """Return `image` upright. `ImageOps.exif_transpose` also rewrites the tags, which can fail."""
    transposition = _TRANSPOSITIONS.get(orientation or 1)
    return image if transposition is None else image.transpose(transposition)


def get_upright_size(size: tuple[int, int], orientation: int | None) -> tuple[int, int]:
    """Return the (width, height) of an image of `size` after `apply_orientation`."""
    width, height = size
    return (height, width) if orientation in _AXIS_SWAPPING_ORIENTATIONS else size


def has_camera_tags(image: Image.Image) -> bool:
    """Return whether the EXIF block states an aperture, or is too corrupt to rule that out."""
    try:
        return ExifTags.Base.FNumber in image.getexif().get_ifd(ExifTags.IFD.Exif)
    except DECODE_ERRORS:
        return True
