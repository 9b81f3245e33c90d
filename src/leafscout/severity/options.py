"""The options of a severity measurement. This module imports no numerical library."""

from dataclasses import asdict, dataclass, field
from typing import Literal

from leafscout.errors import LeafscoutError, validate_choice
from leafscout.segmentation.options import SegmentOptions
from leafscout.severity.counting_options import CountingOptions
from leafscout.severity.grid.shape import GridShape

Organ = Literal["leaf", "fruit", "plant"]
Classifier = Literal["network", "segments"]
Setting = Literal["auto", "plain", "field"]


@dataclass(frozen=True)
class SeverityOptions:
    """The organ to measure, and how to detect and segment it.

    `setting` "plain" runs the tissue network without pretrained features; "auto" and "field" both
    use them. `classifier` "segments" measures only leaves, and ignores `setting`; only it uses
    `segments`.
    """

    organ: Organ = "leaf"
    setting: Setting = "auto"
    segments: SegmentOptions = field(default_factory=SegmentOptions)
    classifier: Classifier = "network"
    counting: CountingOptions = field(default_factory=CountingOptions)
    grid: GridShape | None = None

    def __post_init__(self) -> None:
        """Raise `LeafscoutError` for an unknown value or an unsupported combination."""
        validate_choice("organ", self.organ, Organ)
        validate_choice("setting", self.setting, Setting)
        validate_choice("classifier", self.classifier, Classifier)
        if self.organ != "leaf" and self.classifier == "segments":
            raise LeafscoutError(
                f"classifier must be 'network' for organ {self.organ!r}, got 'segments', "
                "which measures only leaves."
            )
        if self.classifier == "segments" and {*self.counting.symptoms} <= {"mildew", "eaten"}:
            raise LeafscoutError(
                "symptoms must include 'necrotic' or 'chlorotic' for classifier 'segments', which "
                f"detects no others, got {self.counting.symptoms!r}."
            )
        if self.organ == "fruit" and self.setting == "plain":
            raise LeafscoutError(
                "setting must be 'auto' or 'field' for organ 'fruit', got 'plain': "
                "fruit cannot be detected without pretrained features."
            )

    def to_dict(self) -> dict[str, object]:
        """Return the options that affect results, keyed by their user-facing names."""
        values = {"organ": self.organ, "setting": self.setting, **asdict(self.segments)}
        values |= self.counting.to_dict()
        values["grid"] = str(self.grid) if self.grid else None
        if self.segments.method != "reference":
            del values["device"]
        return {name: value for name, value in values.items() if value is not None}
