"""The options that select which tissue is counted. This module imports no numerical library."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Self, get_args

from leafscout.errors import LeafscoutError

Symptom = Literal["necrotic", "chlorotic", "mildew", "eaten"]
SYMPTOMS: tuple[str, ...] = get_args(Symptom)

_SIZE_PATTERN = re.compile(r"(\d+\.?\d*(?:e-?\d+)?|\.\d+) *(%|px|mm2?)")


@dataclass(frozen=True)
class Size:
    """A length or an area. `unit` is ``%``, ``px`` (of the original photo), ``mm`` or ``mm2``."""

    value: float
    unit: str

    def __str__(self) -> str:
        return f"{self.value:.12g}{self.unit}"

    @property
    def needs_scale(self) -> bool:
        """Whether `convert_to_pixels` depends on `pixels_per_mm`."""
        return self.unit.startswith("mm")

    def convert_to_pixels(self, reference: float, pixels_per_mm: float | None) -> float | None:
        """Return the size in pixels, where `reference` is 100%; None if it needs a scale."""
        if not self.needs_scale:
            return self.value * reference / 100 if self.unit == "%" else self.value
        if pixels_per_mm is None:
            return None
        return self.value * pixels_per_mm * (pixels_per_mm if self.unit == "mm2" else 1)


# Relative to the organ's area, so that the lesion count does not depend on the resolution.
DEFAULT_MIN_LESION = Size(0.02, "%")


@dataclass(frozen=True)
class CountingOptions:
    """The symptoms, lesion sizes and parts of a photo that are counted.

    Attributes
    ----------
    symptoms : tuple of str
        The members of `SYMPTOMS` that count as affected. Others count as healthy.
    min_lesion : Size
        The area of the smallest lesion that is counted. A percentage is of the organ's area.
    roi : tuple of Size, optional
        The x, y, width and height of the region of interest, in the upright photo.
    trim_rim : Size, optional
        The width of the excluded band along each organ's outline. A percentage is of the radius
        of a circle with the organ's area.
    """

    symptoms: tuple[str, ...] = SYMPTOMS
    min_lesion: Size = DEFAULT_MIN_LESION
    roi: tuple[Size, ...] | None = None
    trim_rim: Size | None = None

    @classmethod
    def parse(
        cls,
        symptoms: str | Iterable[str] | None = None,
        min_lesion: str | None = None,
        roi: str | Sequence[float | str] | None = None,
        trim_rim: str | None = None,
    ) -> Self:
        """Build the options from the arguments of `measure_severity`, or from `to_dict`."""
        return cls(
            SYMPTOMS if symptoms is None else _parse_symptoms(symptoms),
            _parse_size("min_lesion", min_lesion, ("%", "mm2", "px")) or DEFAULT_MIN_LESION,
            None if roi is None else _parse_roi(roi),
            _parse_size("trim_rim", trim_rim, ("%", "mm", "px")),
        )

    @property
    def needs_scale(self) -> bool:
        """Whether a size is in millimetres, so that the results depend on each photo's scale."""
        return any(size.needs_scale for size in (self.min_lesion, self.trim_rim) if size)

    def to_dict(self) -> dict[str, str]:
        """Return the options that differ from the defaults, as the text that `parse` accepts."""
        values = {
            "symptoms": None if self.symptoms == SYMPTOMS else ",".join(self.symptoms),
            "min_lesion": None if self.min_lesion == DEFAULT_MIN_LESION else self.min_lesion,
            "roi": ",".join(map(str, self.roi)) if self.roi else None,
            "trim_rim": self.trim_rim,
        }
        return {name: str(value) for name, value in values.items() if value is not None}


def _parse_symptoms(symptoms: str | Iterable[str]) -> tuple[str, ...]:
    items = re.findall(r"[^\s,]+", symptoms) if isinstance(symptoms, str) else symptoms
    names = {str(item).lower() for item in items}
    if not names or not names.issubset(SYMPTOMS):
        raise LeafscoutError(
            f"symptoms must be one or more of {','.join(SYMPTOMS)}, got {symptoms!r}."
        )
    return tuple(name for name in SYMPTOMS if name in names)


def _match_size(text: str, units: Sequence[str]) -> Size | None:
    match = _SIZE_PATTERN.fullmatch(text.strip().lower().replace("²", "2"))
    if not match or match[2] not in units:
        return None
    size = Size(float(match[1]), match[2])
    return size if size.value <= (100 if size.unit == "%" else 1e12) else None


def _parse_size(name: str, text: str | None, units: Sequence[str]) -> Size | None:
    if text is None:
        return None
    if size := _match_size(str(text), units):
        return size
    examples = " or ".join(f"2{unit}" for unit in units)
    raise LeafscoutError(
        f"{name} must be a number with a unit, such as {examples}, and at most 100%, got {text!r}."
    )


def _parse_roi(roi: str | Sequence[float | str]) -> tuple[Size, ...]:
    # PowerShell passes an unquoted list of numbers with spaces in place of the commas.
    items = re.findall(r"[^\s,]+", roi) if isinstance(roi, str) else list(map(str, roi))
    matches = [
        _match_size(item, ("%", "px")) or _match_size(f"{item}px", ("px",)) for item in items
    ]
    sizes = tuple(filter(None, matches))
    if len(items) != 4 or len(sizes) != 4 or not all(size.value for size in sizes[2:]):
        raise LeafscoutError(
            "roi must be X,Y,WIDTH,HEIGHT in pixels or percent, with a positive width and height, "
            f"such as 100,50,800,600 or 10%,10%,80%,80%, got {roi!r}."
        )
    return sizes
