"""Images in memory as input, and the result's COCO file, overlay, plot and notebook display."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import ExifTags, Image
from pycocotools.coco import COCO
from pytest import approx

from leafscout import LeafscoutError, measure_severity
from leafscout.imaging.masks import label_components_with_stats
from leafscout.io.photos.discovery import PhotoFile
from leafscout.severity.annotations.coco import write_coco
from leafscout.severity.annotations.loading import find_masks, read_mask
from leafscout.severity.plots import plot_severity
from leafscout.severity.tissue.classes import Tissue
from tests.support.label_maps import draw_discs, render_tissue

RGB = render_tissue(draw_discs())


def test_pillow_image_is_measured_as_its_file_is(tmp_path, exact_classifier):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    path = tmp_path / "a.png"
    Image.fromarray(np.rot90(RGB)).convert("RGBA").save(path, exif=exif, dpi=(254, 254))
    expected = measure_severity(path, scale="scanner").lesions.drop(columns="file")
    with Image.open(path) as image:
        lesions = measure_severity(image, scale="scanner").lesions
    assert lesions.drop(columns="file").equals(expected)
    assert lesions["area_mm2"].tolist() == approx([4, 3, 2, 1])


def test_mapping_names_the_rows_and_files(tmp_path, exact_classifier):
    result = measure_severity({"plot 1/é": RGB, 7: Image.fromarray(RGB)}, tmp_path, workers=1)
    assert result.photos["file"].tolist() == ["plot 1/é", "7"]
    assert (tmp_path / "masks/plot 1/é.png").is_file()


@pytest.mark.parametrize("names", [["../a"], ["/a"], ["C:a"], ["a\\..\\b"], [""], ["a", "A"]])
def test_names_must_be_distinct_files_within_the_output_directory(names):
    with pytest.raises(LeafscoutError, match="name"):
        measure_severity(dict.fromkeys(names, RGB))


def test_coco_has_an_instance_for_each_lesion(tmp_path, exact_classifier):
    tissue = draw_discs()
    tissue[63:66, 80:90] = Tissue.EATEN  # a hole within a lesion
    tissue[100, 300] = Tissue.NECROTIC  # under the minimum size
    result = measure_severity(render_tissue(tissue), tmp_path, coco=True)
    coco = COCO(tmp_path / "masks.json")
    instances = coco.loadAnns(coco.getAnnIds(iscrowd=False))
    assert [instance["area"] for instance in instances] == result.lesions["pixels"].tolist()
    boxes = result.lesions[["x", "y", "width", "height"]].to_numpy().tolist()
    assert [instance["bbox"] for instance in instances] == boxes
    categories = [coco.cats[instance["category_id"]]["name"] for instance in instances]
    assert categories == ["lesion", "lesion", "lesion", "eaten"]
    assert np.array_equal(coco.annToMask(instances[1]), tissue == Tissue.CHLOROTIC)


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 20), st.integers(1, 20)), elements=st.integers(0, 6))
)
def test_any_mask_round_trips_through_coco(tmp_path_factory, mask):
    path = tmp_path_factory.mktemp("coco") / "masks.json"
    _, stats = label_components_with_stats(np.isin(mask, (2, 5)))
    write_coco(path, [("a/é.jpg", mask, stats[1::2, :4].tolist())])
    sources, unmatched = find_masks(path, [PhotoFile("a/é.jpg", path.with_name("absent.jpg"))])
    assert unmatched == []
    expected = [mask.tolist()] if mask.any() else []
    assert [read_mask(source).tolist() for source in sources.values()] == expected


def test_result_draws_itself_without_an_output_directory(exact_classifier):
    name = r"<b>$\x$"
    result = measure_severity({name: RGB, "blank": np.zeros_like(RGB)}, workers=1)
    red, green, _ = result.draw_overlay().getpixel((90, 65))
    assert red > green + 100
    with pytest.raises(LeafscoutError, match="no overlay"):
        result.draw_overlay("absent")
    html = result._repr_html_()
    assert html.count("&lt;b&gt;") == 2
    assert html.count("data:image/jpeg") == 2
    figure = result.plot()
    bar_widths = [bar.get_width() for bar in figure.axes[0].patches]
    assert sum(bar_widths) == approx(result.photos.loc[0, "severity_percent"], abs=1e-3)
    assert [text.get_text().strip() for text in figure.axes[0].texts] == ["no_plant"]
    assert figure._repr_png_().startswith(b"\x89PNG")
    histogram = plot_severity(result.photos.loc[[0, 1] * 30]).axes[0]
    assert sum(bar.get_height() for bar in histogram.patches) == 30
