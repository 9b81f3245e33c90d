"""Monitoring of field cameras' frames."""

import re
from datetime import UTC, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from django.db import transaction
from django.test import override_settings
from django.utils import timezone
from PIL import ExifTags, Image

from leafscout.monitoring.tracking import tracker_state
from leafscout.service.domain import privacy, triage
from leafscout.service.jobs import camera_frames
from leafscout.service.models import Camera, Frame, Report
from leafscout.service.runtime.storage import iterate_stored_names
from tests.service.cooperative import (
    draw_leaf_jpeg,
    make_uploaded_file,
    post_frame,
    run_pending_jobs,
)
from tests.service.drawn_photos import draw_spreading_lesion


@pytest.mark.slow
def test_frames_are_processed_in_time_order_and_events_reach_the_plots_experts(
    cooperative, service
):
    frames = [draw_spreading_lesion(percent) for percent in (0, 0, 0, 5, 10, 15, 20)]
    camera = cooperative.create_camera_client()
    for day, content in reversed(list(enumerate(frames, 2))):
        assert post_frame(camera, content, day).status_code == 201
    assert post_frame(camera, frames[0], 2).status_code == 200
    run_pending_jobs()
    severities = list(Frame.objects.order_by("taken").values_list("severity", flat=True))
    assert severities[-1] > severities[0] + 3
    [event] = triage.get_review_queue(cooperative.expert)
    assert event.kind == "camera"
    assert event.problem == "yellowing"
    assert event.severity > severities[3]
    assert event.note[:11] == "North post:"
    assert not triage.get_review_queue(cooperative.other_expert).exists()
    image_urls = re.findall(
        r'"(/api/photos/\d+/preview.jpg)',
        cooperative.expert_client.get(event.get_absolute_url()).text,
    )
    assert [cooperative.expert_client.get(url).status_code for url in image_urls] == [200, 200]

    post_frame(camera, b"not yet followed", 1)
    stored_names = set(iterate_stored_names())
    assert privacy.prune_frames(36500) == 0
    assert (
        service.run_command("prune-frames", "--days", 1).stderr.strip()
        == f"Deleted {len(frames)} frames."
    )
    assert privacy.prune_frames(1) == 0
    processed_frames = Frame.objects.filter(status="done")
    assert stored_names - set(iterate_stored_names()) == {frame.file for frame in processed_frames}


@pytest.mark.slow
def test_a_late_or_broken_frame_is_kept_with_its_reason_and_stops_nothing(cooperative):
    camera = cooperative.create_camera_client()
    for content, day in [
        (draw_leaf_jpeg(), 5),
        (draw_leaf_jpeg(), 4),
        (b"not a photo", 6),
        (draw_leaf_jpeg(), 7),
    ]:
        post_frame(camera, content, day)
        run_pending_jobs()
    first, late, broken, last = Frame.objects.order_by("pk")
    assert "time order" in late.reason
    assert "not a photo" in broken.reason
    assert None not in (first.severity, last.severity)


@pytest.mark.slow
def test_a_camera_recovers_after_its_clock_is_set_back(cooperative, monkeypatch):
    monkeypatch.setattr(tracker_state, "_MAX_LATE_FRAMES", 1)
    camera = cooperative.create_camera_client()
    for day in (20, 1, 2):
        post_frame(camera, draw_leaf_jpeg(), day)
        run_pending_jobs()
    assert [frame.status for frame in Frame.objects.order_by("pk")] == ["done", "failed", "done"]


def make_exif(time, offset):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "Camera"
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    tags[ExifTags.Base.DateTimeOriginal] = time
    if offset:
        tags[ExifTags.Base.OffsetTimeOriginal] = offset
    return exif


@pytest.mark.slow
@pytest.mark.parametrize(
    ("day", "local_times", "expected_utc_times"),
    [
        ("2025:10:26", ["02:40+02:00", "02:10+01:00", "02:50+01:00"], ["00:40", "01:10", "01:50"]),
        ("2025:10:26", ["02:40", "02:10", "03:00"], ["00:40", "01:10", "02:00"]),
        ("2025:03:30", ["01:50", "02:30", "03:00"], ["00:50", "00:50", "01:00"]),
    ],
    ids=["exif offsets", "repeated hour", "skipped hour"],
)
@override_settings(TIME_ZONE="Europe/Berlin")
def test_no_frame_is_lost_across_a_clock_change(cooperative, day, local_times, expected_utc_times):
    camera = cooperative.create_camera_client()
    for time in local_times:
        content = draw_leaf_jpeg(exif=make_exif(f"{day} {time[:5]}:00", time[5:]))
        assert camera.post("/api/frames", {"photo": make_uploaded_file(content)}).status_code == 201
        run_pending_jobs()
        assert camera.post("/api/frames", {"photo": make_uploaded_file(content)}).status_code == 200
    frames = Frame.objects.order_by("pk")
    assert [frame.status for frame in frames] == ["done"] * 3
    assert [f"{frame.taken.astimezone(UTC):%H:%M}" for frame in frames] == expected_utc_times


@pytest.mark.slow
def test_a_burst_is_processed_in_exif_order(cooperative):
    camera = cooperative.create_camera_client()
    for day in (3, 1, 2):
        content = draw_leaf_jpeg(exif=make_exif(f"2025:05:0{day} 09:00:00", ""))
        camera.post("/api/frames", {"photo": make_uploaded_file(content)})
    run_pending_jobs()
    assert [frame.taken.day for frame in Frame.objects.order_by("pk")] == [3, 1, 2]
    assert {frame.status for frame in Frame.objects.all()} == {"done"}


def test_the_events_of_one_change_are_one_case(cooperative):
    camera = Camera.objects.create(plot=cooperative.plot, name="Post")

    def record_event(day, kind, change_key="first"):
        taken = timezone.now() - timedelta(days=30 - day)
        frame = Frame(camera=camera, file=f"photos/{day}", taken=taken, severity=day)
        image = np.zeros((32, 32, 3), np.uint8)
        event = SimpleNamespace(
            kind=kind, change_key=change_key, summary="", meaning="", before=image, after=image
        )
        photos = camera_frames._store_event_photos(frame, 0, event)
        with transaction.atomic():
            camera_frames._record_event(camera, frame, event, photos)

    def list_cases():
        return list(Report.objects.exclude(week=None).values_list("problem", "severity", "week"))

    record_event(1, "yellowing")
    first_week = Report.objects.get().week
    record_event(9, "browning")
    assert list_cases() == [("browning", 9, first_week)]
    assert len(list(iterate_stored_names())) == 6
    cooperative.expert_client.post("/queue/close/", {"report": Report.objects.get().pk})
    record_event(17, "browning")
    cooperative.confirm_labels(Report.objects.get(state="open").photos.all(), label="grey mould")
    record_event(18, "browning")
    record_event(19, "flower", "second")
    assert Report.objects.count() == 3
    assert list_cases() == [("grey mould", 18, first_week)]


def test_a_revoked_token_sends_nothing(cooperative):
    camera = cooperative.create_camera_client()
    cooperative.expert_client.post(f"/cameras/{Camera.objects.get().pk}/token/", {"revoke": ""})
    assert post_frame(camera, draw_leaf_jpeg(), 1).status_code == 401
