"""Near-duplicate search: candidates that are near in feature space are compared by thumbnail.

`find_duplicate` searches for one photo. `similarity_graph` applies the same comparison to a batch.
"""

from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from leafscout.arrays import RgbImage
from leafscout.clustering.image_similarity import (
    NEAR_DUPLICATE_THRESHOLD,
    POSSIBLE_REPEAT_THRESHOLD,
    compute_descriptor,
    compute_similarity,
)

CANDIDATE_COUNT = 3  # nearest neighbours in feature space to compare with each photo
_DESCRIPTOR_CACHE_SIZE = 512


@dataclass(frozen=True)
class DuplicateMatch[Key]:
    """The candidate `key` that best matches a photo, and their `similarity` (at most 1)."""

    key: Key
    similarity: float

    @property
    def is_near_duplicate(self) -> bool:
        """Whether the match is a near-duplicate, rather than only a possible repeat shot."""
        return self.similarity >= NEAR_DUPLICATE_THRESHOLD


class ThumbnailComparator[Key: Hashable]:
    """Thread-safe comparison of the thumbnails that `read_thumbnail` returns for photo keys."""

    def __init__(self, read_thumbnail: Callable[[Key], RgbImage]) -> None:
        self.load_descriptor = lru_cache(_DESCRIPTOR_CACHE_SIZE)(
            lambda key: compute_descriptor(read_thumbnail(key))
        )

    def compare_pair(self, pair: tuple[Key, Key]) -> float:
        """Return the similarity of the two photos in `pair`."""
        return compute_similarity(*map(self.load_descriptor, pair))


def find_duplicate[Key: Hashable](
    key: Key, candidates: Iterable[Key], read_thumbnail: Callable[[Key], RgbImage]
) -> DuplicateMatch[Key] | None:
    """Return the candidate most similar to the photo `key`; the first one wins a tie.

    The result is None if no candidate reaches `POSSIBLE_REPEAT_THRESHOLD`. A candidate for which
    `read_thumbnail` raises `FileNotFoundError` is skipped.
    """
    comparator = ThumbnailComparator(read_thumbnail)
    comparator.load_descriptor(key)  # a missing thumbnail of `key` itself must raise
    matches = []
    for candidate in candidates:
        with suppress(FileNotFoundError):
            similarity = comparator.compare_pair((key, candidate))
            if similarity >= POSSIBLE_REPEAT_THRESHOLD:
                matches.append(DuplicateMatch(candidate, similarity))
    return max(matches, key=lambda match: match.similarity) if matches else None
