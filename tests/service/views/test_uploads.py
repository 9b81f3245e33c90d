"""Malformed uploads, and what the web process does with well-formed ones."""

import io
import resource
import socket
import sys
from contextlib import ExitStack, contextmanager

import pillow_heif
import pytest
from django.test import Client
from PIL import Image

from leafscout.service.domain import tokens
from leafscout.service.models import Camera, Frame, Photo, Report
from leafscout.service.views.uploads import _DelimiterCounter
from tests.service.cooperative import (
    create_browser_client,
    draw_leaf_jpeg,
    make_uploaded_file,
    run_pending_jobs,
)

MULTIPART = "multipart/form-data; boundary=frontier"
CLOSE_DELIMITER = b"--frontier--\r\n"
CODEC_PACKAGES = {"PIL", "pillow_heif", "_pillow_heif", "cv2", "av", "tifffile"}
MACOS_DESCRIPTOR_LIMIT = 256


def encode_part(disposition, content):
    header = f"--frontier\r\nContent-Disposition: form-data; {disposition}\r\n\r\n"
    return header.encode() + content + b"\r\n"


def encode_report(plot, disposition='name="photos"; filename="a.jpg"', content=None):
    fields = {"key": "key", "plot": plot.pk, "kind": "problem", "note": "Spots"}
    parts = [encode_part(f'name="{name}"', str(value).encode()) for name, value in fields.items()]
    photo_part = encode_part(disposition, draw_leaf_jpeg() if content is None else content)
    return b"".join([*parts, photo_part, CLOSE_DELIMITER])


def connect_camera(plot):
    token = tokens.issue_camera_token(Camera.objects.create(plot=plot, name="Camera"))
    return Client(headers={"Authorization": f"Bearer {token}"})


@pytest.fixture(params=["api", "page"])
def post_report(request, cooperative):
    if request.param == "api":
        return lambda body: cooperative.phone_client.generic(
            "POST", "/api/reports", body, MULTIPART
        )
    url = f"/plots/{cooperative.plot.pk}/report/problem/"
    return lambda body: cooperative.expert_client.generic("POST", url, body, MULTIPART)


@contextmanager
def limit_descriptors():
    original_limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (MACOS_DESCRIPTOR_LIMIT, original_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, original_limits)


@contextmanager
def record_codec_calls():
    """Yield the set of image libraries whose functions this thread calls within the block."""
    packages = set()

    def record_call(frame, event, function):
        module = function.__module__ if event == "c_call" else frame.f_globals.get("__name__")
        packages.update({str(module).partition(".")[0]} & CODEC_PACKAGES)

    sys.setprofile(record_call)
    try:
        yield packages
    finally:
        sys.setprofile(None)


@pytest.mark.slow
def test_a_truncated_body_stores_nothing(cooperative, post_report):
    body = encode_report(cooperative.plot)
    photo_start = body.index(b'name="photos"')
    for length in [*range(1, photo_start + 60, 7), len(body) // 2, *range(-20, -2)]:
        assert post_report(body[:length]).status_code in (400, 422), length
    assert not Report.objects.exists()
    assert post_report(body).status_code in (201, 302)
    assert Photo.objects.count() == 1


@pytest.mark.parametrize(
    "disposition",
    [
        'name="photo"; filename="a.jpg"',
        'name="photos[]"; filename="a.jpg"',
        'name="photos"',
        'name="image"',
        'name="photos"; filename=""',
        'name="photos"; filename="camera/"',
        'filename="a.jpg"',
    ],
)
def test_a_misnamed_or_unnamed_photo_stores_nothing(cooperative, post_report, disposition):
    assert post_report(encode_report(cooperative.plot, disposition)).status_code in (400, 422)
    assert not Report.objects.exists()


def test_a_browsers_empty_file_input_is_no_photo(cooperative):
    body = encode_report(cooperative.plot, 'name="photos"; filename=""', b"")
    url = f"/plots/{cooperative.plot.pk}/report/problem/"
    assert cooperative.expert_client.generic("POST", url, body, MULTIPART).status_code == 302


def test_a_frame_request_holds_exactly_one_complete_file(cooperative):
    camera = connect_camera(cooperative.plot)
    part = encode_part('name="photo"; filename="a.jpg"', draw_leaf_jpeg())
    for body in (part[:-100], part + part + CLOSE_DELIMITER):
        response = camera.generic("POST", "/api/frames", body, MULTIPART)
        assert response.status_code in (400, 422)
        assert response.json()["detail"]
    assert not Frame.objects.exists()


@pytest.mark.parametrize("chunk_size", [1, 3, 10, 11, 12, 1000])
def test_delimiters_are_counted_across_chunks(chunk_size):
    body = 2 * encode_part('name="a"', b"") + CLOSE_DELIMITER
    counter = _DelimiterCounter(io.BytesIO(body), "frontier")
    while counter.read(chunk_size):
        pass
    assert counter.delimiter_count == 3
    assert counter.has_close_delimiter


@pytest.mark.slow
def test_only_workers_call_image_libraries(cooperative):
    heic = io.BytesIO()
    pillow_heif.from_pillow(Image.open(io.BytesIO(draw_leaf_jpeg()))).save(heic)
    contents = [heic.getvalue(), draw_leaf_jpeg()]
    camera = connect_camera(cooperative.plot)
    admin = create_browser_client(cooperative.admin)
    with record_codec_calls() as web_packages:
        for index, content in enumerate(contents):
            form = {"key": f"key{index}", "photos": make_uploaded_file(content)}
            report = cooperative.submit_report(content)
            responses = [
                camera.post("/api/frames", {"photo": make_uploaded_file(content)}),
                admin.post("/import/", {"photos": make_uploaded_file(content)}),
                cooperative.expert_client.post(
                    f"/plots/{cooperative.plot.pk}/report/problem/", form
                ),
                cooperative.expert_client.get(report.get_absolute_url()),
            ]
            assert [response.status_code for response in responses] == [201, 302, 302, 200]
    assert web_packages == set()
    Photo.objects.exclude(pk=Photo.objects.first().pk).delete()
    Frame.objects.all().delete()
    with record_codec_calls() as worker_packages:
        run_pending_jobs()
    assert {"PIL", "pillow_heif"} <= worker_packages


@pytest.mark.slow
def test_more_imported_photos_than_descriptors(cooperative):
    uploads = [make_uploaded_file(b"%d" % index) for index in range(MACOS_DESCRIPTOR_LIMIT + 10)]
    admin = create_browser_client(cooperative.admin)
    with limit_descriptors():
        assert admin.post("/import/", {"photos": uploads}).status_code == 302
    assert Photo.objects.count() == len(uploads)


@pytest.mark.slow
def test_more_open_uploads_than_the_default_descriptor_limit(service):
    with limit_descriptors():
        service.start("--workers", "0")
    with ExitStack() as stack:
        for _ in range(MACOS_DESCRIPTOR_LIMIT + 10):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", service.port)))
            connection.sendall(b"POST /api/reports HTTP/1.1\r\nContent-Length: 999\r\n\r\npartial")
        assert service.get_health()["status"] == "ok"
    assert "Too many open files" not in service.log_path.read_text()
