"""Matching of annotation names to photos."""

import pytest

from leafscout.severity.annotations.file_matching import match_names


@pytest.mark.parametrize(
    ("names", "are_mask_files"),
    [(["x/a.jpg", "y/a.jpg"], False), (["20240624-a.jpg"], False), (["day2/a"], True)],
)
def test_a_name_that_may_be_another_photo_is_not_matched(names, are_mask_files):
    assert match_names(names, ["day1/a.jpg"], are_mask_files=are_mask_files) == {}
