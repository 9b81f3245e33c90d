"""The HTTP routes of the viewer. Each parses its request and calls one function.

A photo is requested by an identifier from the results, never by a path.
"""

import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path

from flask import Blueprint, Response, abort, current_app, jsonify, request

from leafscout.clustering.api import cluster_photos
from leafscout.errors import LeafscoutError
from leafscout.execution.batch import ProgressCallback
from leafscout.io.corrections import parse_json_value
from leafscout.reporting.thumbnails import get_thumbnail_path
from leafscout.severity.profiles.profile import write_profile
from leafscout.viewer import start
from leafscout.viewer.groups import GroupsWorkspace, LabelEdit
from leafscout.viewer.originals import encode_original
from leafscout.viewer.series import SeriesWorkspace
from leafscout.viewer.session import ViewerSession
from leafscout.viewer.severity.teaching import Candidate, apply_candidate, fit_candidate
from leafscout.viewer.severity.workspace import PhotoEdit, SeverityWorkspace
from leafscout.viewer.workspace import Workspace

SESSION_KEY = "leafscout"
_IMAGE_CACHING = "private, max-age=86400"  # an image's URL changes with its content

routes = Blueprint("api", __name__)


@dataclass(frozen=True)
class _PathRequest:
    path: str


@routes.get("/status")
def _get_status() -> Response:
    return jsonify(_get_session().get_status())


@routes.post("/quit")
def _quit_viewer() -> Response:
    response = jsonify({})
    response.call_on_close(_get_session().stop_event.set)
    return response


@routes.post("/job/cancel")
def _cancel_job() -> Response:
    _get_session().jobs.cancel_job()
    return jsonify({})


@routes.get("/directories")
def _list_directory() -> Response:
    _check_browsing_allowed()
    return jsonify(start.list_directory(request.args.get("path", "")))


@routes.post("/start")
def _start_first_job() -> Response:
    job = partial(start.run_first_job, _get_starting_session(), _parse_body(start.JobRequest))
    return _start_job("Working through the photos", job)


@routes.post("/open")
def _open_results() -> Response:
    _get_starting_session().open_directory(start.parse_path(_parse_body(_PathRequest).path))
    return jsonify({})


@routes.post("/locate")
def _locate_photos() -> Response:
    _check_browsing_allowed()
    workspace = _get_session().workspace or abort(HTTPStatus.CONFLICT)
    workspace.locate_photos(start.parse_path(_parse_body(_PathRequest).path))
    return jsonify({})


@routes.get("/severity")
def _describe_severity() -> Response:
    session = _get_session()
    return jsonify(
        **_get_workspace(SeverityWorkspace).describe(),
        candidate=session.candidate.description if session.candidate else None,
        saves_profile_only=session.profile_path is not None,
    )


@routes.get("/severity/photos/<photo_id>")
def _describe_photo(photo_id: str) -> Response:
    return jsonify(_get_workspace(SeverityWorkspace).describe_photo(photo_id))


@routes.get("/severity/photos/<photo_id>/<any(preview, overlay):name>")
def _get_stored_image(photo_id: str, name: str) -> Response:
    return _send_image(_get_workspace(SeverityWorkspace).read_image(photo_id, f"{name}s"))


@routes.get("/severity/photos/<photo_id>/<any(screen, full):size>")
def _get_measured_original(photo_id: str, size: str) -> Response:
    workspace = _get_workspace(SeverityWorkspace)
    record = workspace.get_record(photo_id)
    return _send_original(workspace, record["file"], record["digest"], size)


@routes.get("/severity/photos/<photo_id>/tissue/<any(screen, full):size>")
def _get_tissue(photo_id: str, size: str) -> Response:
    workspace = _get_workspace(SeverityWorkspace)
    return _send_image(workspace.encode_tissue(photo_id, is_full_size=size == "full"), "image/png")


@routes.get("/severity/photos/<photo_id>/segments")
def _get_segments(photo_id: str) -> Response:
    return jsonify(_get_workspace(SeverityWorkspace).load_segments(photo_id).trace_outlines())


@routes.get("/severity/photos/<photo_id>/candidate")
def _get_candidate_overlay(photo_id: str) -> Response:
    return _send_image(_get_candidate().overlays.get(photo_id))


@routes.post("/severity/photos/<photo_id>/edits")
def _edit_photo(photo_id: str) -> Response:
    workspace = _get_workspace(SeverityWorkspace)
    inverse = workspace.apply_edit(photo_id, _parse_body(PhotoEdit))
    _get_session().candidate = None  # it was fitted to other corrections
    return jsonify(details=workspace.describe_photo(photo_id), inverse=asdict(inverse))


@routes.post("/severity/import")
def _import_review() -> Response:
    return _import_upload(_get_workspace(SeverityWorkspace).import_table)


@routes.post("/severity/teach")
def _fit_candidate() -> Response:
    session = _get_session()
    workspace = _get_workspace(SeverityWorkspace)

    def run_job(progress: ProgressCallback) -> None:
        session.candidate = fit_candidate(workspace, session.workers, progress)

    return _start_job("Making a profile and trying it", run_job)


@routes.post("/severity/apply")
def _apply_candidate() -> Response:
    session = _get_session()
    workspace = _get_workspace(SeverityWorkspace)
    candidate = _get_candidate()

    def run_job(progress: ProgressCallback) -> None:
        apply_candidate(workspace, candidate, session.workers, progress)
        session.candidate = None

    return _start_job("Measuring again", run_job)


