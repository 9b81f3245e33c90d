"""Profiles, which hold one user's definition of disease, and their file formats."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypedDict, get_args

import numpy as np

from leafscout.arrays import BoolArray, FloatArray, RgbImage
from leafscout.errors import LeafscoutError
from leafscout.imaging.color import convert_to_lab
from leafscout.imaging.percentiles import compute_percentile, compute_percentiles
from leafscout.io.files import PathLike, write_text
from leafscout.severity.network import inference
from leafscout.severity.options import Organ
from leafscout.severity.profiles.network_head import NetworkHead, StoredHead
from leafscout.severity.tissue.color_classifier import ColorClassifier, StoredClassifier
from leafscout.severity.tissue.color_features import COLOR_FEATURE_COUNT, NETWORK_FEATURE_COUNT

# Stored weights depend on the definitions of their input features. Changing a feature requires a
# new version, and the old definition must be kept for profiles of the old version.
_NETWORK_FORMAT_VERSION = 2
_FILE_KIND = "leafscout profile"
_MAX_FILE_BYTES = 5_000_000

# The inputs of each kind of classifier in a version 1 profile.
_FEATURE_COUNTS = {
    "plain": COLOR_FEATURE_COUNT,
    "field": COLOR_FEATURE_COUNT + NETWORK_FEATURE_COUNT,
    "fruit": COLOR_FEATURE_COUNT + NETWORK_FEATURE_COUNT,
}

# In CIELAB units. Appearances are similar if their difference divided by these has a norm below 1.
_APPEARANCE_SCALES = np.array([45, 14, 14, 25, 10, 14])
_APPEARANCE_STRIDE_PIXELS = 6
_GREENEST_PERCENTILE = 33  # of a*
_APPEARANCE_DECIMALS = 2


class StoredProfile(TypedDict):
    """The JSON form of a `ColorProfile`."""

    kind: str
    version: int
    classifiers: dict[str, StoredClassifier]
    outline: StoredClassifier | None  # unused, since the network finds the organs
    looks: list[list[float]]  # `ColorProfile.appearances`


class StoredNetworkProfile(TypedDict):
    """The JSON form of a `NetworkProfile`."""

    kind: str
    version: int
    organ: Organ
    head: StoredHead
    interval_scale: float
    network_digest: str
    appearances: list[list[float]]


@dataclass(frozen=True)
class ColorProfile:
    """A version 1 profile. Its own colour classifiers decide which pixels are diseased."""

    classifiers: Mapping[str, ColorClassifier]  # keyed as `_FEATURE_COUNTS`
    appearances: FloatArray  # the `compute_appearance` of each training photo, (photos, 6)
    stored: StoredProfile

    @property
    def organ(self) -> Organ:
        """The organ on which the profile was fitted."""
        return "fruit" if "fruit" in self.classifiers else "leaf"

    def select_classifier(self, *, is_plain_backdrop: bool) -> ColorClassifier | None:
        """Return the classifier for a photo, or None if only outlines were taught."""
        kinds = ("fruit", "plain", "field") if is_plain_backdrop else ("fruit", "field", "plain")
        return next((self.classifiers[kind] for kind in kinds if kind in self.classifiers), None)

    def to_json(self) -> StoredProfile:
        """Return the stored form."""
        return self.stored


@dataclass(frozen=True)
class NetworkProfile:
    """A version 2 profile: the correction of the tissue network that `teach_profile` fits."""

    organ: Organ
    head: NetworkHead
    interval_scale: float  # the factor on the margins of the 90% interval
    network_digest: str  # the `compute_network_digest` of the weights that it was fitted to
    appearances: FloatArray  # the `compute_appearance` of each training photo, (photos, 6)

    @property
    def has_current_weights(self) -> bool:
        """Whether it was fitted to the installed weights of the network."""
        return self.network_digest == compute_network_digest()

    def to_json(self) -> StoredNetworkProfile:
        """Return the stored form."""
        return {
            "kind": _FILE_KIND,
            "version": _NETWORK_FORMAT_VERSION,
            "organ": self.organ,
            "head": self.head.to_json(),
            "interval_scale": self.interval_scale,
            "network_digest": self.network_digest,
            "appearances": self.appearances.astype(float).round(_APPEARANCE_DECIMALS).tolist(),
        }


type AnyProfile = ColorProfile | NetworkProfile


@cache
def compute_network_digest() -> str:
    """Return the SHA-256 digest of the tissue network's weights, in hexadecimal."""
    return hashlib.sha256(inference.MODEL_PATH.read_bytes()).hexdigest()


