"""Errors of the service that map to an HTTP status."""

from enum import StrEnum, auto

from leafscout.errors import LeafscoutError


class ErrorCode(StrEnum):
    """The cause of a refusal, which is the same in every language."""

    NOT_AUTHENTICATED = auto()
    TOKEN_REVOKED = auto()
    FORBIDDEN = auto()
    NOT_FARMER = auto()
    NOT_FOUND = auto()
    INVITATION_SPENT = auto()
    KEY_REUSED = auto()
    ALREADY_CORRECTED = auto()
    INVALID_FIELD = auto()
    INVALID_DATE = auto()
    EMPTY_REPORT = auto()
    INCOMPLETE_INPUT = auto()
    INCOMPLETE_LOCATION = auto()
    TOO_MANY_PHOTOS = auto()
    PHOTO_TOO_LARGE = auto()
    EMPTY_PHOTO = auto()
    MALFORMED_REQUEST = auto()
    RATE_LIMITED = auto()
    DISK_FULL = auto()
    STORAGE_FAULT = auto()
    REFUSED = auto()


class RequestError(LeafscoutError):
    """A rejected request. It may be retried after `retry_after` seconds, if that is given.

    `values` fill the named placeholders of `message`, and are sent to API clients with `code`.
    """

    def __init__(
        self,
        message: str,
        status: int = 422,
        code: ErrorCode = ErrorCode.REFUSED,
        *,
        values: dict[str, str | int] | None = None,
        retry_after: int | None = None,
    ) -> None:
        super().__init__(message % values if values else message)
        self.status = status
        self.code = code
        self.values = values or {}
        self.headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
