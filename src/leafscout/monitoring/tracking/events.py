"""Events: a detected change with its colour, possible causes and images."""

from dataclasses import dataclass
from datetime import datetime

import cv2
import numpy as np

from leafscout.arrays import BoolArray, RgbImage, UInt8Array
from leafscout.imaging import masks
from leafscout.monitoring.tracking.event_detection import (
    DetectedChange,
    Timestamp,
    list_related_kinds,
)
from leafscout.monitoring.tracking.reference_frame import (
    SURROUNDING_FOLIAGE,
    WHOLE_PLANT,
    ReferenceFrame,
)
from leafscout.monitoring.tracking.tissue_counts import (
    DISCOLORATION_MARKS,
    KIND_BY_TISSUE,
    OTHER_CHANGE_MARK,
    ChangeKind,
)

EVENT_MEANINGS = {
    "yellowing": "Leaves are turning yellow. This may be low soil moisture, nitrogen deficiency, "
    "a pest, a disease, or the season.",
    "browning": "Tissue is turning brown. This may be a disease, a pest, low soil moisture, "
    "nitrogen deficiency or scorch.",
    "damage": "Leaf tissue is missing. This may be a chewing pest, hail or handling.",
    "flower": "Flowers seem to have opened. The plant may be at a new stage of growth.",
    "fruit": "Fruit seems to have set or swollen. The plant may be at a new stage of growth.",
    "mildew": "A pale coating is forming. This may be powdery mildew, another mould, or spray "
    "residue.",
    "pest": "An insect or another small animal is on the plant. It may be a pest, or harmless.",
}
# The subject of a summary, and its verb for growth.
_SUMMARY_WORDS = {
    "damage": ("Damage", "spreading"),
    "flower": ("A flower", "growing"),
    "fruit": ("Fruit", "growing"),
    "pest": ("A pest", "increasing"),
}

# Lengths are in pixels.
_CROP_MARGIN = 8
_CROP_MARGIN_DIVISOR = 6  # the margin also includes the longer side divided by this
_MIN_IMAGE_SIDE = 320
_OUTLINE_GAP = 2
_OUTLINE_WIDTH = 2
_OUTLINE_COLOR = (255, 0, 140)


@dataclass(frozen=True)
class Event:
    """One reported change."""

    kind: str  # a key of `EVENT_MEANINGS`
    leaf: int | None
    area_percent: float
    color: str  # as #rrggbb
    first_seen: Timestamp
    rate: float | None  # percentage points per day, or per frame
    before: RgbImage
    after: RgbImage  # with the change outlined

    @property
    def meaning(self) -> str:
        """The possible causes, as text for the user."""
        return EVENT_MEANINGS[self.kind]

    @property
    def summary(self) -> str:
        """One sentence: what appeared, when, and how fast it spreads."""
        return summarize_event(
            self.kind,
            leaf=self.leaf,
            first_file=self.first_seen.file,
            first_time=self.first_seen.time,
            area_percent=self.area_percent,
            rate=self.rate,
        )

    @property
    def change_key(self) -> str:
        """An ASCII identifier that is equal for all the events of one change in a series."""
        return f"{self.leaf or 0}-{get_change_family(self.kind)}-{self.first_seen.clock:.6f}"


def get_change_family(kind: str) -> str:
    """Return a name that is equal for all the kinds that one change can pass through."""
    return list_related_kinds(ChangeKind[kind.upper()])[0].name.lower()


def summarize_event(
    kind: str,
    *,
    leaf: int | None,
    first_file: str,
    first_time: str | None,
    area_percent: float,
    rate: float | None,
) -> str:
    """Return an event's summary. `rate` is per day if it has a `first_time`, or else per frame."""
    subject, verb = _SUMMARY_WORDS.get(kind, (kind.capitalize(), "spreading"))
    location = f"leaf {leaf}" if leaf else "the foliage"
    onset = f"in frame {first_file}"
    if first_time:
        onset = f"on {datetime.fromisoformat(first_time):%Y-%m-%d at %H:%M}"
    sentence = f"{subject} appeared on {location} {onset} and covers {area_percent:.1f}% of it"
    if rate is None or rate <= 0:
        return f"{sentence}."
    points = np.format_float_positional(rate, precision=2, fractional=False, trim="-")
    unit = "point" if points == "1" else "points"
    return f"{sentence}, {verb} by {points} {unit} a {'day' if first_time else 'frame'}."


def create_event(
    change: DetectedChange,
    leaf_label: int,
    reference: ReferenceFrame,
    change_map: UInt8Array,
    *,
    before: RgbImage,
    after: RgbImage,
    is_aligned: bool,
) -> Event:
    """Describe `change`, and mark its pixels as reported in `reference.age`.

    A growing patch takes the kind and colour of its unreported part. The image `before` is
    cropped like `after` only if they are aligned.
    """
    is_numbered = leaf_label not in (WHOLE_PLANT, SURROUNDING_FOLIAGE)
    if leaf_label == WHOLE_PLANT:
        leaf_mask = reference.leaf_labels != SURROUNDING_FOLIAGE
    else:
        leaf_mask = reference.leaf_labels == leaf_label
    change_mask = leaf_mask & (change_map == int(change.kind))
    unreported_mask = change_mask & ~reference.reported_mask
    new_mask = unreported_mask if unreported_mask.any() else change_mask
    colors = reference.rgb[new_mask]
    kind = ChangeKind(int(KIND_BY_TISSUE[np.bincount(reference.tissue[new_mask]).argmax()]))
    reference.age[change_mask] = DISCOLORATION_MARKS.get(change.kind, OTHER_CHANGE_MARK)
    context_mask = leaf_mask & reference.plant_mask if is_numbered else np.ones_like(leaf_mask)
    before_crop, after_crop = _crop_images(before, after, change_mask, context_mask)
    return Event(
        kind=kind.name.lower(),
        leaf=leaf_label if is_numbered else None,
        area_percent=change.area_percent,
        color="#" + colors.mean(axis=0).round().astype(np.uint8).tobytes().hex(),
        first_seen=change.first_seen,
        rate=change.rate,
        before=before_crop if is_aligned else before,
        after=after_crop,
    )


def _crop_images(
    before: RgbImage, after: RgbImage, change_mask: BoolArray, context_mask: BoolArray
) -> tuple[RgbImage, RgbImage]:
    """Crop both images to the masks, which may have another size, and outline the change."""
    context_mask = masks.resize_mask(context_mask | change_mask, after.shape)
    change_mask = masks.resize_mask(change_mask, after.shape)
    box = cv2.boundingRect(context_mask.view(np.uint8))
    window = masks.convert_box_to_slices(box, _CROP_MARGIN + max(box[2:]) // _CROP_MARGIN_DIVISOR)
    scale = max(1.0, _MIN_IMAGE_SIDE / max(after[window].shape))
    resized_before = cv2.resize(before, after.shape[1::-1])
    before_crop = np.asarray(cv2.resize(resized_before[window], None, fx=scale, fy=scale), np.uint8)
    after_crop = np.asarray(cv2.resize(after[window], None, fx=scale, fy=scale), np.uint8)
    inner_mask = masks.dilate_mask(
        masks.resize_mask(change_mask[window], after_crop.shape), _OUTLINE_GAP
    )
    after_crop[masks.dilate_mask(inner_mask, _OUTLINE_WIDTH) & ~inner_mask] = _OUTLINE_COLOR
    return before_crop, after_crop
