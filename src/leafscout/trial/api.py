"""The public function of the trial analysis, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING

import pandas as pd

from leafscout.execution.output_guard import guard_outputs
from leafscout.io.files import PathLike
from leafscout.io.tables.reading import normalize_heading
from leafscout.io.tables.writing import write_table
from leafscout.reporting.notebook import TabularResult
from leafscout.severity.ordinal_scale import Classes
from leafscout.trial.analysis import TrialTables, run_analysis
from leafscout.trial.design import read_design
from leafscout.trial.notes import list_analysis_notes
from leafscout.trial.options import DEFAULT_THRESHOLD_PERCENT, Transform, TrialOptions
from leafscout.trial.severity_input import SEVERITY_NAMES, SeveritySource, read_severities
from leafscout.trial.traits import DISEASE_INDEX, rename_trait_columns
from leafscout.trial.units import tabulate_units

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TABLE_NAMES = [field.name for field in fields(TrialTables)]
_SIGNIFICANT_DIGITS = 10


@dataclass(frozen=True, eq=False)
class TrialResult(TrialTables, TabularResult):
    """The result of `analyse_trial`.

    Each table equals the CSV file of its name, whose columns are listed in ``docs/trial.md``.
    Severity, incidence and control are in percent, and AUDPC and AUDPS in percent-days.

    Attributes
    ----------
    plot_dates : DataFrame
        Severity and incidence of each plot on each date.
    plots : DataFrame
        AUDPC, AUDPS and final disease of each plot.
    treatments : DataFrame
        Means, 95% intervals, Tukey groups and control of each treatment.
    progress : DataFrame
        Severity and incidence of each treatment on each date.
    anova : DataFrame
        The analysis of variance of each metric.
    comparisons : DataFrame
        The difference and Tukey p-value of each ordered pair of treatments.
    photos : DataFrame
        The plot, date and status of each photo.
    unmatched_rows : DataFrame
        The rows of the design that match no photo.
    factor_means : DataFrame
        Means, Tukey groups and ranks of each factor's levels. Empty with one factor.
    rank_tests : DataFrame
        The rank test of each metric and treatment term. Empty without ordinal classes.
    design_name : str
        The design that was analysed, such as "randomised block design".
    check : str or None
        The untreated check, against which control is computed.
    notes : list of str
        Omitted data and weaknesses of the analysis.

    Examples
    --------
    >>> import pandas as pd
    >>> import leafscout
    >>> files = ["a.jpg", "b.jpg"]
    >>> ratings = pd.DataFrame({"file": files, "severity_percent": [40, 10]})
    >>> design = pd.DataFrame({"file": files, "treatment": ["Untreated", "Copper"], "plot": [1, 2]})
    >>> result = leafscout.analyse_trial(ratings, design)
    >>> result.check
    'Untreated'
    >>> result.notes[-1]
    'Treatments cannot be tested, since there are no replicate plots.'
    """

    check: str | None
    notes: list[str]
    design_name: str

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of `treatments`, as in ``treatments.csv``."""
        return self.treatments.copy()

    def plot(self) -> Figure:
        """Plot the treatments in rank order, each with its mean, 95% interval and Tukey group.

        Returns
        -------
        matplotlib.figure.Figure
            It displays in a notebook, and ``savefig`` writes it to a file.
        """
        from leafscout.trial.report import plot_ranking  # imports Matplotlib

        return plot_ranking(self.treatments)


