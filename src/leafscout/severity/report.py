"""The severity report. Its script renders one page of photos at a time, for large batches."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from leafscout.reporting.pages import quote_relative_path, write_page
from leafscout.severity.overlay import LEGEND_COLORS
from leafscout.severity.records import SeverityRecord
from leafscout.severity.review import ReviewEntry

FLAG_DESCRIPTIONS = {
    "blurred": "The photo is blurred, so small spots may be missed.",
    "dark": "The leaf is dark, so its colours are unsure.",
    "glare": "Glare or overexposure hides part of the leaf.",
    "cut_off": "A leaf runs out of the frame; only the part in view is measured.",
    "unlike_profile": "The photo is unlike those that taught the profile.",
    "uncertain_leaves": "Regions that may be leaves were left out, so check the overlay.",
    "small": "A leaf or fruit covers few pixels, so its figure is coarse.",
    "bad_exif": "The EXIF block is corrupt, so the photo may not be upright.",
    "bad_icc": "The colour profile is corrupt, so sRGB is assumed.",
    "first_page_only": "The file is an animation, and only its first frame is measured.",
    "maybe_bgr": "The array's foliage is cyan, so its channels may be BGR and not RGB.",
    "correction_unmatched": "A leaf that you excluded or rated is no longer found there.",
    "no_scale": "The photo has no scale, so its sizes in millimetres are blank.",
    "uncertain_scale": "The marker or card is small for its distance, so areas may be over 2% off.",
    "no_colour_correction": "No usable colour card was found, so colours are unchanged.",
    "unreadable_qr": "A QR code was found, but could not be read.",
    "no_grid": "The organs do not determine the grid, so no cell has a figure.",
    "grid_inferred": "An outer row or column is empty. Check the cells in the overlay.",
    "outside_grid": "An organ lies outside the grid, and has no row and column.",
    "shared_cell": "A cell has several organs, which are measured together.",
    "review_outdated": "The photo has changed since you judged it, so your verdict is not used.",
}
# The keys of a record that the script receives unchanged.
_COPIED_KEYS = ("file", "digest", "status", "reason", "severity_low", "severity_high")
_COPIED_KEY_SUFFIXES = ("_percent", "_count")


def write_severity_report(
    path: Path,
    records: Sequence[SeverityRecord],
    review: Mapping[str, ReviewEntry],
    options: Mapping[str, object],
) -> None:
    """Write the report to `path`, which must be beside ``previews`` and ``overlays``.

    `review` is keyed by photo name. `options` are listed in the footer.
    """
    write_page(
        path,
        "severity/templates/severity.html",
        photos=[_build_entry(record, review.get(record["file"])) for record in records],
        legend=LEGEND_COLORS,
        flag_descriptions=FLAG_DESCRIPTIONS,
        options=options,
    )


def _build_entry(record: SeverityRecord, review_entry: ReviewEntry | None) -> dict[str, object]:
    """Return the JSON object from which ``severity.js`` renders one photo."""
    flags = [flag for flag in record.get("flags", "").split(";") if flag]
    verdict = review_entry.verdict if review_entry else None
    if verdict and not verdict.applies_to(record["digest"]):
        flags.append("review_outdated")
        verdict = None
    copied = {
        key: value
        for key, value in record.items()
        if key in _COPIED_KEYS or key.endswith(_COPIED_KEY_SUFFIXES)
    }
    return {
        **copied,
        "flags": flags,
        "url": quote_relative_path(f"{record['file']}.jpg") if "pictures" in record else None,
        "leaves": [leaf.get("severity_percent") for leaf in record.get("leaves", [])],
        "verdict": asdict(verdict) if verdict else None,
        "is_corrected": record.get("severity_source") == "user",
    }
