"""Mapping of the labels (category names, mask values, colours) to mask classes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from leafscout.errors import LeafscoutError
from leafscout.severity.tissue import classes

CLASS_VALUES = {
    "background": classes.MASK_BACKGROUND,
    "healthy": classes.MASK_HEALTHY,
    "lesion": classes.MASK_LESION,
    "fruit": classes.MASK_FRUIT,
    "flower": classes.MASK_FLOWER,
    "eaten": classes.MASK_EATEN,
    "pest": classes.MASK_PEST,
    "unlabelled": classes.MASK_UNLABELED,
}
_CLASS_ALIASES = {"leaf": "healthy", "unlabeled": "unlabelled"}
CLASS_NAMES = {value: name for name, value in CLASS_VALUES.items()}
MAPPING_REMEDY = (
    "Set each label's class with --mask-class LABEL=CLASS (mask_classes in Python); "
    f"the classes are {', '.join(CLASS_VALUES)}."
)
# The last noun of a category name decides its class: "bean leaf", but "leaf rust".
_CLASS_NOUNS = {
    "healthy": "leaf leaves leaflet plant foliage healthy hoja folha feuille blatt",
    "background": "background backdrop soil shadow ruler label hand finger stem petiole coin pot",
    "fruit": "fruit",
    "flower": "flower",
    "eaten": "eaten hole",
    "pest": "pest insect",
    "unlabelled": "unlabelled unlabeled ignore void",
    "lesion": "lesion spot rust blight mildew necrosis chlorosis disease diseased symptom",
}
_GENERIC_WORDS = frozenset({"area", "tissue", "outline", "mask", "region", "whole", "total"})
_DISEASE_ADJECTIVES = frozenset({"diseased", "infected", "unhealthy", "sick", "necrotic", "dead"})

# A user's mapping: from a category name, mask value or ``#rrggbb`` colour to a class name.
MaskClasses = Mapping[str, str] | Mapping[int, str]


@dataclass(frozen=True)
class LabelClass:
    """The mask value of a label. `is_assumed` marks an unknown name that defaulted to lesion."""

    value: int
    is_assumed: bool = False


def parse_mask_classes(mask_classes: MaskClasses | None) -> dict[str, LabelClass]:
    """Validate a user's mapping, and key it by `normalize_label`."""
    overrides = {}
    for label, class_name in (mask_classes or {}).items():
        key = normalize_label(class_name)
        value = CLASS_VALUES.get(_CLASS_ALIASES.get(key, key))
        if value is None:
            raise LeafscoutError(f"The class of {label!r} is {class_name!r}. {MAPPING_REMEDY}")
        overrides[normalize_label(label)] = LabelClass(value)
    return overrides


def normalize_label(label: object) -> str:
    """Return the form in which labels are compared."""
    return str(label).strip().casefold()


def infer_class(category: str) -> LabelClass:
    """Return the class that a category name implies; raise if it could be an organ or a lesion."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", category).casefold()
    words = [word for word in re.findall(r"[^\W\d_]+", spaced_name) if word not in _GENERIC_WORDS]
    noun_forms = {words[-1], words[-1].removesuffix("s")} if words else set()
    class_name = next(
        (name for name, nouns in _CLASS_NOUNS.items() if noun_forms & {*nouns.split()}), None
    )
    if class_name in ("healthy", "fruit") and _DISEASE_ADJECTIVES.intersection(words):
        raise LeafscoutError(
            f"The category {category!r} could outline an organ or its lesions. {MAPPING_REMEDY}"
        )
    if class_name is None and "healthy" in words:
        class_name = "healthy"
    return LabelClass(CLASS_VALUES[class_name or "lesion"], is_assumed=class_name is None)


def format_mapping(mapping: Mapping[str, LabelClass]) -> str:
    """Return the mapping in the syntax of ``--mask-class``: ``bean leaf=healthy, rust=lesion``."""
    return ", ".join(
        f"{label}={CLASS_NAMES[target.value]}{' (assumed)' if target.is_assumed else ''}"
        for label, target in mapping.items()
    )
