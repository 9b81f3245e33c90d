"""Classification metrics: precision and recall, confusion counts and calibration error."""

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from leafscout.arrays import BoolArray, FloatArray
from leafscout.tagging.fitted_model import ClassArray
from leafscout.tagging.options import split_class_name

_TOTAL_LABEL = "(all)"
_CALIBRATION_BIN_COUNT = 15


def compute_class_scores(
    true_classes: ClassArray, predicted_classes: ClassArray, classes: ClassArray
) -> pd.DataFrame:
    """Return the precision, recall and F1 of each of `classes`, then their support-weighted means.

    The last row's recall is the accuracy. An undefined score is NaN, with a `reason`.
    """
    scores = np.zeros((3, len(classes)))
    supports = np.zeros(len(classes), int)
    means = np.full(3, np.nan)
    if len(true_classes):
        results = precision_recall_fscore_support(
            true_classes, predicted_classes, labels=classes, average=None, zero_division=0
        )
        scores[:] = results[:3]
        supports[:] = results[3]
        means = np.average(scores, axis=1, weights=supports)
    is_untested = supports == 0
    is_never_predicted = ~np.isin(classes, predicted_classes)
    scores[:, is_untested] = np.nan
    precisions, recalls, f1_scores = scores
    precisions[is_never_predicted] = np.nan
    reasons = np.select(
        [is_untested, is_never_predicted],
        ["Testing needs two distinct photos.", "No photo was given this answer."],
        "",
    )
    table = pd.DataFrame(list(map(split_class_name, classes)), columns=["category", "label"])
    table = table.assign(
        tested=supports, precision=precisions, recall=recalls, f1=f1_scores, reason=reasons
    )
    total_row = ["", _TOTAL_LABEL, len(true_classes), *means, ""]
    table.loc[len(table)] = pd.Series(total_row, table.columns)
    return table.round(4)


def count_confusions(true_classes: ClassArray, predicted_classes: ClassArray) -> pd.DataFrame:
    """Return the photo count of each (true, predicted) pair that occurs."""
    pairs = pd.DataFrame({"given": true_classes, "answer": predicted_classes}, dtype=str)
    return pairs.value_counts().sort_index().rename("photos").reset_index()


def compute_calibration_error(confidences: FloatArray, is_correct: BoolArray) -> float:
    """Return the expected calibration error: the mean gap between confidence and accuracy."""
    bin_indices = (confidences * _CALIBRATION_BIN_COUNT).astype(int)
    bin_indices = np.minimum(bin_indices, _CALIBRATION_BIN_COUNT - 1)
    gap_sums = np.bincount(bin_indices, confidences - is_correct.astype(confidences.dtype))
    return float(np.abs(gap_sums).sum() / len(is_correct))
