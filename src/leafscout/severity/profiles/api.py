"""Fitting of a profile to masks, palettes or ratings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from leafscout.arrays import IntArray
from leafscout.errors import LeafscoutError, PhotoError
from leafscout.execution.batch import ProgressCallback
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.files import PathLike
from leafscout.io.photos.decoding import Photo
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.sources import Photos, gather_photos
from leafscout.io.tables.writing import build_typed_frame
from leafscout.reporting.notebook import TabularResult
from leafscout.severity.annotations.loading import (
    MaskSource,
    exclude_mask_files,
    find_masks,
    read_mask,
)
from leafscout.severity.annotations.mask_classes import MaskClasses
from leafscout.severity.annotations.ratings import read_ratings
from leafscout.severity.measurements.measurement import Measurement
from leafscout.severity.options import Organ, Setting, SeverityOptions
from leafscout.severity.profiles.fitting import Marks, fit_profile_to_photos
from leafscout.severity.profiles.palettes import PaletteClassifier
from leafscout.severity.profiles.profile import check_profile_path, write_profile
from leafscout.severity.profiles.rating_fitting import MIN_RATING_COUNT
from leafscout.severity.tissue.classes import (
    MASK_BACKGROUND,
    MASK_FRUIT,
    MASK_HEALTHY,
    MASK_UNLABELED,
)

_MAX_MASK_COUNT = 200
_MAX_RATING_COUNT = 200
_MAX_PALETTE_PHOTOS = 20
_STROKES_UNLABELED_FRACTION = 0.5  # above it, a mask holds strokes and 0 means background
COLUMN_DTYPES = dict.fromkeys(("file", "status", "reason"), "str")


@dataclass(frozen=True, eq=False)
class TeachResult(TabularResult):
    """The result of `teach_profile`.

    Attributes
    ----------
    profile : Path
        The profile that was written.
    photos : pandas.DataFrame
        A row for each selected photo: `file`, `status` (`ok` if it was used) and `reason`.
    unmatched : list of str
        The names of the masks or ratings that match no photo.

    Examples
    --------
    >>> from PIL import Image
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> leaf = draw_leaf(30, width=320)
    >>> Image.fromarray(leaf.tissue.clip(max=2)).save("0.png")
    >>> result = leafscout.teach_profile(leaf.rgb, "profile.json", masks=".")
    >>> result.to_frame()["status"].tolist()
    ['ok']
    """

    profile: Path
    photos: pd.DataFrame
    unmatched: list[str]

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of `photos`."""
        return self.photos.copy()


def teach_from_annotations(
    photos: Photos,
    out: PathLike,
    *,
    masks: PathLike | None,
    mask_classes: MaskClasses | None,
    palettes: PathLike | None,
    ratings: PathLike | None,
    organ: Organ,
    setting: Setting,
    workers: int | None,
    progress: ProgressCallback | None,
) -> TeachResult:
    """Run `leafscout.teach_profile` with one of `masks`, `palettes` and `ratings`."""
    sources = {"masks": masks, "palettes": palettes, "ratings": ratings}
    names = [name for name, source in sources.items() if source is not None]
    if len(names) > 1:
        raise LeafscoutError(
            f"Both {names[0]} and {names[1]} were given. Teach from one or the other."
        )
    if mask_classes and masks is None:
        raise LeafscoutError("mask_classes (--mask-class) was given without masks. Give both.")
    profile_path = Path(out)
    check_profile_path(profile_path)
    options = SeverityOptions(organ, setting)
    photo_files = exclude_mask_files(gather_photos(photos), palettes if masks is None else masks)
    unmatched: list[str] = []
    marks: dict[str, Marks] = {}
    rated_percents: dict[str, float] = {}
    if ratings is not None:
        rated_percents, unmatched = _select_ratings(ratings, photo_files)
    elif masks is not None:
        marks, unmatched = _select_masks(masks, photo_files, mask_classes)
    elif palettes is not None:
        names = [photo.name for photo in sample_evenly(photo_files, _MAX_PALETTE_PHOTOS)]
        marks = dict.fromkeys(names, PaletteClassifier(palettes).predict_marks)
    profile, records = fit_profile_to_photos(
        photo_files, marks, rated_percents, options, WorkerPool(workers), progress
    )
    write_profile(profile_path, profile)
    return TeachResult(profile_path, build_typed_frame(records, COLUMN_DTYPES), unmatched)


def sample_evenly[Item](items: Sequence[Item], max_count: int) -> list[Item]:
    """Return at most `max_count` evenly spaced `items`."""
    count = min(len(items), max_count)
    return [items[index * len(items) // count] for index in range(count)]


def _select_ratings(
    ratings: PathLike, photos: Sequence[PhotoFile]
) -> tuple[dict[str, float], list[str]]:
    """Return the percentages to teach from by photo name, and the names that match no photo."""
    percents, unmatched = read_ratings(ratings, [photo.name for photo in photos])
    names = [photo.name for photo in photos if photo.name in percents]
    if len(names) < MIN_RATING_COUNT:
        raise LeafscoutError(
            f"ratings must cover at least {MIN_RATING_COUNT} of the photos, but {ratings} "
            f"covers {len(names)}. Rate more photos, and check the file names."
        )
    return {name: percents[name] for name in sample_evenly(names, _MAX_RATING_COUNT)}, unmatched


def _select_masks(
    masks: PathLike, photos: Sequence[PhotoFile], mask_classes: MaskClasses | None
) -> tuple[dict[str, Marks], list[str]]:
    """Return the masks to teach from by photo name, and the names that match no photo."""
    sources, unmatched = find_masks(masks, photos, mask_classes)
    if not sources:
        raise LeafscoutError(f"No mask in {masks} matches a photo. Name the masks as the photos.")
    names = [photo.name for photo in photos if photo.name in sources]
    names = sample_evenly(names, _MAX_MASK_COUNT)
    has_outlines = any(_has_organ_outline(sources[name]) for name in names)
    marks: dict[str, Marks] = {
        name: partial(_read_marks, source=sources[name], has_outlines=has_outlines)
        for name in names
    }
    return marks, unmatched


def _read_marks(
    photo: Photo, _untaught: Measurement, *, source: MaskSource, has_outlines: bool
) -> IntArray:
    """Read a photo's mask. Without `has_outlines`, background in a full mask means no lesion."""
    marks = read_mask(source, photo.size)
    if has_outlines or (marks == MASK_UNLABELED).mean() > _STROKES_UNLABELED_FRACTION:
        return marks
    return np.where(marks == MASK_BACKGROUND, np.uint8(MASK_HEALTHY), marks)


def _has_organ_outline(source: MaskSource) -> bool:
    try:
        mask = read_mask(source)
    except PhotoError:  # reported by the photo's task
        return False
    return MASK_HEALTHY in mask or MASK_FRUIT in mask
