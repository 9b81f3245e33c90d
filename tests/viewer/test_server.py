"""What the viewer's server refuses, and results of release 0.2."""

import shutil
from urllib.parse import urlsplit

import pytest

from leafscout import measure_severity
from leafscout.execution.worker_pool import WorkerPool
from leafscout.viewer.server import create_app
from leafscout.viewer.session import ViewerSession
from tests.support.commands import run_command
from tests.support.drawing import save_leaf

STROKE = {"kind": "stroke", "tissue": "healthy", "within_organs": True, "radius": 3}


@pytest.fixture(scope="module")
def prepared_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("server")
    save_leaf(directory / "photos/a.jpg", 20)
    measure_severity(directory / "photos", directory / "results", workers=1)
    return directory


@pytest.fixture
def results(prepared_directory, tmp_path):
    return shutil.copytree(prepared_directory, tmp_path / "copy") / "results"


@pytest.fixture
def client(results):
    """Yield an in-process client of a viewer whose token is ``token``."""
    session = ViewerSession(WorkerPool(1), None, can_start_jobs=False)
    session.open_directory(results)
    app = create_app(session, "token")
    app.config["SERVER_NAME"] = "127.0.0.1"
    yield app.test_client()
    session.close()


@pytest.fixture
def photo_url(client):
    return f"/token/api/severity/photos/{client.get('/token/api/severity').json['photos'][0]['id']}"


def test_each_viewer_has_a_new_token_on_loopback(start_viewer):
    urls = [urlsplit(start_viewer()) for _ in range(2)]
    assert {url.hostname for url in urls} == {"127.0.0.1"}
    assert urls[0].path != urls[1].path
    assert len(urls[0].path) > 32


@pytest.mark.parametrize(
    "path",
    ["/", "/other/", "/other/api/status", "/api/severity", "/token/static/../server.py"],
)
def test_other_paths_are_not_found(client, path):
    response = client.get(path)
    assert response.status_code == 404
    assert b"token" not in response.data


def test_another_host_name_is_refused_and_the_page_may_load_only_its_own_files(client):
    assert client.get("/token/api/status", headers={"Host": "other.test"}).status_code == 400
    with client.get("/token/static/main.js") as response:
        assert response.mimetype == "text/javascript"
        assert "default-src 'self'" in response.headers["Content-Security-Policy"]
        assert response.headers["Referrer-Policy"] == "no-referrer"


def test_a_viewer_of_given_results_reaches_no_other_directory(client, tmp_path):
    assert client.get("/token/api/directories").status_code == 403
    for action in ("open", "start", "locate", "severity/save"):
        assert client.post(f"/token/api/{action}", json={"path": str(tmp_path)}).status_code == 403


def test_only_the_content_that_was_measured_is_served(client, photo_url, results):
    assert client.get(f"{photo_url}/full").mimetype == "image/jpeg"
    save_leaf(results.parent / "photos/a.jpg", 0)
    assert client.get(f"{photo_url}/full").status_code == 404
    assert "small copy" in client.get(photo_url).json["warning"]


@pytest.mark.parametrize(
    "body",
    [
        [],
        {},
        {"verdict": {"severity_percent": 101}},
        {"verdict": {"severity_percent": float("nan")}},
        {"add": {**STROKE, "points": []}},
        {"add": {**STROKE, "points": [[float("inf"), 0]]}},
        {"add": {**STROKE, "points": [[160, 120]], "tissue": "rust"}},
        {"add": {**STROKE, "kind": "region", "size": [9999, 9999], "run_lengths": [9999**2]}},
        {"add": {"kind": "join", "points": [[160, 120]]}},
    ],
)
def test_an_invalid_edit_stores_nothing(client, photo_url, results, body):
    response = client.post(f"{photo_url}/edits", json=body)
    assert response.status_code == 400
    assert response.json["error"]
    assert not (results / "corrections").exists()
    assert not (results / "review.csv").exists()


def test_results_of_release_0_2_can_be_seen_and_judged(client, results):
    for pattern in ("severity-results*", "photo-locations*"):
        next((results / ".leafscout").glob(pattern)).unlink()
    (photo,) = client.get("/token/api/severity").json["photos"]
    url = f"/token/api/severity/photos/{photo['id']}"
    assert client.get(f"{url}/tissue/full").mimetype == "image/png"
    reply = client.post(f"{url}/edits", json={"verdict": {"severity_percent": 7.5}}).json
    assert reply["details"]["size"] == [320, 240]
    assert not reply["details"]["can_correct"]
    assert "a.jpg,,7.5" in (results / "review.csv").read_text()


def test_a_directory_without_results_is_refused(tmp_path):
    result = run_command("view", tmp_path)
    assert result.exit_code == 2
    assert "holds no results" in result.output
