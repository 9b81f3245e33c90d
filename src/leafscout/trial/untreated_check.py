"""Identification of the untreated check among the treatments."""

import re
from collections.abc import Sequence

import pandas as pd

from leafscout.errors import LeafscoutError
from leafscout.trial.labels import normalize_label

# In order of priority. "Control" and "check" match only as the whole name, because a standard
# product may be called "positive control" or "standard check".
_CHECK_PATTERNS = (
    r".*\b((un|non|not)[- ]?(treated|sprayed)|no (treatment|fungicide|spray)|utc|ntc"
    r"|unbehandelt\w*|non traité|sin tratar)\b.*",
    r"(t?\d+\W+)?((water|inoculated) )?"
    r"(control|ctrl|check|ck|kontrolle|t[eé]moin|testigo|testemunha)",
    r"none|nil|water",
)
_DISEASE_FREE_PATTERN = r"\b((un|non|not)[- ]?(inoculated|infected)|healthy|mock)\b"


def assign_checks(levels: pd.DataFrame, check: str | None) -> tuple[str | None, dict[str, str]]:
    """Return the name of the check, and the check treatment that each treatment is compared with.

    `levels` is as in `Layout`. With several factors the check is a level of one of them, and each
    treatment is compared with the check at the same levels of the others.
    """
    factor_levels = list(dict.fromkeys(levels.to_numpy().ravel().tolist()))
    name = find_untreated_check(factor_levels, check)
    factors = [factor for factor in levels.columns if name in levels[factor].tolist()]
    if len(factors) > 1 and check is not None:
        raise LeafscoutError(
            f"The check {check!r} is a level of both {factors[0]} and {factors[1]}. Rename one."
        )
    if len(factors) != 1:
        return None, {}
    treatments = dict(zip(map(tuple, levels.to_numpy()), levels.index, strict=True))
    check_levels = levels.assign(**{factors[0]: name}).to_numpy()
    checks = [treatments[tuple(row)] for row in check_levels]
    return name, dict(zip(levels.index, checks, strict=True))


def find_untreated_check(treatments: Sequence[str], check: str | None) -> str | None:
    """Return the treatment named `check`, or by default the only one named like a check.

    Raises `LeafscoutError` if `check` is given and does not identify exactly one of `treatments`.
    """
    if check is not None:
        return _resolve_check_name(treatments, check)
    labels = {treatment: normalize_label(treatment).replace("_", " ") for treatment in treatments}
    candidates = [name for name in treatments if not re.search(_DISEASE_FREE_PATTERN, labels[name])]
    for pattern in _CHECK_PATTERNS:
        if matches := [name for name in candidates if re.fullmatch(pattern, labels[name])]:
            return matches[0] if len(matches) == 1 else None
    return None


def _resolve_check_name(treatments: Sequence[str], check: str) -> str:
    if check in treatments:
        return check
    matches = [name for name in treatments if normalize_label(name) == normalize_label(check)]
    if len(matches) != 1:
        raise LeafscoutError(
            f"The check {check!r} is not in the design. Choose from {', '.join(treatments)}."
        )
    return matches[0]
