"""The scikit-learn classifier for feature vectors."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from leafscout.arrays import FloatArray, IntArray
from leafscout.backbones.weights import Backbone
from leafscout.clustering.novelty_detection import fit_regions
from leafscout.io.files import PathLike
from leafscout.tagging.fitted_model import (
    ClassArray,
    Predictions,
    Stage,
    TaggerModel,
    combine_stages,
    compute_category_indices,
    is_alone_in_category,
)
from leafscout.tagging.linear import SOLVERS
from leafscout.tagging.options import split_class_name
from leafscout.tagging.stage import fit_stage
from leafscout.tagging.tagger_file import load_tagger_model

_BATCH_SIZE = 2048  # photos converted to float64 at one time


class Tagger(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predict a photo's category, then its label within that category (Bhatt et al. 2018).

    Classes are named ``"category/label"``, or ``"label"`` if there is one category. A photo of
    class ``"category/"`` trains the category stage only.

    Parameters
    ----------
    classifier : {"ridge", "svm"}
        The linear classifier of each stage. ``"svm"`` is the paper's.
    gist : int, optional
        Number of leading features that determine the category and the strangeness. By default,
        all features.
    random_state : int or None
        Random seed of the folds on which confidence is calibrated.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Sorted class names.
    held_out_ : Predictions
        Cross-validated predictions for the training photos. The probabilities are NaN for a photo
        that could not be tested.
    fitted_ : TaggerModel
        The fitted arrays.

    Examples
    --------
    >>> import leafscout
    >>> features = [[1, 0], [1, 0.1], [0, 1], [0.1, 1]]
    >>> tagger = leafscout.Tagger().fit(features, ["tea/rust"] * 2 + ["tea/healthy"] * 2)
    >>> tagger.predict([[0.9, 0.1]]).tolist()
    ['tea/rust']
    """

    classes_: ClassArray
    fitted_: TaggerModel
    n_features_in_: int

    def __init__(
        self, classifier: str = "ridge", *, gist: int | None = None, random_state: int | None = 0
    ) -> None:
        self.classifier = classifier
        self.gist = gist
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit and calibrate both stages, and fit the novelty detection.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Feature vectors.
        y : array-like of shape (n_samples,)
            Class names.
        groups : array-like of shape (n_samples,), optional
            Photos with equal values, such as repeat shots of one leaf, share a fold.

        Returns
        -------
        Tagger
            The fitted estimator.
        """
        if self.classifier not in SOLVERS:
            raise ValueError(
                f"classifier must be one of {', '.join(SOLVERS)}, got {self.classifier!r}."
            )
        features, names = validate_data(self, X, y, dtype=np.float32, ensure_min_samples=2)
        check_classification_targets(names)
        fold_groups = np.arange(len(names)) if groups is None else np.asarray(groups)
        unique_names, name_indices = np.unique(names, return_inverse=True)
        has_label = np.array([split_class_name(name)[1] != "" for name in unique_names])
        is_class = has_label | is_alone_in_category(unique_names)
        self.classes_ = unique_names[is_class]
        class_indices = np.where(is_class, np.cumsum(is_class) - 1, -1)[name_indices]
        category_indices = compute_category_indices(unique_names)[name_indices]

        global_features = features[:, : self.gist]
        category_stage, category_probabilities = self._fit_stage(
            global_features, category_indices, fold_groups
        )
        label_stages, label_probabilities = self._fit_label_stages(
            features, class_indices, fold_groups
        )
        self.held_out_ = combine_stages(
            category_probabilities, label_probabilities, self.categories_
        )
        self.fitted_ = TaggerModel(
            classes=self.classes_,
            category_stage=category_stage,
            label_stages=label_stages,
            regions=fit_regions(
                global_features, name_indices, category_indices, fold_groups, self.random_state
            ),
            feature_count=features.shape[1],
            parameters=self.get_params(),
        )
        return self

    @classmethod
    def from_fitted(cls, fitted: TaggerModel) -> Self:
        """Wrap fitted arrays in an estimator.

        Parameters
        ----------
        fitted : TaggerModel
            The `fitted_` attribute of a tagger.

        Returns
        -------
        Tagger
            An estimator with the same predictions, but no `held_out_`.
        """
        tagger = cls(**fitted.parameters)
        tagger.fitted_ = fitted
        tagger.classes_ = fitted.classes
        tagger.n_features_in_ = fitted.feature_count
        return tagger

    def answer(self, X: ArrayLike) -> Predictions:
        """Predict class indices and probabilities together, even for unfamiliar photos.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Feature vectors.

        Returns
        -------
        Predictions
            `class_indices` into `classes_`, and `probabilities` as from `predict_proba`.
        """
        features = self._validate_features(X)
        return self.fitted_.predict(features)

    def predict(self, X: ArrayLike) -> ClassArray:
        """Predict the most probable label within the most probable category.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Feature vectors.

        Returns
        -------
        ndarray of shape (n_samples,)
            Class names.
        """
        class_indices = self.answer(X).class_indices
        return np.asarray(self.classes_[class_indices])

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Predict the calibrated probability of each of `classes_`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Feature vectors.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Probabilities. Each row sums to 1.
        """
        return self.answer(X).probabilities

    def strangeness(self, X: ArrayLike) -> FloatArray:
        """Compute each photo's distance from the training photos.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Feature vectors.

        Returns
        -------
        ndarray of shape (n_samples,)
            Distances, as multiples of the fitted limit. A photo above 1 is unfamiliar.
        """
        features = self._validate_features(X)
        return self.fitted_.compute_strangeness(features)

    @property
    def categories_(self) -> IntArray:
        """Category index of each of `classes_`."""
        return compute_category_indices(self.classes_)

    def _validate_features(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))

    def _fit_stage(
        self, features: FloatArray, classes: IntArray, groups: IntArray
    ) -> tuple[Stage, FloatArray]:
        return fit_stage(SOLVERS[self.classifier], features, classes, groups, self.random_state)

    def _fit_label_stages(
        self, features: FloatArray, class_indices: IntArray, groups: IntArray
    ) -> tuple[list[Stage], list[FloatArray]]:
        """Return each category's stage, and its out-of-sample probabilities for all photos."""
        stages = []
        stage_probabilities = []
        categories = self.categories_
        batches = np.array_split(features, len(features) // _BATCH_SIZE + 1)
        for category in range(categories.max() + 1):
            category_classes = np.flatnonzero(categories == category)
            is_member = np.isin(class_indices, category_classes)
            labels = np.searchsorted(category_classes, class_indices[is_member])
            stage, held_out_probabilities = self._fit_stage(
                features[is_member], labels, groups[is_member]
            )
            probabilities = np.vstack(
                [stage.predict_probabilities(batch.astype(np.float64)) for batch in batches]
            )
            probabilities[is_member] = held_out_probabilities
            stages.append(stage)
            stage_probabilities.append(probabilities)
        return stages, stage_probabilities


def load_tagger(path: PathLike, backbone: PathLike | None = None) -> tuple[Tagger, Backbone]:
    """Load a tagger file as a fitted estimator.

    Parameters
    ----------
    path : path
        Tagger file written by `train_tagger`.
    backbone : path, optional
        New location of the weights directory that the tagger was trained with, if it has moved.

    Returns
    -------
    tagger : Tagger
        The fitted estimator.
    backbone : Backbone
        The network whose features the tagger takes.

    Raises
    ------
    LeafscoutError
        If `path` is not an intact tagger file, or its backbone cannot be loaded.

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> images = [draw_leaf(30 * (seed % 2), width=320, seed=seed).rgb for seed in range(6)]
    >>> _ = leafscout.train_tagger(images, "leaf.tagger", labels=["healthy", "blight"] * 3)
    >>> tagger, backbone = leafscout.load_tagger("leaf.tagger")
    >>> features = leafscout.extract_features(images[:2], backbone=backbone.name)
    >>> tagger.predict(features.to_numpy()).tolist()
    ['healthy', 'blight']
    """
    model, network = load_tagger_model(path, backbone)
    return Tagger.from_fitted(model), network
