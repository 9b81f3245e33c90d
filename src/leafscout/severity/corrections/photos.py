"""Corrected photos: their records and images, from the stored maps and edits."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self, TypedDict

import cv2
import numpy as np

from leafscout.arrays import RgbImage
from leafscout.errors import PhotoError
from leafscout.execution.output_guard import OutputGuard
from leafscout.imaging.resizing import resize_labels
from leafscout.io.corrections import lock_corrections
from leafscout.io.files import read_state, write_bytes, write_state
from leafscout.io.photos.decoding import read_photo
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.indexed_images import write_indexed_image
from leafscout.io.photos.sources import compute_photo_digest, load_photo
from leafscout.reporting.image_encoding import encode_jpeg
from leafscout.severity.calibration.color_card import correct_colors
from leafscout.severity.corrections.edits import Edit, Exclusion, Rating, read_all_edits
from leafscout.severity.corrections.figures import (
    CorrectedOrgan,
    build_corrected_record,
    measure_corrected_organs,
)
from leafscout.severity.corrections.replay import apply_edit, find_organ_number
from leafscout.severity.corrections.tissue_maps import get_maps_path, read_maps
from leafscout.severity.measurements.photo import MEASURED_SHORT_SIDE
from leafscout.severity.overlay import draw_tissue
from leafscout.severity.records import SeverityRecord
from leafscout.severity.run_settings import RunSettings
from leafscout.severity.tables import resolve_scale
from leafscout.severity.tissue.classes import MASK_COLORS, MASK_VALUES

_LOG = logging.getLogger("leafscout")
_APPLIED_STATE = "applied-corrections"
_VERSION_LENGTH = 16  # hexadecimal digits


class AppliedCorrection(TypedDict):
    """The corrected record of a photo whose mask and overlay files are of this `version`."""

    version: str
    record: SeverityRecord


class MeasuredPhoto:
    """A photo's uncorrected results in an output directory. Its pixels are decoded on demand."""

    def __init__(
        self,
        directory: Path,
        record: SeverityRecord,
        settings: RunSettings,
        original: PhotoFile | None,
    ) -> None:
        self.record = record
        self.settings = settings
        self.maps = read_maps(directory, record["file"])
        self._preview_path = directory / "previews" / f"{record['file']}.jpg"
        self._original = original

    @cached_property
    def preview(self) -> RgbImage:
        """The stored small copy of the photo."""
        return read_photo(self._preview_path).rgb

    @cached_property
    def rgb(self) -> RgbImage:
        """The image that was measured, or the enlarged `preview` if the original is unavailable."""
        if self._original and compute_photo_digest(self._original) == self.record["digest"]:
            with suppress(PhotoError):
                rgb = load_photo(self._original, short_side=MEASURED_SHORT_SIDE).rgb
                if rgb.shape[:2] == self.maps.tissue.shape:
                    matrix = self.record.get("calibration", {}).get("color_matrix")
                    return correct_colors(rgb, np.array(matrix)) if matrix else rgb
        return cv2.resize(self.preview, self.maps.tissue.shape[::-1])


