"""The settings and uncorrected records of the last run, from which the viewer continues."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from leafscout.io.corrections import parse_json_value
from leafscout.io.files import read_state, write_state
from leafscout.severity.calibration.scale import ScaleSource
from leafscout.severity.options import SeverityOptions
from leafscout.severity.ordinal_scale import OrdinalScale
from leafscout.severity.records import SeverityRecord
from leafscout.severity.reruns import SeverityCommand

RESULTS_STATE = "severity-results"


@dataclass(frozen=True)
class RunSettings:
    """The arguments of `measure_batch` that shape its outputs. All must survive JSON."""

    command: SeverityCommand
    options: SeverityOptions
    scale: ScaleSource | None
    classes: OrdinalScale | None
    masks: str | None  # an absolute path; empty for masks that were given as arrays
    mask_classes: dict[str, str]
    extra_files: list[str]
    description: dict[str, object]  # for the report


def save_run(directory: Path, settings: RunSettings, records: Sequence[SeverityRecord]) -> None:
    """Store the `settings` and the uncorrected `records` of the run that writes to `directory`."""
    write_state(directory, RESULTS_STATE, {"settings": asdict(settings), "records": records})


def load_run(directory: Path) -> tuple[RunSettings, list[SeverityRecord]] | None:
    """Return what `save_run` stored, or None if another release wrote `directory`."""
    if state := read_state(directory, RESULTS_STATE):
        with suppress(ValueError):
            return parse_json_value(state["settings"], RunSettings), state["records"]
    return None
