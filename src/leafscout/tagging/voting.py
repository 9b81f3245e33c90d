"""Combination of the predictions for several photos of one plant into one diagnosis."""

from leafscout.arrays import FloatArray, IntArray, get_array_namespace
from leafscout.tagging.options import is_healthy

_UNLABELED_RANK = 0
_HEALTHY_RANK = 1
_DISEASED_RANK = 2


def rank_label(label: str) -> int:
    """Return the voting rank of `label`: a disease outranks healthy, which outranks no label."""
    if not label:
        return _UNLABELED_RANK
    return _HEALTHY_RANK if is_healthy(label) else _DISEASED_RANK


def select_diagnosis(
    classes: IntArray, confidences: FloatArray, ranks: IntArray
) -> tuple[IntArray, FloatArray]:
    """Return the index of a photo of the winning class, and that class's confidence, as scalars.

    The inputs have shape (photo_count,). Only the photos of the highest rank vote, each weighted by
    its confidence. This function is traced into exported ONNX graphs.
    """
    xp = get_array_namespace(confidences)
    is_voter = ranks == xp.max(ranks)
    weights = xp.where(is_voter, confidences, 0.0)
    votes = xp.sum(xp.where(classes[:, None] == classes, weights, 0.0), axis=1)
    votes = xp.where(is_voter, votes, -1.0)
    return xp.argmax(votes), xp.max(votes) / xp.sum(xp.astype(is_voter, votes.dtype))