def analyse_trial(
    results: SeveritySource,
    design: PathLike | pd.DataFrame,
    out: PathLike | None = None,
    *,
    check: str | None = None,
    threshold: float = DEFAULT_THRESHOLD_PERCENT,
    transform: Transform = "none",
    factors: str | Sequence[str] = (),
    main_plot: str | None = None,
    trait: str = "severity_percent",
    classes: Classes | None = None,
) -> TrialResult:
    """Compare the treatments of a field trial, with the plot as the experimental unit.

    Parameters
    ----------
    results : path, DataFrame or SeverityResult
        The result or output directory of `measure_severity`, or any table with the columns `file`
        and `severity_percent` (0 to 100), or an export of Field Book.
    design : path or DataFrame
        A CSV file, workbook or data frame that assigns photos to plots. It has the columns
        `treatment`, at least one of `plot` and `block`, and optionally `date` or `day`. It finds
        photos by `file` (a photo, directory or pattern), by `qr_text`, or by the plot's identifier.
        `leaf`, or `row` and `column`, name one leaf or grid cell of a photo.
    out : path, optional
        Output directory for the tables and ``report.html``. By default nothing is written.
    check : str, optional
        The name of the untreated check. By default a name such as "Untreated" is recognised.
    threshold : float, default 1
        Severity in percent, from 0 to under 100, above which a leaf counts towards incidence.
    transform : {"none", "sqrt", "log", "arcsine"}, default "none"
        The scale of the ANOVA and Tukey's test. Means and intervals are never transformed.
    factors : str or sequence of str, optional
        The design's columns of crossed treatment factors, as a sequence or separated by commas.
        Without `main_plot`, every combination is taken to be randomised to its own plot.
    main_plot : str, optional
        The factor on the main plots of a split-plot design.
    trait : str, default "severity_percent"
        The column of `results` to analyse. Its name replaces severity's
        in the tables, which then have no incidence.
    classes : str or sequence of float, optional
        Analyse ordinal classes, by their disease index and a rank test. "horsfall-barratt" or upper
        limits in percent classify each leaf's severity. With `trait`, give its range: "1-9".

    Returns
    -------
    TrialResult
        The tables of the analysis, with notes on omitted data.

    Raises
    ------
    LeafscoutError
        If an option is out of range, or a table is unreadable, ambiguous or inconsistent.

    Examples
    --------
    >>> import pandas as pd
    >>> import leafscout
    >>> files = ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]
    >>> ratings = pd.DataFrame({"file": files, "severity_percent": [38, 42, 9, 11]})
    >>> design = pd.DataFrame({
    ...     "file": files,
    ...     "treatment": ["Untreated", "Untreated", "Copper", "Copper"],
    ...     "block": [1, 2, 1, 2],
    ... })
    >>> trial = leafscout.analyse_trial(ratings, design)
    >>> trial.treatments[["treatment", "severity_percent", "control_percent"]].round()
       treatment  severity_percent  control_percent
    0  Untreated              40.0              0.0
    1     Copper              10.0             75.0
    """
    factors = factors.split(",") if isinstance(factors, str) and factors else factors
    trait = normalize_heading(trait)
    options = TrialOptions(check, threshold, transform, None if trait in SEVERITY_NAMES else trait)
    severities = read_severities(results, options.trait, classes)
    if severities.class_range:
        options = replace(options, trait=DISEASE_INDEX, is_ordinal=True)
    trial_design = read_design(design, severities.catalog, factors, main_plot)
    units = tabulate_units(severities, trial_design.photos)
    options = replace(options, is_signed=bool(units.photos["severity_percent"].lt(0).any()))
    analysis = run_analysis(units.photos, units.leaves, trial_design, options)
    notes = [
        *trial_design.notes,
        *list_analysis_notes(analysis, options),
        *severities.notes,
        *units.notes,
    ]
    tables = {name: rename_trait_columns(getattr(analysis, name), options) for name in _TABLE_NAMES}
    if out is not None:
        from leafscout.trial.report import write_trial_report  # imports Matplotlib

        file_names = [*(f"{name}.csv" for name in _TABLE_NAMES), "report.html"]
        with guard_outputs(out, "trial", files=file_names, inputs=[results, design]) as outputs:
            for name, table in tables.items():
                path = outputs.path / f"{name}.csv"
                write_table(table, path, significant_digits=_SIGNIFICANT_DIGITS)
            write_trial_report(
                outputs.path / "report.html", analysis, notes, options, severities.class_range
            )
    return TrialResult(
        **tables, check=analysis.check, notes=notes, design_name=analysis.design_name
    )
