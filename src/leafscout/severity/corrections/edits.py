"""The stored corrections of a photo: ``corrections/photos/<digest>.json``.

Edits are stored as geometry, in the pixels of the upright original photo, and not as a changed
mask or by leaf number. They therefore still apply when a rerun finds other outlines.
"""

import math
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self

import numpy as np

from leafscout.arrays import BoolArray
from leafscout.imaging.run_lengths import encode_runs
from leafscout.io.corrections import get_corrections_directory, read_document, write_document

TissueName = Literal["necrotic", "chlorotic", "mildew", "eaten", "healthy", "background"]
Point = tuple[float, float]  # x, y

_MAX_COORDINATE = 2_000_000  # pixels
_MAX_POINT_COUNT = 20_000
_MAX_REGION_PIXELS = 16_000_000


@dataclass(frozen=True, kw_only=True)
class _BaseEdit:
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    made_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


@dataclass(frozen=True, kw_only=True)
class Stroke(_BaseEdit):
    """Sets the `tissue` within `radius` of a line; with `within_organs`, only on organs."""

    kind: Literal["stroke"]
    tissue: TissueName
    within_organs: bool
    points: list[Point]
    radius: float

    def __post_init__(self) -> None:
        validate_points(self.points)
        if not 0 < self.radius <= _MAX_COORDINATE:
            raise ValueError(f"radius must be positive, got {self.radius}")


@dataclass(frozen=True, kw_only=True)
class Region(_BaseEdit):
    """Sets the `tissue` as a `Stroke` does, on a mask of the whole photo at the given `size`."""

    kind: Literal["region"]
    tissue: TissueName
    within_organs: bool
    size: tuple[int, int]  # width, height
    run_lengths: list[int]  # in row-major order: outside, inside, outside, and so on

    def __post_init__(self) -> None:
        area = math.prod(self.size)
        if min(self.size) < 1 or area > _MAX_REGION_PIXELS:
            raise ValueError(f"size must have 1 to {_MAX_REGION_PIXELS} pixels, got {self.size}")
        if sum(self.run_lengths) != area or min(self.run_lengths) < 0:
            raise ValueError(f"run_lengths must be non-negative and sum to {area}")

    @classmethod
    def from_mask(cls, mask: BoolArray, tissue: TissueName, *, within_organs: bool) -> Self:
        """Return the edit that sets `tissue` on `mask`, of shape (height, width)."""
        values, lengths = encode_runs(mask)
        return cls(
            kind="region",
            tissue=tissue,
            within_organs=within_organs,
            size=(mask.shape[1], mask.shape[0]),
            run_lengths=([0] if values[0] else []) + lengths.tolist(),
        )

    def build_mask(self) -> BoolArray:
        """Return the mask, with the shape (height, width) of `size`."""
        is_inside = np.arange(len(self.run_lengths)) % 2 == 1
        return np.repeat(is_inside, self.run_lengths).reshape(self.size[::-1])


@dataclass(frozen=True, kw_only=True)
class OutlineEdit(_BaseEdit):
    """Splits the organs that a line cuts through, or joins those that it touches."""

    kind: Literal["split", "join"]
    points: list[Point]

    def __post_init__(self) -> None:
        validate_points(self.points)


@dataclass(frozen=True, kw_only=True)
class Exclusion(_BaseEdit):
    """Excludes the organ at `point` from the figures, or includes it again."""

    kind: Literal["exclusion"]
    point: Point
    excluded: bool

    def __post_init__(self) -> None:
        validate_points([self.point])


@dataclass(frozen=True, kw_only=True)
class Rating(_BaseEdit):
    """Replaces the severity of the organ at `point`. None withdraws an earlier rating."""

    kind: Literal["rating"]
    point: Point
    severity_percent: float | None

    def __post_init__(self) -> None:
        validate_points([self.point])
        if not 0 <= (self.severity_percent or 0) <= 100:
            raise ValueError(f"severity_percent must be from 0 to 100, got {self.severity_percent}")


Edit = Stroke | Region | OutlineEdit | Exclusion | Rating


@dataclass(frozen=True)
class _PhotoCorrections:
    file: str  # the photo's name when it was last corrected; only for those who read the file
    edits: list[Edit]


def validate_points(points: list[Point]) -> None:
    """Raise `ValueError` unless there are some `points`, and their coordinates are plausible."""
    if not 0 < len(points) <= _MAX_POINT_COUNT:
        raise ValueError(f"points must have 1 to {_MAX_POINT_COUNT} elements, got {len(points)}")
    if not all(abs(value) <= _MAX_COORDINATE for point in points for value in point):
        raise ValueError(f"coordinates must be at most {_MAX_COORDINATE} in magnitude")


def get_edits_directory(output_directory: Path) -> Path:
    """Return the directory that has a file for each corrected photo."""
    return get_corrections_directory(output_directory) / "photos"


def read_all_edits(output_directory: Path) -> dict[str, list[Edit]]:
    """Return the edits of each corrected photo in order, by the digest of its content."""
    paths = get_edits_directory(output_directory).glob("[!.]*.json")
    return {
        path.stem: edits for path in paths if (edits := read_edits(output_directory, path.stem))
    }


def read_edits(output_directory: Path, digest: str) -> list[Edit]:
    """Return the edits of the photo with the content `digest`, in order."""
    path = get_edits_directory(output_directory) / f"{digest}.json"
    corrections = read_document(path, _PhotoCorrections)
    return corrections.edits if corrections else []


def store_edits(output_directory: Path, digest: str, name: str, edits: list[Edit]) -> None:
    """Replace the edits of the photo `name`. The caller holds `lock_corrections`."""
    path = get_edits_directory(output_directory) / f"{digest}.json"
    write_document(path, _PhotoCorrections(name.encode(errors="replace").decode(), edits))