def is_familiar(profile: AnyProfile, appearance: FloatArray) -> bool:
    """Return whether `appearance` is similar to that of any photo that taught `profile`."""
    distances = np.linalg.norm((profile.appearances - appearance) / _APPEARANCE_SCALES, axis=1)
    return bool(distances.min() < 1)


def compute_appearance(rgb: RgbImage, organ_mask: BoolArray) -> FloatArray:
    """Return the median CIELAB colours of the background and of the organ's greenest third."""
    grid = np.s_[::_APPEARANCE_STRIDE_PIXELS, ::_APPEARANCE_STRIDE_PIXELS]
    lab = convert_to_lab(np.ascontiguousarray(rgb[grid]))
    is_organ = organ_mask[grid]
    # The top row stands in for an empty region.
    background_colors = lab[0] if is_organ.all() else lab[~is_organ]
    organ_colors = lab[is_organ] if is_organ.any() else lab[0]
    redness = organ_colors[:, 1]
    greenest_colors = organ_colors[redness <= compute_percentile(redness, _GREENEST_PERCENTILE)]
    return np.concatenate(
        [compute_percentiles(background_colors, 50), compute_percentiles(greenest_colors, 50)]
    )


def check_profile_path(path: Path) -> None:
    """Raise `LeafscoutError` if writing to `path` would replace content other than a profile."""
    try:
        if path.is_dir() or (path.exists() and path.stat().st_size):
            read_profile(path)
    except LeafscoutError:
        raise LeafscoutError(f"{path} exists and is not a profile. Choose another name.") from None


def write_profile(path: Path, profile: NetworkProfile) -> None:
    """Write `profile` atomically, after `check_profile_path`."""
    check_profile_path(path)
    write_text(path, json.dumps(profile.to_json()) + "\n")


def read_profile(path: PathLike) -> AnyProfile:
    """Read a profile; raise `LeafscoutError` if it is unreadable, invalid or of a newer version."""
    remedy = "Give a file that `leafscout teach` wrote."
    try:
        with Path(path).open("rb") as file:
            stored = json.loads(file.read(_MAX_FILE_BYTES))
        if stored["kind"] != _FILE_KIND:
            raise ValueError(f"kind must be {_FILE_KIND!r}")
        if stored["version"] > _NETWORK_FORMAT_VERSION:
            raise LeafscoutError(f"{path} is from a newer leafscout. Upgrade leafscout.")
        if stored["version"] == _NETWORK_FORMAT_VERSION:
            return _parse_network_profile(stored)
        return _parse_profile(stored)
    except OSError as error:
        raise LeafscoutError(f"Cannot read {path}: {error.strerror}. {remedy}") from None
    except LookupError, TypeError, ValueError, AttributeError, RecursionError:
        raise LeafscoutError(f"{path} is damaged or is not a profile. {remedy}") from None


def _parse_network_profile(stored: StoredNetworkProfile) -> NetworkProfile:
    if stored["organ"] not in get_args(Organ):
        raise ValueError(f"organ must be one of {get_args(Organ)}")
    if not 0 < stored["interval_scale"] < math.inf:
        raise ValueError("interval_scale must be positive and finite")
    return NetworkProfile(
        stored["organ"],
        NetworkHead.from_json(stored["head"]),
        stored["interval_scale"],
        stored["network_digest"],
        _parse_appearances(stored["appearances"]),
    )


def _parse_profile(stored: StoredProfile) -> ColorProfile:
    classifiers = {
        kind: ColorClassifier.from_json(classifier, _FEATURE_COUNTS[kind])
        for kind, classifier in stored["classifiers"].items()
    }
    return ColorProfile(classifiers, _parse_appearances(stored["looks"]), stored)


def _parse_appearances(rows: list[list[float]]) -> FloatArray:
    appearances = np.array(rows, float).reshape(-1, len(_APPEARANCE_SCALES))
    if not len(appearances):
        raise ValueError("a profile must have at least one appearance")
    return appearances
