"""The results of `severity`, with the verdicts and corrections that the viewer stores."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, TypedDict, cast, override

import loky
import numpy as np
from pydantic import Field

from leafscout.errors import LeafscoutError, PhotoError
from leafscout.execution.photo_locations import LOCATIONS_STATE, load_photo_locations
from leafscout.execution.result_cache import ResultCache
from leafscout.imaging.resizing import resize_labels
from leafscout.io.files import get_state_directory, get_state_path
from leafscout.io.photos.decoding import open_image
from leafscout.io.photos.indexed_images import read_indexed_image
from leafscout.io.tables.reading import FILE_COLUMN, read_table
from leafscout.severity.corrections.edits import (
    Edit,
    Point,
    Region,
    TissueName,
    get_edits_directory,
    read_all_edits,
    store_edits,
    validate_points,
)
from leafscout.severity.corrections.photos import (
    CorrectedPhoto,
    MeasuredPhoto,
    compute_version,
    read_applied_corrections,
)
from leafscout.severity.overlay import encode_tissue_layer
from leafscout.severity.publishing import republish_run
from leafscout.severity.records import SeverityRecord
from leafscout.severity.report import FLAG_DESCRIPTIONS
from leafscout.severity.review import (
    REVIEW_FILE,
    Verdict,
    match_review,
    merge_review,
    store_verdict,
)
from leafscout.severity.run_settings import RESULTS_STATE, RunSettings, load_run
from leafscout.severity.tables import PhotoRows, build_photo_rows
from leafscout.severity.tissue.classes import MASK_VALUES
from leafscout.viewer.originals import SCREEN_AREA_PIXELS, Originals
from leafscout.viewer.severity import descriptions
from leafscout.viewer.severity.segments import Segments
from leafscout.viewer.workspace import Workspace

_CACHED_PHOTO_COUNT = 4  # the one that is shown, its neighbours, and one more
_ID_LENGTH = 20  # hexadecimal digits
# Larger results are written by another process, which does not hold up the next edit.
_MAX_IN_PROCESS_PHOTO_COUNT = 300
_PUBLISHER_IDLE_SECONDS = 120
_INEFFECTIVE_EDIT_REASONS = {
    "split": "The line does not part a leaf. Start and end it outside the leaf.",
    "join": "The line must touch two or more leaves.",
    "stroke": "It lies on no leaf. To add tissue that was missed, clear “Only on leaves”.",
    "region": "It lies on no leaf. To add tissue that was missed, clear “Only on leaves”.",
}


class VerdictChange(TypedDict, total=False):
    """The fields of a photo's verdict to replace. The others keep what another tab has set."""

    excluded: bool
    severity_percent: Annotated[float, Field(ge=0, le=100)] | None
    note: Annotated[str, Field(max_length=500)]


@dataclass(frozen=True)
class SegmentMarking:
    """Sets `tissue` on the segments that hold `points`."""

    points: list[Point]
    tissue: TissueName
    within_organs: bool

    def __post_init__(self) -> None:
        validate_points(self.points)


@dataclass(frozen=True)
class PhotoEdit:
    """One change of a photo. Of `verdict`, `add`, `segments` and `remove`, one is given."""

    verdict: VerdictChange | None = None
    add: Annotated[Edit, Field(discriminator="kind")] | None = None
    index: Annotated[int, Field(ge=0)] | None = None  # at which `add` restores a removed edit
    segments: SegmentMarking | None = None
    remove: str | None = None  # the id of a stored edit


@dataclass
class _Photo:
    """The loaded state of one photo."""

    id: str
    measured: SeverityRecord
    corrected: SeverityRecord
    version: str  # of its tissue layer and overlay
    edits: list[Edit] = field(default_factory=list)


