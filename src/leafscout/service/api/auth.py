"""Authentication: a phone or camera by its bearer token, or a browser by its session."""

from django.http import HttpRequest
from ninja.security import HttpBearer, SessionAuth

from leafscout.service.domain import tokens
from leafscout.service.domain.quotas import consume_write_quota
from leafscout.service.models import Camera, Token, User


class UserRequest(HttpRequest):
    """A request authenticated as a user."""

    auth: User


class CameraRequest(HttpRequest):
    """A request authenticated as a camera."""

    auth: Camera


class TokenRequest(HttpRequest):
    """A request with a valid or revoked phone token."""

    auth: Token


class AnyPhoneToken(HttpBearer):
    """Identification by a phone's bearer token, even if it is revoked."""

    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        """Return the record of `token`, if any."""
        return tokens.find_phone_token(token)


class PhoneToken(HttpBearer):
    """Authentication by a phone's bearer token."""

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        """Return the farmer who holds `token`, if any."""
        return _record_write(request, tokens.authenticate_phone(token))


class CameraToken(HttpBearer):
    """Authentication by a camera's bearer token."""

    def authenticate(self, request: HttpRequest, token: str) -> Camera | None:
        """Return the camera that holds `token`, if any."""
        return _record_write(request, tokens.authenticate_camera(token))


class Session(SessionAuth):
    """Authentication by session cookie."""

    def __call__(self, request: HttpRequest) -> User | None:
        """Return the signed-in user. Without one, respond 401 and skip the CSRF check's 403."""
        if "Authorization" in request.headers or not request.user.is_authenticated:
            return None
        user: User | None = super().__call__(request)
        return _record_write(request, user)


def _record_write[Sender: (User, Camera)](
    request: HttpRequest, sender: Sender | None
) -> Sender | None:
    if sender and request.method != "GET":
        consume_write_quota(sender)
    return sender
