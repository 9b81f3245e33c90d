"""The arrays of a trained tagger, and inference with them.

This module is traced into exported ONNX graphs, so it keeps to the array API standard. It does not
import scikit-learn, which is slow to load.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from leafscout.arrays import BoolArray, FloatArray, IntArray, get_array_namespace, multiply_matrices
from leafscout.clustering.regions import Region, compute_strangeness
from leafscout.tagging.options import split_class_name

MIN_CONFIDENCE = 0.7  # a prediction below this is flagged `unsure`

# Class names, as "category/label". The estimator also accepts other scalars, such as integers.
type ClassArray = NDArray[np.str_]


class TaggerParameters(TypedDict):
    """The constructor arguments of `Tagger`, as stored in tagger files."""

    classifier: str
    gist: int | None
    random_state: int | None


@dataclass(frozen=True)
class Stage:
    """The linear classifier ``softmax(features @ weights * gain + biases)``.

    The field names are array names in tagger files. `weights` is float16, of shape
    (feature_count, class_count); `gain` and `biases` have shape (class_count,).
    """

    weights: FloatArray
    gain: FloatArray
    biases: FloatArray

    def predict_probabilities(self, features: FloatArray) -> FloatArray:
        """Return each row's class probabilities, from the leading features that were fitted."""
        xp = get_array_namespace(features)
        leading_features = features[:, : self.weights.shape[0]]
        logits = multiply_matrices(leading_features, self.weights) * self.gain + self.biases
        exponentials = xp.exp(logits - xp.max(logits, axis=1, keepdims=True))
        probabilities: FloatArray = exponentials / xp.sum(exponentials, axis=1, keepdims=True)
        return probabilities


@dataclass(frozen=True)
class Predictions:
    """Predicted classes.

    Attributes
    ----------
    class_indices : ndarray of shape (photo_count,)
        Index of each photo's predicted class.
    probabilities : ndarray of shape (photo_count, class_count)
        Probability of each class.
    """

    class_indices: IntArray
    probabilities: FloatArray


@dataclass(frozen=True, eq=False)
class TaggerModel:
    """A category stage, one label stage per category, and the regions of familiar photos."""

    classes: ClassArray
    category_stage: Stage
    label_stages: list[Stage]
    regions: list[Region]
    feature_count: int
    parameters: TaggerParameters

    def predict(self, features: FloatArray) -> Predictions:
        """Return the predictions for `features`, of shape (photo_count, feature_count)."""
        label_probabilities = [stage.predict_probabilities(features) for stage in self.label_stages]
        category_probabilities = self.category_stage.predict_probabilities(features)
        category_indices = compute_category_indices(self.classes)
        return combine_stages(category_probabilities, label_probabilities, category_indices)

    def compute_strangeness(self, features: FloatArray) -> FloatArray:
        """Return each photo's relative distance from the training photos; above 1 is unfamiliar."""
        return compute_strangeness(features[:, : self.parameters["gist"]], self.regions)

    @property
    def is_only_label(self) -> BoolArray:
        """Mask of the classes that are alone in their category, so predicted for all its photos."""
        return is_alone_in_category(self.classes)


def is_alone_in_category(classes: ClassArray) -> BoolArray:
    """Return a mask of the `classes` whose category has no other class."""
    category_indices = compute_category_indices(classes)
    return np.asarray(np.bincount(category_indices) == 1)[category_indices]


def compute_category_indices(classes: ClassArray) -> IntArray:
    """Return the index of each class's category among the sorted categories."""
    return np.unique([split_class_name(name)[0] for name in classes], return_inverse=True)[1]


def combine_stages(
    category_probabilities: FloatArray,
    label_probabilities: Sequence[FloatArray],
    category_indices: IntArray,
) -> Predictions:
    """Predict the most probable label within the most probable category.

    `label_probabilities` has one array per category; `category_indices` has one value per class.
    """
    xp = get_array_namespace(category_probabilities)
    class_categories = xp.asarray(category_indices)
    column_order = np.argsort(np.argsort(category_indices, kind="stable"))
    conditional_probabilities = xp.take(
        xp.concat(list(label_probabilities), axis=1), xp.asarray(column_order), axis=1
    )
    probabilities = (
        xp.take(category_probabilities, class_categories, axis=1) * conditional_probabilities
    )
    is_candidate = class_categories == xp.argmax(category_probabilities, axis=1, keepdims=True)
    class_indices = xp.argmax(xp.where(is_candidate, probabilities, -1.0), axis=1)
    return Predictions(class_indices, probabilities)