class SeverityWorkspace(Workspace):
    """The output directory of `severity`. One of release 0.2 has no `settings`, and no maps."""

    kind = "severity"
    settings: RunSettings | None = None

    def describe(self) -> dict[str, object]:
        """Return each photo's entry in the gallery, and what applies to all."""
        with self._lock:
            self.refresh()
            options = self.settings.options if self.settings else None
            return {
                "photos": self.list_entries(),
                "can_correct": self.settings is not None,
                "organ": options.organ if options else "leaf",
                "tissues": descriptions.list_tissues(options),
                "flag_descriptions": FLAG_DESCRIPTIONS,
            }

    def list_entries(self) -> list[descriptions.GalleryEntry]:
        """Return the gallery's entries, in the order of the tables."""
        with self._lock:
            self.refresh()
            return [self.get_entry(photo_id) for photo_id in self._photos]

    def get_entry(self, photo_id: str) -> descriptions.GalleryEntry:
        """Return a photo's entry in the gallery."""
        with self._lock:
            if photo_id not in self._entries:
                photo = self._get_photo(photo_id)
                row = self._build_rows(photo, photo.corrected | SeverityRecord(leaves=[])).photo
                self._entries[photo_id] = descriptions.build_entry(
                    photo.id, photo.version, row, self._get_verdict(photo), bool(photo.edits)
                )
            return self._entries[photo_id]

    def describe_photo(self, photo_id: str) -> Mapping[str, object]:
        """Return a photo's figures, verdict, edits, leaves and lesions."""
        with self._lock:
            photo = self._get_photo(photo_id)
            corrected_photo = self.load_corrected_photo(photo_id)
            record = photo.corrected
            if corrected_photo:
                size = corrected_photo.maps.photo_size
            else:
                size = self._read_mask_size(record) if "pictures" in record else (1, 1)
            # The leaves and lesions of an excluded photo are still shown.
            verdict = self._get_verdict(photo)
            rows = self._build_rows(photo, record, replace(verdict, excluded=False))
            has_original = bool(self.originals.find_photo(record["file"], record["digest"]))
            return {
                "photo": self.get_entry(photo_id),
                "size": size,
                "figures": descriptions.select_figures(self._build_rows(photo, record).photo),
                "verdict": asdict(verdict),
                "edits": [descriptions.summarize_edit(edit) for edit in photo.edits],
                "leaves": descriptions.describe_leaves(rows.leaves, corrected_photo),
                "lesions": descriptions.describe_lesions(rows.lesions),
                "can_correct": corrected_photo is not None,
                "has_original": has_original,
                "warning": ""
                if has_original or corrected_photo is None
                else "The original is not available, so this is a small copy.",
            }

    def get_record(self, photo_id: str) -> SeverityRecord:
        """Return a photo's record without the user's corrections."""
        return self._get_photo(photo_id).measured

    def load_corrected_photo(self, photo_id: str) -> CorrectedPhoto | None:
        """Return a photo with its maps after its edits, or None if it has no maps."""
        with self._lock:
            photo = self._get_photo(photo_id)
            if self.settings is None or "pictures" not in photo.measured:
                return None
            cached_photo = self._cached_photos.pop(photo_id, None)
            if cached_photo is None:
                original = self.originals.photos.get(photo.measured["file"])
                source = MeasuredPhoto(self.directory, photo.measured, self.settings, original)
                cached_photo = CorrectedPhoto(source)
            self._cached_photos[photo_id] = cached_photo.apply_edits(photo.edits)
            if len(self._cached_photos) > _CACHED_PHOTO_COUNT:
                del self._cached_photos[next(iter(self._cached_photos))]
            return self._cached_photos[photo_id]

    def read_image(self, photo_id: str, subdirectory: str) -> bytes:
        """Return a photo's JPEG file in ``previews`` or ``overlays``, with all stored edits."""
        with self._lock:
            photo = self._get_photo(photo_id)
            is_outdated = subdirectory == "overlays" and photo_id in self._outdated_overlay_ids
            if is_outdated and (corrected_photo := self.load_corrected_photo(photo_id)):
                return corrected_photo.encode_overlay()
        return self._get_image_path(photo.measured, subdirectory, ".jpg").read_bytes()

    def encode_tissue(self, photo_id: str, *, is_full_size: bool) -> bytes:
        """Return a photo's tissue classes as a translucent PNG file, at full or at screen size."""
        if corrected_photo := self.load_corrected_photo(photo_id):
            tissue = corrected_photo.maps.tissue
        else:
            path = self._get_image_path(self.get_record(photo_id), "masks", ".png")
            _, tissue_by_mask_value = np.unique(MASK_VALUES, return_index=True)
            tissue = tissue_by_mask_value.astype(np.uint8).take(
                read_indexed_image(path), mode="clip"
            )
        zoom = 1 if is_full_size else min(1, (SCREEN_AREA_PIXELS / tissue.size) ** 0.5)
        size = tuple(max(1, round(zoom * side)) for side in tissue.shape[::-1])
        return encode_tissue_layer(resize_labels(tissue, size))

    def load_segments(self, photo_id: str) -> Segments:
        """Return the segments of a photo."""
        return _find_segments(self._require_corrected_photo(photo_id).source)

    def apply_edit(self, photo_id: str, request: PhotoEdit) -> PhotoEdit:
        """Store one change of a photo, and return the change that undoes it."""
        if marking := request.segments:
            mask = self.load_segments(photo_id).select_segments(marking.points)
            region = Region.from_mask(mask, marking.tissue, within_organs=marking.within_organs)
            request = PhotoEdit(add=region)
        with self._edit():
            photo = self._get_photo(photo_id)
            if request.verdict is not None:
                return self._change_verdict(photo, request.verdict)
            edits = list(photo.edits)
            if request.add:
                edits.insert(len(edits) if request.index is None else request.index, request.add)
                inverse = PhotoEdit(remove=request.add.id)
            else:
                index = next((i for i, edit in enumerate(edits) if edit.id == request.remove), None)
                if index is None:
                    raise LeafscoutError("That correction was already removed in another tab.")
                inverse = PhotoEdit(add=edits.pop(index), index=index)
            result = self._require_corrected_photo(photo_id).apply_edits(edits)
            if request.add and request.index is None and not result.is_last_edit_effective:
                reason = _INEFFECTIVE_EDIT_REASONS.get(request.add.kind, "That leaf is gone.")
                raise LeafscoutError(reason)
            record = result.record
            store_edits(self.directory, record["digest"], record["file"], edits)
            self._cached_photos[photo_id] = result
            for copy in self._photos.values():  # files with the same content share their edits
                if copy.measured["digest"] == record["digest"]:
                    self._set_edits(copy, edits)
            return inverse

    def import_table(self, path: Path) -> int:
        """Add the verdicts in a table to the review, and return the number of matched photos."""
        with self._edit():
            count = merge_review(path, self.directory, self._digests)
            self._load_review()
        return count

    def require_settings(self) -> RunSettings:
        """Return `settings`; raise `LeafscoutError` if there are none."""
        if self.settings is None:
            raise LeafscoutError("These results are from an earlier release. Run severity again.")
        return self.settings

    @override
    def _list_watched_paths(self) -> Sequence[Path]:
        return [
            *(get_state_path(self.directory, name) for name in (RESULTS_STATE, LOCATIONS_STATE)),
            self.directory / REVIEW_FILE,
            get_edits_directory(self.directory),
        ]

    @override
    def _load(self) -> None:
        self.settings, records = load_run(self.directory) or (None, self._read_legacy_records())
        self.originals = Originals(load_photo_locations(self.directory))
        self._digests = {record["file"]: record["digest"] for record in records}
        self._cached_photos: dict[str, CorrectedPhoto] = {}  # the least recently used first
        self._entries: dict[str, descriptions.GalleryEntry] = {}
        self._outdated_overlay_ids: set[str] = set()
        self._photos: dict[str, _Photo] = {}
        run_version = str(self._read_file_versions()[0])
        for record in records:
            photo_id = _hash_text(record["digest"] + record["file"])
            self._photos[photo_id] = _Photo(photo_id, record, record, _hash_text(run_version))
        self._load_review()
        edits_by_digest = read_all_edits(self.directory) if self.settings else {}
        applied = read_applied_corrections(self.directory)
        for photo in self._photos.values():
            name = photo.measured["file"]
            photo.edits = edits_by_digest.get(photo.measured["digest"], [])
            if photo.edits or name in applied:
                photo.version = compute_version(self.directory, name, photo.edits)
                if name in applied and applied[name]["version"] == photo.version:
                    photo.corrected = applied[name]["record"]
                else:
                    self._set_edits(photo, photo.edits)

    @override
    def _write_outputs(self) -> None:
        if self.settings is None:
            return
        if len(self._photos) <= _MAX_IN_PROCESS_PHOTO_COUNT:
            republish_run(self.directory)
        else:
            executor = loky.get_reusable_executor(1, timeout=_PUBLISHER_IDLE_SECONDS)
            executor.submit(republish_run, self.directory).result()

    def _load_review(self) -> None:
        self._review_entries, _ = match_review(self.directory, self._digests)
        self._entries = {}

    def _read_legacy_records(self) -> list[SeverityRecord]:
        """Return the cached record of each photo in ``severity.csv``."""
        columns = {"status": (), "reason": ()}
        rows = read_table(
            self.directory / "severity.csv", FILE_COLUMN, columns, report_unused=False
        )
        records = []
        cache_path = get_state_directory(self.directory) / "severity.sqlite"
        with ResultCache[SeverityRecord](cache_path) as cache:
            for row in rows:
                name = row.get_text("file").removeprefix("./")
                key = cache.get_key(name)  # the digest, and then a JSON array
                failure = SeverityRecord(
                    status=row.get_text("status"), reason=row.get_text("reason")
                )
                identity = SeverityRecord(file=name, digest=key.partition("[")[0])
                records.append((cache.get(name, key) or failure) | identity)
        return records

    def _get_photo(self, photo_id: str) -> _Photo:
        with self._lock:
            if photo_id not in self._photos:
                raise LeafscoutError("That photo is no longer in the results, or has changed.")
            return self._photos[photo_id]

    def _require_corrected_photo(self, photo_id: str) -> CorrectedPhoto:
        self.require_settings()
        if corrected_photo := self.load_corrected_photo(photo_id):
            return corrected_photo
        raise LeafscoutError("That photo could not be read, so it cannot be corrected.")

    def _set_edits(self, photo: _Photo, edits: list[Edit]) -> None:
        photo.edits = edits
        if corrected_photo := self.load_corrected_photo(photo.id):
            photo.corrected = corrected_photo.record
            photo.version = compute_version(self.directory, photo.measured["file"], edits)
            self._outdated_overlay_ids.add(photo.id)
            self._entries.pop(photo.id, None)

    def _get_verdict(self, photo: _Photo) -> Verdict:
        """Return the verdict that applies to the photo's content, which may be empty."""
        entry = self._review_entries.get(photo.measured["file"])
        digest = photo.measured["digest"]
        if entry and entry.verdict.applies_to(digest):
            return replace(entry.verdict, digest=digest)
        return Verdict(excluded=False, severity_percent=None, note="", digest=digest)

    def _change_verdict(self, photo: _Photo, change: VerdictChange) -> PhotoEdit:
        name = photo.measured["file"]
        verdict = self._get_verdict(photo)
        previous_entry = self._review_entries.get(name)
        store_verdict(self.directory, name, replace(verdict, **change), previous_entry)
        entries = self._entries
        self._load_review()
        self._entries = {key: entry for key, entry in entries.items() if key != photo.id}
        return PhotoEdit(
            verdict=cast(VerdictChange, {key: getattr(verdict, key) for key in change})
        )

    def _build_rows(
        self, photo: _Photo, record: SeverityRecord, verdict: Verdict | None = None
    ) -> PhotoRows:
        """Return the rows of `record`, with `verdict` or by default with the stored one."""
        if verdict is None and (entry := self._review_entries.get(photo.measured["file"])):
            verdict = entry.verdict
        return build_photo_rows(record, verdict, self.settings.scale if self.settings else None)

    def _get_image_path(self, record: SeverityRecord, subdirectory: str, suffix: str) -> Path:
        root = self.directory / subdirectory
        path = root / f"{record['file']}{suffix}"
        if not path.resolve().is_relative_to(root.resolve()):
            raise LeafscoutError(f"{path} is outside {root}, so it is not shown.")
        return path

    def _read_mask_size(self, record: SeverityRecord) -> tuple[int, int]:
        with (
            suppress(PhotoError),
            open_image(self._get_image_path(record, "masks", ".png")) as mask,
        ):
            return mask.size
        return (1, 1)


@lru_cache(maxsize=2)
def _find_segments(photo: MeasuredPhoto) -> Segments:
    return Segments(photo.rgb, photo.maps.photo_size)


def _hash_text(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:_ID_LENGTH]
