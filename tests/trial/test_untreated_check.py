"""Identification of the untreated check."""

import pytest

from leafscout import LeafscoutError
from leafscout.trial.untreated_check import find_untreated_check


def test_the_check_is_matched_exactly_among_similar_names():
    assert find_untreated_check(["RR", "rr"], "RR") == "RR"
    with pytest.raises(LeafscoutError, match="Choose from RR, rr"):
        find_untreated_check(["RR", "rr"], "Rr")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Non-treated control", "Positive control"], "Non-treated control"),
        (["untreated_check", "Control"], "untreated_check"),
        (["Untreated, inoculated", "Untreated, non-inoculated"], "Untreated, inoculated"),
        (["T1 - Control", "Biocontrol"], "T1 - Control"),
        (["Standard expected", "Positive control"], None),
        (["Untreated 1", "Untreated 2"], None),
    ],
)
def test_the_check_is_recognised_only_if_its_name_is_unambiguous(names, expected):
    assert find_untreated_check(["Copper", *names], None) == expected
