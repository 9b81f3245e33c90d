"""The user's group names and photo labels: ``corrections/labels.json``.

Both are keyed by the digest of a photo's content, so they survive renaming and regrouping.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypedDict

from leafscout.io.corrections import get_corrections_directory, read_document, write_document

_ATYPICAL_FLAGS = frozenset({"doubtful", "outlier", "duplicate", "near_duplicate"})
_MIN_NAME_VOTES = 3  # photos; fewer do not pass their name on to a group of new photos


class GroupedPhoto(TypedDict):
    """A readable photo's row of ``groups.csv``, with its digest."""

    file: str
    digest: str
    group: int
    flags: str  # separated by `;`
    duplicate_of: str
    typicality: float  # its similarity to its group's centroid


class PhotoClass(NamedTuple):
    """What a photo trains. A photo whose `category` and `label` are empty trains nothing."""

    category: str = ""
    label: str = ""


@dataclass(frozen=True)
class PhotoLabel:
    """The user's decision on one photo. `label` is ``label`` or ``category/label``."""

    label: str = ""
    excluded: bool = False


@dataclass
class Labels:
    """All decisions on the photos of an output directory, by digest.

    `names` holds the name of the photo's group when a group was last named, which may be empty.
    """

    photos: dict[str, PhotoLabel] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)

    def set_label(self, digest: str, label: PhotoLabel) -> None:
        """Replace the decision on a photo. The default `PhotoLabel` removes it."""
        self.photos[digest] = label
        if label == PhotoLabel():
            del self.photos[digest]

    def name_group(self, photos: Sequence[GroupedPhoto], group: int, name: str) -> None:
        """Give `group` the `name`, which may be empty. `photos` are those of all groups."""
        group_names = self.resolve_group_names(photos)
        for number, members in _list_members(photos).items():
            if number == group:
                for photo in members:
                    self.names.pop(photo["digest"], None)
            for photo in list(filter(is_typical, members)) or members:
                self.names.setdefault(
                    photo["digest"], name if number == group else group_names[number]
                )

    def resolve_group_names(self, photos: Sequence[GroupedPhoto]) -> dict[int, str]:
        """Return each group's name: the most frequent one among its photos, or an empty string."""
        totals = self._count_names(photos)
        group_names = {}
        for group, members in _list_members(photos).items():
            votes = self._count_names(members)
            name, count = votes.most_common(1)[0] if votes else ("", 0)
            is_stray = count < min(_MIN_NAME_VOTES, totals[name])
            has_new_photos = votes.total() < sum(map(is_typical, members))
            group_names[group] = "" if is_stray and has_new_photos else name
        return group_names

    def resolve_classes(self, photos: Sequence[GroupedPhoto]) -> list[PhotoClass]:
        """Return the class of each of `photos`. An atypical one has none unless it is labelled."""
        group_names = self.resolve_group_names(photos)
        classes = []
        for photo in photos:
            decision = self.photos.get(photo["digest"], PhotoLabel())
            category = self.names.get(photo["digest"]) or group_names[photo["group"]]
            if decision.excluded or not (decision.label or is_typical(photo)):
                classes.append(PhotoClass())
            elif "/" in decision.label:
                classes.append(PhotoClass(*decision.label.split("/", 1)))
            else:
                classes.append(PhotoClass(category, decision.label))
        return classes

    def _count_names(self, photos: Iterable[GroupedPhoto]) -> Counter[str]:
        digests = sorted({photo["digest"] for photo in photos})
        return Counter(self.names[digest] for digest in digests if digest in self.names)


def is_typical(photo: GroupedPhoto) -> bool:
    """Return whether `photo` is neither doubtful, an outlier nor a duplicate."""
    return _ATYPICAL_FLAGS.isdisjoint(photo["flags"].split(";"))


def get_labels_path(output_directory: Path) -> Path:
    """Return the path of the stored `Labels`."""
    return get_corrections_directory(output_directory) / "labels.json"


def read_stored_labels(output_directory: Path) -> Labels:
    """Return the labels in `output_directory`, which are empty if none were stored."""
    return read_document(get_labels_path(output_directory), Labels) or Labels()


def store_labels(output_directory: Path, labels: Labels) -> None:
    """Replace the stored labels. The caller holds `lock_corrections`."""
    write_document(get_labels_path(output_directory), labels)


def _list_members(photos: Iterable[GroupedPhoto]) -> dict[int, list[GroupedPhoto]]:
    members = defaultdict(list)
    for photo in photos:
        members[photo["group"]].append(photo)
    return members
