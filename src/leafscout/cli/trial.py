"""The commands `trial` and `sheet`."""

from pathlib import Path
from typing import Annotated

import typer

import leafscout
from leafscout.cli.app import OutOption, app
from leafscout.cli.console import print_message, show_progress
from leafscout.trial.options import DEFAULT_THRESHOLD_PERCENT, Paper, Transform


@app.command("trial")
def run_trial(
    results: Annotated[
        Path, typer.Argument(help="The directory that `leafscout severity` wrote, or its table.")
    ],
    design: Annotated[
        Path,
        typer.Option(help="CSV or .xlsx with file or qr_text, plot, treatment, block, date."),
    ],
    out: OutOption,
    check: Annotated[
        str | None,
        typer.Option(show_default="recognised by its name", help="The untreated treatment."),
    ] = None,
    threshold: Annotated[
        float, typer.Option(help="For incidence, a leaf is diseased above this severity (%).")
    ] = DEFAULT_THRESHOLD_PERCENT,
    transform: Annotated[
        Transform, typer.Option(help="The scale of the ANOVA and Tukey's test.")
    ] = "none",
    factors: Annotated[
        str, typer.Option(metavar="A,B", help="The design's columns of crossed treatment factors.")
    ] = "",
    main_plot: Annotated[
        str | None, typer.Option(metavar="A", help="The main-plot factor of a split-plot design.")
    ] = None,
    trait: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column of the results to analyse.")
    ] = "severity_percent",
    classes: Annotated[
        str | None,
        typer.Option(
            metavar="horsfall-barratt|LIMITS|RANGE",
            help="Analyse ordinal classes: of severity, or of --trait with a range such as 1-9.",
        ),
    ] = None,
) -> None:
    """Compare the treatments of a trial: AUDPC, control, ANOVA and Tukey groups."""
    with show_progress("Analysing"):
        result = leafscout.analyse_trial(
            results,
            design,
            out,
            check=check,
            threshold=threshold,
            transform=transform,
            factors=factors,
            main_plot=main_plot,
            trait=trait,
            classes=classes,
        )
    for note in result.notes:
        print_message(note)
    check_clause = f"; the check is {result.check}" if result.check else ""
    print_message(
        f"{len(result.treatments)} treatments in {len(result.plots)} plots{check_clause}. "
        f"Open {out / 'report.html'}"
    )


@app.command("sheet")
def write_sheets(
    out: OutOption,
    design: Annotated[
        Path | None,
        typer.Option(help="The trial's design. Without it, there is one page with no label."),
    ] = None,
    grid: Annotated[
        str | None, typer.Option(metavar="ROWSxCOLUMNS", help="Print the cells of a grid.")
    ] = None,
    labels: Annotated[
        bool, typer.Option("--labels", help="Write labels to cut out, instead of whole pages.")
    ] = False,
    paper: Annotated[Paper, typer.Option(help="The page size.")] = "a4",
) -> None:
    """Write printable pages with scale markers and a QR label for each plot."""
    with show_progress("Drawing"):
        result = leafscout.write_sheets(design, out, grid=grid, labels=labels, paper=paper)
    print_message(f"Print {result.path} at actual size. Pages: {result.labels['page'].max()}.")
