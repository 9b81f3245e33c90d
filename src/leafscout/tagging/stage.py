"""Fitting of one stage of a tagger: a linear classifier, calibrated on held-out photos."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from leafscout.arrays import FloatArray, IntArray
from leafscout.clustering.folds import generate_fold_masks
from leafscout.tagging.fitted_model import Stage
from leafscout.tagging.linear import Solver

_ABSENT_LOGIT = -1e4  # for a class that is absent from a fold's training photos
_LOG_INVERSE_TEMPERATURE_RANGE = np.log([0.05, 60])


def fit_stage(
    solver: Solver, features: FloatArray, classes: IntArray, groups: IntArray, seed: int | None
) -> tuple[Stage, FloatArray]:
    """Return the stage, and the held-out probabilities, of shape (photo_count, class_count).

    Photos with equal `groups` share a fold. The probabilities are NaN for a photo whose class is in
    no other fold. With fewer than two classes, the stage has no weights and always returns 1.
    """
    if classes.max(initial=0) == 0:
        constant_stage = Stage(np.zeros((0, 1), np.float16), np.ones(1), np.zeros(1))
        return constant_stage, np.ones((len(classes), 1))
    logits = _compute_held_out_logits(solver, features, classes, groups, seed)
    is_testable = logits[np.arange(len(classes)), classes] > _ABSENT_LOGIT
    inverse_temperature = _fit_inverse_temperature(logits[is_testable], classes[is_testable])
    weights, biases = solver(features, classes)
    stage = _quantize_stage(
        weights * inverse_temperature, biases * inverse_temperature, features.mean(axis=0)
    )
    probabilities = softmax(logits * inverse_temperature, axis=1)
    return stage, np.where(is_testable[:, None], probabilities, np.nan)


def _compute_held_out_logits(
    solver: Solver, features: FloatArray, classes: IntArray, groups: IntArray, seed: int | None
) -> FloatArray:
    logits = np.full((len(classes), classes.max() + 1), _ABSENT_LOGIT)
    for is_test in generate_fold_masks(classes, groups, seed):
        present_classes, train_classes = np.unique(classes[~is_test], return_inverse=True)
        if len(present_classes) > 1:
            weights, biases = solver(features[~is_test], train_classes)
            test_indices = np.flatnonzero(is_test)
            logits[test_indices[:, None], present_classes] = features[is_test] @ weights + biases
    return logits


def _fit_inverse_temperature(logits: FloatArray, classes: IntArray) -> float:
    """Return the factor on held-out `logits` that minimises cross-entropy (temperature scaling).

    As in Platt's method, the targets are smoothed by one unobserved error, so that a small sample
    does not give certainty. With no photos, the result is the lower bound.
    """
    if not len(classes):
        return float(np.exp(_LOG_INVERSE_TEMPERATURE_RANGE[0]))
    one_hot = np.eye(logits.shape[1])[classes]
    alternatives = (logits > _ABSENT_LOGIT).astype(float) - one_hot
    smoothing = 1 / (len(classes) + 2)
    alternative_counts = alternatives.sum(axis=1, keepdims=True)
    targets = one_hot * (1 - smoothing) + alternatives * smoothing / alternative_counts

    def compute_loss(log_factor: float) -> float:
        return float(-(targets * log_softmax(logits * np.exp(log_factor), axis=1)).sum())

    return float(np.exp(minimize_scalar(compute_loss, bounds=_LOG_INVERSE_TEMPERATURE_RANGE).x))


def _quantize_stage(weights: FloatArray, biases: FloatArray, mean_features: FloatArray) -> Stage:
    """Round `weights` to float16, and correct `biases` for the rounding at `mean_features`."""
    gain = np.abs(weights).max(axis=0).astype(np.float64) + 1e-30
    quantized_weights = (weights / gain).astype(np.float16)
    bias_correction = mean_features @ (weights - quantized_weights * gain)
    return Stage(quantized_weights, gain, biases + bias_correction)
