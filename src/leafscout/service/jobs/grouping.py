"""Grouping of photos that have no suggestion, so that an expert can name a group at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from leafscout.arrays import FloatArray, IntArray
from leafscout.clustering.grouper import Grouper
from leafscout.clustering.neighbors import normalize_rows
from leafscout.clustering.novel_groups import find_novel_groups
from leafscout.service.domain.labeling import list_undiagnosed_photos
from leafscout.service.domain.taggers import get_active_version
from leafscout.service.jobs.features import get_backbone, load_feature_vectors
from leafscout.service.models import Photo, Sorting


def run_job() -> None:
    """Group uncategorised photos by global features, and the others within their category."""
    photos_by_category = defaultdict(list)
    for photo in list_undiagnosed_photos(Photo.objects.all()):
        if not photo.best_label:
            photos_by_category[photo.best_category].append(photo)
    uncategorized_groups: list[list[int]] = []
    undiagnosed_groups: list[list[int]] = []
    for category, photos in photos_by_category.items():
        vectors = load_feature_vectors(photos)
        global_count = get_backbone().global_feature_count  # None selects whole vectors in both
        global_features = vectors[:, :global_count]
        detail_features = vectors[:, global_count:]
        if category:
            undiagnosed_groups += _group_photos(photos, detail_features)
        else:
            uncategorized_groups += _group_uncategorized_photos(photos, global_features)
    Sorting.objects.update_or_create(
        {"nameless": uncategorized_groups, "undiagnosed": undiagnosed_groups}, pk=1
    )


def _group_uncategorized_photos(
    photos: Sequence[Photo], vectors: FloatArray
) -> Iterator[list[int]]:
    """Yield groups of photo IDs. With a tagger, these photos are unfamiliar, and must recur."""
    if get_active_version() is None:
        yield from _group_photos(photos, vectors)
        return
    original_ids = [
        photo.twin_id if photo.duplicate and photo.twin_id else photo.pk for photo in photos
    ]
    for members in find_novel_groups(vectors, np.array(original_ids)):
        yield from _group_photos([photos[index] for index in members], vectors[members])


def _group_photos(photos: Sequence[Photo], vectors: FloatArray) -> Iterator[list[int]]:
    labels = Grouper().fit_predict(vectors) if len(photos) > 1 else np.zeros(1)
    for label in np.unique(labels):
        yield [
            photos[index].pk
            for index in _sort_by_typicality(vectors, np.flatnonzero(labels == label))
        ]


def _sort_by_typicality(vectors: FloatArray, members: IntArray) -> IntArray:
    unit_vectors = normalize_rows(vectors[members])
    return np.asarray(members[np.argsort(-unit_vectors @ unit_vectors.mean(axis=0), kind="stable")])
