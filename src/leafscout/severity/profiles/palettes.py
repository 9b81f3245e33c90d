"""Conversion of colour palettes, as used by pliman, to marks on photos."""

from pathlib import Path

import numpy as np
from PIL import ImageOps

from leafscout.arrays import FloatArray, UInt8Array
from leafscout.errors import LeafscoutError, PhotoError
from leafscout.imaging.color import convert_to_lab
from leafscout.imaging.resizing import downscale_to_area, resize_labels
from leafscout.io.files import PathLike
from leafscout.io.photos.decoding import Photo, open_image, read_photo
from leafscout.io.photos.discovery import find_photos
from leafscout.severity.measurements.measurement import Measurement
from leafscout.severity.tissue.classes import MASK_HEALTHY, MASK_LESION

_SAMPLE_COUNT = 4000  # pixels from each palette
_MAX_TRANSPARENT_ALPHA = 250
_MAX_ITERATIONS = 999
_MARKED_AREA = 1024 * 768  # pixels; bounds the work for a large photo
_UNCERTAIN_LOGIT = 6.0  # below this magnitude, the untaught class is kept


class PaletteClassifier:
    """A classifier of colours as healthy or lesion, fitted on two palettes."""

    def __init__(self, directory: PathLike) -> None:
        """Fit on the images in `directory` whose names start with each class's name."""
        from sklearn.linear_model import LogisticRegression  # slow to import

        colors = np.vstack([_sample_colors(directory, name) for name in ("healthy", "lesion")])
        self._model = LogisticRegression(max_iter=_MAX_ITERATIONS)
        self._model.fit(colors, np.repeat([False, True], _SAMPLE_COUNT))

    def predict_marks(self, photo: Photo, untaught: Measurement) -> UInt8Array:
        """Return a mask of `photo`. A colour between the palettes keeps its class in `untaught`."""
        rgb = downscale_to_area(photo.rgb, _MARKED_AREA)
        colors = convert_to_lab(rgb).reshape(-1, 3)
        logits = self._model.decision_function(colors).reshape(rgb.shape[:2])
        untaught_lesions = resize_labels(untaught.mask, rgb.shape[1::-1]) == MASK_LESION
        is_lesion = np.where(abs(logits) < _UNCERTAIN_LOGIT, untaught_lesions, logits > 0)
        return np.where(is_lesion, np.uint8(MASK_LESION), np.uint8(MASK_HEALTHY))


def _sample_colors(directory: PathLike, name: str) -> FloatArray:
    """Sample CIELAB colours, (samples, 3), from the images whose names start with `name`."""
    paths = [
        photo.path for photo in find_photos(directory) if photo.path.name.lower().startswith(name)
    ]
    try:
        pixels = np.vstack([np.empty((0, 3), np.uint8), *map(_read_opaque_pixels, paths)])
    except PhotoError as error:
        raise LeafscoutError(f"The palette {name!r} in {directory}: {error}") from None
    if not len(pixels):
        raise LeafscoutError(
            f"{directory} has no colours for {name!r}. Add {name}.png or {name}.jpg."
        )
    samples = np.random.default_rng(0).choice(pixels, (1, _SAMPLE_COUNT))
    return convert_to_lab(samples).reshape(-1, 3)


def _read_opaque_pixels(path: Path) -> UInt8Array:
    with open_image(path) as image:
        alpha = np.asarray(ImageOps.exif_transpose(image).convert("RGBA").getchannel("A"))
    return np.asarray(read_photo(path).rgb[alpha > _MAX_TRANSPARENT_ALPHA])
