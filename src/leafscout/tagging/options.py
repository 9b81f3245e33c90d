"""Classifier names and the syntax of class names. This module is fast to import."""

from typing import Literal

Classifier = Literal["ridge", "svm"]

_HEALTHY_WORDS = frozenset({"healthy", "sano", "sana", "स्वस्थ"})
_NEGATION_WORDS = frozenset({"not", "no", "नहीं"})


def split_class_name(name: object) -> tuple[str, str]:
    """Return the category and the label of ``"category/label"``. Either may be empty."""
    category, _, label = str(name).rpartition("/")
    return category, label


def is_healthy(label: str) -> bool:
    """Return whether `label`, such as "healthy" or "Healthy_leaf", denotes a healthy plant."""
    words = set(label.lower().replace("_", " ").split())
    return bool(words & _HEALTHY_WORDS) and not words & _NEGATION_WORDS
