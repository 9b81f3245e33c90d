"""Edits of a photo whose tissue is known exactly, as a run applies them."""

import json
from itertools import count

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from leafscout import LeafscoutError, analyse_trial, evaluate_severity, measure_severity
from leafscout.io.files import compute_file_digest
from leafscout.severity.corrections.edits import (
    Exclusion,
    OutlineEdit,
    Rating,
    Region,
    Stroke,
    get_edits_directory,
    store_edits,
)
from leafscout.severity.corrections.replay import build_marks
from leafscout.severity.measurements import restrictions
from leafscout.severity.measurements.label_maps import measure_label_maps
from leafscout.severity.measurements.photo import PhotoMeasurement
from leafscout.severity.publishing import republish_run
from leafscout.severity.run_settings import load_run
from leafscout.severity.tissue.classes import Tissue

LEFT_POINT = (60, 80)
RIGHT_POINT = (200, 80)
SHAPE = (140, 300)


def build_maps():
    """Return two leaves of 100 × 100 pixels, of which 10% and 30% are necrotic."""
    organs = np.zeros(SHAPE, np.int32)
    organs[20:120, 20:120] = 1
    organs[20:120, 160:260] = 2
    tissue = (organs > 0).astype(np.uint8)
    tissue[20:30, 20:120] = Tissue.NECROTIC
    tissue[20:50, 160:260] = Tissue.NECROTIC
    return tissue, organs


def create_region(rows, columns, tissue, *, within_organs=True):
    mask = np.zeros(SHAPE, bool)
    mask[rows, columns] = True
    return Region.from_mask(mask, tissue, within_organs=within_organs)


def create_stroke(points, tissue, radius=5, *, within_organs=True):
    return Stroke(
        kind="stroke", tissue=tissue, points=points, radius=radius, within_organs=within_organs
    )


@pytest.fixture
def run_with_edits(tmp_path, monkeypatch):
    """Return a function that stores edits and runs `severity`, with `build_maps` as classifier."""

    def measure_known_photo(photo, options, *_, **__):
        measurement = measure_label_maps(*build_maps(), options)
        return PhotoMeasurement(measurement, photo.rgb, photo.size, ())

    monkeypatch.setattr(restrictions, "measure_photo", measure_known_photo)
    photo_path = tmp_path / "photos/a.png"
    photo_path.parent.mkdir()
    Image.new("RGB", SHAPE[::-1], "green").save(photo_path)
    digest = compute_file_digest(photo_path)

    def run_severity(*edits, **options):
        store_edits(tmp_path / "out", digest, "a.png", list(edits))
        return measure_severity(photo_path.parent, tmp_path / "out", workers=1, **options)

    return run_severity


def test_painting_changes_the_tables_and_the_mask_and_is_the_users(run_with_edits):
    result = run_with_edits(create_region(slice(60, 80), slice(0, 140), "chlorotic"), scale=10)
    photo = result.photos.iloc[0]
    assert photo["severity_percent"] == 30
    assert photo["chlorotic_percent"] == 10
    assert photo["measured_percent"] == 20
    assert photo["organ_mm2"] == 200
    assert photo["severity_source"] == "user"
    assert result.leaves["severity_source"].tolist() == ["user", "measured"]
    assert result.leaves["measured_percent"].tolist() == [10, 30]
    assert result.lesions["symptom"].tolist() == ["necrotic", "chlorotic", "necrotic"]
    assert result.mask("a.png")[70, [10, 60]].tolist() == [0, 2]


def test_removing_all_edits_restores_the_results(run_with_edits, tmp_path):
    expected = run_with_edits()
    expected_mask = expected.mask("a.png")
    run_with_edits(create_stroke([LEFT_POINT], "necrotic"))
    for path in get_edits_directory(tmp_path / "out").iterdir():
        path.unlink()
    result = measure_severity(tmp_path / "photos", tmp_path / "out", workers=1)
    pd.testing.assert_frame_equal(result.leaves, expected.leaves)
    np.testing.assert_array_equal(result.mask("a.png"), expected_mask)


