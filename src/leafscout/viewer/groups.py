"""The results of `cluster`: naming groups, labelling photos and training a tagger from them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import override

from leafscout.clustering.labels import (
    GroupedPhoto,
    Labels,
    PhotoLabel,
    get_labels_path,
    read_stored_labels,
    store_labels,
)
from leafscout.clustering.results import (
    PUBLISHED_FILES,
    RESULTS_STATE,
    load_group_results,
    publish_groups,
)
from leafscout.errors import LeafscoutError
from leafscout.execution.batch import ProgressCallback
from leafscout.execution.output_guard import guard_outputs
from leafscout.execution.photo_locations import LOCATIONS_STATE, load_photo_locations
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.files import get_state_path, read_state, write_state
from leafscout.io.tables.cells import normalize_text
from leafscout.io.tables.file_names import PhotoNameIndex
from leafscout.tagging.label_directories import (
    UNLABELED_DIRECTORY,
    ClassPath,
    build_class_names,
    normalize_name,
)
from leafscout.tagging.label_table import read_label_rows, validate_class_name
from leafscout.viewer.originals import Originals
from leafscout.viewer.workspace import Workspace

TAGGER_FILE = "my.tagger"
_TRAINING_STATE = "viewer-training"


@dataclass(frozen=True)
class LabelEdit:
    """New decisions on photos, by digest, and new names of groups.

    A group is identified by the digest of one of its photos, since a rerun may renumber it.
    """

    photos: dict[str, PhotoLabel]
    names: dict[str, str]


class GroupsWorkspace(Workspace):
    """The output directory of `cluster`."""

    kind = "groups"
    _photos: list[GroupedPhoto]

    @property
    @override
    def needs_photos(self) -> bool:
        return self._results is None or super().needs_photos

    def describe(self) -> Mapping[str, object]:
        """Return the groups, the photos with their classes, and the last training's result."""
        with self._lock:
            self.refresh()
            names = self._labels.resolve_group_names(self._photos)
            classes = self._labels.resolve_classes(self._photos)
            colors = self._results["colors"] if self._results else {}
            return {
                "needs_rerun": self._results is None,
                "groups": [
                    {"number": int(number), "color": color, "name": names[int(number)]}
                    for number, color in colors.items()
                ],
                "photos": [
                    {
                        **photo,
                        **asdict(self._labels.photos.get(photo["digest"], PhotoLabel())),
                        "trains": "/".join(filter(None, photo_class)),
                    }
                    for photo, photo_class in zip(self._photos, classes, strict=True)
                ],
                "unread": [
                    row
                    for row in (self._results["rows"] if self._results else ())
                    if row["status"] != "ok"
                ],
                "training": read_state(self.directory, _TRAINING_STATE),
            }

    def get_photo(self, digest: str) -> GroupedPhoto:
        """Return a photo with the content `digest`; raise `LeafscoutError` if there is none."""
        if digest not in self._photos_by_digest:
            raise LeafscoutError("That photo is no longer in the results. Reload the page.")
        return self._photos_by_digest[digest]

    def apply_edit(self, edit: LabelEdit) -> LabelEdit:
        """Store `edit`, and return the edit that undoes it."""
        with self._edit():
            labels = read_stored_labels(self.directory)
            group_names = labels.resolve_group_names(self._photos)
            spellings = _index_spellings(labels)
            inverse = LabelEdit({}, {})
            for digest, decision in edit.photos.items():
                self.get_photo(digest)
                inverse.photos[digest] = labels.photos.get(digest, PhotoLabel())
                label = _clean_label(decision.label, spellings)
                labels.set_label(digest, PhotoLabel(label, decision.excluded))
            for digest, name in edit.names.items():
                group = self.get_photo(digest)["group"]
                inverse.names[digest] = group_names[group]
                labels.name_group(self._photos, group, _clean_name(name, {}))
            store_labels(self.directory, labels)
            self._labels = labels
        return inverse

    def import_table(self, path: Path) -> int:
        """Store the names and labels in a table, and return the number of photos that it matches.

        An unnamed group takes the most frequent category of its photos.
        """
        photos_by_name = {photo["file"]: photo for photo in self._photos}
        name_index = PhotoNameIndex(photos_by_name)
        matches = []
        category_votes: dict[int, Counter[str]] = defaultdict(Counter)
        for row in read_label_rows(path):
            if row.digest:
                photo = self._photos_by_digest.get(row.digest)
            else:
                photo = photos_by_name.get(name_index.resolve_row(row.source) or "")
            if photo and (row.category or row.label or row.excluded):
                matches.append((photo, row))
                category_votes[photo["group"]].update(filter(None, [row.category]))
        group_names = self._labels.resolve_group_names(self._photos)
        edit = LabelEdit({}, {})
        for photo, row in matches:
            group = photo["group"]
            if not group_names[group] and category_votes[group]:
                group_names[group] = category_votes[group].most_common(1)[0][0]
                edit.names[photo["digest"]] = group_names[group]
            is_in_group = row.category in ("", group_names[group])
            label = row.label if is_in_group else f"{row.category}/{row.label}"
            if label or row.excluded:
                edit.photos[photo["digest"]] = PhotoLabel(label, row.excluded)
        self.apply_edit(edit)
        return len(matches)

    def train_tagger(self, workers: WorkerPool, progress: ProgressCallback) -> None:
        """Train `TAGGER_FILE` on the named and labelled photos, and store its scores."""
        from leafscout.tagging.training import train_on_photos  # scikit-learn is slow to import

        with self._lock:
            self.refresh()
            pairs = zip(self._photos, self._labels.resolve_classes(self._photos), strict=True)
            examples = [(photo, photo_class) for photo, photo_class in pairs if any(photo_class)]
        if not examples:
            raise LeafscoutError("There is nothing to train on. Name groups or label photos first.")
        has_categories = any(photo_class.category for _, photo_class in examples)
        has_labels = any(photo_class.label for _, photo_class in examples)
        class_paths: list[ClassPath] = []
        for photo, (category, label) in examples:
            if has_categories and not category:
                raise LeafscoutError(f"Group {photo['group']} has labels but no name. Name it.")
            if has_categories and has_labels:
                class_paths.append((category, label or UNLABELED_DIRECTORY))
            else:
                class_paths.append((category or label,))
        result = train_on_photos(
            [self.originals.require_photo(photo["file"]) for photo, _ in examples],
            build_class_names(class_paths),
            self.directory / TAGGER_FILE,
            worker_pool=workers,
            progress=progress,
        )
        trained_classes = {
            photo["file"]: (photo["digest"], "/".join(filter(None, photo_class)))
            for photo, photo_class in examples
        }
        scores = result.scores.astype(object).where(result.scores.notna(), None)
        table = result.photos
        is_contradicted = (table["answer"] != "") & (table["answer"] != table["given"])
        is_doubtful = is_contradicted & ~table["given"].str.endswith("/")
        is_doubtful |= table.index.isin(result.suspects.index)
        suspects = {
            trained_classes[file][0]: {"given": trained_classes[file][1], "answer": answer}
            for file, answer in table.loc[is_doubtful, ["file", "answer"]].to_numpy()
        }
        summary = {
            "tagger": str(result.model),
            "scores": scores.to_dict("records"),
            "suspects": suspects,
        }
        write_state(self.directory, _TRAINING_STATE, summary)

    @override
    def _list_watched_paths(self) -> Sequence[Path]:
        names = (RESULTS_STATE, LOCATIONS_STATE, _TRAINING_STATE)
        state_paths = [get_state_path(self.directory, name) for name in names]
        return [get_labels_path(self.directory), *state_paths]

    @override
    def _load(self) -> None:
        self._labels = read_stored_labels(self.directory)
        self._results = load_group_results(self.directory)
        self._photos = self._results["photos"] if self._results else []
        self._photos_by_digest = {photo["digest"]: photo for photo in reversed(self._photos)}
        self.originals = Originals(load_photo_locations(self.directory))

    @override
    def _write_outputs(self) -> None:
        with guard_outputs(self.directory, "cluster", files=PUBLISHED_FILES):
            if results := load_group_results(self.directory):
                publish_groups(self.directory, results)


def _index_spellings(labels: Labels) -> dict[str, str]:
    """Return the spelling in use of each name and label, by its normalised form."""
    texts = {*labels.names.values(), *(decision.label for decision in labels.photos.values())}
    return {normalize_name(name): name for text in sorted(texts) for name in text.split("/")}


def _clean_label(text: str, spellings: Mapping[str, str]) -> str:
    """Validate ``label``, ``category/label`` or ``category/``, and return it as it is stored."""
    parts = [_clean_name(part, spellings) for part in text.split("/", 1)]
    if len(parts) > 1 and not parts[0]:
        raise LeafscoutError(f"{text!r} has no category before the slash. Give one.")
    return "/".join(parts)


def _clean_name(text: str, spellings: Mapping[str, str]) -> str:
    """Validate a name, which may be empty, and return its equivalent in `spellings` if any."""
    if name := normalize_text(text):
        validate_class_name(name)
    return spellings.get(normalize_name(name), name)
