"""Fitting of a network head's kernels to marked pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leafscout.arrays import FloatArray, IntArray
from leafscout.imaging import masks
from leafscout.severity.profiles.network_head import (
    LOGIT_COLUMN,
    NetworkHead,
    compute_activations,
    scale_features,
)
from leafscout.severity.profiles.network_samples import OrganPixels
from leafscout.severity.tissue.classes import MASK_FRUIT, MASK_HEALTHY, MASK_LESION, MASK_UNLABELED

_MAX_PIXELS_PER_GROUP = 800  # from each photo
_MIN_FULL_MASK_FRACTION = 2 / 3  # of the organs' pixels; a mask that labels fewer holds strokes
_STROKE_WEIGHT = 0.25  # of each group of strokes in a photo
_FULL_STROKE_PIXELS = 100  # a group with fewer marked pixels has proportionally less weight
_UNMARKED_WEIGHT = 0.08  # of each untaught class among the unmarked pixels
_KERNEL_COUNT = 48
_L2_PENALTY = 1e-4  # against a loss in which each photo has a weight of about 1
_MIN_VALIDATED_PHOTOS = 3
_MAX_FOLD_COUNT = 5
# A strength is a factor on the kernels' weights. Cross-validation on full masks compares these.
_STRENGTHS = (0.0, 0.25, 0.5, 1.0)
_MAX_ERROR_RATIO = 0.8  # of the taught error to the untaught one, on held-out masks
# Strokes are drawn where the network errs, so they overstate its errors. They get their full
# strength only if they are consistent: by the error ratio on held-out strokes, interpolate these.
_STROKE_ERROR_RATIOS = (0.1, 0.25)
_STROKE_STRENGTHS = (1.0, 0.2)
_LONE_ERROR_FRACTION = 0.9  # of all corrected errors, in one stroke


@dataclass(frozen=True)
class MarkedPixels:
    """The training pixels of one photo."""

    features: FloatArray  # (pixels, 8)
    targets: FloatArray  # the probability of disease
    weights: FloatArray
    stroke_labels: IntArray  # of the connected stroke that holds each pixel; 0 if it is unmarked
    is_full_mask: bool


def sample_marked_pixels(pixels: OrganPixels, marks: IntArray) -> MarkedPixels | None:
    """Sample training pixels, or return None if `marks` labels no tissue of a detected organ.

    `marks` is a mask of the whole photo at any size. Where it holds strokes, the target of a pixel
    that no stroke contradicts is the untaught probability.
    """
    labels = pixels.select_marks(marks)
    is_healthy = np.isin(labels, (MASK_HEALTHY, MASK_FRUIT))
    is_lesion = labels == MASK_LESION
    is_marked = is_healthy | is_lesion
    if not is_marked.any():
        return None
    is_unmarked = labels == MASK_UNLABELED
    marked_count = np.count_nonzero(is_marked)
    is_full_mask = marked_count > _MIN_FULL_MASK_FRACTION * (marked_count + is_unmarked.sum())
    logits = pixels.features[:, LOGIT_COLUMN]
    is_predicted = logits > 0
    groups = [is_healthy, is_lesion]
    group_weights: list[float]
    stroke_labels: IntArray
    rng = np.random.default_rng(0)
    if is_full_mask:  # weighted by area, so that areas are unbiased
        targets = is_lesion.astype(np.float32)
        group_weights = [group.sum() / marked_count for group in groups]
        stroke_labels = rng.integers(1, _MAX_FOLD_COUNT + 1, len(labels))
    else:
        stroke_labels = pixels.select_marks(_label_strokes(marks)) * is_marked
        is_contradicted = is_marked & (is_lesion != is_predicted)
        targets = np.where(is_contradicted, is_lesion, _compute_probabilities(logits))
        # Corrections form their own group, so that strokes which agree do not dilute them.
        groups = [is_healthy & ~is_contradicted, is_lesion & ~is_contradicted, is_contradicted]
        group_weights = [
            _STROKE_WEIGHT * min(group.sum() / _FULL_STROKE_PIXELS, 1) for group in groups
        ]
        groups += [is_unmarked & is_predicted, is_unmarked & ~is_predicted]
        group_weights += [_UNMARKED_WEIGHT, _UNMARKED_WEIGHT]
    weights = np.zeros(len(labels), np.float32)
    for group, group_weight in zip(groups, group_weights, strict=True):
        indices = rng.permutation(np.flatnonzero(group))[:_MAX_PIXELS_PER_GROUP]
        weights[indices] = group_weight / max(len(indices), 1)
    is_sampled = weights > 0
    return MarkedPixels(
        pixels.features[is_sampled],
        targets[is_sampled],
        weights[is_sampled],
        stroke_labels[is_sampled],
        bool(is_full_mask),
    )


def fit_head_to_marks(samples: Sequence[MarkedPixels]) -> NetworkHead:
    """Fit kernels to `samples`, and scale their weights by cross-validation."""
    if len(samples) >= _MIN_VALIDATED_PHOTOS and all(sample.is_full_mask for sample in samples):
        strength = _validate_on_photos(samples)
    else:
        strength = _validate_on_strokes(samples)
    if not strength:
        return NetworkHead()
    kernels = _fit_kernels(samples)
    kernels[:, -1] *= strength
    return NetworkHead(kernels)


def _label_strokes(marks: IntArray) -> IntArray:
    """Label the connected healthy regions and lesions of `marks` from 1."""
    healthy_labels = masks.label_components(np.isin(marks, (MASK_HEALTHY, MASK_FRUIT)))
    lesion_labels = masks.label_components(marks == MASK_LESION)
    return np.where(lesion_labels > 0, lesion_labels + healthy_labels.max(), healthy_labels)


def _validate_on_strokes(samples: Sequence[MarkedPixels]) -> float:
    """Return a strength by how well each stroke is predicted from the others."""
    features = np.concatenate([sample.features for sample in samples])
    targets = np.concatenate([sample.targets for sample in samples])
    weights = np.concatenate([sample.weights for sample in samples])
    labels = np.concatenate([sample.stroke_labels for sample in samples])
    label_offsets = np.repeat(
        np.arange(len(samples)) * (labels.max() + 1), [len(sample.weights) for sample in samples]
    )
    _, strokes = np.unique(np.where(labels > 0, labels + label_offsets, 0), return_inverse=True)
    is_lesion = targets > 0.5
    untaught_errors = weights * (is_lesion != (features[:, LOGIT_COLUMN] > 0))
    if not untaught_errors.any():
        return 0.0
    stroke_errors = np.bincount(strokes, untaught_errors)
    # No other stroke can confirm a lone correction, so its size decides.
    is_main_error = (strokes == stroke_errors.argmax()) & (untaught_errors > 0)
    is_lone = stroke_errors.max() > _LONE_ERROR_FRACTION * stroke_errors.sum()
    if is_lone and is_main_error.sum() >= _FULL_STROKE_PIXELS:
        return _STROKE_STRENGTHS[0]
    # Deal the strokes in the order of their error, so that each fold has some of the corrections.
    ranks = (-stroke_errors).argsort(kind="stable").argsort()
    folds = np.where(labels > 0, ranks[strokes] % _MAX_FOLD_COUNT, -1)
    pooled = MarkedPixels(features, targets, weights, strokes, is_full_mask=False)
    taught_error = 0.0
    for fold in np.unique(folds[labels > 0]):
        is_held_out = folds == fold
        # The remaining corrections weigh as much against the unmarked pixels as all of them do.
        gain = untaught_errors.sum() / (untaught_errors[~is_held_out].sum() or 1)
        fold_weights = np.where(untaught_errors > 0, gain * weights, weights) * ~is_held_out
        head = NetworkHead(_fit_kernels([replace(pooled, weights=fold_weights)]))
        is_wrong = is_lesion[is_held_out] != (head.compute_logits(features[is_held_out]) > 0)
        taught_error += weights[is_held_out] @ is_wrong
    error_ratio = taught_error / untaught_errors.sum()
    return float(np.interp(error_ratio, _STROKE_ERROR_RATIOS, _STROKE_STRENGTHS))


def _validate_on_photos(samples: Sequence[MarkedPixels]) -> float:
    """Return the strength with the least error on held-out photos, or 0 without a clear gain.

    The total must fall clearly, and more photos must gain than lose, so that one atypical photo
    does not decide.
    """
    fold_count = min(len(samples), _MAX_FOLD_COUNT)
    rows = []
    for fold in range(fold_count):
        training = [sample for index, sample in enumerate(samples) if index % fold_count != fold]
        head = NetworkHead(_fit_kernels(training))
        rows += [_compute_errors(sample, head) for sample in samples[fold::fold_count]]
    errors = np.array(rows)
    best_index = int(errors.sum(axis=0).argmin())
    has_lower_total = errors[:, best_index].sum() < _MAX_ERROR_RATIO * errors[:, 0].sum()
    has_majority = np.sign(errors[:, 0] - errors[:, best_index]).sum() > 0
    return _STRENGTHS[best_index] if has_lower_total and has_majority else 0.0


def _compute_errors(sample: MarkedPixels, head: NetworkHead) -> list[float]:
    """Return the misclassified fraction plus the error in lesion area, for each strength."""
    logits = sample.features[:, LOGIT_COLUMN]
    corrections = head.compute_logits(sample.features) - logits
    errors = []
    for strength in _STRENGTHS:
        residuals = sample.weights * ((logits + strength * corrections > 0) - sample.targets)
        errors.append(float(abs(residuals).sum() + abs(residuals.sum())))
    return errors


def _fit_kernels(samples: Sequence[MarkedPixels]) -> FloatArray:
    """Centre kernels on the untaught errors, and fit their weights by ridge logistic regression."""
    from scipy.optimize import minimize  # slow to import
    from sklearn.cluster import kmeans_plusplus

    features = np.concatenate([sample.features for sample in samples])
    targets = np.concatenate([sample.targets for sample in samples])
    weights = np.concatenate([sample.weights for sample in samples])
    logits = features[:, LOGIT_COLUMN]
    error_weights = weights * abs(targets - _compute_probabilities(logits))
    is_error = ((targets > 0.5) != (logits > 0)) & (weights > 0)
    if not is_error.any():
        return NetworkHead().kernels
    error_features = features[is_error]
    _, center_indices = kmeans_plusplus(
        scale_features(error_features),
        min(_KERNEL_COUNT, len(error_features)),
        sample_weight=error_weights[is_error],
        random_state=0,
    )
    centers = error_features[center_indices]
    activations = compute_activations(features, centers).astype(float)

    def compute_loss(coefficients: FloatArray) -> tuple[float, FloatArray]:
        corrected = logits + activations @ coefficients
        losses = np.logaddexp(0, corrected) - targets * corrected
        residuals = weights * (_compute_probabilities(corrected) - targets)
        loss = weights @ losses + _L2_PENALTY * (coefficients @ coefficients) / 2
        return float(loss), residuals @ activations + _L2_PENALTY * coefficients

    solution = minimize(compute_loss, np.zeros(len(centers)), jac=True, method="L-BFGS-B")
    return np.column_stack([centers, solution.x])


def _compute_probabilities(logits: FloatArray) -> FloatArray:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)
