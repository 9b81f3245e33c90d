"""The reports of `cluster`, `train`, `tag` and `evaluate labels`, in a browser."""

import shutil

import pytest

from leafscout import cluster_photos, collect_photos, evaluate_labels, tag_photos, train_tagger
from tests.support.crops import CROP_LABELS, draw_crop_photo, write_multipage_tiff

MARKUP = "<img src=x onerror=throw(1)>"


def open_report(page, path):
    """Open the report at `path`, and assert that all its images load."""
    page.goto(path.as_uri())
    page.evaluate("for (const image of document.images) image.loading = 'eager'")
    page.wait_for_function("[...document.images].every((image) => image.complete)")
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")


def store_browser_edits(page, names_by_group, labels_by_file):
    """Leave names and labels in localStorage as the report of release 0.2 did, and reload."""
    page.evaluate(
        """([names, labels]) => {
            const getDigest = (file) => photos.find((photo) => photo.file === file).digest;
            const entries = labels.map(([file, label]) => [getDigest(file), label]);
            localStorage.setItem(`leafscout-names-${identity}`, JSON.stringify(names));
            localStorage.setItem("leafscout-labels", JSON.stringify(entries));
        }""",
        [list(map(list, mapping.items())) for mapping in (names_by_group, labels_by_file)],
    )
    page.reload()


def download_labels(page):
    with page.expect_download() as download:
        page.click("#save")
    return download.value.path()


def test_unlabeled_photos_lead_to_a_diagnosis(crop_directory, page, tmp_path):
    photo_directory = shutil.copytree(crop_directory, tmp_path / "photos")
    esca_directory = photo_directory / "grape/esca"
    min(esca_directory.iterdir()).rename(esca_directory / f'=, "{MARKUP}.jpg')
    originals = {path: path.read_bytes() for path in photo_directory.rglob("*.jpg")}
    table = cluster_photos(photo_directory, tmp_path / "groups", groups=3, workers=1).photos
    open_report(page, tmp_path / "groups/report.html")
    assert page.locator("#map img").count() > len(table) / 3  # photos in one cell share a tile
    assert not page.is_visible("#browser-edits")
    names = {int(row.group): row.file.split("/")[0] for row in table.itertuples()}
    labels = {
        file: label
        for label in CROP_LABELS["coffee"]
        for file in table["file"][table["file"].str.startswith(f"coffee/{label}")][:5]
    }
    store_browser_edits(page, names, labels)

    collected = collect_photos(photo_directory, download_labels(page), tmp_path / "labeled")
    assert not collected.unmatched
    assert {path: path.read_bytes() for path in photo_directory.rglob("*.jpg")} == originals
    trained = train_tagger(tmp_path / "labeled", tmp_path / "my.tagger", workers=1)
    assert trained.scores["tested"].tolist()[1:4] == [5, 5, 5]

    new_images = [draw_crop_photo("coffee", "rust", 6), draw_crop_photo("grape", "esca", 6)]
    tag_photos(new_images, trained.model, tmp_path / "tags", workers=1)
    open_report(page, tmp_path / "tags/report.html")
    page.select_option("#order", "name")
    assert page.locator(".prediction h3").all_inner_texts() == ["rust", "grape"]
    similar_classes = page.locator(".prediction").first.locator(".tile span").all_inner_texts()
    assert len(similar_classes) == 4
    assert similar_classes[0].startswith("coffee")
    page.select_option("#prediction", "grape")
    assert page.locator(".prediction").count() == 1


def test_tiff_pages_pass_through_cluster_collect_train_and_tag(page, tmp_path):
    labels = ["healthy", "rust"] * 3
    images = [draw_crop_photo("coffee", label, index // 2) for index, label in enumerate(labels)]
    scan_path = write_multipage_tiff(tmp_path / "scan.tif", images)
    cluster_photos(scan_path, tmp_path / "groups", workers=1)
    open_report(page, tmp_path / "groups/report.html")
    labels_by_file = {f"scan.tif#{number}": label for number, label in enumerate(labels, start=1)}
    store_browser_edits(page, {}, labels_by_file)

    collected = collect_photos(scan_path, download_labels(page), tmp_path / "labeled")
    assert collected.photos["status"].tolist() == ["ok"] * 6
    trained = train_tagger(tmp_path / "labeled", tmp_path / "my.tagger", workers=1)
    tag_photos(scan_path, trained.model, tmp_path / "tags", workers=1)

    open_report(page, tmp_path / "tags/report.html")
    page.select_option("#order", "name")
    assert page.locator(".prediction h3").all_inner_texts() == labels
    assert page.locator(".prediction .file").nth(1).inner_text() == "scan.tif#2"


@pytest.mark.parametrize("label", [MARKUP, "items"])
def test_label_is_rendered_as_text_in_every_report(coffee_directory, page, tmp_path, label):
    shutil.copy(min((coffee_directory / "rust").iterdir()), coffee_directory / "healthy")
    (coffee_directory / "rust").rename(coffee_directory / label)
    model_path = train_tagger(coffee_directory, tmp_path / "my.tagger", workers=1).model
    tag_photos(coffee_directory, model_path, tmp_path / "tags", workers=1)
    evaluate_labels(
        coffee_directory, tmp_path, backbones=["dinov2-s"], methods=["kmeans"], workers=1
    )
    for report in ("my.tagger.report/report.html", "tags/report.html", "evaluation.html"):
        open_report(page, tmp_path / report)
        assert label in page.inner_text("main")
