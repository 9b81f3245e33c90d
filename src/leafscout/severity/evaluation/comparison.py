"""Comparison of leafscout and the hue rule with the reference, per photo and overall."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

import pandas as pd

from leafscout.arrays import IntArray
from leafscout.severity.evaluation.scores import (
    compute_agreement,
    compute_class_agreement,
    compute_iou,
    compute_severity,
)
from leafscout.severity.ordinal_scale import OrdinalScale
from leafscout.severity.tissue.classes import (
    MASK_BACKGROUND,
    MASK_EATEN,
    MASK_FLOWER,
    MASK_FRUIT,
    MASK_HEALTHY,
    MASK_LESION,
    MASK_ORGAN,
    MASK_PEST,
)

METHODS = ("leafscout", "hue_rule")

_IOU_CLASSES: dict[str, Sequence[int]] = {
    "iou_lesion": [MASK_LESION],
    "iou_healthy": [MASK_HEALTHY],
    "iou_eaten": [MASK_EATEN],
    "iou_fruit": [MASK_FRUIT],
    "iou_flower": [MASK_FLOWER],
    "iou_pest": [MASK_PEST],
    "iou_background": [MASK_BACKGROUND],
    "iou_leaf": MASK_ORGAN,
}
# The scores that are defined for masks that do not outline the leaf.
_FOREGROUND_ONLY_SCORES = ("iou_lesion", "iou_fruit", "iou_flower", "iou_pest")
_MASK_SCORES = (*_IOU_CLASSES, "pixel_accuracy")
_NUMERIC_COLUMNS = ("true_percent", "severity_percent", *_MASK_SCORES)
_COLUMNS = ["file", "method", "status", *_NUMERIC_COLUMNS, "reason"]
_MAX_UNLABELED_FRACTION = 0.05  # of the labelled leaf area; a mask with more gives no severity


@dataclass(frozen=True)
class ScoredPhoto:
    """Each method's results for one photo. The mappings are empty if it could not be scored."""

    file: str
    status: str
    reason: str
    severities: Mapping[str, float] = field(default_factory=dict)  # in percent, by method
    confusion_matrices: Mapping[str, IntArray] = field(default_factory=dict)  # if it has a mask
    unlabeled_count: int = 0  # pixels of the reference mask


def compare_methods(
    photos: Sequence[ScoredPhoto], ratings: Mapping[str, float], classes: OrdinalScale | None = None
) -> pd.DataFrame:
    """Return a row for each photo and method.

    A rating takes precedence over the severity of a mask. If no mask marks healthy leaf, the
    masks are assumed to mark lesions only. `classes` adds `true_class` and `severity_class`.
    """
    has_outlines = any(
        matrix[MASK_HEALTHY].any()
        for photo in photos
        for matrix in photo.confusion_matrices.values()
    )
    rows = []
    for photo in photos:
        for method in METHODS:
            row: dict[str, object] = {
                "file": photo.file,
                "method": method,
                "status": photo.status,
                "severity_percent": photo.severities.get(method, math.nan),
                "reason": photo.reason,
            }
            if (matrix := photo.confusion_matrices.get(method)) is not None:
                row |= _compute_mask_scores(matrix, photo.unlabeled_count, has_outlines)
            if photo.file in ratings:
                row["true_percent"] = ratings[photo.file]
            rows.append(row)
    table = pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_NUMERIC_COLUMNS, float))
    if classes:
        for prefix in ("true", "severity"):
            values = table[f"{prefix}_percent"].map(classes.classify_percent, na_action="ignore")
            table[f"{prefix}_class"] = values.astype("Int64")
    return table


def summarize_comparison(comparison: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each method: its agreement on measured photos and its mean mask scores."""
    rows = []
    for method, photos in comparison.groupby("method", sort=False):
        predicted, reference = photos[["severity_percent", "true_percent"]].dropna().to_numpy().T
        rows.append(
            {
                "method": method,
                "photos": len(photos),
                "unmeasured": int(photos["severity_percent"].isna().sum()),
                **asdict(compute_agreement(predicted, reference)),
                **{name: photos[name].mean() for name in _MASK_SCORES},
            }
        )
        if "true_class" in photos:
            class_pairs = photos[["severity_class", "true_class"]].dropna().to_numpy(int)
            rows[-1] |= asdict(compute_class_agreement(*class_pairs.T))
    return pd.DataFrame(rows)


def _compute_mask_scores(
    confusion_matrix: IntArray, unlabeled_count: int, has_outlines: bool
) -> dict[str, float]:
    """Return the scores that the reference mask supports, keyed by column name."""
    scores = {
        name: compute_iou(confusion_matrix, classes) for name, classes in _IOU_CLASSES.items()
    }
    if not has_outlines:
        return {name: scores[name] for name in _FOREGROUND_ONLY_SCORES}
    scores["pixel_accuracy"] = float(confusion_matrix.trace() / confusion_matrix.sum())
    reference_counts = confusion_matrix.sum(axis=1)
    if unlabeled_count <= _MAX_UNLABELED_FRACTION * reference_counts[list(MASK_ORGAN)].sum():
        scores["true_percent"] = compute_severity(reference_counts)
    return scores
