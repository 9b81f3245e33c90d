"""Fitting of a network head's colour rule, and of the interval's width, to rated severities.

A few ratings cannot single out one rule, so the fit averages all candidates by their posterior
probability, and moves that average towards the untaught result if it predicts held-out ratings
poorly.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leafscout.arrays import FloatArray
from leafscout.severity.measurements.interval import apply_arcsine_transform
from leafscout.severity.measurements.measurement import Percentages, compute_percentages
from leafscout.severity.profiles.network_head import NetworkHead, compute_discoloration
from leafscout.severity.profiles.network_samples import OrganPixels

MIN_RATING_COUNT = 3  # cross-validation cannot tell a bias from noise with fewer

_SAMPLE_PIXEL_COUNT = 10_000
# A candidate is a pair of these. The first candidate is the identity.
_MAX_SHIFTS = (0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 9.0)  # in logits
_THRESHOLDS = np.linspace(-0.25, 1.15, 57).round(3)
_CANDIDATES = np.array(
    [(0, 0), *((shift, threshold) for shift in _MAX_SHIFTS for threshold in _THRESHOLDS)]
)
# The prior over the candidates.
_IDENTITY_PROBABILITY = 0.5
_MEAN_MAX_SHIFT = 3.0  # of an exponential distribution
_TYPICAL_THRESHOLD = 0.2  # the centre of a t distribution with 3 degrees of freedom
_THRESHOLD_SCALE = 0.12
# The prior of a rating's standard deviation, and the number of ratings that it is worth.
_RATING_DEVIATION = 0.05  # on the arcsine scale: 4 percentage points at a severity of 20%
_DEVIATION_PRIOR_COUNT = 2
_RATING_FLOOR_PERCENT = 1.0  # damps the transform near 0, so that tiny severities do not dominate
_UNTAUGHT_PRIOR_COUNT = 4  # the ratings that the untaught result is worth, at equal error
_PRIOR_WEIGHT = 0.3  # in the choice among candidates that give similar severities
_MIN_VARIANCE = 1e-6
_INTERVAL_PRIOR_COUNT = 4  # the ratings that the default interval is worth
_INTERVAL_QUANTILE = 0.95  # the upper limit of a 90% interval


@dataclass(frozen=True)
class RatedPixels:
    """A sample of the pixels of one rated photo, in proportion to area."""

    features: FloatArray  # (pixels, 8)
    untaught: Percentages
    rating: float  # in percent


def sample_rated_pixels(pixels: OrganPixels, rating: float) -> RatedPixels:
    """Sample the pixels of a photo whose severity is `rating` percent."""
    cumulative_areas = pixels.areas.cumsum()
    offsets = np.random.default_rng(0).random(_SAMPLE_PIXEL_COUNT)
    positions = (np.arange(_SAMPLE_PIXEL_COUNT) + offsets) / _SAMPLE_PIXEL_COUNT
    indices = np.searchsorted(cumulative_areas, positions * cumulative_areas[-1])
    untaught = compute_percentages(pixels.measurement.specimens)
    return RatedPixels(pixels.features[indices], untaught, rating)


def fit_rule_to_ratings(
    samples: Sequence[RatedPixels], head: NetworkHead
) -> tuple[NetworkHead, float]:
    """Return `head`, which must have no rule, with one fitted to `samples`.

    The second result is the factor on the margins of the 90% interval.
    """
    predicted = _convert_to_angles(np.array([_predict_severities(item, head) for item in samples]))
    rated = _convert_to_angles(np.array([sample.rating for sample in samples]))
    errors = np.square(predicted - rated[:, None])
    total_errors = errors.sum(axis=0)
    count = len(samples)
    held_out_posteriors = _compute_posterior(total_errors - errors, count - 1)
    held_out = (held_out_posteriors * predicted).sum(axis=1)
    error_ratio = np.square(held_out - rated).sum() / (total_errors[0] + _MIN_VARIANCE)
    weight = count / (count + _UNTAUGHT_PRIOR_COUNT * error_ratio)

    posterior = _compute_posterior(total_errors, count)
    mean = predicted @ posterior
    variance = np.square(predicted - mean[:, None]).mean(axis=0) @ posterior + _MIN_VARIANCE
    untaught = predicted[:, 0]
    targets = untaught + weight * (mean - untaught)
    distances = np.square(predicted - targets[:, None]).sum(axis=0)
    log_prior = _compute_log_prior()
    penalties = (log_prior[1:].max() - log_prior).clip(0)
    best_index = (distances / variance + _PRIOR_WEIGHT * penalties).argmin()
    max_shift, threshold = _CANDIDATES[best_index].tolist()
    held_out_percents = _convert_to_percents(untaught + weight * (held_out - untaught))
    return (
        replace(head, threshold=threshold, max_shift=max_shift),
        _fit_interval_scale(samples, held_out_percents.tolist()),
    )


def _predict_severities(sample: RatedPixels, head: NetworkHead) -> FloatArray:
    """Return the severity in percent under each candidate.

    It is the untaught severity, plus the change in the area with a positive logit.
    """
    logits = head.compute_logits(sample.features)
    discolorations = compute_discoloration(sample.features)
    counts = [np.count_nonzero(logits > 0, keepdims=True)]
    for max_shift in _MAX_SHIFTS:
        undecided = np.sort(discolorations[abs(logits) < max_shift])
        discolored_counts = len(undecided) - np.searchsorted(undecided, _THRESHOLDS)
        counts.append(np.count_nonzero(logits >= max_shift) + discolored_counts)
    untaught_count = np.count_nonzero(NetworkHead().compute_logits(sample.features) > 0)
    changes = (np.concatenate(counts) - untaught_count) / len(logits)
    eaten = sample.untaught.eaten or 0
    severities: FloatArray = sample.untaught.severity + (100 - eaten) * changes
    return severities.clip(eaten, 100)


def _compute_log_prior() -> FloatArray:
    max_shifts, thresholds = _CANDIDATES[1:].T
    deviations = (thresholds - _TYPICAL_THRESHOLD) / _THRESHOLD_SCALE
    densities = np.exp(-max_shifts / _MEAN_MAX_SHIFT) / np.square(1 + np.square(deviations) / 3)
    probabilities = (1 - _IDENTITY_PROBABILITY) * densities / densities.sum()
    return np.asarray(np.log([_IDENTITY_PROBABILITY, *probabilities]))


def _compute_posterior(squared_errors: FloatArray, rating_count: int) -> FloatArray:
    """Return probabilities along the last axis, for normal errors of an unknown variance."""
    sums = _DEVIATION_PRIOR_COUNT * _RATING_DEVIATION**2 + squared_errors
    scores = _compute_log_prior() - (_DEVIATION_PRIOR_COUNT + rating_count) / 2 * np.log(sums)
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def _fit_interval_scale(samples: Sequence[RatedPixels], held_out_percents: list[float]) -> float:
    """Return the posterior predictive half-width, in units of the default one.

    The prior of the errors' variance is such that no rating gives the default half-width.
    """
    from scipy.special import stdtrit  # slow to import

    squared_errors = []
    for sample, percent in zip(samples, held_out_percents, strict=True):
        if sample.untaught.interval is None:
            return 1.0
        center = apply_arcsine_transform(sample.untaught.severity)
        low, high = map(apply_arcsine_transform, sample.untaught.interval)
        error = apply_arcsine_transform(percent) - apply_arcsine_transform(sample.rating)
        squared_errors.append((error / max(center - low, high - center)) ** 2)
    prior_sum = _INTERVAL_PRIOR_COUNT / stdtrit(_INTERVAL_PRIOR_COUNT, _INTERVAL_QUANTILE) ** 2
    count = _INTERVAL_PRIOR_COUNT + len(samples)
    deviation = math.sqrt((prior_sum + sum(squared_errors)) / count)
    return round(float(stdtrit(count, _INTERVAL_QUANTILE)) * deviation, 3)


def _convert_to_angles(percents: FloatArray) -> FloatArray:
    """Apply the arcsine transform, which stabilises the variance of a rating's error."""
    roots = np.sqrt((percents + _RATING_FLOOR_PERCENT) / (100 + 2 * _RATING_FLOOR_PERCENT))
    return np.asarray(np.arcsin(roots))


def _convert_to_percents(angles: FloatArray) -> FloatArray:
    fractions = np.square(np.sin(angles))
    return np.asarray(fractions * (100 + 2 * _RATING_FLOOR_PERCENT) - _RATING_FLOOR_PERCENT)
