"""The annotated photo sets, their ground truth, and the split into training and test photos."""

import csv
import json
import os
import zlib
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

DATA_DIRECTORY = Path(
    os.environ.get("LEAFSCOUT_DATA", Path(__file__).parents[3] / "shared" / "data")
)

# The crops whose `classes/CROP-leaves/healthy` photos are on plain backdrops.
HEALTHY_CROPS = ("coffee", "grape", "tea", "citrus")

# Each crop is left out of one of the two models that are scored on unseen crops.
NAMED_FOLDS = (
    frozenset({"coffee", "bean", "grape", "apple", "rice", "avocado", "cherry", "wheat"}),
    frozenset({"potato", "soybean", "tobacco", "tea", "citrus", "mango", "squash", "tomato"}),
)
_CROP_SYNONYMS = {"corn": "maize", "orange": "citrus", "zucchini": "squash"}
_PHOTO_SUFFIXES = frozenset({".jpg", ".webp"})
# One photo in two is a test photo, but in these larger groups of sets one in five.
_MOSTLY_TRAINING = ("lesions", "healthy", "diseased", "instances", "objects")


def is_test_photo(path: Path) -> bool:
    """Split by file name, so that a photo in two sets is on the same side in both."""
    checksum = zlib.crc32(path.name.encode())
    if path.relative_to(DATA_DIRECTORY).parts[0] in _MOSTLY_TRAINING:
        return checksum % 5 == 0
    return checksum % 2 == 1


def list_photos(dataset: str, *, split: str = "test") -> list[Path]:
    """Return the photos of `dataset` in `split`, which is `train`, `test` or `all`."""
    paths = sorted((DATA_DIRECTORY / dataset).rglob("*"))
    return [
        path
        for path in paths
        if path.suffix.lower() in _PHOTO_SUFFIXES
        and path.parent.name != "palettes"
        and (split == "all" or is_test_photo(path) == (split == "test"))
    ]


def normalize_crop(name: str) -> str:
    """Return the crop in a label or file name such as `corn_common-rust_003`."""
    crop = name.split("_")[0].lower()
    return _CROP_SYNONYMS.get(crop, crop)


def get_crop_fold(crop: str) -> int:
    """Return 0 or 1: the index of the unseen-crop model that is trained without `crop`."""
    for index, crops in enumerate(NAMED_FOLDS):
        if crop in crops:
            return index
    return zlib.crc32(crop.encode()) % 2


def read_true_mask(path: Path, directory: str = "masks") -> np.ndarray | None:
    """Return the photo's annotated mask, or None if it has none."""
    mask_path = path.parents[1] / directory / f"{path.stem}.png"
    return np.asarray(Image.open(mask_path)) if mask_path.exists() else None


def read_true_severity(path: Path) -> float:
    """Return the severity in percent from the set's table, or else from the photo's mask."""
    table_path = path.parents[1] / "truth.csv"
    if not table_path.exists():
        mask = read_true_mask(path)
        return 100 * (mask == 2).sum() / (mask > 0).sum()
    row = next(row for row in _read_rows(table_path) if row["file"] == path.name)
    return float(row.get("severity_percent") or row["consumed_percent"])


def read_true_boxes(path: Path) -> list[list[int]]:
    """Return the photo's boxes as x0, y0, x1, y1 in pixels."""
    rows = [row for row in _read_rows(path.parents[1] / "boxes.csv") if row["file"] == path.name]
    return [[int(row[side]) for side in ("x0", "y0", "x1", "y1")] for row in rows]


def read_credit(dataset: str) -> dict[str, str | None]:
    """Return the origin, credit and licence of `dataset`."""
    source = json.loads((DATA_DIRECTORY / dataset / "source.json").read_bytes())
    return {key: source.get(key) for key in ("repo", "credit", "licence")}


@cache
def _read_rows(table_path: Path) -> list[dict[str, str]]:
    with table_path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))
