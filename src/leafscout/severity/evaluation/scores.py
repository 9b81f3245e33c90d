"""Scores of predicted masks and severities against reference values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from leafscout.arrays import FloatArray, IntArray
from leafscout.severity.tissue.classes import MASK_COLORS, MASK_HEALTHY, MASK_LESION, MASK_ORGAN

MASK_CLASS_COUNT = len(MASK_COLORS)

_Z_95 = 1.96  # standard deviations on each side of the mean that hold 95% of a normal distribution
_UINT8_VALUE_COUNT = 256


@dataclass(frozen=True)
class Agreement:
    """The agreement of severities. All but `ccc` are in percentage points; NaN if undefined."""

    ccc: float = math.nan
    bias: float = math.nan
    mean_absolute_error: float = math.nan
    root_mean_square_error: float = math.nan
    lower_limit: float = math.nan  # of agreement, at 95% (Bland and Altman 1986)
    upper_limit: float = math.nan


@dataclass(frozen=True)
class ClassAgreement:
    """The agreement of ordinal classes; NaN if undefined."""

    class_accuracy: float = math.nan  # the fraction of photos in the same class
    within_one_class: float = math.nan
    weighted_kappa: float = math.nan  # Cohen's, with quadratic weights


def compute_concordance(predicted: ArrayLike, reference: ArrayLike) -> float:
    """Return Lin's (1989) concordance correlation coefficient; NaN if `reference` is constant."""
    x = np.asarray(predicted, float)
    y = np.asarray(reference, float)
    if len(y) < 2 or np.ptp(y) == 0:
        return math.nan
    covariance = np.mean((x - x.mean()) * (y - y.mean()))
    return float(2 * covariance / (x.var() + y.var() + (x.mean() - y.mean()) ** 2))


def compute_agreement(predicted: FloatArray, reference: FloatArray) -> Agreement:
    """Return the agreement of two vectors of severities in percent."""
    errors = predicted - reference
    if not len(errors):
        return Agreement()
    bias = float(errors.mean())
    margin = _Z_95 * float(errors.std(ddof=1)) if len(errors) > 1 else math.nan
    return Agreement(
        ccc=compute_concordance(predicted, reference),
        bias=bias,
        mean_absolute_error=float(np.abs(errors).mean()),
        root_mean_square_error=math.sqrt(np.square(errors).mean()),
        lower_limit=bias - margin,
        upper_limit=bias + margin,
    )


def compute_class_agreement(predicted: IntArray, reference: IntArray) -> ClassAgreement:
    """Return the agreement of two vectors of class numbers."""
    distances = np.abs(predicted - reference)
    if not len(distances):
        return ClassAgreement()
    # With quadratic weights, kappa equals the concordance of the class numbers.
    kappa = compute_concordance(predicted, reference)
    return ClassAgreement(float(np.mean(distances == 0)), float(np.mean(distances <= 1)), kappa)


def compute_confusion_matrix(predicted: IntArray, reference: IntArray) -> IntArray:
    """Count the labelled pixels of two masks by reference class (rows) and predicted class."""
    is_labeled = reference < MASK_CLASS_COUNT
    pair_indices = reference[is_labeled] * np.uint8(MASK_CLASS_COUNT) + predicted[is_labeled]
    return np.bincount(pair_indices, minlength=MASK_CLASS_COUNT**2).reshape(MASK_CLASS_COUNT, -1)


def compute_iou(confusion_matrix: IntArray, classes: Sequence[int]) -> float:
    """Return the intersection over union of `classes` merged; NaN if the reference has none."""
    reference_count = confusion_matrix[list(classes)].sum()
    if not reference_count:
        return math.nan
    predicted_count = confusion_matrix[:, list(classes)].sum()
    intersection = confusion_matrix[np.ix_(classes, classes)].sum()
    return float(intersection / (reference_count + predicted_count - intersection))


def compute_best_lesion_iou(labels: IntArray, reference: IntArray) -> float:
    """Return the lesion IoU if each segment in `labels` gets its majority class in `reference`."""
    pair_indices = labels.astype(int) * _UINT8_VALUE_COUNT + reference
    pair_counts = np.bincount(pair_indices.ravel(), minlength=_UINT8_VALUE_COUNT**2)
    votes = pair_counts.reshape(_UINT8_VALUE_COUNT, -1)[:, :MASK_CLASS_COUNT]
    predicted = np.asarray(votes.argmax(axis=1), np.uint8)[labels]
    return compute_iou(compute_confusion_matrix(predicted, reference), [MASK_LESION])


def compute_severity(pixel_counts: IntArray) -> float:
    """Return the affected percentage from the pixel count of each mask class; NaN with no leaf."""
    organ_area = pixel_counts[list(MASK_ORGAN)].sum()
    if not organ_area:
        return math.nan
    return float(100 * (organ_area - pixel_counts[MASK_HEALTHY]) / organ_area)
