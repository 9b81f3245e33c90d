"""Fitting of a tagger to a batch's features, with its cross-validated predictions and scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leafscout.arrays import IntArray
from leafscout.embeddings.extraction import PhotoFeatures
from leafscout.errors import LeafscoutError
from leafscout.tagging.fitted_model import ClassArray
from leafscout.tagging.metrics import compute_class_scores, count_confusions
from leafscout.tagging.options import split_class_name
from leafscout.tagging.tagger import Tagger

# A label is suspect if its held-out probability is low and another class is predicted confidently.
_MAX_SUSPECT_PROBABILITY = 0.1
_MIN_SUSPECT_CONFIDENCE = 0.5


@dataclass(frozen=True, eq=False)
class CrossValidationResult:
    """A tagger's held-out predictions and scores.

    Attributes
    ----------
    examples : pandas.DataFrame
        One row per distinct photo and class. Beside the photo's columns it has `given`,
        `vector_index`, `duplicate_set`, `answer` (empty if untested), `confidence`,
        `given_probability` and `is_suspect`.
    scores, confusions : pandas.DataFrame
        As in ``scores.csv`` and ``confusions.csv``.
    """

    examples: pd.DataFrame
    scores: pd.DataFrame
    confusions: pd.DataFrame


def fit_and_cross_validate(
    tagger: Tagger, features: PhotoFeatures, classes: Sequence[str], duplicate_sets: IntArray
) -> CrossValidationResult:
    """Fit `tagger` in place, and score its held-out predictions.

    `classes` has one name per photo; photos with an empty name are skipped. `duplicate_sets` has
    one value per feature vector, and vectors with equal values share a fold.
    """
    examples = features.photos.assign(given=classes, vector_index=features.vector_indices)
    examples = examples[(examples["vector_index"] >= 0) & (examples["given"] != "")]
    key_columns = ["vector_index", "given"]
    examples = examples.drop_duplicates(key_columns).sort_values(key_columns, ignore_index=True)
    examples["duplicate_set"] = duplicate_sets[examples["vector_index"]]
    _validate_example_counts(examples)

    given_classes = examples["given"].to_numpy(str)
    tagger.fit(features.vectors[examples["vector_index"]], given_classes, examples["duplicate_set"])
    examples = examples.join(_tabulate_held_out_predictions(tagger, given_classes))
    examples["is_suspect"] |= _detect_conflicting_labels(examples, tagger)

    tested_examples = examples[examples["answer"] != ""]
    true_classes = tested_examples["given"].to_numpy(str)
    predicted_classes = tested_examples["answer"].to_numpy(str)
    return CrossValidationResult(
        examples,
        compute_class_scores(true_classes, predicted_classes, tagger.classes_),
        count_confusions(true_classes, predicted_classes),
    )


def _tabulate_held_out_predictions(tagger: Tagger, given_classes: ClassArray) -> pd.DataFrame:
    probabilities = tagger.held_out_.probabilities
    predicted_indices = tagger.held_out_.class_indices
    given_indices = pd.Index(tagger.classes_).get_indexer(pd.Index(given_classes))
    is_tested = (given_indices >= 0) & np.isfinite(probabilities).all(axis=1)
    rows = np.arange(len(given_classes))
    given_probabilities = probabilities[rows, given_indices]
    confidences = probabilities[rows, predicted_indices]
    is_suspect = (
        is_tested
        & (given_indices != predicted_indices)
        & (given_probabilities < _MAX_SUSPECT_PROBABILITY)
        & (confidences > _MIN_SUSPECT_CONFIDENCE)
    )
    return pd.DataFrame(
        {
            "answer": np.where(is_tested, tagger.classes_[predicted_indices], ""),
            "confidence": np.where(is_tested, confidences, np.nan).round(4),
            "given_probability": np.where(is_tested, given_probabilities, np.nan).round(4),
            "is_suspect": is_suspect,
        }
    )


def _detect_conflicting_labels(examples: pd.DataFrame, tagger: Tagger) -> pd.Series[bool]:
    """Return a mask of the rows whose photo has several labels, except for the predicted label."""
    labels = examples["given"].where(examples["given"].isin(tagger.classes_))
    has_several_labels = labels.groupby(examples["vector_index"]).transform("nunique") > 1
    return has_several_labels & labels.notna() & (examples["given"] != examples["answer"])


def _validate_example_counts(examples: pd.DataFrame) -> None:
    """Raise unless the tagger has a stage to fit, and each stage has a photo to calibrate on."""
    table = pd.DataFrame(map(split_class_name, examples["given"]), columns=["category", "label"])
    table["duplicate_set"] = examples["duplicate_set"]
    stages = [("", table.groupby("category"))]
    for category, rows in table[table["label"] != ""].groupby("category"):
        stages.append((str(category), rows.groupby("label")))
    stages = [(scope, classes) for scope, classes in stages if classes.ngroups > 1]
    if not stages:
        raise LeafscoutError(
            "A tagger needs readable photos of at least two labels or categories. Add some."
        )
    for scope, classes in stages:
        if classes["duplicate_set"].nunique().max() < 2:
            raise LeafscoutError(
                f"Each class in {scope or 'the training set'} has only one distinct photo, so "
                "confidence cannot be calibrated. Add photos of other leaves, about ten per label."
            )
