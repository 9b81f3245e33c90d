"""Conversion of the exceptions of API operations into translated refusals with a code."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParserError
from django.utils.translation import get_language
from django.utils.translation import gettext as _
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError

from leafscout.service.domain import tokens
from leafscout.service.exceptions import ErrorCode, RequestError
from leafscout.service.models import Token
from leafscout.service.views.errors import create_api_response


def register_error_handlers(api: NinjaAPI) -> None:
    """Make `api` answer every refusal with `schemas.Problem`."""
    for error_type in (RequestError, ValidationError, MultiPartParserError, HttpError, Http404):
        api.add_exception_handler(error_type, _handle_error)


def _handle_error(request: HttpRequest, error: Any) -> HttpResponse:
    return create_api_response(_convert_error(request, error))


def _convert_error(request: HttpRequest, error: Exception) -> RequestError:
    match error:
        case RequestError():
            return error
        case Http404():
            message = _("The cooperative has no such record, or it is not yours.")
            return RequestError(message, 404, ErrorCode.NOT_FOUND)
        case AuthenticationError():
            return _create_authentication_error(request)
        case ValidationError():
            return _create_validation_error(error)
        case HttpError(status_code=403):
            message = _(
                "The page was too old, or cookies are off. Go back, reload it and try again."
            )
            return RequestError(message, 403, ErrorCode.FORBIDDEN)
    message = _("Nothing was stored (%(cause)s). Send it again.")
    return RequestError(message, 400, ErrorCode.MALFORMED_REQUEST, values={"cause": str(error)})


def _create_authentication_error(request: HttpRequest) -> RequestError:
    token = tokens.find_phone_token(request.headers.get("Authorization", "").partition(" ")[2])
    if token and token.use == Token.Use.REVOKED_PHONE:
        message = _("This phone has been signed out. Ask your cooperative for a new invitation.")
        return RequestError(message, 401, ErrorCode.TOKEN_REVOKED)
    message = _("You are not signed in. Ask your cooperative for a new invitation.")
    return RequestError(message, 401, ErrorCode.NOT_AUTHENTICATED)


def _create_validation_error(error: ValidationError) -> RequestError:
    """Name the invalid fields. Pydantic's reasons exist only in English."""
    reasons = {str(detail["loc"][-1]): detail["msg"] for detail in error.errors}
    values: dict[str, str | int] = {"fields": ", ".join(reasons)}
    message = _("Missing or not valid: %(fields)s.")
    if get_language() == "en":
        values["reasons"] = " ".join(f"{name}: {reason}." for name, reason in reasons.items())
        message = "%(reasons)s"
    return RequestError(message, code=ErrorCode.INVALID_FIELD, values=values)