def test_edits_survive_a_new_measurement_and_a_new_name(run_with_edits, tmp_path):
    run_with_edits(create_region(slice(20, 30), slice(0, 140), "healthy"))
    (tmp_path / "photos/a.png").rename(tmp_path / "photos/b.png")
    for seed in (1, 2):
        result = measure_severity(tmp_path / "photos", tmp_path / "out", seed=seed, workers=1)
        assert result.leaves["severity_percent"].tolist() == [0, 30]
        assert result.mask("b.png")[25, 60] == 1


def test_split_leaves_keep_their_area_and_are_numbered_in_reading_order(run_with_edits):
    split = OutlineEdit(kind="split", points=[(70, -50), (70, 500)])
    leaves = run_with_edits(split).leaves
    assert leaves["x"].tolist() == pytest.approx([20, 70, 160], abs=1)
    assert leaves["organ_pixels"].sum() == 20_000
    assert leaves["severity_percent"].tolist() == pytest.approx([10, 10, 30], abs=0.2)
    join = OutlineEdit(kind="join", points=[(100, 80), RIGHT_POINT])
    assert run_with_edits(split, join).leaves["organ_pixels"][1] == pytest.approx(15_000, abs=100)


def test_a_detached_part_of_a_leaf_is_split_off_by_a_click(run_with_edits):
    join = OutlineEdit(kind="join", points=[LEFT_POINT, RIGHT_POINT])
    assert run_with_edits(join).leaves["severity_percent"].tolist() == [20]
    split = OutlineEdit(kind="split", points=[RIGHT_POINT])
    assert run_with_edits(join, split).leaves["severity_percent"].tolist() == [10, 30]


def test_missed_tissue_extends_a_leaf_or_is_a_new_one(run_with_edits):
    extension = create_region(slice(20, 120), slice(120, 130), "eaten", within_organs=False)
    new_leaf = create_region(slice(20, 120), slice(280, 290), "healthy", within_organs=False)
    leaves = run_with_edits(extension, new_leaf).leaves
    assert leaves["organ_pixels"].tolist() == [11_000, 10_000, 1000]
    assert leaves["measured_percent"].isna().tolist() == [False, False, True]


def test_excluded_and_rated_leaves_change_the_photos_figure(run_with_edits):
    exclusion = Exclusion(kind="exclusion", point=LEFT_POINT, excluded=True)
    result = run_with_edits(exclusion)
    assert result.photos["severity_percent"][0] == 30
    assert result.leaves["status"].tolist() == ["excluded", "ok"]
    assert pd.isna(result.leaves["severity_percent"][0])
    assert result.lesions["leaf"].tolist() == [2]
    result = run_with_edits(Rating(kind="rating", point=RIGHT_POINT, severity_percent=50))
    assert result.photos["severity_percent"][0] == 30
    assert pd.isna(result.photos["necrotic_percent"][0])
    result = run_with_edits(
        exclusion, Exclusion(kind="exclusion", point=RIGHT_POINT, excluded=True)
    )
    assert result.photos["status"][0] == "excluded"


def test_a_decision_on_no_leaf_is_flagged(run_with_edits):
    photo = run_with_edits(Exclusion(kind="exclusion", point=(5, 5), excluded=True)).photos.iloc[0]
    assert photo["flags"] == "correction_unmatched"
    assert photo["severity_percent"] == 20


@pytest.mark.parametrize("points", [[(-900, -900)], [(9000, 70)], [(70, 9000), (9000, 9000)]])
def test_a_stroke_outside_the_photo_changes_nothing(run_with_edits, points):
    result = run_with_edits(create_stroke(points, "necrotic", within_organs=False))
    assert result.leaves["severity_percent"].tolist() == [10, 30]


def test_only_tissue_that_is_painted_healthy_or_diseased_teaches():
    tissues = ["healthy", "mildew", "eaten", "background"]
    edits = [
        create_stroke([(x, 50)], name) for x, name in zip(count(20, 20), tissues, strict=False)
    ]
    assert build_marks(edits, SHAPE[::-1])[50, 20:120:20].tolist() == [1, 2, 255, 255, 255]
    assert build_marks(edits[2:], SHAPE[::-1]) is None


