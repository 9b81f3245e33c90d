"""The disease index and the rank tests of ordinal classes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from leafscout import LeafscoutError, analyse_trial
from tests.trial.builders import build_factorial_design
from tests.trial.test_leaf_selection import write_results

SCORES = np.array([[1, 3, 7], [2, 2, 9], [1, 5, 5], [3, 4, 8]])  # blocks × treatments


def analyse_scores(scores, *, has_blocks=True, **options):
    design = build_factorial_design(block=range(len(scores)), treatment=range(len(scores[0])))
    results = design[["file"]].assign(score=np.ravel(scores))
    design = design if has_blocks else design.drop(columns="block")
    return analyse_trial(results, design, trait="score", **{"classes": "1-9", **options})


@pytest.mark.parametrize(
    ("has_blocks", "name", "reference_test"),
    [(True, "Friedman", stats.friedmanchisquare), (False, "Kruskal-Wallis", stats.kruskal)],
)
def test_one_factor_agrees_with_scipy(tmp_path, has_blocks, name, reference_test):
    trial = analyse_scores(SCORES, has_blocks=has_blocks, out=tmp_path)
    test = trial.rank_tests.iloc[0]
    assert test["test"] == name
    assert [test["statistic"], test["p"]] == pytest.approx(list(reference_test(*SCORES.T)))
    expected_indices = 100 * (SCORES.mean(axis=0) - 1) / 8
    assert trial.treatments["disease_index"].tolist() == pytest.approx(expected_indices)
    assert name in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_balanced_incomplete_blocks_give_durbins_statistic():
    scores = np.full((7, 7), np.nan)
    for block in range(7):
        scores[block, (block + np.array([0, 1, 3])) % 7] = np.roll([1, 2, 3], block // 5)
    rank_sums = np.nansum(scores, axis=0)
    expected_statistic = 12 * 6 / (3 * 7 * 2 * 4) * np.square(rank_sums - 6).sum()
    test = analyse_scores(scores).rank_tests.iloc[0]
    assert test["statistic"] == pytest.approx(expected_statistic)
    assert test["df"] == 6


def test_tests_depend_only_on_the_order_of_the_classes():
    design = build_factorial_design(block=range(3), variety=["A", "B"], spray=["x", "y", "z"])
    scores = np.random.default_rng(0).integers(0, 5, len(design))
    tables = [
        analyse_trial(
            design[["file"]].assign(score=values),
            design,
            trait="score",
            classes="0-99",
            factors="variety,spray",
            main_plot="variety",
        ).rank_tests.set_index("source")
        for values in (scores, scores**3)
    ]
    pd.testing.assert_frame_equal(*tables)
    assert tables[0]["error_df"].to_dict() == {"variety": 2, "spray": 8, "variety:spray": 8}


def test_the_index_is_the_mean_class_of_a_plots_leaves(tmp_path):
    results = write_results(tmp_path, {"a1.jpg": [0, 0, 30], "a2.jpg": [80], "b1.jpg": [5, 6]})
    design = pd.DataFrame({"file": ["a*", "b*"], "plot": [1, 2], "treatment": ["A", "B"]})
    trial = analyse_trial(results, design, classes="0,5,25,50,100")
    assert trial.plots["disease_index"].tolist() == [100 * 7 / 16, 100 * 3 / 8]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": "1-5"}, "line 4: score is 7"),
        ({"classes": "9-1"}, "from the lowest to the highest"),
        ({"transform": "log"}, "tested by rank"),
    ],
)
def test_invalid_classes_are_refused(options, message):
    with pytest.raises(LeafscoutError, match=message):
        analyse_scores(SCORES, **options)
