"""Import of old photos."""

import pytest
from PIL import Image

from leafscout.io.photos.discovery import find_photos
from leafscout.service.domain import photo_import
from leafscout.service.models import Photo, Report
from tests.service.cooperative import draw_leaf_jpeg, run_pending_jobs


@pytest.mark.slow
def test_old_photos_bring_their_labels_and_stay_out_of_the_queue(cooperative, service, tmp_path):
    for seed, name in enumerate(["Tea/red_rust/IMG_20240301_101500.JPG", "Tea/_unlabelled/b.jpg"]):
        (tmp_path / "old" / name).parent.mkdir(parents=True)
        (tmp_path / "old" / name).write_bytes(draw_leaf_jpeg(seed=seed))
    messages = [
        service.run_command("import-photos", tmp_path / "old", "--labelled").stderr
        for _ in range(2)
    ]
    assert [message[:14] for message in messages] == ["Added 2 photos", "Added 0 photos"]
    run_pending_jobs()
    assert set(Photo.objects.values_list("category", "label", "status")) == {
        ("tea", "red rust", "done"),
        ("tea", "", "done"),
    }
    assert str(Report.objects.get(problem="red rust").taken.date()) == "2024-03-01"
    assert not Report.objects.filter(state="open").exists()
    assert cooperative.phone_client.get("/api/reports").json()["count"] == 0


@pytest.mark.slow
def test_an_undated_old_photo_counts_in_no_week(cooperative, tmp_path):
    for seed, name in enumerate(["IMG_20240301_101500.jpg", "undated.jpg"]):
        (tmp_path / name).write_bytes(draw_leaf_jpeg(seed=seed))
    photo_import.import_photos(
        dict.fromkeys(find_photos(tmp_path), "coffee/rust"), cooperative.plot
    )
    run_pending_jobs()
    assert [str(report.week) for report in Report.objects.order_by("pk")] == ["2024-02-26", "None"]
    assert (
        len(cooperative.phone_client.get(f"/api/plots/{cooperative.plot.pk}/timeline").json()) == 1
    )


def test_each_page_of_an_old_tiff_is_imported_once(cooperative, tmp_path):
    first_page, second_page = (Image.new("RGB", (64, 64), color) for color in ("green", "red"))
    first_page.save(tmp_path / "scan.tif", save_all=True, append_images=[second_page])
    photos = dict.fromkeys(find_photos(tmp_path), "")
    assert photo_import.import_photos(photos, None) == (2, [])
    assert photo_import.import_photos(photos, None) == (0, [])


@pytest.mark.slow
def test_the_command_prints_a_library_warning_once(service, tmp_path):
    for seed, directory_name in enumerate(["red rust", "Red  rust"]):
        (tmp_path / "tea" / directory_name).mkdir(parents=True)
        (tmp_path / "tea" / directory_name / "leaf.jpg").write_bytes(draw_leaf_jpeg(seed=seed))
    result = service.run_command("import-photos", tmp_path / "tea", "--labelled")
    assert result.stderr.count("is read as") == 1
