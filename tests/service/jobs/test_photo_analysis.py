"""Analysis of one photo."""

import io

import pytest
from django.core.files.storage import default_storage
from PIL import Image

from leafscout.backbones.networks import MIN_DECODED_SIDE, compute_photo_features
from leafscout.io.photos.decoding import read_photo
from leafscout.service.domain import triage
from leafscout.service.jobs import photo_analysis
from leafscout.service.jobs.features import get_backbone
from tests.service.cooperative import (
    draw_leaf_jpeg,
    run_pending_jobs,
)


@pytest.mark.slow
def test_analysis_gives_severity_an_overlay_and_duplicates(cooperative):
    smaller = io.BytesIO()
    Image.open(io.BytesIO(draw_leaf_jpeg(20))).resize((300, 225)).save(smaller, "JPEG")
    first, other, *copies = [
        cooperative.submit_report(content)
        for content in (
            draw_leaf_jpeg(20),
            draw_leaf_jpeg(5, seed=3),
            draw_leaf_jpeg(20),
            smaller.getvalue(),
        )
    ]
    run_pending_jobs()
    body = cooperative.phone_client.get(f"/api/reports/{first.pk}").json()
    assert body["status"] == "done"
    assert body["severity_percent"] == pytest.approx(20, abs=3)
    assert (
        cooperative.phone_client.get(body["photos"][0]["pictures"]["overlay"])["Content-Type"]
        == "image/jpeg"
    )
    assert [report.photos.get().duplicate for report in (first, other, *copies)] == [
        False,
        False,
        True,
        True,
    ]


@pytest.mark.slow
def test_a_large_photo_gets_the_tagging_features_despite_a_missing_thumbnail(cooperative):
    cooperative.create_similar_photos(0, 0, 1)  # which has no stored pictures
    Image.open(io.BytesIO(draw_leaf_jpeg())).resize((1400, 1050)).save(
        path := cooperative.directory / "large.jpg"
    )
    photo = cooperative.submit_input("copper", 0, path.read_bytes()).report.photos.get()
    run_pending_jobs()
    photo.refresh_from_db()
    assert photo.status == "done"
    assert Image.open(default_storage.open(photo.get_image_name("preview"))).size == (1280, 960)
    expected = compute_photo_features(
        read_photo(path, short_side=MIN_DECODED_SIDE).rgb, get_backbone()
    )
    assert bytes(photo.features.vector) == expected.tobytes()


def test_served_images_are_upright_and_have_no_metadata(cooperative):
    exif = Image.Exif()
    exif[274] = 6
    exif[34853] = {1: "S", 2: (1.0, 30.0, 0.0), 3: "E", 4: (36.0, 45.0, 0.0)}
    photo = cooperative.submit_report(draw_leaf_jpeg(exif=exif)).photos.get()
    run_pending_jobs()
    photo.refresh_from_db()
    assert photo.coordinates == (-1.5, 36.75)
    assert photo.pictures == ["overlay", "preview", "thumbnail"]
    for variant in photo.pictures:
        served = Image.open(
            io.BytesIO(
                cooperative.phone_client.get(f"/api/photos/{photo.pk}/{variant}.jpg").getvalue()
            )
        )
        assert not served.getexif()
        assert served.height > served.width
    assert cooperative.phone_client.get(f"/api/photos/{photo.pk}/original.jpg").status_code == 422


@pytest.mark.slow
def test_a_failed_photo_leads_the_queue_and_blocks_nothing(cooperative, monkeypatch):
    broken = cooperative.submit_report(draw_leaf_jpeg()[:700])
    valid = cooperative.submit_report(draw_leaf_jpeg(30))
    run_pending_jobs()
    assert [
        (report.pk, report.status) for report in triage.get_review_queue(cooperative.expert)
    ] == [
        (broken.pk, "failed"),
        (valid.pk, "done"),
    ]
    assert "cannot be read" in cooperative.expert_client.get(broken.get_absolute_url()).text

    crashing = cooperative.submit_report(draw_leaf_jpeg(seed=2))
    with monkeypatch.context() as patch:
        patch.setattr(photo_analysis, "compute_photo_features", lambda *_: 1 / 0)
        run_pending_jobs()
    assert crashing.photos.get().status == "failed"
    assert crashing.photos.get().pictures == ["preview", "thumbnail"]
    cooperative.expert_client.post("/queue/analyse-again/", {"report": crashing.pk})
    run_pending_jobs()
    assert crashing.photos.get().status == "done"
