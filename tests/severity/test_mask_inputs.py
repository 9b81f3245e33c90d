"""Measuring from the user's masks."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pytest import approx

from leafscout import LeafscoutError, measure_severity
from leafscout.severity.measurements.label_maps import measure_label_maps
from leafscout.severity.measurements.mask_merging import UserMask, merge_mask
from leafscout.severity.options import SeverityOptions
from leafscout.severity.tissue.classes import MASK_VALUES, Tissue
from tests.support.commands import run_command
from tests.support.label_maps import draw_discs, render_tissue

pytestmark = pytest.mark.usefixtures("exact_classifier")

RGB = render_tissue(draw_discs())
MASK = MASK_VALUES[draw_discs()]


def merge_values(values, tissue, labels, organ="leaf"):
    predicted = measure_label_maps(tissue, labels, SeverityOptions(organ))
    return merge_mask(UserMask(values, has_outlines=True), predicted, render_tissue(tissue), organ)


@pytest.mark.parametrize("mode", ["P", "RGB"])
def test_edited_output_mask_is_measured_and_kept(tmp_path, mode):
    for name in ("a.png", "b.png"):
        Image.fromarray(RGB).save(tmp_path / name)
    arguments = ["severity", tmp_path, "--out", tmp_path / "out", "--workers", "1"]
    run_command(*arguments)
    mask_path = tmp_path / "out/masks/a.png.png"
    for side in (10, 20):  # the second edit must not be answered from the cache
        with Image.open(tmp_path / "out/masks/b.png.png") as image:
            image.paste(2, (290, 90, 290 + side, 90 + side))
            image.convert(mode).save(mask_path)
        content = mask_path.read_bytes()
        assert run_command(*arguments, "--masks", mask_path.parent, "--coco").exit_code == 0
        assert mask_path.read_bytes() == content
        lesions = pd.read_csv(tmp_path / "out/lesions.csv").query("file == 'a.png'")
        assert lesions["pixels"].tolist() == [400, 300, 200, 100, side**2]
    assert lesions["symptom"].tolist()[:4] == ["necrotic", "chlorotic", "mildew", "eaten"]
    photos = pd.read_csv(tmp_path / "out/severity.csv")
    assert photos["severity_source"].tolist() == ["mask", "measured"]
    assert run_command(*arguments).exit_code == 2
    assert mask_path.read_bytes() == content


@pytest.mark.parametrize("source", ["masks", "masks.json"])
@pytest.mark.parametrize("options", [{}, {"trim_rim": "10%"}, {"roi": "10,10,300,180"}])
def test_unedited_masks_give_the_same_figures(tmp_path, source, options):
    first = measure_severity(RGB, tmp_path, coco=True, **options)
    second = measure_severity(RGB, masks=tmp_path / source, **options)
    pd.testing.assert_frame_equal(first.lesions, second.lesions)
    assert second.leaves["organ_pixels"].tolist() == first.leaves["organ_pixels"].tolist()
    assert second.photos["severity_source"].tolist() == ["mask"]


def test_mask_overrides_the_classifier_which_fills_unlabeled_pixels():
    mask = MASK.copy()
    mask[:, 200:] = 0
    mask[60:70, 70:110] = 1
    mask[80:90, 70:100] = 255
    result = measure_severity(RGB, masks=mask)
    assert result.photos.loc[0, "organ_count"] == 1
    assert result.lesions["pixels"].tolist() == [300, 200, 100]


def test_mask_of_only_lesions_takes_the_classifiers_outline():
    is_lesion = np.zeros(MASK.shape, bool)
    is_lesion[60:70, 70:90] = True
    is_lesion[:20, 190:210] = True  # on no leaf
    leaves = measure_severity(RGB, masks=[is_lesion]).leaves
    assert leaves["organ_pixels"].sum() == np.count_nonzero(MASK)
    assert leaves["necrotic_percent"].tolist() == approx([4e4 / (MASK > 0).sum(), 0], abs=1e-3)


def test_leaf_and_symptoms_that_the_classifier_missed_come_from_the_mask():
    result = measure_severity(RGB + 2, masks=Image.fromarray(MASK))  # no colour is recognised
    assert result.leaves["x"].tolist() == [20, 220]
    assert result.lesions["symptom"].tolist() == ["necrotic", "chlorotic", "mildew", "eaten"]
    assert np.array_equal(result.mask("0"), MASK)


def test_mask_of_only_lesions_gives_no_figure_without_a_leaf():
    photo = measure_severity(RGB + 2, masks=MASK == 2).photos.iloc[0]
    assert photo["status"] == "no_plant"


def test_touching_leaves_stay_apart_and_a_cut_divides_a_leaf():
    tissue = np.pad(np.ones((60, 120), np.uint8), 10)
    labels = tissue * np.where(np.arange(140) < 50, 1, 2)
    values = tissue.copy()
    values[:, 90] = 0
    values[70:75, 20:30] = 2  # added to the first leaf
    values[2, 125] = 1  # a stray pixel
    _, merged_labels, _ = merge_values(values, tissue, labels)
    assert np.bincount(merged_labels.ravel())[1:].tolist() == [2450, 2400, 2341]


@pytest.mark.parametrize(("organ", "columns"), [("leaf", np.s_[:40]), ("fruit", np.s_[40:])])
def test_lesions_belong_to_the_organ_around_them(organ, columns):
    values = np.full((40, 80), 1, np.uint8)
    values[:, 40:] = 3
    values[10:20, 10:20] = values[10:20, 55:65] = 2
    empty = np.zeros_like(values)
    _, labels, counts = merge_values(values, empty, empty, organ)
    assert labels[:, columns].all()
    assert labels.sum() == 1600
    assert counts[Tissue.FRUIT] == 1


def test_bad_mask_fails_only_its_photo_and_unmatched_names_are_listed():
    masks = {"a": MASK, "b": MASK.T, "lost": MASK}
    result = measure_severity(dict.fromkeys("abc", RGB), masks=masks, workers=1)
    assert result.photos["status"].tolist() == ["ok", "unreadable", "ok"]
    assert "200×400" in result.photos.loc[1, "reason"]
    assert result.photos["severity_source"].tolist() == ["mask", "", "measured"]
    assert result.unmatched_masks == ["lost"]


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ([MASK, MASK], "one item for each of the 1 photos"),
        ({"other": MASK}, "No photo has a mask"),
        (["mask.png"], "numeric array"),
        (MASK * 9, "values with no class"),
    ],
)
def test_invalid_masks_are_refused(masks, message):
    with pytest.raises(LeafscoutError, match=message):
        measure_severity(RGB, masks=masks)
