"""Creation of saved groups, and assignment of later photos to them without renumbering."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from leafscout.arrays import BoolArray, FloatArray, IntArray
from leafscout.backbones.weights import BackboneReference
from leafscout.clustering.group_file import SavedGroups
from leafscout.clustering.grouper import Grouper
from leafscout.clustering.novelty_detection import fit_regions
from leafscout.clustering.projection import fit_projection, sample_indices
from leafscout.clustering.regions import MAX_FAMILIAR_STRANGENESS, compute_strangeness

_MAX_ANCHORS_PER_GROUP = 150
_NEIGHBOR_COUNT = 5
_MIN_NEW_GROUP_SIZE = 5  # photos
_MIN_NOVEL_FRACTION = 0.5  # of a cluster's photos, above which it becomes a new group
_BATCH_SIZE = 4096  # photos


def create_groups(
    digests: Sequence[str],
    vectors: FloatArray,
    group_numbers: IntArray,
    backbone: BackboneReference,
) -> SavedGroups:
    """Return the state to save for a first clustering, from one row for each of `digests`."""
    group_by_digest = dict(zip(digests, group_numbers.tolist(), strict=True))
    identity = hashlib.sha256(repr(group_by_digest).encode()).hexdigest()[:16]
    anchors, anchor_groups = _sample_anchors(vectors, group_numbers)
    return SavedGroups(identity, backbone, group_by_digest, anchors, anchor_groups)


def join_groups(
    groups: SavedGroups, digests: Sequence[str], vectors: FloatArray, grouper: Grouper
) -> SavedGroups:
    """Return `groups` with each new photo in its nearest group.

    A cluster of new photos that `grouper` finds becomes a new group if most of them are novel.
    """
    is_new = [digest not in groups.group_by_digest for digest in digests]
    if not any(is_new):
        return groups
    new_vectors = vectors[is_new]
    group_numbers = _predict_groups(groups, new_vectors)
    cluster_labels = grouper.fit_predict(new_vectors)
    is_novel = _detect_novel_photos(groups, new_vectors)
    last_group_number = groups.anchor_groups.max()
    for cluster_label in np.unique(cluster_labels):
        is_member = cluster_labels == cluster_label
        is_large = is_member.sum() >= _MIN_NEW_GROUP_SIZE
        if is_large and is_novel[is_member].mean() > _MIN_NOVEL_FRACTION:
            last_group_number += 1
            group_numbers[is_member] = last_group_number

    is_in_new_group = group_numbers > groups.anchor_groups.max()
    anchors, anchor_groups = _sample_anchors(
        np.concatenate([groups.anchors, new_vectors[is_in_new_group]]),
        np.concatenate([groups.anchor_groups, group_numbers[is_in_new_group]]),
    )
    new_members = dict(zip(compress(digests, is_new), group_numbers.tolist(), strict=True))
    return replace(
        groups,
        group_by_digest=groups.group_by_digest | new_members,
        anchors=anchors,
        anchor_groups=anchor_groups,
    )


def _sample_anchors(vectors: FloatArray, group_numbers: IntArray) -> tuple[FloatArray, IntArray]:
    """Return the vectors and group numbers of a sample of each group."""
    samples = []
    for group_number in np.unique(group_numbers):
        indices = np.flatnonzero(group_numbers == group_number)
        samples.append(indices[sample_indices(len(indices), _MAX_ANCHORS_PER_GROUP, 0)])
    anchor_indices = np.concatenate(samples)
    return vectors[anchor_indices], group_numbers[anchor_indices]


def _predict_groups(groups: SavedGroups, vectors: FloatArray) -> IntArray:
    projection = fit_projection(groups.anchors)
    classifier = KNeighborsClassifier(min(_NEIGHBOR_COUNT, len(groups.anchors)), weights="distance")
    classifier.fit(projection.project(groups.anchors), groups.anchor_groups)
    return np.asarray(classifier.predict(projection.project(vectors)))


def _detect_novel_photos(groups: SavedGroups, vectors: FloatArray) -> BoolArray:
    labels = groups.anchor_groups
    regions = fit_regions(groups.anchors, labels, labels, np.arange(len(labels)), 0)
    batches = np.array_split(vectors, len(vectors) // _BATCH_SIZE + 1)
    strangeness = np.concatenate([compute_strangeness(batch, regions) for batch in batches])
    return np.asarray(strangeness > MAX_FAMILIAR_STRANGENESS)
