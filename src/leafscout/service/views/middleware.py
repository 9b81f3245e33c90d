"""Checks and headers that apply to every request and response."""

from collections.abc import Callable

from django.conf import settings
from django.contrib.auth import logout
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest

from leafscout.service.domain.tokens import get_account_key
from leafscout.service.models import User
from leafscout.service.views.uploads import StrictMultiPartParser

RequestHandler = Callable[[HttpRequest], HttpResponse]

MAX_COOKIE_SECONDS = 400 * 86400  # the longest that browsers keep a cookie
# The app and the pages both write this cookie, so that each signs the other's farmer out.
_ACCOUNT_COOKIE_NAME = "leafscout_account"
_NO_ACCOUNT = "none"
_CONTENT_SECURITY_POLICY = (
    "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


def create_security_middleware(get_response: RequestHandler) -> RequestHandler:
    """Reject null characters in URLs and malformed uploads; set the CSP and cache headers."""

    def handle_request(request: HttpRequest) -> HttpResponse:
        if "%00" in request.get_full_path():
            return HttpResponseBadRequest("The URL contains a null character.", "text/plain")
        request.multipart_parser_class = StrictMultiPartParser
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", _CONTENT_SECURITY_POLICY)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return handle_request


def create_account_middleware(get_response: RequestHandler) -> RequestHandler:
    """End a farmer's session once the app on this browser has signed out or changed farmer."""

    def handle_request(request: HttpRequest) -> HttpResponse:
        account_key = request.COOKIES.get(_ACCOUNT_COOKIE_NAME)
        user = request.user
        if (
            account_key
            and isinstance(user, User)
            and user.is_farmer
            and account_key != get_account_key(user)
        ):
            logout(request)
        return get_response(request)

    return handle_request


def set_account_cookie(response: HttpResponse, farmer: User | None) -> None:
    """Tell the app that `farmer` now uses this browser, or that nobody does."""
    response.set_cookie(
        _ACCOUNT_COOKIE_NAME,
        get_account_key(farmer) if farmer else _NO_ACCOUNT,
        max_age=MAX_COOKIE_SECONDS,
        secure=settings.HTTPS,
        samesite="Lax",
    )
