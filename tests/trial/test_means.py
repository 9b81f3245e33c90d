"""Intervals of treatment means and of percent control."""

import numpy as np
import pandas as pd
from pytest import approx

from tests.trial.builders import (
    WHEAT,
    analyse_severities,
)


def test_more_photos_reduce_neither_sampling_nor_measurement_uncertainty():
    exact, one_photo, many_photos = (
        analyse_severities(WHEAT, margin=margin, photo_count=photo_count, check="v4").to_frame()
        for margin, photo_count in [(0, 1), (2, 1), (2, 30)]
    )
    pd.testing.assert_frame_equal(one_photo, many_photos)
    assert one_photo["severity_high"][3] == approx(8.3 + np.hypot(0.893486, 2 * 1.95996 / 1.64485))
    assert one_photo["severity_sampling_high"].tolist() == approx(exact["severity_high"].tolist())
    assert (one_photo["control_low"] < exact["control_low"])[:3].all()


def test_control_bounds_are_the_critical_ratios_of_a_t_test():
    means = analyse_severities(
        {"Check": [20, 22, 24], "A": [11, 10, 12], "B": [4, 7, 6]}
    ).to_frame()
    margins = means["severity_high"] - means["severity_percent"]
    for ratio in 1 - means.loc[1, ["control_low", "control_high"]] / 100:
        assert abs(11 - ratio * 22) == approx(np.hypot(margins[1], ratio * margins[0]))


def test_a_trial_without_disease_has_no_control_intervals_or_groups():
    result = analyse_severities({"Untreated": [0, 0], "A": [0, 0]})
    means = result.to_frame()
    assert means[["control_percent", "severity_high", "p_against_check"]].isna().all(axis=None)
    assert means["group"].tolist() == ["", ""]
    assert any("no measured disease" in note for note in result.notes)
