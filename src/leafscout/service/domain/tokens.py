"""Invitations, and the tokens of phones and cameras. Only their hashes are stored."""

import base64
import hashlib
import hmac
import secrets
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet, Sum
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from leafscout.service.access import ADMINISTER, get_users_with_permission
from leafscout.service.exceptions import ErrorCode, RequestError
from leafscout.service.models import Camera, Token, User

INVITATION_DAYS = 14
_CAMERA_TOKEN_DISPLAY_PERIOD = timedelta(hours=1)
_SECRET_BYTES = 18


@transaction.atomic
def create_invitation(user: User) -> str:
    """Return a single-use code, and sign `user` out everywhere, as their phone may be lost."""
    user.tokens.filter(use=Token.Use.INVITATION).delete()
    user.tokens.update(use=Token.Use.REVOKED_PHONE)
    user.set_unusable_password()  # a new random hash, which invalidates every session
    user.save(update_fields=["password"])
    return _issue_token(Token(use=Token.Use.INVITATION, user=user))


def create_invitation_link(username: str) -> str:
    """Return a new invitation URL for `username`, who cannot sign in to request one."""
    user = User.objects.filter(username=username, is_active=True).first()
    if user is None:
        names = ", ".join(get_users_with_permission(ADMINISTER).values_list("username", flat=True))
        raise RequestError(f"There is no account {username!r}. The administrators are: {names}.")
    return get_base_url() + reverse("join", args=[create_invitation(user)])


def get_base_url() -> str:
    """Return the service's address, for a link that is made outside any request."""
    return str(settings.PUBLIC_URL or "http://127.0.0.1:8000")


def invite_administrator() -> str | None:
    """Return a code that creates the first administrator, or None if one exists."""
    return (
        None
        if get_users_with_permission(ADMINISTER).exists()
        else _issue_token(Token(use=Token.Use.INVITATION))
    )


def get_valid_invitations() -> QuerySet[Token]:
    """Return the invitations that are neither used nor expired."""
    min_creation_time = timezone.now() - timedelta(INVITATION_DAYS)
    return Token.objects.filter(use=Token.Use.INVITATION, created__gt=min_creation_time)


def recover_secret(token: Token) -> str | None:
    """Return the secret of `token`; None if it has no nonce, or the service's key has changed."""
    secret = _derive_secret(token.nonce)
    return secret if _hash_secret(secret) == token.digest else None


def get_invitation(code: str) -> Token:
    """Return the valid invitation with `code`; raise `RequestError` (410) if there is none."""
    invitation = get_valid_invitations().filter(digest=_hash_secret(code)).first()
    if not invitation or not (
        invitation.user.is_active
        if invitation.user
        else not get_users_with_permission(ADMINISTER).exists()
    ):
        raise _create_expiry_error()
    return invitation


def consume_invitation(invitation: Token) -> None:
    """Delete `invitation`, within the sign-in's transaction. Of concurrent calls, one succeeds."""
    user_invitations = Token.objects.filter(use=invitation.use, user=invitation.user)
    if invitation not in user_invitations.order_by("pk").select_for_update():
        raise _create_expiry_error()
    user_invitations.delete()


@transaction.atomic
def redeem_invitation(code: str, key: str) -> tuple[User, str]:
    """Exchange a farmer's invitation `code` for a phone token. Idempotent in `key`."""
    secret = hmac.new(code.encode(), key.encode(), "sha256").hexdigest()
    if farmer := authenticate_phone(secret):
        return farmer, secret
    invitation = get_invitation(code)
    if not invitation.user or not invitation.user.is_farmer:
        raise RequestError(
            _("This invitation is not a farmer's. Open it in a browser."), 403, ErrorCode.NOT_FARMER
        )
    consume_invitation(invitation)
    User.objects.filter(pk=invitation.user.pk).update(last_login=timezone.now())
    return invitation.user, _issue_token(Token(use=Token.Use.PHONE, user=invitation.user), secret)


def get_account_key(farmer: User) -> str:
    """Return the key of the farmer's data on a phone. An ID can be reused after a restore."""
    return _hash_secret(farmer.username)[:32]


@transaction.atomic
def issue_camera_token(camera: Camera) -> str:
    """Return a new token for `camera`, and revoke its previous one."""
    camera.tokens.all().delete()
    return _issue_token(Token(use=Token.Use.CAMERA, camera=camera))


def recover_camera_secret(camera: Camera) -> str | None:
    """Return the token of `camera`, during the first hour after it was issued."""
    token = camera.tokens.filter(created__gt=timezone.now() - _CAMERA_TOKEN_DISPLAY_PERIOD).first()
    return recover_secret(token) if token else None


def find_phone_token(secret: str) -> Token | None:
    """Return the valid or revoked phone token whose secret is `secret`, if any."""
    uses = (Token.Use.PHONE, Token.Use.REVOKED_PHONE)
    return Token.objects.filter(digest=_hash_secret(secret), use__in=uses).first()


@transaction.atomic
def record_outbox(token: Token, device: str, unsent_count: int) -> None:
    """Record how many items the phone `device` cannot send, which is none with a valid `token`."""
    Token.objects.filter(user=token.user_id, device=device).update(unsent_count=0)
    revoked_token = Token.objects.filter(pk=token.pk, use=Token.Use.REVOKED_PHONE)
    revoked_token.update(device=device, unsent_count=unsent_count)


def count_stranded_items(farmer: User) -> int:
    """Return the number of unsent items on the revoked phones of `farmer`."""
    return int(farmer.tokens.aggregate(total=Sum("unsent_count", default=0))["total"])


def authenticate_phone(secret: str) -> User | None:
    """Return the active user whose phone token is `secret`, if any."""
    return User.objects.filter(
        tokens__in=_get_matching_tokens(secret, Token.Use.PHONE), is_active=True
    ).first()


def authenticate_camera(secret: str) -> Camera | None:
    """Return the camera whose token is `secret`, if its farmer is active."""
    cameras = Camera.objects.defer("state").filter(plot__farm__farmer__is_active=True)
    return cameras.filter(tokens__in=_get_matching_tokens(secret, Token.Use.CAMERA)).first()


def _issue_token(token: Token, secret: str = "") -> str:
    if not secret:
        token.nonce = secrets.token_urlsafe(_SECRET_BYTES)
        secret = _derive_secret(token.nonce)
    token.digest = _hash_secret(secret)
    token.save()
    return secret


def _derive_secret(nonce: str) -> str:
    digest = salted_hmac("leafscout.token", nonce, algorithm="sha256").digest()
    return base64.urlsafe_b64encode(digest[:_SECRET_BYTES]).decode()


def _get_matching_tokens(secret: str, use: str) -> QuerySet[Token]:
    return Token.objects.filter(digest=_hash_secret(secret), use=use)


def _hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _create_expiry_error() -> RequestError:
    return RequestError(
        _("This link has been used or has expired. Ask for a new one."),
        410,
        ErrorCode.INVITATION_SPENT,
    )
