"""The ANOVA of factorial, split-plot, incomplete-block and multi-site layouts.

Each extends the block + treatment model of `anova`. Sums of squares of treatment terms are of
type III: they test contrasts of the adjusted means.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, stats

from leafscout.arrays import FloatArray
from leafscout.trial.anova import ZERO_TOLERANCE, BlockModel, fit_block_model
from leafscout.trial.layout import Layout

MAIN_PLOT_ERROR = "main_plot_error"
SITE_INTERACTION = "treatment:site"
_MAX_MISSING_SUBPLOT_FRACTION = 0.1  # with more, the main-plot test is too approximate


class _Term(NamedTuple):
    """One source of variation."""

    df: int
    sum_of_squares: float
    error_term: str = "error"  # the source in the denominator of F, or empty if it is not tested

    @property
    def mean_square(self) -> float:
        """The sum of squares for each degree of freedom."""
        return self.sum_of_squares / self.df if self.df else np.nan


def fit_model(
    values: pd.Series, treatments: pd.Series, blocks: pd.Series, layout: Layout
) -> BlockModel:
    """Fit the model of `layout` to three series that have one element for each measured plot."""
    model = fit_block_model(values, treatments, blocks)
    if model.untestable_reason:
        return model
    plots = pd.DataFrame({"value": values, "treatment": treatments, "block": blocks})
    if layout.sites is not None:
        return _fit_sites(model, plots, blocks.map(layout.sites))
    if layout.is_factorial and len(model.means) < len(layout.levels):
        return _mark_untestable(model, "a combination of the factors has no measured plot")
    if layout.main_plot:
        return _fit_split_plot(model, plots, layout, layout.main_plot)
    if not layout.is_factorial and layout.replicates is None:
        return model
    terms = {"block": _get_term(model, "block")}
    if layout.replicates is not None:
        replicate_model = fit_block_model(values, treatments, blocks.map(layout.replicates))
        replicate = _get_term(replicate_model, "block")
        terms = {"replicate": replicate, "block": _subtract_terms(terms["block"], replicate)}
    if layout.is_factorial:
        terms |= _compute_factor_terms(model.means, model.unscaled_covariance, layout)
    else:
        terms["treatment"] = _get_term(model, "treatment")
    terms["error"] = _get_term(model, "error", error_term="")
    return replace(model, anova_table=_tabulate_terms(terms))


def compute_marginal_model(model: BlockModel, layout: Layout, factor: str) -> BlockModel:
    """Return the testable `model` with the levels of `factor` as its treatments.

    The mean of a level gives equal weight to each combination of the other factors.
    """
    indicators = pd.get_dummies(layout.levels[factor].reindex(model.means.index), dtype=float)
    weights = (indicators / indicators.sum()).to_numpy().T
    error_df = model.anova_table["df"][model.anova_table["error_term"][factor]]
    return replace(
        model,
        means=pd.Series(weights @ model.means.to_numpy(), indicators.columns),
        covariance=weights @ model.covariance @ weights.T,
        pair_df=np.full((len(weights), len(weights)), float(error_df)),
    )


def _fit_split_plot(
    additive_model: BlockModel, plots: pd.DataFrame, layout: Layout, main_plot: str
) -> BlockModel:
    main_levels = plots["treatment"].map(layout.levels[main_plot])
    block_count = plots["block"].nunique()
    if plots.groupby(main_levels)["block"].nunique().min() < block_count:
        return _mark_untestable(additive_model, "a main plot has no measured subplot")
    missing_count = block_count * len(layout.levels) - len(plots)
    if missing_count > _MAX_MISSING_SUBPLOT_FRACTION * (len(plots) + missing_count):
        reason = f"over {_MAX_MISSING_SUBPLOT_FRACTION:.0%} of the subplots are missing"
        return _mark_untestable(additive_model, reason)
    fits = _fit_groups(plots, main_levels)
    error = _pool_terms(fits, "error", error_term="")
    main_error = _subtract_terms(_get_term(additive_model, "error"), error, error_term="")
    if reason := _find_untestable_reason(fits, [error, main_error]):
        return _mark_untestable(additive_model, reason)

    means = pd.concat([fit.means for fit in fits])
    unscaled_covariance = linalg.block_diag(*(fit.unscaled_covariance for fit in fits))
    factor_terms = _compute_factor_terms(means, unscaled_covariance, layout)
    terms = {
        "block": _get_term(additive_model, "block", MAIN_PLOT_ERROR),
        main_plot: factor_terms.pop(main_plot)._replace(error_term=MAIN_PLOT_ERROR),
        MAIN_PLOT_ERROR: main_error,
        **factor_terms,
        "error": error,
    }
    # The mean of a main-plot level has the main-plot error; contrasts within it have the other.
    subplot_count = len(fits[0].means)
    ones = np.ones((subplot_count, subplot_count))
    main_covariance = linalg.block_diag(*(ones * fit.unscaled_covariance.mean() for fit in fits))
    covariance = error.mean_square * (unscaled_covariance - main_covariance)
    covariance += main_error.mean_square * main_covariance
    subplot_variance = (subplot_count - 1) * error.mean_square
    satterthwaite_df = (subplot_variance + main_error.mean_square) ** 2 / (
        subplot_variance**2 / error.df + main_error.mean_square**2 / main_error.df
    )
    return BlockModel(
        means=means,
        covariance=covariance,
        unscaled_covariance=unscaled_covariance,
        pair_df=np.where(main_covariance > 0, error.df, satterthwaite_df),
        residuals=pd.concat([fit.residuals for fit in fits]),
        anova_table=_tabulate_terms(terms),
        untestable_reason="",
        mean_df=satterthwaite_df,
        is_approximate=missing_count > 0,
    )


def _fit_sites(additive_model: BlockModel, plots: pd.DataFrame, sites: pd.Series) -> BlockModel:
    """Fit blocks within sites, with treatments tested against their interaction with sites."""
    fits = _fit_groups(plots, sites)
    treatment_count = len(additive_model.means)
    if len(fits) < 2:
        return _mark_untestable(additive_model, "only one site has measured plots")
    error = _pool_terms(fits, "error", error_term="")
    if not error.df:  # without replication at any site, the sites are the blocks
        return additive_model
    if any(len(fit.means) < treatment_count for fit in fits):
        return _mark_untestable(additive_model, "a treatment has no measured plot at some site")
    interaction = _subtract_terms(_get_term(additive_model, "error"), error)
    if reason := _find_untestable_reason(fits, [error, interaction]):
        return _mark_untestable(additive_model, reason)

    means = pd.concat([fit.means for fit in fits], axis=1).mean(axis=1)
    unscaled_covariance = np.stack([fit.unscaled_covariance for fit in fits]).sum(axis=0)
    unscaled_covariance /= len(fits) ** 2
    site_means = pd.Series([fit.means.mean() for fit in fits])
    site_variances = np.array([fit.unscaled_covariance.mean() for fit in fits])
    site = _test_contrasts(linalg.helmert(len(fits)), site_means, np.diag(site_variances))
    block = _pool_terms(fits, "block")
    treatment = _test_contrasts(linalg.helmert(treatment_count), means, unscaled_covariance)
    terms = {
        "site": site._replace(error_term="block" if block.df else "error"),
        "block": block,
        "treatment": treatment._replace(error_term=SITE_INTERACTION),
        SITE_INTERACTION: interaction,
        "error": error,
    }
    return BlockModel(
        means=means,
        covariance=interaction.mean_square * unscaled_covariance,
        unscaled_covariance=unscaled_covariance,
        pair_df=np.full(unscaled_covariance.shape, float(interaction.df)),
        residuals=pd.concat([fit.residuals for fit in fits]),
        anova_table=_tabulate_terms(terms),
        untestable_reason="",
        mean_df=interaction.df,
        is_approximate=not _is_balanced(plots, sites),
    )


def _is_balanced(plots: pd.DataFrame, sites: pd.Series) -> bool:
    """Return whether all sites have equally many blocks, each with all treatments equally often."""
    plot_counts = pd.crosstab(plots["block"], plots["treatment"]).to_numpy()
    block_counts = plots.groupby(sites)["block"].nunique()
    return bool(plot_counts.min() == plot_counts.max() and block_counts.min() == block_counts.max())


def _fit_groups(plots: pd.DataFrame, groups: pd.Series) -> list[BlockModel]:
    return [
        fit_block_model(group["value"], group["treatment"], group["block"])
        for _, group in plots.groupby(groups)
    ]


def _find_untestable_reason(fits: Sequence[BlockModel], errors: Sequence[_Term]) -> str:
    if not all(fit.is_connected for fit in fits):
        return "the blocks share too few treatments to tell the two apart"
    sums_of_squares = [error.sum_of_squares for error in errors]
    if min(sums_of_squares) <= ZERO_TOLERANCE * sum(sums_of_squares):
        return "an error term of the design has no variation"
    return ""


def _mark_untestable(model: BlockModel, reason: str) -> BlockModel:
    return replace(
        model,
        covariance=np.full(model.covariance.shape, np.nan),
        anova_table=model.anova_table.assign(f=np.nan, p=np.nan),
        untestable_reason=reason,
        mean_df=np.nan,
    )


def _compute_factor_terms(
    means: pd.Series, unscaled_covariance: FloatArray, layout: Layout
) -> dict[str, _Term]:
    """Return each main effect and interaction, named like ``variety:dose``."""
    contrasts = {}
    for factor in layout.factors:
        codes, levels = pd.factorize(layout.levels[factor].reindex(means.index))
        contrasts[factor] = linalg.helmert(len(levels))[:, codes]
    terms = {}
    for order in range(1, len(contrasts) + 1):
        for factors in combinations(contrasts, order):
            term_contrasts = reduce(linalg.khatri_rao, [contrasts[name] for name in factors])
            terms[":".join(factors)] = _test_contrasts(term_contrasts, means, unscaled_covariance)
    return terms


def _test_contrasts(
    contrasts: FloatArray, means: pd.Series, unscaled_covariance: FloatArray
) -> _Term:
    """Return the term for the hypothesis that each row of `contrasts` times `means` is zero."""
    estimates = contrasts @ means.to_numpy()
    weighted_estimates = linalg.solve(contrasts @ unscaled_covariance @ contrasts.T, estimates)
    return _Term(len(contrasts), float(estimates @ weighted_estimates))


def _get_term(model: BlockModel, source: str, error_term: str = "error") -> _Term:
    return _pool_terms([model], source, error_term)


def _pool_terms(models: Sequence[BlockModel], source: str, error_term: str = "error") -> _Term:
    df = sum(model.anova_table["df"].get(source, 0) for model in models)
    sum_of_squares = sum(model.anova_table["sum_of_squares"].get(source, 0) for model in models)
    return _Term(int(df), float(sum_of_squares), error_term)


def _subtract_terms(total: _Term, part: _Term, error_term: str = "error") -> _Term:
    return _Term(total.df - part.df, max(total.sum_of_squares - part.sum_of_squares, 0), error_term)


def _tabulate_terms(terms: Mapping[str, _Term]) -> pd.DataFrame:
    rows = {source: term for source, term in terms.items() if term.df}
    table = pd.DataFrame(list(rows.values()), pd.Index(rows, name="source"))
    error_terms = table.pop("error_term")
    table["mean_square"] = table["sum_of_squares"] / table["df"]
    mean_squares = table["mean_square"]
    table["f"] = mean_squares / error_terms.map(mean_squares.where(mean_squares > 0))
    table["p"] = stats.f.sf(table["f"], table["df"], error_terms.map(table["df"]))
    return table.assign(error_term=error_terms)
