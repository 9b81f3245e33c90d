"""Compatibility of saved groups."""

from leafscout import cluster_photos
from tests.support.classes import draw_stored_tagger_leaf
from tests.support.environment import STORED_TAGGERS_DIRECTORY


def test_format_1_groups_can_be_joined():
    images = [draw_stored_tagger_leaf(3, spotted=False), draw_stored_tagger_leaf(4, spotted=True)]
    table = cluster_photos(images, join=STORED_TAGGERS_DIRECTORY, workers=1).photos
    assert table["group"].tolist() == [1, 2]
