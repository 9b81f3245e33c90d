"""The HTML report of `evaluate labels`."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from leafscout.reporting.pages import write_page


class _TableSpec(NamedTuple):
    title: str
    count_source: str  # value of the `number` column
    column: str
    decimals: int


_TABLE_SPECS = (
    _TableSpec("NMI, with the number of groups given", "given", "nmi", 3),
    _TableSpec("Silhouette, with the number of groups given", "given", "silhouette", 3),
    _TableSpec("NMI, with the number of groups found", "found", "nmi", 3),
    _TableSpec("Groups found", "found", "groups", 0),
)


def write_label_report(
    path: Path,
    clustering: pd.DataFrame,
    classification: pd.DataFrame,
    photos: pd.DataFrame,
    seed: int,
) -> None:
    """Write tables of backbones against clustering methods, then each classifier's scores."""
    tables = []
    for spec in _TABLE_SPECS:
        rows = clustering[clustering["number"] == spec.count_source].astype({spec.column: float})
        scores_by_backbone = {
            backbone: list(backbone_rows[spec.column])
            for backbone, backbone_rows in rows.groupby("backbone", sort=False)
        }
        tables.append((spec, rows["method"].unique(), scores_by_backbone))
    classifier_groups = classification.groupby(["backbone", "classifier"], sort=False)
    unscored_rows = clustering[clustering["reason"] != ""].drop_duplicates(["backbone", "reason"])
    write_page(
        path,
        "tagging/templates/label_scores.html",
        clustering_tables=tables,
        classification_tables=[rows.to_dict("records") for _, rows in classifier_groups],
        unscored_rows=unscored_rows.to_dict("records"),
        unread=photos[photos["status"] != "ok"].to_dict("records"),
        options={"photos": len(photos), "seed": seed},
    )
