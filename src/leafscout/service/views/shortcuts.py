"""The permission check that wraps every view, and helpers for forms and pagination."""

import re
from collections.abc import Callable, Iterable
from typing import TypedDict

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import UploadedFile
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, QueryDict
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.datastructures import MultiValueDict
from django.utils.http import url_has_allowed_host_and_scheme

from leafscout.errors import LeafscoutError
from leafscout.service.domain.quotas import consume_write_quota
from leafscout.service.exceptions import RequestError
from leafscout.service.models import Advisory, Plot, Report, User

PUBLIC = "anyone"
AUTHENTICATED = "signed in"
View = Callable[..., HttpResponseBase]


class AuthenticatedRequest(HttpRequest):
    """A request that `require_permission` has admitted."""

    user: User


def require_permission(view: View, permission: str) -> View:
    """Wrap `view` with a check of `permission`, the write quota and an error page."""

    def protected_view(request: HttpRequest, **url_arguments: object) -> HttpResponseBase:
        try:
            if permission != PUBLIC:
                if not request.user.is_authenticated:
                    return redirect_to_login(request.get_full_path())
                if permission != AUTHENTICATED and not request.user.has_perm(permission):
                    raise PermissionDenied
                if request.method == "POST":
                    consume_write_quota(request.user)
            return view(request, **url_arguments)
        except RequestError as error:
            content = render(request, "error.html", {"reason": error}).content
            return HttpResponse(content, status=error.status, headers=error.headers)

    return protected_view


def get_form_data(
    request: HttpRequest,
) -> tuple[QueryDict | None, MultiValueDict[str, UploadedFile[bytes]] | None]:
    """Return the data and files that bind a form: None for both, unless the method is POST."""
    return (request.POST, request.FILES) if request.method == "POST" else (None, None)


def process_form[AnyForm: BaseForm](
    request: HttpRequest, form: AnyForm, save: Callable[[AnyForm], HttpResponse],
    template: str = "form.html", **context: object,
) -> HttpResponse:  # fmt: skip
    """Call `save` on a valid `form`. If it is invalid or `save` raises, render it with errors."""
    if form.is_valid():
        try:
            return save(form)
        except LeafscoutError as error:
            form.add_error(None, str(error))
    return render(request, template, {"form": form, **context}, status=422 if form.errors else 200)


def redirect_with_message(
    request: HttpRequest,
    message: str,
    target: str | Advisory | Plot | Report | User,
    level: int = messages.SUCCESS,
) -> HttpResponse:
    """Flash `message`, and redirect to the posted `next` path if it is local, or to `target`."""
    messages.add_message(request, level, message)
    next_path = request.POST.get("next", "")
    is_local = next_path.startswith("/") and url_has_allowed_host_and_scheme(next_path, None)
    return redirect(next_path if is_local else target)


def parse_integers(texts: Iterable[str]) -> list[int]:
    """Return those of `texts` that are valid record IDs, as integers."""
    return [int(text) for text in texts if re.fullmatch(r"[0-9]{1,15}", text)]


def get_page_slice(request: HttpRequest, page_size: int) -> slice:
    """Return the rows that ``?page=`` selects, plus one that shows whether a next page exists."""
    page_number = min(parse_integers(request.GET.getlist("page")), default=1) or 1
    start = page_size * (page_number - 1)
    return slice(start, start + page_size + 1)


class PageContext[Row](TypedDict):
    """The template context of one page of a list. A page number of 0 means no such page."""

    rows: list[Row]
    previous_page: int
    next_page: int


def build_page_context[Row](rows: Iterable[Row], page_slice: slice) -> PageContext[Row]:
    """Return the context for a list and ``pager.html``, from the `rows` within `page_slice`."""
    loaded_rows = list(rows)
    page_size = page_slice.stop - page_slice.start - 1
    page_number = page_slice.start // page_size + 1
    return {
        "rows": loaded_rows[:page_size],
        "previous_page": page_number - 1,
        "next_page": page_number + 1 if len(loaded_rows) > page_size else 0,
    }
