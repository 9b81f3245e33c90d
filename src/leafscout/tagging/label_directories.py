"""Class names derived from the directories that contain photos."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from leafscout.errors import LeafscoutError
from leafscout.io.files import PathLike
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.sources import gather_photos
from leafscout.io.tables.cells import normalize_text

# Subdirectory of a category for photos that train the category stage only.
UNLABELED_DIRECTORY = "_unlabelled"
MAX_CLASS_COUNT = 1000
_LAYOUT_HINT = "Use DIRECTORY/<label>/photo or DIRECTORY/<category>/<label>/photo."

type ClassPath = tuple[str, ...]  # directory names: (label,) or (category, label)

_logger = logging.getLogger("leafscout")


def find_labeled_photos(directory: PathLike) -> tuple[list[PhotoFile], list[str]]:
    """Return the photos in `directory` and their class names; empty for a top-level photo."""
    if Path(directory).is_file():
        raise LeafscoutError(f"{directory} is a file, not a directory. {_LAYOUT_HINT}")
    photos = gather_photos(directory, allow_remote=True)
    class_paths = [PurePosixPath(photo.name).parts[:-1] for photo in photos]
    _validate_depths(photos, class_paths)
    return photos, build_class_names(class_paths)


def build_class_names(class_paths: Sequence[ClassPath]) -> list[str]:
    """Join each of `class_paths` with ``/``, merging names that `normalize_name` makes equal."""
    spellings = _select_spellings(name for class_path in class_paths for name in class_path)
    class_names = ["/".join(spellings[name] for name in class_path) for class_path in class_paths]
    class_count = len(set(class_names))
    if class_count > MAX_CLASS_COUNT:
        raise LeafscoutError(
            f"There are {class_count} labels, over the limit of {MAX_CLASS_COUNT}. {_LAYOUT_HINT}"
        )
    return class_names


def normalize_name(name: str) -> str:
    """Return the form of `name` in which categories and labels are compared."""
    return normalize_text(name).casefold().rstrip(".")  # Windows drops a directory's final dot


def _select_spellings(names: Iterable[str]) -> dict[str, str]:
    """Map each of `names` to its most frequent equivalent spelling, and log the changed ones."""
    counts = Counter(names)
    spelling_by_key = {UNLABELED_DIRECTORY: ""}
    spellings = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        clean_name = unicodedata.normalize("NFC", name).strip()
        spelling = spelling_by_key.setdefault(normalize_name(name), clean_name)
        if spelling and spelling != clean_name:
            _logger.warning("%r is read as %r. If they differ, rename one.", name, spelling)
        spellings[name] = spelling
    return spellings


def _validate_depths(photos: Sequence[PhotoFile], class_paths: Sequence[ClassPath]) -> None:
    """Raise unless the photos in subdirectories are all at depth 1 or all at depth 2."""
    name_by_depth = {len(path): photo.name for photo, path in zip(photos, class_paths, strict=True)}
    max_depth = max(name_by_depth)
    if max_depth == 0:
        raise LeafscoutError(f"No photo is in a directory that names its label. {_LAYOUT_HINT}")
    if max_depth > 2:
        raise LeafscoutError(
            f"{name_by_depth[max_depth]} is {max_depth} directories deep. {_LAYOUT_HINT}"
        )
    if max_depth == 2 and 1 in name_by_depth:
        raise LeafscoutError(
            f"{name_by_depth[1]} is one directory deep and {name_by_depth[2]} two, so it is "
            f"unclear which directories are labels. {_LAYOUT_HINT} "
            f"Put photos with no label in <category>/{UNLABELED_DIRECTORY}."
        )
