"""The API's operations."""

import datetime as dt
import gzip

from django.core.files.storage import default_storage
from django.db.models import QuerySet
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import conditional_page
from ninja import Field, File, Form, NinjaAPI, Query, Status, UploadedFile
from ninja.decorators import decorate_view
from ninja.operation import Operation
from ninja.pagination import LimitOffsetPagination, paginate

from leafscout.service import limits
from leafscout.service.access import get_visible_record_or_404, get_visible_records
from leafscout.service.api import schemas
from leafscout.service.api.auth import (
    AnyPhoneToken,
    CameraRequest,
    CameraToken,
    PhoneToken,
    Session,
    TokenRequest,
    UserRequest,
)
from leafscout.service.api.errors import register_error_handlers
from leafscout.service.api.overview import build_overview
from leafscout.service.app import graphs
from leafscout.service.domain import advisories, certification, intake, quotas, taggers, tokens
from leafscout.service.domain.timeline import TimelineEvent, build_timeline
from leafscout.service.exceptions import ErrorCode, RequestError
from leafscout.service.models import (
    Advisory,
    Frame,
    InputRecord,
    Photo,
    Plot,
    Product,
    Reply,
    Report,
    TaggerVersion,
    User,
)
from leafscout.service.views.uploads import get_uploads

_ERROR_STATUSES = frozenset({400, 401, 403, 404, 409, 410, 413, 422, 429})
_JPEG_RESPONSE = {"responses": {200: {"description": "OK", "content": {"image/jpeg": {}}}}}
_BINARY_RESPONSE = {
    "responses": {200: {"description": "OK", "content": {"application/octet-stream": {}}}}
}


