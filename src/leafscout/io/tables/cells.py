"""Text normalisation and number parsing for the cells of user tables."""

import math
import re
import unicodedata

# A spreadsheet evaluates a cell that starts with one of these, unless `TEXT_ESCAPE` precedes it.
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
TEXT_ESCAPE = "'"

_MISSING_VALUES = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."})
# NFKC is not used because it changes values: it maps 10² to 102.
_CHARACTER_MAP = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},  # full-width ASCII
    **dict.fromkeys(map(ord, "\u2010\u2011\u2013\u2212"), ord("-")),
    **dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff")),  # zero-width marks
}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_POSSIBLE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def normalize_text(text: str) -> str:
    """Return `text` in NFC, with ASCII forms of full-width characters, dashes and whitespace."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_CHARACTER_MAP).split())


def is_blank(cell: str) -> bool:
    """Return whether `cell` is empty or is a marker of a missing value, such as ``NA``."""
    return normalize_text(cell).lower() in _MISSING_VALUES


def parse_number(text: str, *, allow_ambiguous_comma: bool = False) -> float:
    """Parse a finite number with a decimal point or comma and no thousands separator.

    ``1,000`` is read as 1.0 only with `allow_ambiguous_comma`, for quantities that cannot reach
    1000. Raises `ValueError` with the remedy as its message.
    """
    text = normalize_text(text)
    if not allow_ambiguous_comma and _POSSIBLE_THOUSANDS.fullmatch(text):
        raise ValueError(f"Write {text.replace(',', '')} or {text.replace(',', '.')}.")
    if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
        raise ValueError("Give a number with no thousands separator, or nothing.")
    return value
