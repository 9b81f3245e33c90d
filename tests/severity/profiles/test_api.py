"""`teach_profile` with masks, palettes and ratings."""

import json

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from leafscout import LeafscoutError, measure_severity, teach_profile
from leafscout.demo.synthetic_leaves import LeafStyle
from leafscout.imaging import masks
from leafscout.severity.tissue.classes import Tissue
from tests.support.commands import run_command
from tests.support.drawing import save_leaf
from tests.support.teaching import HALO_STYLE, draw_test_leaf, measure_test_leaf

pytestmark = pytest.mark.slow

PERCENTS = {"a.png": 35, "b.png": 25, "c.png": 15, "d.png": 45}
NECROTIC_PERCENTS = {name: 0.4 * percent for name, percent in PERCENTS.items()}


@pytest.fixture
def leaves(tmp_path):
    (tmp_path / "masks").mkdir()
    return {
        name: save_leaf(tmp_path / "in" / name, percent, style=HALO_STYLE, width=480, seed=seed)
        for seed, (name, percent) in enumerate(PERCENTS.items())
    }


def run_teaching(directory, **options):
    return teach_profile(directory / "in", directory / "profile.json", **options).profile


def write_ratings(directory, ratings):
    table = pd.Series(ratings, name="severity_percent").rename_axis("file")
    table.to_csv(directory / "ratings.csv")
    return directory / "ratings.csv"


def mark_halo_as_healthy(tissue):
    return np.uint8([0, 1, 2, 1])[tissue]


def mark_halo_as_lesion(tissue):
    return tissue.clip(max=2)


def mark_lesions_only(tissue):
    return np.where(tissue == Tissue.NECROTIC, np.uint8(2), np.uint8(0))


def mark_stripes(tissue):
    is_marked = (np.arange(len(tissue)) % 40 < 4)[:, None] & (tissue > Tissue.HEALTHY)
    return np.where(is_marked, mark_halo_as_healthy(tissue), np.uint8(255))


@pytest.mark.parametrize(
    ("build_marks", "photo_count"),
    [(mark_halo_as_healthy, 4), (mark_lesions_only, 1), (mark_stripes, 2)],
)
def test_profile_follows_masks(tmp_path, leaves, build_marks, photo_count):
    for name in list(leaves)[:photo_count]:
        Image.fromarray(build_marks(leaves[name].tissue)).save(tmp_path / "masks" / name)
    profile = run_teaching(tmp_path, masks=tmp_path / "masks")
    assert json.loads(profile.read_text())["version"] == 2
    assert measure_test_leaf(profile) == pytest.approx(12, abs=3)


def test_profile_is_independent_of_the_worker_count(tmp_path, leaves):
    for name in list(leaves)[:2]:
        Image.fromarray(mark_halo_as_healthy(leaves[name].tissue)).save(tmp_path / "masks" / name)
    expected = run_teaching(tmp_path, masks=tmp_path / "masks", workers=1).read_text()
    assert run_teaching(tmp_path, masks=tmp_path / "masks", workers=2).read_text() == expected