@routes.post("/severity/save")
def _save_candidate() -> Response:
    session = _get_session()
    path = session.profile_path or abort(HTTPStatus.FORBIDDEN)
    write_profile(path, _get_candidate().profile)
    session.saved_candidate = session.candidate
    response = jsonify(path=str(path.absolute()))
    response.call_on_close(session.stop_event.set)
    return response


@routes.get("/groups")
def _describe_groups() -> Response:
    return jsonify(_get_workspace(GroupsWorkspace).describe())


@routes.get("/groups/photos/<digest>/thumbnail")
def _get_thumbnail(digest: str) -> Response:
    workspace = _get_workspace(GroupsWorkspace)
    path = get_thumbnail_path(workspace.directory, workspace.get_photo(digest)["digest"])
    return _send_image(path.read_bytes())


@routes.get("/groups/photos/<digest>/<any(screen, full):size>")
def _get_grouped_original(digest: str, size: str) -> Response:
    workspace = _get_workspace(GroupsWorkspace)
    return _send_original(workspace, workspace.get_photo(digest)["file"], digest, size)


@routes.post("/groups/edits")
def _edit_labels() -> Response:
    return jsonify(inverse=_get_workspace(GroupsWorkspace).apply_edit(_parse_body(LabelEdit)))


@routes.post("/groups/import")
def _import_labels() -> Response:
    return _import_upload(_get_workspace(GroupsWorkspace).import_table)


@routes.post("/groups/train")
def _train_tagger() -> Response:
    workspace = _get_workspace(GroupsWorkspace)
    return _start_job("Training", partial(workspace.train_tagger, _get_session().workers))


@routes.post("/groups/rerun")
def _rerun_clustering() -> Response:
    _check_browsing_allowed()
    directory = _get_workspace(GroupsWorkspace).directory
    photos = start.parse_path(_parse_body(_PathRequest).path)
    job = partial(
        cluster_photos, photos, directory, join=directory, workers=_get_session().workers.count
    )
    return _start_job("Reading the photos", lambda progress: job(progress=progress))


@routes.get("/series")
def _list_series() -> Response:
    return jsonify(_get_workspace(SeriesWorkspace).describe())


@routes.get("/series/<series_id>")
def _describe_series(series_id: str) -> Response:
    return jsonify(_get_workspace(SeriesWorkspace).describe_series(series_id))


@routes.get("/series/<series_id>/frames/<int:index>")
def _describe_frame(series_id: str, index: int) -> Response:
    return jsonify(_get_workspace(SeriesWorkspace).describe_frame(series_id, index))


@routes.get("/series/<series_id>/frames/<int:index>/<any(screen, full):size>")
def _get_frame(series_id: str, index: int, size: str) -> Response:
    workspace = _get_workspace(SeriesWorkspace)
    return _send_image(workspace.encode_photo(series_id, index, is_full_size=size == "full"))


@routes.get("/series/<series_id>/frames/<int:index>/tissue")
def _get_frame_tissue(series_id: str, index: int) -> Response:
    content = _get_workspace(SeriesWorkspace).encode_tissue(series_id, index)
    return _send_image(content, "image/png")


def _get_session() -> ViewerSession:
    session: ViewerSession = current_app.extensions[SESSION_KEY]
    return session


def _get_starting_session() -> ViewerSession:
    return _get_session() if _get_session().can_start_jobs else abort(HTTPStatus.FORBIDDEN)


def _get_workspace[Kind: Workspace](workspace_type: type[Kind]) -> Kind:
    workspace = _get_session().workspace
    if not isinstance(workspace, workspace_type):
        raise LeafscoutError("Another tab has opened other results. Reload this page.")
    return workspace


def _get_candidate() -> Candidate:
    if candidate := _get_session().candidate:
        return candidate
    raise LeafscoutError("There is no new profile. Press Teach first.")


def _check_browsing_allowed() -> None:
    """Refuse to look outside the results, except to start a job or to find their photos."""
    session = _get_session()
    if not session.can_start_jobs and not (session.workspace and session.workspace.needs_photos):
        abort(HTTPStatus.FORBIDDEN)


def _parse_body[Body](body_type: type[Body]) -> Body:
    try:
        return parse_json_value(request.get_json(), body_type)
    except (ValueError, RecursionError) as error:
        raise LeafscoutError(f"The request is invalid: {error}") from None


def _start_job(title: str, job: Callable[[ProgressCallback], object]) -> Response:
    return jsonify(_get_session().jobs.start_job(title, job))


def _import_upload(import_table: Callable[[Path], int]) -> Response:
    upload = request.files["table"]
    suffix = ".xlsx" if str(upload.filename).lower().endswith(".xlsx") else ".csv"
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, f"table{suffix}")
        upload.save(path)
        # A row that states no time dates from the file, so an old file undoes no newer verdict.
        if modified_ms := request.form.get("modified_ms", type=int):
            os.utime(path, (time.time(), min(modified_ms / 1000, time.time())))
        try:
            return jsonify(count=import_table(path))
        except LeafscoutError as error:
            raise LeafscoutError(str(error).replace(str(path), str(upload.filename))) from None


def _send_original(workspace: Workspace, name: str, digest: str, size: str) -> Response:
    photo = workspace.originals.find_photo(name, digest)
    return _send_image(encode_original(photo, is_full_size=size == "full") if photo else None)


def _send_image(content: bytes | None, mimetype: str = "image/jpeg") -> Response:
    if content is None:
        abort(HTTPStatus.NOT_FOUND)
    return Response(content, mimetype=mimetype, headers={"Cache-Control": _IMAGE_CACHING})
