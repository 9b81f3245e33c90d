"""The commands that segment photos and measure severity."""

from pathlib import Path
from typing import Annotated

import typer

import leafscout
from leafscout.cli.app import (
    DeviceOption,
    OutOption,
    PhotosArgument,
    ProfileOption,
    SchedulerOption,
    SeedOption,
    SourcesArgument,
    WorkersOption,
    app,
    evaluate_app,
)
from leafscout.cli.console import (
    exit_by_status,
    open_page,
    print_message,
    print_status_counts,
    print_unmatched_names,
    show_progress,
)
from leafscout.errors import FAILURE_STATUSES, LeafscoutError
from leafscout.segmentation.options import Method, Superpixels
from leafscout.severity.counting_options import DEFAULT_MIN_LESION
from leafscout.severity.options import Classifier, Organ, Setting

MethodOption = Annotated[Method, typer.Option(help="The segmentation method.")]
SuperpixelsOption = Annotated[
    Superpixels | None,
    typer.Option(
        show_default="set by the method", help="The superpixel algorithm used in self-training."
    ),
]
OrganOption = Annotated[Organ, typer.Option(help="The organ on which to measure disease.")]
ClassifierOption = Annotated[
    Classifier,
    typer.Option(help="Measure with the tissue network, or with segments named by colour."),
]
SettingOption = Annotated[
    Setting,
    typer.Option(help="plain needs no download, but is less accurate. field is the same as auto."),
]
MasksOption = Annotated[
    Path | None,
    typer.Option(
        help="Directory of masks named as the photos, or a COCO, CVAT or Label Studio export."
    ),
]
RatingsOption = Annotated[Path | None, typer.Option(help="CSV with file and severity_percent.")]
SymptomsOption = Annotated[
    str | None,
    typer.Option(
        metavar="LIST",
        show_default="all",
        help="Which of necrotic,chlorotic,mildew,eaten count as affected.",
    ),
]
ClassesOption = Annotated[
    str | None,
    typer.Option(
        metavar="SCALE",
        help="Ordinal classes: horsfall-barratt, or upper limits in percent: 0,5,25,50,100.",
    ),
]
MinLesionOption = Annotated[
    str | None,
    typer.Option(
        metavar="AREA",
        show_default=f"{DEFAULT_MIN_LESION} of the organ",
        help="The smallest lesion that is counted, such as 0.1%, 0.5mm2 or 20px.",
    ),
]
RoiOption = Annotated[
    str | None,
    typer.Option(
        metavar="X,Y,W,H", help="Measure only this rectangle, in pixels or as 10%,10%,80%,80%."
    ),
]
TrimRimOption = Annotated[
    str | None,
    typer.Option(
        metavar="WIDTH", help="Exclude each organ's rim, such as 10% of its radius, 1mm or 8px."
    ),
]
MaskClassOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="LABEL=CLASS",
        help="The class of a category or mask value: bean=healthy, 3=lesion. Repeatable.",
    ),
]


