"""The responses to a refused API request and to an unhandled exception."""

import sys

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext as _
from django.views.defaults import server_error

from leafscout.io.storage_errors import find_disk_full_error
from leafscout.service.exceptions import ErrorCode, RequestError
from leafscout.service.runtime.faults import describe_fault

_RETRY_AFTER_SECONDS = 60


def create_api_response(error: RequestError) -> HttpResponse:
    """Return `error` as the JSON of `schemas.Problem`."""
    body = {"detail": str(error), "code": error.code, "values": error.values}
    return JsonResponse(body, status=error.status, headers=error.headers)


def handle_server_error(request: HttpRequest) -> HttpResponse:
    """Return 503 for a fault of the storage, naming no path; otherwise Django's 500 page."""
    error = sys.exception()
    if error is None or describe_fault(error) is None:
        return server_error(request)
    if find_disk_full_error(error):
        code = ErrorCode.DISK_FULL
        reason = _("The disk of the service is full. Tell its administrator, and try again later.")
    else:
        code = ErrorCode.STORAGE_FAULT
        reason = _("The service cannot use its database or storage. Try again later.")
    refusal = RequestError(reason, 503, code, retry_after=_RETRY_AFTER_SECONDS)
    if request.path.startswith("/api/"):
        return create_api_response(refusal)
    content = render_to_string("error.html", {"reason": reason})  # with no request, no query
    return HttpResponse(content, status=refusal.status, headers=refusal.headers)