def test_version_1_opens_and_a_corrupt_or_newer_file_is_refused(run_with_edits, tmp_path):
    run_with_edits()
    (path,) = get_edits_directory(tmp_path / "out").iterdir()
    stamp = {"id": "1", "made_at": "2027-01-10T10:00:00+00:00"}
    marking = {"tissue": "healthy", "within_organs": True}
    edits = [
        {**stamp, "kind": "stroke", **marking, "points": [[0, 25], [130, 25]], "radius": 9},
        {**stamp, "kind": "region", **marking, "size": [2, 1], "run_lengths": [1, 1]},
        {**stamp, "kind": "split", "points": [[70, 0], [70, 139]]},
        {**stamp, "kind": "exclusion", "point": [30, 80], "excluded": True},
        {**stamp, "kind": "rating", "point": [100, 80], "severity_percent": 7.5},
    ]
    path.write_text(json.dumps({"version": 1, "file": "a.png", "edits": edits}))
    leaves = measure_severity(tmp_path / "photos", tmp_path / "out").leaves
    assert leaves["severity_percent"].fillna(-1).tolist() == [-1, 7.5, 0]
    for content, expected_message in [('{"version": 2}', "newer"), ('{"version": 1', "corrupt")]:
        path.write_text(content)
        with pytest.raises(LeafscoutError, match=expected_message):
            measure_severity(tmp_path / "photos", tmp_path / "out")
        assert path.read_text() == content


def test_corrected_results_are_not_scored_as_leafscouts(run_with_edits, tmp_path):
    run_with_edits(create_stroke([LEFT_POINT], "necrotic"))
    (tmp_path / "ratings.csv").write_text("file,severity_percent\na.png,20\n")
    with pytest.raises(LeafscoutError, match="corrections from the viewer"):
        evaluate_severity(
            tmp_path / "photos", out=tmp_path / "out", ratings=tmp_path / "ratings.csv"
        )


def test_a_corrected_organ_keeps_its_cell_and_a_new_one_gets_its_own(run_with_edits, tmp_path):
    erase_left = create_region(slice(0, 140), slice(0, 140), "background")
    leaves = run_with_edits(erase_left, grid="1x2", scale=10).leaves
    assert leaves["status"].tolist() == ["empty", "ok"]
    paint_left = create_region(slice(40, 80), slice(40, 80), "healthy", within_organs=False)
    leaves = run_with_edits(erase_left, paint_left, grid="1x2", scale=10).leaves
    assert leaves["organ_mm2"].tolist() == [16, 100]
    assert load_run(tmp_path / "out")[0].options.grid == (1, 2)


def test_a_trial_counts_the_corrected_leaves(run_with_edits, tmp_path):
    result = run_with_edits(Rating(kind="rating", point=LEFT_POINT, severity_percent=0))
    (tmp_path / "out/review.csv").write_text("file,excluded,note\na.png,no,checked\n")
    design = pd.DataFrame({"file": ["a.png"], "plot": 1, "treatment": "A"})
    plot = analyse_trial(result, design).plots.iloc[0]
    assert plot["severity_percent"] == 15
    assert plot["incidence_percent"] == 50


def test_a_republished_coco_file_has_an_instance_for_each_lesion(run_with_edits, tmp_path):
    run_with_edits(coco=True)
    region = create_region(slice(60, 80), slice(40, 70), "chlorotic")
    store_edits(tmp_path / "out", compute_file_digest(tmp_path / "photos/a.png"), "a.png", [region])
    republish_run(tmp_path / "out")
    annotations = json.loads((tmp_path / "out/masks.json").read_text())["annotations"]
    boxes = [annotation["bbox"] for annotation in annotations if not annotation["iscrowd"]]
    assert boxes == [[20, 20, 100, 10], [40, 60, 30, 20], [160, 20, 100, 30]]
