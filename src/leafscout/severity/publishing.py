"""Writing the tables and the report of the severity job, with the user's work applied."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from leafscout.execution.output_directory import OutputDirectory
from leafscout.execution.output_guard import OutputGuard, guard_outputs
from leafscout.execution.photo_locations import load_photo_locations
from leafscout.io.corrections import lock_corrections
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.tables.writing import write_table
from leafscout.severity.corrections.photos import apply_corrections
from leafscout.severity.records import SeverityRecord
from leafscout.severity.report import write_severity_report
from leafscout.severity.result import SeverityResult
from leafscout.severity.review import match_review, save_photo_digests
from leafscout.severity.run_settings import RunSettings, load_run
from leafscout.severity.tables import TABLE_FILES, SeverityTables, build_severity_tables

OUTPUT_FILES = (*TABLE_FILES, "report.html")
COCO_FILE = "masks.json"


def publish_records(
    outputs: OutputGuard,
    records: Sequence[SeverityRecord],
    settings: RunSettings,
    originals: Mapping[str, PhotoFile],
    *,
    writes_files: bool = True,
) -> tuple[SeverityTables, list[str]]:
    """Apply the stored corrections and review to the uncorrected `records`.

    Return the tables, and the file names in the review that match no photo. With `writes_files`,
    also write `OUTPUT_FILES`.
    """
    directory = outputs.path
    records = apply_corrections(outputs, records, settings, originals)
    digests = {record["file"]: record["digest"] for record in records}
    with lock_corrections(directory):
        review_entries, unmatched_reviews = match_review(directory, digests)
    verdicts = {name: entry.verdict for name, entry in review_entries.items()}
    tables = build_severity_tables(
        records, verdicts, settings.scale, settings.classes, settings.options.grid
    )
    if writes_files:
        for table, file_name in zip(tables, TABLE_FILES, strict=True):
            write_table(table, directory / file_name)
        report_path = directory / "report.html"
        write_severity_report(report_path, records, review_entries, settings.description)
    save_photo_digests(directory, digests)
    return tables, unmatched_reviews


def republish_run(directory: Path) -> None:
    """Write the outputs of the last run in `directory` again, without measuring anything."""
    with guard_outputs(directory, "severity", files=OUTPUT_FILES, directories=["masks"]) as outputs:
        if (run := load_run(directory)) is None:
            return
        settings, records = run
        tables, _ = publish_records(outputs, records, settings, load_photo_locations(directory))
    if COCO_FILE in settings.extra_files:
        files_with_masks = [record["file"] for record in records if "pictures" in record]
        result = SeverityResult(*tables, [], [], OutputDirectory(directory), files_with_masks)
        result.write_coco(directory / COCO_FILE)
