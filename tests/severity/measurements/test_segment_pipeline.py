"""The classifier `segments`, on drawn leaves."""

import cv2
import numpy as np
import pytest

from leafscout import LeafscoutError, measure_severity
from leafscout.io.photos.decoding import Photo
from leafscout.severity.measurements.photo import measure_photo
from leafscout.severity.options import SeverityOptions

WHITE = (236, 234, 230)
BLACK = (12, 12, 14)
GREEN = (72, 122, 48)
YELLOW = (205, 190, 60)
BROWN = (110, 62, 30)
OPTIONS = SeverityOptions(classifier="segments")


def draw_discs(*discs, backdrop=WHITE):
    """Return an image of 400 by 240 pixels with a disc for each (x, radius, colour)."""
    rgb = np.full((240, 400, 3), backdrop, np.uint8)
    for x, radius, color in discs:
        cv2.circle(rgb, (x, 120), radius, color, -1)
    return rgb


def measure_discs(*discs, backdrop=WHITE):
    return measure_photo(Photo(draw_discs(*discs, backdrop=backdrop), (400, 240)), OPTIONS)


@pytest.mark.parametrize("backdrop", [WHITE, BLACK])
def test_severity_is_the_yellow_and_brown_fraction_of_the_leaf(backdrop):
    result = measure_discs(
        (200, 100, GREEN), (155, 30, BROWN), (245, 40, YELLOW), backdrop=backdrop
    )
    figures = result.compute_figures()
    assert figures["necrotic_percent"] == pytest.approx(9, abs=1)
    assert figures["chlorotic_percent"] == pytest.approx(16, abs=1)
    assert figures["severity_percent"] == pytest.approx(25, abs=1)
    assert figures["lesion_count"] == 2


def test_yellow_and_brown_outside_the_leaf_are_not_disease():
    result = measure_discs((200, 100, GREEN), (45, 30, BROWN), (355, 30, YELLOW))
    assert result.severity_percent == pytest.approx(0, abs=0.5)
    assert result.compute_figures()["organ_count"] == 1


@pytest.mark.parametrize("backdrop", [WHITE, BLACK])
def test_hole_is_neither_leaf_nor_disease(backdrop):
    figures = measure_discs(
        (200, 100, GREEN), (200, 40, backdrop), backdrop=backdrop
    ).compute_figures()
    assert figures["severity_percent"] == pytest.approx(0, abs=0.5)
    assert figures["organ_pixels"] == pytest.approx(np.pi * (100**2 - 40**2), rel=0.03)


def test_each_leaf_has_a_record_in_original_pixels():
    rgb = draw_discs((100, 80, GREEN), (100, 40, BROWN), (340, 70, GREEN))
    photo = Photo(cv2.resize(rgb, (1600, 960), interpolation=cv2.INTER_NEAREST), (1600, 960))
    left, right = measure_photo(photo, OPTIONS).build_leaf_records()
    assert left["severity_percent"] == pytest.approx(25, abs=2)
    assert left["width"] == pytest.approx(640, abs=10)
    assert left["flags"] == ""
    assert right["severity_percent"] == pytest.approx(0, abs=0.5)
    assert right["flags"] == "cut_off"


@pytest.mark.parametrize(("color", "status"), [(BROWN, "no_plant"), (BLACK, "greyscale")])
def test_photo_without_green_has_no_figures(color, status):
    result = measure_discs((200, 100, color), backdrop=(235, 235, 235))
    assert result.status == status
    assert result.compute_figures() == {}


def test_unmeasured_columns_are_blank(tmp_path):
    rgb = draw_discs((200, 100, GREEN), (200, 50, BROWN))
    result = measure_severity(rgb, tmp_path, classifier="segments", workers=1)
    for table in (result.photos, result.leaves):
        assert table["severity_percent"][0] == pytest.approx(25, abs=1)
        assert table[["severity_low", "severity_high", "eaten_percent"]].isna().all(axis=None)
    assert result.photos[["fruit_count", "flower_count", "pest_count"]].isna().all(axis=None)
    assert (tmp_path / "report.html").is_file()


@pytest.mark.parametrize("organ", ["fruit", "plant"])
def test_other_organs_are_refused(organ):
    with pytest.raises(LeafscoutError, match=f"organ '{organ}', got 'segments'"):
        SeverityOptions(organ, classifier="segments")