def test_profile_follows_coco_polygons(tmp_path, leaves):
    annotations = []
    for image_id, leaf in enumerate(leaves.values()):
        for category_id, mask in [(7, leaf.tissue == Tissue.NECROTIC), (3, leaf.tissue > 0)]:
            contours, _ = cv2.findContours(
                mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
            )
            polygons = [(contour.ravel() + 0.5).tolist() for contour in contours]
            annotations.append(
                {"image_id": image_id, "category_id": category_id, "segmentation": polygons}
            )
    coco = {
        "images": [
            {"id": image_id, "file_name": f"..\\images\\{name}", "width": 480, "height": 360}
            for image_id, name in enumerate(leaves)
        ],
        "annotations": annotations,
        "categories": [{"id": 3, "name": "Leaf"}, {"id": 7, "name": "leaf_blight"}],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    profile = run_teaching(tmp_path, masks=tmp_path / "coco.json")
    assert measure_test_leaf(profile) == pytest.approx(12, abs=2.5)


def test_profile_follows_palettes(tmp_path, leaves):
    leaf = leaves["a.png"]
    for value, name in enumerate(["Background.PNG", "healthy.png", "lesion_1.png"]):
        is_opaque = masks.erode_mask(mark_halo_as_healthy(leaf.tissue) == value, 1)
        alpha = np.where(is_opaque, np.uint8(255), np.uint8(0))
        Image.fromarray(np.dstack([leaf.rgb, alpha])).save(tmp_path / "masks" / name)
    profile = run_teaching(tmp_path, palettes=tmp_path / "masks")
    assert measure_test_leaf(profile) == pytest.approx(12, abs=2.5)
    (tmp_path / "masks/healthy.png").unlink()
    with pytest.raises(LeafscoutError, match=r"Add healthy\.png"):
        run_teaching(tmp_path, palettes=tmp_path / "masks")


def test_changed_profile_invalidates_results_and_unfamiliar_photos_are_flagged(tmp_path, leaves):
    save_leaf(tmp_path / "in/e.png", style=LeafStyle(backdrop_color=(60, 80, 180)))
    severities = []
    for build_marks in (mark_halo_as_healthy, mark_halo_as_lesion):
        Image.fromarray(build_marks(leaves["a.png"].tissue)).save(tmp_path / "masks/a.png")
        profile = run_teaching(tmp_path, masks=tmp_path / "masks")
        table = measure_severity(tmp_path / "in", tmp_path / "out", profile=profile).photos
        severities.append(table["severity_percent"][1])
    assert severities == pytest.approx([10, 25], abs=3)
    assert list(table["flags"]) == ["", "", "", "", "unlike_profile"]


@pytest.mark.usefixtures("leaves")
def test_file_that_is_not_a_profile_is_not_overwritten(tmp_path):
    with pytest.raises(LeafscoutError, match="not a profile"):
        teach_profile(tmp_path / "in", tmp_path / "in/a.png", masks=tmp_path / "masks")


def test_strokes_that_agree_with_the_network_keep_its_result(tmp_path, leaves):
    mask = measure_severity(tmp_path / "in/a.png").mask("a.png")
    strokes = np.where(np.arange(len(mask))[:, None] % 30 < 3, mask, np.uint8(255))
    Image.fromarray(strokes).save(tmp_path / "masks/a.png")
    profile = run_teaching(tmp_path, masks=tmp_path / "masks")
    assert measure_test_leaf(profile) == pytest.approx(measure_test_leaf(None), abs=1)


@pytest.mark.usefixtures("leaves")
@pytest.mark.parametrize("organ", ["leaf", "plant"])
def test_profile_follows_ratings_and_knows_its_photos(tmp_path, organ):
    ratings = write_ratings(tmp_path, NECROTIC_PERCENTS)
    profile = run_teaching(tmp_path, ratings=ratings, organ=organ)
    assert measure_test_leaf(profile, organ=organ) == pytest.approx(12, abs=4)
    table = measure_severity(tmp_path / "in", profile=profile, organ=organ).photos
    assert not table["flags"].str.contains("unlike_profile").any()


@pytest.mark.usefixtures("leaves")
def test_ratings_narrow_the_interval_until_the_weights_change(tmp_path, caplog):
    def measure_width(profile):
        row = measure_severity(draw_test_leaf().rgb, profile=profile).photos.iloc[0]
        return row["severity_high"] - row["severity_low"]

    untaught = measure_severity(tmp_path / "in").photos.set_index("file")["severity_percent"]
    profile = run_teaching(tmp_path, ratings=write_ratings(tmp_path, untaught))
    assert "No correction agrees better with your ratings" in caplog.text
    assert measure_width(profile) < 0.8 * measure_width(None)
    assert "other weights" not in caplog.text
    profile.write_text(json.dumps(json.loads(profile.read_text()) | {"network_digest": "0"}))
    assert measure_width(profile) == pytest.approx(measure_width(None), abs=0.1)
    assert "other weights" in caplog.text


@pytest.mark.usefixtures("leaves")
def test_command_reports_unmatched_ratings(tmp_path):
    ratings = write_ratings(tmp_path, PERCENTS | {"lost.png": 5})
    result = run_command(
        "teach", tmp_path / "in", "--out", tmp_path / "p.json", "--ratings", ratings
    )
    assert result.exit_code == 0
    assert "4 photos taught" in result.output
    assert "lost.png" in result.output


@pytest.mark.usefixtures("leaves")
def test_too_few_ratings_are_rejected(tmp_path):
    with pytest.raises(LeafscoutError, match="at least 3 of the photos"):
        run_teaching(tmp_path, ratings=write_ratings(tmp_path, {"a.png": 5, "b.png": 9}))
    Image.new("RGB", (64, 64)).save(tmp_path / "in" / "c.png")
    ratings = write_ratings(tmp_path, {"a.png": 5, "b.png": 9, "c.png": 20})
    with pytest.raises(LeafscoutError, match=r"measurable, got 2\. c\.png"):
        run_teaching(tmp_path, ratings=ratings)


def test_two_sources_are_rejected(tmp_path):
    with pytest.raises(LeafscoutError, match="Both masks and ratings"):
        run_teaching(tmp_path, masks="masks", ratings="ratings.csv")