class CorrectedPhoto:
    """A photo after `edits`. Without edits, it has the uncorrected results."""

    def __init__(self, source: MeasuredPhoto) -> None:
        self.source = source
        self.edits: list[Edit] = []
        self.maps = source.maps
        self.is_last_edit_effective = True

    def apply_edits(self, edits: Sequence[Edit]) -> Self:
        """Return the photo after `edits` alone. Those that `self.edits` starts are not redone."""
        result = type(self)(self.source)
        is_extension = list(edits[: len(self.edits)]) == self.edits
        if is_extension and len(edits) == len(self.edits):
            return self
        result.edits = list(edits)
        result.maps = (self if is_extension else self.source).maps.copy()
        for edit in edits[len(self.edits) if is_extension else 0 :]:
            organ = self.source.settings.options.organ
            result.is_last_edit_effective = apply_edit(result.maps, edit, organ)
        return result

    @cached_property
    def organs(self) -> list[CorrectedOrgan]:
        """The leaves or fruit, in the order of their rows."""
        source = self.source
        pixels_per_mm = resolve_scale(source.settings.scale, source.record)
        options = source.settings.options
        return measure_corrected_organs(
            source.record, self.maps, self.edits, options, pixels_per_mm, lambda: source.rgb
        )

    @cached_property
    def record(self) -> SeverityRecord:
        """The corrected record. It is flagged if a decision on an organ now matches none."""
        source = self.source
        record = build_corrected_record(source.record, self.organs, source.settings.options)
        decisions = (edit for edit in self.edits if isinstance(edit, Exclusion | Rating))
        if all(find_organ_number(self.maps, edit.point) for edit in decisions):
            return record
        flags = ";".join(filter(None, [record["flags"], "correction_unmatched"]))
        return record | SeverityRecord(flags=flags)

    def encode_overlay(self) -> bytes:
        """Return the content of the photo's file in ``overlays``."""
        zoom = self.maps.tissue.shape[1] / self.maps.photo_size[0]
        centers = {}
        for row_number, organ in enumerate(self.organs, 1):
            rows, columns = organ.window
            centers[organ.record.get("leaf", row_number)] = (
                zoom * (columns.start + columns.stop) / 2,
                zoom * (rows.start + rows.stop) / 2,
            )
        return encode_jpeg(draw_tissue(self.source.preview, self.maps.tissue, centers))


def compute_version(directory: Path, name: str, edits: Sequence[Edit]) -> str:
    """Return a hash that changes when the photo `name` is measured again, or `edits` change."""
    modified_at = 0
    with suppress(OSError):
        modified_at = get_maps_path(directory, name).stat().st_mtime_ns
    content = ascii([modified_at, [edit.id for edit in edits]])
    return hashlib.sha256(content.encode()).hexdigest()[:_VERSION_LENGTH]


def read_applied_corrections(directory: Path) -> dict[str, AppliedCorrection]:
    """Return the corrections that the mask and overlay files show, by photo name."""
    applied: dict[str, AppliedCorrection] = read_state(directory, _APPLIED_STATE) or {}
    return applied


def apply_corrections(
    outputs: OutputGuard,
    records: Sequence[SeverityRecord],
    settings: RunSettings,
    originals: Mapping[str, PhotoFile],
) -> list[SeverityRecord]:
    """Return the uncorrected `records` with the stored edits, and rewrite the changed images."""
    directory = outputs.path
    with lock_corrections(directory):  # Windows cannot replace a file that is being read
        edits_by_digest = read_all_edits(directory)
    previous = read_applied_corrections(directory)
    applied = dict(previous)
    corrected_records = list(records)
    for index, record in enumerate(records):
        name = record["file"]
        edits = edits_by_digest.get(record["digest"], [])
        if "pictures" not in record or not (edits or name in applied):
            continue
        version = compute_version(directory, name, edits)
        if name not in applied or applied[name]["version"] != version:
            source = MeasuredPhoto(directory, record, settings, originals.get(name))
            photo = CorrectedPhoto(source).apply_edits(edits)
            _write_images(outputs, photo)
            applied[name] = AppliedCorrection(version=version, record=photo.record)
        corrected_records[index] = applied[name]["record"]
        if not edits:
            del applied[name]
    if applied != previous:
        write_state(directory, _APPLIED_STATE, applied)
    return corrected_records


def _write_images(outputs: OutputGuard, photo: CorrectedPhoto) -> None:
    name = photo.record["file"]
    mask_path = outputs.path / "masks" / f"{name}.png"
    write_bytes(outputs.path / "overlays" / f"{name}.jpg", photo.encode_overlay())
    if outputs.describe_conflict(mask_path):
        _LOG.warning("%s was edited, so it is kept without the viewer's corrections.", mask_path)
    else:
        mask = resize_labels(MASK_VALUES[photo.maps.tissue], photo.maps.photo_size)
        write_indexed_image(mask_path, mask, MASK_COLORS)