class _StableApi(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        """Derive the ID from `url_name`, so that renaming a function breaks no generated client."""
        name = getattr(operation, "url_name", operation.view_func.__name__)
        return f"leafscout_service_api_routes_{name}"


api = _StableApi(
    title="leafscout",
    version="1",
    urls_namespace="api",
    docs_url=None,
    auth=[PhoneToken(), Session()],
)
register_error_handlers(api)


class BoundedPagination(LimitOffsetPagination):
    """Limit and offset pagination, with upper bounds on both."""

    class Input(LimitOffsetPagination.Input):
        """The query parameters that select a page."""

        limit: int = Field(100, ge=1, le=500)
        offset: int = Field(0, ge=0, le=10**9)


def _declare_responses(schema: object, *statuses: int) -> dict[object, object]:
    return {**dict.fromkeys(statuses or [200], schema), _ERROR_STATUSES: schemas.Problem}


@api.post("/join", url_name="join", auth=None, response=_declare_responses(schemas.Joined))
def redeem_invitation(request: HttpRequest, body: schemas.JoinIn) -> dict[str, object]:
    """Exchange an invitation for a bearer token, which lasts until the next invitation."""
    quotas.consume_quota(limits.ATTEMPTS_BY_ADDRESS, request.META["REMOTE_ADDR"])
    person, token = tokens.redeem_invitation(body.code, body.key)
    return {"person": person, "token": token, "account": tokens.get_account_key(person)}


@api.post("/outbox", auth=AnyPhoneToken(), response=_declare_responses(None, 204))
def report_outbox(request: TokenRequest, body: schemas.OutboxIn) -> Status[None]:
    """Tell the farmer's experts of unsent items on a revoked phone. A valid token clears them."""
    quotas.consume_quota(limits.WRITES, ("Token", request.auth.pk))
    tokens.record_outbox(request.auth, body.device, body.count)
    return Status(204, None)


@api.get("/me", url_name="me", response=_declare_responses(schemas.Person))
def get_current_user(request: UserRequest) -> User:
    """Return the user whom the token or session authenticates."""
    return request.auth


@api.get(
    "/overview",
    url_name="farmers_overview",
    response={**_declare_responses(schemas.Overview), 304: None},
)
@decorate_view(conditional_page, gzip_page)
def get_overview(request: UserRequest) -> dict[str, object]:
    """Return a farmer's plots and newest records; 304 if `If-None-Match` still matches."""
    return build_overview(request.auth)


@api.get("/plots", url_name="plots", response=_declare_responses(list[schemas.Plot]))
@paginate(BoundedPagination)
def list_plots(request: UserRequest) -> QuerySet[Plot]:
    """List the caller's plots, each with its earliest harvest date."""
    return get_visible_records(request.auth, Plot).select_related("farm")


@api.get(
    "/plots/{int:pk}/timeline",
    url_name="plot_timeline",
    response=_declare_responses(list[schemas.Moment]),
)
def get_timeline(
    request: UserRequest, pk: int, page: Query[BoundedPagination.Input]
) -> list[TimelineEvent]:
    """List a plot's reports, advisories and inputs, newest first."""
    return build_timeline(
        get_visible_record_or_404(request.auth, Plot, pk), page.limit, page.offset
    )


@api.get(
    "/plots/{int:pk}/inputs", url_name="inputs", response=_declare_responses(list[schemas.Input])
)
@paginate(BoundedPagination)
def list_inputs(request: UserRequest, pk: int) -> QuerySet[InputRecord]:
    """List a plot's whole input log, including corrected entries."""
    return get_visible_record_or_404(request.auth, Plot, pk).inputs.all()


@api.post("/inputs/{int:pk}/correction", response=_declare_responses(schemas.Input))
def correct_input(request: UserRequest, pk: int, body: schemas.CorrectionIn) -> InputRecord:
    """Append a correction to an entry. A retry adds nothing."""
    original = get_visible_record_or_404(request.auth, InputRecord, pk)
    entry = InputRecord(**body.dict(exclude={"same_ingredient"}))
    return certification.correct_entry(
        original, entry, request.auth, same_ingredient=body.same_ingredient
    )


@api.post("/reports", response=_declare_responses(schemas.Report, 200, 201))
def send_report(
    request: UserRequest,
    body: Form[schemas.ReportIn],
    photos: File[list[UploadedFile]] = [],  # noqa: B006
) -> Status[Report]:
    """Submit a report. 201 means that it is durably stored, and 200 that it already was."""
    entry_values = body.dict(include=set(schemas.Applied.model_fields))
    report = Report(
        plot=get_visible_record_or_404(request.auth, Plot, body.plot),
        author=request.auth,
        stage=body.stage or "",
        **body.dict(include={"key", "kind", "note", "guess", "latitude", "longitude"}),
    )
    entry = None if None in entry_values.values() else InputRecord(**entry_values)
    report, is_new = intake.submit_report(report, get_uploads(request, "photos"), body.taken, entry)
    return Status(201 if is_new else 200, report)


@api.get("/reports", url_name="reports", response=_declare_responses(list[schemas.Report]))
@paginate(BoundedPagination)
def list_reports(request: UserRequest) -> QuerySet[Report]:
    """List the caller's reports, the last received first."""
    return get_visible_records(request.auth, Report).order_by("-pk").prefetch_related("photos")


@api.get("/reports/{int:pk}", url_name="report", response=_declare_responses(schemas.Report))
def get_report(request: UserRequest, pk: int) -> Report:
    """Return one report, with its analysis so far."""
    return get_visible_record_or_404(request.auth, Report, pk)


@api.get(
    "/photos/{int:pk}/{which}.jpg",
    url_name="picture",
    response={_ERROR_STATUSES: schemas.Problem},
    openapi_extra=_JPEG_RESPONSE,
)
def get_image(request: UserRequest, pk: int, which: schemas.Picture) -> FileResponse:
    """Return an image derived from a photo, without metadata. Originals are never served."""
    photo = get_visible_record_or_404(request.auth, Photo, pk)
    if which not in photo.pictures:
        raise Http404
    file = default_storage.open(photo.get_image_name(which))
    return FileResponse(
        file, content_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"}
    )


@api.get("/advisories", response=_declare_responses(list[schemas.Advisory]))
@paginate(BoundedPagination)
def list_advisories(request: UserRequest, unread: bool = False) -> QuerySet[Advisory]:
    """List the caller's advisories with their replies, the last updated first."""
    visible_advisories = (
        get_visible_records(request.auth, Advisory)
        .select_related("author")
        .prefetch_related("replies__author")
    )
    return visible_advisories.filter(read=None) if unread else visible_advisories


@api.post("/advisories/{int:pk}/read", response=_declare_responses(schemas.Advisory))
def read_advisory(request: UserRequest, pk: int) -> Advisory:
    """Record that the farmer has read an advisory and its replies."""
    advisories.mark_advisory_read(
        request.auth, get_visible_record_or_404(request.auth, Advisory, pk)
    )
    return get_visible_record_or_404(request.auth, Advisory, pk)


@api.post(
    "/advisories/{int:pk}/replies", url_name="reply", response=_declare_responses(schemas.Reply)
)
def send_reply(request: UserRequest, pk: int, body: schemas.ReplyIn) -> Reply:
    """Reply to an advisory. A retry adds nothing."""
    return advisories.add_reply(
        request.auth, get_visible_record_or_404(request.auth, Advisory, pk), body.text, body.key
    )


@api.get("/products", url_name="products", response=_declare_responses(list[schemas.Product]))
@paginate(BoundedPagination)
def list_products(request: UserRequest) -> QuerySet[Product]:
    """List the experts' products for the caller's crops."""
    return Product.objects.filter(crop__in=get_visible_records(request.auth, Plot).values("crop"))


@api.get("/tagger", url_name="tagger", response=_declare_responses(schemas.Tagger))
def get_tagger(request: UserRequest) -> TaggerVersion:
    """Return the active tagger; 404 until there is one."""
    if (version := taggers.get_active_version()) is None:
        raise Http404
    return version


@api.get("/graphs", response={**_declare_responses(schemas.Graphs), 202: schemas.Pending})
@decorate_view(gzip_page)
def list_graphs(request: UserRequest) -> Status[object]:
    """List the ONNX files that check and tag a photo on a phone; 202 during their export."""
    manifest = graphs.load_manifest()
    return (
        Status(200, manifest)
        if manifest
        else Status(202, {"detail": "Ask again in a few seconds."})
    )


@api.get(
    "/graphs/{digest}",
    url_name="graph_part",
    response={_ERROR_STATUSES: schemas.Problem},
    openapi_extra=_BINARY_RESPONSE,
)
def get_graph_part(request: UserRequest, digest: schemas.Digest) -> HttpResponse:
    """Return one immutable part of an ONNX file; 404 once no active file includes it."""
    if (compressed_part := graphs.read_compressed_part(digest)) is None:
        graphs.load_manifest()  # starts the export, if another machine served the manifest
        raise Http404
    if "gzip" not in request.headers.get("Accept-Encoding", ""):
        return HttpResponse(gzip.decompress(compressed_part), "application/octet-stream")
    return HttpResponse(
        compressed_part, "application/octet-stream", headers={"Content-Encoding": "gzip"}
    )


@api.post("/frames", auth=CameraToken(), response=_declare_responses(schemas.Frame, 200, 201))
def send_frame(
    request: CameraRequest, photo: File[UploadedFile], taken: Form[dt.datetime | None] = None
) -> Status[Frame]:
    """Submit a camera's frame. Without `taken`, the time comes from its EXIF or its name."""
    photos = get_uploads(request, "photo")
    if len(photos) > 1:
        raise RequestError(
            f"photo holds {len(photos)} files. Send each frame in its own request.",
            code=ErrorCode.MALFORMED_REQUEST,
        )
    frame, is_new = intake.submit_frame(request.auth, photos[0], taken)
    return Status(201 if is_new else 200, frame)
