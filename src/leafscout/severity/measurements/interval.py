"""The 90% interval of a severity, with margins fitted on annotated leaves."""

import json
import math
from functools import cache
from pathlib import Path

from leafscout.arrays import BoolArray, FloatArray

MARGINS_PATH = Path(__file__).with_name("interval.json")
_UNCERTAIN_LOGIT = 2.0  # a pixel is uncertain if its logit has a smaller magnitude


def apply_arcsine_transform(percent: float) -> float:
    """Return arcsin(sqrt(`percent` / 100)) in radians, which stabilises the error's variance."""
    return math.asin(math.sqrt(min(max(percent / 100, 0), 1)))


def compute_uncertain_fractions(logits: FloatArray, tissue_mask: BoolArray) -> tuple[float, float]:
    """Return the fractions of `tissue_mask` that are uncertain: diseased, then healthy."""
    tissue_logits = logits[tissue_mask]
    is_uncertain = abs(tissue_logits) < _UNCERTAIN_LOGIT
    diseased_fraction = (is_uncertain & (tissue_logits > 0)).mean()
    healthy_fraction = (is_uncertain & (tissue_logits <= 0)).mean()
    return float(diseased_fraction), float(healthy_fraction)


def compute_interval(
    percent: float, uncertainty: float, margins: tuple[float, float]
) -> tuple[float, float]:
    """Return the lower and upper limits of `percent`, in percent.

    On the arcsine scale, the half-width is ``margins[0] + margins[1] * uncertainty``.
    """
    fixed_margin, uncertainty_weight = margins
    half_width = fixed_margin + uncertainty_weight * uncertainty
    angle = apply_arcsine_transform(percent)
    low_angle = max(angle - half_width, 0)
    high_angle = min(angle + half_width, math.pi / 2)
    return 100 * math.sin(low_angle) ** 2, 100 * math.sin(high_angle) ** 2


@cache
def load_default_margins() -> tuple[float, float]:
    """Load the packaged `margins` for leaves. Fruit has none, for lack of reference severities."""
    stored = json.loads(MARGINS_PATH.read_bytes())
    fixed_margin, uncertainty_weight = stored["margins"]
    return fixed_margin, uncertainty_weight
