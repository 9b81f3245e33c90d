"""Matching of the names in an annotation export, which tools may have altered, to photos."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from leafscout.io.tables.file_names import PhotoNameIndex
from leafscout.io.tables.reading import normalize_file_name

MASK_NAME_SUFFIX = re.compile(r"[_-](mask|labels|simple[ _]segmentation)$", re.IGNORECASE)
_ROBOFLOW_SUFFIX = re.compile(r"_([A-Za-z]+)\.rf\.\w+(\.\w+)?$")
_LABEL_STUDIO_PREFIX = re.compile(r"^(?!20\d\d[01]\d[0-3]\d)[0-9a-f]{8}(-|__)")  # not a date
_EXPORT_DIRECTORY = re.compile(r"^(SegmentationClass|train|valid|test)/")


def match_names(
    names: Sequence[str], photo_names: Sequence[str], *, are_mask_files: bool
) -> dict[str, int]:
    """Return, by photo name, the index of its entry in `names`.

    `names` are image names in an export or, if `are_mask_files`, mask paths without their suffix.
    The closest spelling wins. A photo that two entries fit equally well gets neither.
    """
    name_index = PhotoNameIndex(photo_names)
    by_stem = defaultdict(list)
    by_words = defaultdict(list)
    for photo_name in photo_names:
        by_stem[normalize_file_name(str(PurePosixPath(photo_name).with_suffix("")))].append(
            photo_name
        )
        by_words[_split_words(photo_name)].append(photo_name)
    by_name = {normalize_file_name(photo_name): [photo_name] for photo_name in photo_names}

    def list_matches(name: str) -> Iterator[Sequence[str]]:
        key = normalize_file_name(name)
        spellings = _list_spellings(key, are_mask_files=are_mask_files)
        for spelling in spellings:
            yield by_name.get(spelling, [])
            yield by_stem.get(spelling, [])
            yield name_index.find_matches(spelling)
        is_renamed = _ROBOFLOW_SUFFIX.search(key) or spellings[-1] != spellings[-2]
        if is_renamed:  # these tools also replace spaces and brackets
            yield by_words.get(_split_words(spellings[-1]), [])

    candidates = defaultdict(list)
    for index, name in enumerate(names):
        for rank, matches in enumerate(list_matches(name)):
            if len(matches) == 1:
                candidates[matches[0]].append((rank, index))
            if matches:
                break
    ranked_candidates = {photo_name: sorted(entries) for photo_name, entries in candidates.items()}
    return {
        photo_name: entries[0][1]
        for photo_name, entries in ranked_candidates.items()
        if len(entries) == 1 or entries[0][0] < entries[1][0]
    }


def _list_spellings(name: str, *, are_mask_files: bool) -> list[str]:
    """Return `name`, then what it becomes as each of the tools' additions is removed."""
    if are_mask_files:  # their other directories mirror the photos', so they must agree
        unsuffixed_name = MASK_NAME_SUFFIX.sub("", name)
        local_name = _EXPORT_DIRECTORY.sub("", unsuffixed_name)
    else:
        unsuffixed_name = name
        local_name = PurePosixPath(name).name
    original_name = _ROBOFLOW_SUFFIX.sub(r".\1", local_name)
    return [
        name,
        unsuffixed_name,
        local_name,
        original_name,
        _LABEL_STUDIO_PREFIX.sub("", original_name),
    ]


def _split_words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", PurePosixPath(normalize_file_name(name)).name.casefold()))
