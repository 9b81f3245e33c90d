"""Comparison of the treatment, block and plot names in a design."""

import re

import pandas as pd

from leafscout.io.tables.cells import normalize_text
from leafscout.trial.columns import PLOT_KEY

_MIN_BLOCK_COUNT = 2  # assumed replication of a design without blocks
_MIN_REPLICATION_FRACTION = 0.5  # of the assessments of a typical treatment


def normalize_label(label: str) -> str:
    """Return `label` without letter case, extra whitespace or padding zeros.

    Three zeros after a separator are kept: ``1,000`` may be a thousand.
    """
    return re.sub(r"^0*(\d+)(?:[.,]00?)?$", r"\1", normalize_text(label).casefold())


def unify_spellings(labels: pd.Series, keys: pd.Series) -> pd.Series:
    """Replace each of `labels` by the first label that has the same value in `keys`."""
    return labels.groupby(keys).transform("first")


def resolve_treatments(entries: pd.DataFrame) -> tuple[pd.Series, list[str]]:
    """Return the treatment of each row, and a note on each set of names that normalise equally.

    Such names are separate treatments (RR, Rr, rr) if each is replicated like a treatment, and
    one treatment (Copper, copper) if no block has two of them in different plots. Otherwise
    `LeafscoutError` is raised.

    `entries` has the columns `row`, `treatment`, `block`, `plot` and `day`. `block` or `plot` may
    be empty throughout.
    """
    names = unify_spellings(entries["treatment"], entries["treatment"].map(normalize_text))
    keys = names.map(normalize_label)
    spellings = names.groupby(keys).unique()
    if entries["plot"].any():  # one plot has one treatment
        names = names.groupby([keys, entries["block"], entries["plot"]]).transform("first")
    assessments = entries.assign(treatment=names).drop_duplicates([*PLOT_KEY, "day"])
    assessment_counts = assessments["treatment"].value_counts()
    reference_names = [group[0] for group in spellings if len(group) == 1]
    block_count = max(entries["block"].nunique(), _MIN_BLOCK_COUNT)
    expected_count = (
        assessment_counts[reference_names].median()
        if reference_names
        else block_count * entries["day"].nunique()
    )
    notes = []
    for key, group in spellings[spellings.map(len) > 1].items():
        description = " and ".join(map(repr, group))
        min_count = assessment_counts.reindex(group, fill_value=0).min()
        if min_count > _MIN_REPLICATION_FRACTION * expected_count:
            notes.append(f"{description} are analysed as separate treatments.")
            continue
        group_assessments = assessments[keys[assessments.index] == key]
        distinct_assessments = group_assessments.drop_duplicates(["block", "day", "treatment"])
        conflicts = distinct_assessments[distinct_assessments.duplicated(["block", "day"])]
        if not conflicts.empty:
            row = conflicts["row"].iloc[0]
            raise row.build_error(
                f"{description} may be one treatment or several. "
                "Spell one treatment alike on every row, or give several clearly different names."
            )
        names = names.mask(keys == key, group[0])
        notes.append(f"{description} are analysed as one treatment.")
    return names, notes
