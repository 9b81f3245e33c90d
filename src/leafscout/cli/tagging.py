"""The commands that cluster photos, and that train, apply, export and evaluate taggers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import leafscout
from leafscout.backbones.catalog import CATALOG, DEFAULT_BACKBONE
from leafscout.cli.app import (
    DeviceOption,
    OutOption,
    PhotosArgument,
    SchedulerOption,
    SeedOption,
    SourcesArgument,
    WorkersOption,
    app,
    evaluate_app,
)
from leafscout.cli.console import (
    exit_by_status,
    print_message,
    print_status_counts,
    print_unmatched_names,
    show_progress,
)
from leafscout.clustering.options import Method
from leafscout.tagging.options import Classifier

if TYPE_CHECKING:
    import pandas as pd

_BACKBONE_HELP = f"{', '.join(CATALOG)}, a timm name, or a weights directory."
_MAX_PRINTED_SUSPECTS = 10
_UNMATCHED_DESCRIPTION = "no photo, or one that has changed,"

MovedBackboneOption = Annotated[
    str | None, typer.Option(help="The tagger's weights directory, if it has moved.")
]
LabeledDirectoryArgument = Annotated[
    str, typer.Argument(help="Directory of <label>/photo or of <category>/<label>/photo.")
]


@app.command("cluster")
def run_cluster(
    photos: SourcesArgument,
    out: OutOption,
    groups: Annotated[
        int | None, typer.Option(min=1, show_default="found", help="Number of groups.")
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(show_default=DEFAULT_BACKBONE, help=_BACKBONE_HELP)
    ] = None,
    method: Annotated[Method, typer.Option(help="Clustering method.")] = "birch",
    join: Annotated[
        Path | None, typer.Option(help="Earlier output directory, whose groups keep their numbers.")
    ] = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Sort unlabelled photos into groups, which `view` lets you name and label."""
    with show_progress("Reading") as progress:
        table = leafscout.cluster_photos(
            photos,
            out,
            groups=groups,
            backbone=backbone,
            method=method,
            join=join,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            device=device,
            progress=progress,
        ).photos
    group_count = table["group"].nunique()
    if group_count < (groups or 0):
        print_message(f"--method {method} found fewer than --groups {groups}. Try kmeans.")
    print_message(
        f"{table['group'].count()} photos in {group_count} groups. "
        f"Open {out / 'report.html'}, or label them with: leafscout view {out}"
    )
    exit_by_status(table)


@app.command("collect")
def run_collect(
    photos: PhotosArgument,
    labels: Annotated[Path, typer.Option(help="CSV with file, and category or label or both.")],
    out: Annotated[Path, typer.Option(help="Directory for the copies, which train reads.")],
) -> None:
    """Copy labelled photos into the directory that train reads. The originals are unchanged."""
    with show_progress("Copying"):
        result = leafscout.collect_photos(photos, labels, out)
    copy_count = (result.photos["status"] == "ok").sum()
    print_message(f"{copy_count} photos are in {out}. Give that directory to train.")
    print_unmatched_names(result.unmatched, "labels", _UNMATCHED_DESCRIPTION)
    exit_by_status(result.photos)


@app.command("train")
def run_train(
    folder: LabeledDirectoryArgument,
    out: Annotated[Path, typer.Option(help="File for the tagger; its report goes beside it.")],
    backbone: Annotated[str, typer.Option(help=_BACKBONE_HELP)] = DEFAULT_BACKBONE,
    classifier: Annotated[Classifier, typer.Option(help="svm is the 2018 paper's.")] = "ridge",
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Train a tagger on labelled photos, and test it by 10-fold cross-validation."""
    with show_progress("Reading") as progress:
        result = leafscout.train_tagger(
            folder,
            out,
            backbone=backbone,
            classifier=classifier,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            device=device,
            progress=progress,
        )
    _print_table(result.scores)
    suspects = result.suspects
    if len(suspects):
        print_message(f"{len(suspects)} labels look wrong, such as:")
    for file, prediction in suspects[["file", "answer"]].head(_MAX_PRINTED_SUSPECTS).to_numpy():
        print_message(f"  {file} looks like {prediction or 'a file with another label'}")
    unlabeled_count = (result.photos["status"] == "unlabelled").sum()
    if unlabeled_count:
        print_message(f"{unlabeled_count} photos are in no label directory and were not used.")
    print_message(f"The tagger is {out}. Open {Path(f'{out}.report') / 'report.html'}")
    exit_by_status(result.photos)


@app.command("tag")
def run_tag(
    photos: SourcesArgument,
    model: Annotated[Path, typer.Option(help="A tagger that train wrote.")],
    out: OutOption,
    backbone: MovedBackboneOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Give each photo its category, label and confidence, or call it unfamiliar."""
    with show_progress("Tagging") as progress:
        table = leafscout.tag_photos(
            photos,
            model,
            out,
            backbone=backbone,
            workers=workers,
            scheduler=scheduler,
            device=device,
            progress=progress,
        ).photos
    print_status_counts(table, out)
    exit_by_status(table)


@app.command("export")
def run_export(
    model: Annotated[Path, typer.Argument(help="A tagger that train wrote.")],
    out: Annotated[Path, typer.Option(help="Directory for the files.")],
    backbone: MovedBackboneOption = None,
) -> None:
    """Write a tagger, its network, the photo checks and severity as ONNX files for a phone."""
    with show_progress("Exporting"):
        result = leafscout.export_tagger(model, out, backbone=backbone)
    _print_table(result.to_frame())
    print_message(f"{out / 'manifest.json'} names the classes.")


@evaluate_app.command("labels")
def run_evaluate_labels(
    folder: LabeledDirectoryArgument,
    out: OutOption,
    labels: Annotated[
        Path | None,
        typer.Option(help="CSV with file, and category or label, instead of directories."),
    ] = None,
    backbone: Annotated[
        list[str] | None, typer.Option(show_default="all six", help=f"Repeatable: {_BACKBONE_HELP}")
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(show_default="all seven", help="Repeatable: as for cluster.")
    ] = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Compare networks, clustering methods and classifiers on your labelled photos."""
    with show_progress("Reading") as progress:
        result = leafscout.evaluate_labels(
            folder,
            out,
            labels=labels,
            backbones=backbone,
            methods=method,
            seed=seed,
            workers=workers,
            device=device,
            progress=progress,
        )
    _print_table(result.clustering[result.clustering["method"] != ""].drop(columns="reason"))
    _print_table(result.classification.drop_duplicates(["backbone", "classifier"], keep="last"))
    for name, reason in result.skipped.items():
        print_message(f"{name} was skipped. {reason}")
    print_unmatched_names(result.unmatched, "labels", _UNMATCHED_DESCRIPTION)
    print_message(f"Open {out / 'evaluation.html'}")
    exit_by_status(result.photos)


def _print_table(table: pd.DataFrame) -> None:
    """Print `table` without its empty columns, replacing control characters with ``?``."""
    filled_columns = table.loc[:, table.astype(object).ne("").any()]
    text = filled_columns.to_string(index=False, na_rep="", float_format="{:.3f}".format)
    typer.echo("".join(char if char.isprintable() or char == "\n" else "?" for char in text))
