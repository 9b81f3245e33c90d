"""Designs and severities for the trial tests."""

from itertools import product

import numpy as np
import pandas as pd

from leafscout import analyse_trial
from leafscout.trial.catalog import PhotoCatalog
from leafscout.trial.design import read_design

# Two treatments in two blocks: (treatment, block), and the severity on each of `DATES`.
PLOTS = {"p1": ("Untreated", 1), "p2": ("Copper", 1), "p10": ("Untreated", 2), "p20": ("Copper", 2)}
SEVERITIES = {"p1": (10, 30), "p2": (0, 10), "p10": (20, 40), "p20": (4, 12)}
DATES = ("2024-06-03", "2024-06-13")
EXPECTED_AUDPC = [250, 65]

# Example 10.1 of Clewer and Scarisbrick (2001): four varieties in three blocks.
WHEAT = {"V1": [7.4, 6.5, 5.6], "V2": [9.8, 6.8, 6.2], "V3": [7.3, 6.1, 6.4], "V4": [9.5, 8, 7.4]}


def write_design(
    directory,
    row_template="{date}/{plot}/*,{plot},{treatment},{block},{date}",
    header="file,plot,treatment,block,date",
    extra_rows="",
    date_cells=DATES,
):
    """Write a design with a row for each of `PLOTS` on each of `DATES`, and return its path."""
    rows = [
        row_template.format(
            date=date,
            date_cell=date_cell,
            plot=plot,
            number=plot[1],
            treatment=treatment,
            block=block,
        )
        for date, date_cell in zip(DATES, date_cells, strict=True)
        for plot, (treatment, block) in PLOTS.items()
    ]
    path = directory / "design.csv"
    path.write_text("\n".join([header, *rows, extra_rows]), encoding="utf-8")
    return path


def replace_in_file(path, old, new, count=1):
    """Replace the first `count` occurrences of `old`, and return `path`."""
    path.write_text(path.read_text(encoding="utf-8").replace(old, new, count), encoding="utf-8")
    return path


def build_factorial_design(**factors):
    """Return a design with one photo and one plot for each combination of `factors`."""
    table = pd.DataFrame(product(*factors.values()), columns=list(factors))
    return table.assign(file=[f"p{index}.jpg" for index in table.index], plot=table.index)


def read_design_with_files(table):
    """Read the design `table`, with exactly the photos that it names."""
    return read_design(table, PhotoCatalog(table["file"].tolist()))


def analyse_severities(
    severities, *, days=(0,), margin=0, photo_count=1, has_blocks=True, **options
):
    """Analyse `severities`: for each treatment and block, a value or one for each of `days`.

    Each plot has `photo_count` identical photos, whose intervals extend by `margin` on both sides.
    """
    rows = [
        (f"{name}/{block}/{day}/{index}.jpg", f"{name}{block}", name, block, day, percent)
        for name, curves in severities.items()
        for block, curve in enumerate(curves)
        for day, percent in zip(days, np.atleast_1d(curve), strict=True)
        for index in range(photo_count)
    ]
    table = pd.DataFrame(rows, columns=["file", "plot", "treatment", "block", "day", "severity"])
    table["severity_low"] = (table["severity"] - margin).clip(0)
    table["severity_high"] = table["severity"] + margin
    return analyse_trial(table, table if has_blocks else table.drop(columns="block"), **options)