@app.command("severity")
def measure_severity(
    photos: SourcesArgument,
    out: OutOption,
    organ: OrganOption = "leaf",
    profile: ProfileOption = None,
    scale: Annotated[
        str | None,
        typer.Option(
            help="Adds mm²: pixels per millimetre, 300dpi, scanner, marker:MM, square:MM, card, "
            "or a table."
        ),
    ] = None,
    grid: Annotated[
        str | None,
        typer.Option(metavar="ROWSxCOLUMNS", help="Give leaves.csv a row for each cell of a grid."),
    ] = None,
    symptoms: SymptomsOption = None,
    classes: ClassesOption = None,
    min_lesion: MinLesionOption = None,
    roi: RoiOption = None,
    trim_rim: TrimRimOption = None,
    masks: MasksOption = None,
    mask_class: MaskClassOption = None,
    coco: Annotated[bool, typer.Option("--coco", help="Also write masks.json.")] = False,
    review: Annotated[
        Path | None, typer.Option(help="A table of verdicts, to add to the results.")
    ] = None,
    classifier: ClassifierOption = "network",
    setting: SettingOption = "auto",
    method: MethodOption = "fast",
    superpixels: SuperpixelsOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Measure the diseased percentage of each leaf."""
    with show_progress("Measuring") as progress:
        result = leafscout.measure_severity(
            photos,
            out,
            classifier=classifier,
            setting=setting,
            method=method,
            superpixels=superpixels,
            seed=seed,
            organ=organ,
            profile=profile,
            scale=scale,
            grid=grid,
            symptoms=symptoms,
            classes=classes,
            min_lesion=min_lesion,
            roi=roi,
            trim_rim=trim_rim,
            masks=masks,
            mask_classes=_parse_mask_classes(mask_class),
            review=review,
            coco=coco,
            workers=workers,
            scheduler=scheduler,
            device=device,
            progress=progress,
        )
    print_status_counts(result.photos, out)
    print_message(f"To check and correct them, run: leafscout view {out}")
    print_unmatched_names(result.unmatched_reviews, "reviewed files")
    print_unmatched_names(result.unmatched_masks, "masks")
    exit_by_status(result.photos)


@app.command("segment")
def segment_photos(
    photos: SourcesArgument,
    out: OutOption,
    setting: SettingOption = "auto",
    method: MethodOption = "fast",
    superpixels: SuperpixelsOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Split each photo into segments, and describe them."""
    with show_progress("Segmenting") as progress:
        table = leafscout.segment_photos(
            photos,
            out,
            setting=setting,
            method=method,
            superpixels=superpixels,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            device=device,
            progress=progress,
        ).segments
    print_message(f"{table['segment'].count()} segments are in {out / 'segments.csv'}")
    exit_by_status(table.drop_duplicates("file"))


@app.command("teach")
def teach_profile(
    photos: PhotosArgument,
    out: Annotated[Path, typer.Option(help="File for the profile.")],
    masks: MasksOption = None,
    mask_class: MaskClassOption = None,
    palettes: Annotated[
        Path | None, typer.Option(help="Directory of samples named background, healthy and lesion.")
    ] = None,
    ratings: RatingsOption = None,
    organ: OrganOption = "leaf",
    setting: SettingOption = "auto",
    workers: WorkersOption = None,
) -> None:
    """Fit a profile to your definition of disease, from marks, masks, palettes or ratings."""
    with show_progress("Fitting") as progress:
        result = leafscout.teach_profile(
            photos,
            out,
            masks=masks,
            mask_classes=_parse_mask_classes(mask_class),
            palettes=palettes,
            ratings=ratings,
            organ=organ,
            setting=setting,
            workers=workers,
            on_page=open_page,
            progress=progress,
        )
    unused = result.photos[~result.photos["status"].isin({"ok", *FAILURE_STATUSES})]
    for file, reason in unused[["file", "reason"]].to_numpy():
        print_message(f"{file}: {reason}")
    used_count = (result.photos["status"] == "ok").sum()
    print_message(f"{used_count} photos taught {out}. Use it with --profile.")
    print_unmatched_names(result.unmatched, "masks" if ratings is None else "ratings")
    exit_by_status(result.photos)


@app.command("demo")
def run_demo(out: OutOption = Path("demo")) -> None:
    """Draw leaves of known severity, and measure them."""
    with show_progress("Measuring") as progress:
        table = leafscout.run_demo(out, progress=progress).to_frame()
    typer.echo(table.to_string(index=False))
    print_message(f"Open {out / 'report.html'}")


@evaluate_app.command("severity")
def evaluate_severity(
    photos: PhotosArgument,
    out: OutOption,
    masks: MasksOption = None,
    mask_class: MaskClassOption = None,
    ratings: Annotated[
        Path | None,
        typer.Option(help="CSV with file and severity_percent, or with --classes severity_class."),
    ] = None,
    classes: ClassesOption = None,
    symptoms: SymptomsOption = None,
    roi: RoiOption = None,
    trim_rim: TrimRimOption = None,
    organ: OrganOption = "leaf",
    profile: ProfileOption = None,
    classifier: ClassifierOption = "network",
    setting: SettingOption = "auto",
    method: MethodOption = "fast",
    superpixels: SuperpixelsOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
) -> None:
    """Score severity against your masks or ratings, beside a simple hue rule."""
    with show_progress("Measuring") as progress:
        result = leafscout.evaluate_severity(
            photos,
            out,
            masks=masks,
            mask_classes=_parse_mask_classes(mask_class),
            ratings=ratings,
            classes=classes,
            symptoms=symptoms,
            roi=roi,
            trim_rim=trim_rim,
            organ=organ,
            profile=profile,
            classifier=classifier,
            setting=setting,
            method=method,
            superpixels=superpixels,
            seed=seed,
            workers=workers,
            progress=progress,
        )
    scores = result.scores.set_index("method").dropna(axis="columns", how="all")
    typer.echo(scores.round(3).astype(object).T.to_string(na_rep=""))
    print_message(f"Open {out / 'evaluation.html'}")
    print_unmatched_names(result.unmatched, "masks or ratings")
    exit_by_status(result.photos.drop_duplicates("file"))


def _parse_mask_classes(assignments: list[str] | None) -> dict[str, str]:
    mask_classes = {}
    for assignment in assignments or ():
        label, _, class_name = assignment.rpartition("=")
        if not label:
            raise LeafscoutError(f"--mask-class must be LABEL=CLASS, got {assignment!r}.")
        mask_classes[label] = class_name
    return mask_classes
