"""The duplicate search for one photo."""

import numpy as np
import pytest

from leafscout.clustering.duplicates import DuplicateMatch, find_duplicate
from leafscout.clustering.image_similarity import POSSIBLE_REPEAT_THRESHOLD
from tests.support.crops import draw_crop_photo

ORIGINAL = draw_crop_photo("coffee", "rust", 0)
THUMBNAILS = {
    "original": ORIGINAL,
    "first copy": ORIGINAL,
    "second copy": ORIGINAL,
    "cropped": np.ascontiguousarray(ORIGINAL[20:, :-40]),
    "other leaf": draw_crop_photo("coffee", "rust", 1),
}


def read_thumbnail(key):
    if key not in THUMBNAILS:
        raise FileNotFoundError(key)
    return THUMBNAILS[key]


@pytest.mark.parametrize(
    ("candidates", "expected_key"),
    [
        (["other leaf", "cropped"], "cropped"),
        (["cropped", "first copy"], "first copy"),
        (["second copy", "first copy"], "second copy"),
        (["missing", "cropped"], "cropped"),
    ],
)
def test_first_most_similar_candidate_is_returned(candidates, expected_key):
    match = find_duplicate("original", candidates, read_thumbnail)
    assert match.key == expected_key
    assert match.is_near_duplicate


@pytest.mark.parametrize("candidates", [[], ["other leaf"], ["missing"]])
def test_no_similar_candidate_gives_none(candidates):
    assert find_duplicate("original", candidates, read_thumbnail) is None


def test_missing_query_thumbnail_raises():
    with pytest.raises(FileNotFoundError):
        find_duplicate("missing", ["original"], read_thumbnail)


def test_possible_repeat_is_not_a_near_duplicate():
    assert not DuplicateMatch("key", POSSIBLE_REPEAT_THRESHOLD).is_near_duplicate
