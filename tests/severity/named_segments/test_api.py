"""The table and images that `segment_photos` writes."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from leafscout import LeafscoutError, segment_photos
from tests.support.drawing import save_leaf


def test_the_table_describes_the_label_image(tmp_path):
    leaf = save_leaf(tmp_path / "in/a.png", 30, width=900)
    (tmp_path / "in/empty.jpg").touch()
    result = segment_photos(tmp_path / "in", tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/segments.csv")
    labels = result.labels("a.png")
    rows = table[table["file"] == "a.png"]
    assert list(table["status"]) == ["ok"] * len(rows) + ["unreadable"]
    assert list(rows["pixels"]) == list(np.bincount(labels.ravel())[1:])
    assert set(rows["name"]) == {"background", "healthy", "necrotic", "chlorotic"}
    backdrop_color = rows.iloc[0][["red", "green", "blue"]].to_numpy(float)
    assert backdrop_color == pytest.approx(leaf.rgb[labels == 1].mean(axis=0), abs=2)
    mean_color_image = Image.open(tmp_path / "out/mean-colour/a.png.png").convert("RGB")
    assert mean_color_image.getpixel((0, 0)) == pytest.approx(backdrop_color, abs=1)


@pytest.mark.parametrize("options", [{"method": "best"}, {"superpixels": "grid"}, {"seed": -1}])
def test_the_error_names_an_invalid_option(options):
    with pytest.raises(LeafscoutError, match=next(iter(options))):
        segment_photos(np.zeros((9, 9, 3), np.uint8), **options)
