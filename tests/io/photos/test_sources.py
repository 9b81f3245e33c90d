"""Photos that are given as arrays."""

import numpy as np
import pytest

from leafscout import LeafscoutError, read_photo
from leafscout.io.photos.sources import gather_photos, load_photo


def test_a_bgr_array_is_rejected_and_an_ambiguous_one_flagged():
    rgb = np.full((100, 100, 3), 240, np.uint8)
    rgb[20:80, 20:80] = (110, 150, 30)
    assert load_photo(gather_photos(rgb)[0]).flags == ()
    with pytest.raises(LeafscoutError, match=r"Array 1 .* BGR"):
        gather_photos([rgb, rgb[..., ::-1]])
    rgb[20:70, 20:80] = (30, 150, 110)
    assert load_photo(gather_photos(rgb)[0]).flags == ("maybe_bgr",)


def test_real_blue_green_leaves_are_not_rejected_as_bgr(data):
    paths = sorted((data / "diseased/cauliflower/images").iterdir())
    images = [read_photo(path, short_side=64).rgb for path in paths]
    assert len(gather_photos(images)) == len(paths) > 0
