"""The HTML report of `tag`: each photo's prediction, beside the most similar training photos."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

from leafscout.errors import FAILURE_STATUSES
from leafscout.reporting.pages import write_page


class TagRow(TypedDict):
    """A row of ``tags.csv``, with the photo's `digest` and the indices of `similar` examples.

    The optional keys are absent for a photo that could not be read.
    """

    file: str
    digest: str
    status: str
    flags: str
    reason: str
    category: NotRequired[str]
    label: NotRequired[str]
    confidence: NotRequired[float | None]
    second_choice: NotRequired[str]
    strangeness: NotRequired[float]
    similar: NotRequired[list[int]]


def write_tags_report(
    output_directory: Path,
    rows: Sequence[TagRow],
    examples: Mapping[Hashable, object],
    options: Mapping[str, object],
) -> None:
    """Write ``report.html``. A row's `similar` holds keys of `examples`."""
    write_page(
        output_directory / "report.html",
        "tagging/templates/tags.html",
        photos=[row for row in rows if row["status"] not in FAILURE_STATUSES],
        unread=[row for row in rows if row["status"] in FAILURE_STATUSES],
        examples=examples,
        options=options,
    )
