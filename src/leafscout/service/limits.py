"""All size and rate limits. ``docs/service.md`` documents them."""

from dataclasses import dataclass

BYTES_PER_MEGABYTE = 1_000_000
MAX_PHOTO_BYTES = 30_000_000
MAX_REQUEST_BYTES = 120_000_000
MIN_FREE_BYTES = MAX_PHOTO_BYTES  # with less disk space, /healthz reports a full disk
MAX_REPORT_PHOTOS = 10
MAX_IMPORTED_PHOTOS = 500  # in one request; the command has no limit
MAX_IMPORTED_ROWS = 10_000
MAX_GROUPED_PHOTOS = 2_000  # the newest undiagnosed photos are grouped and listed
MAX_NAME_LENGTH = 80
MAX_TEXT_LENGTH = 4_000


@dataclass(frozen=True)
class RateLimit:
    """A quota of `max_count` units for each fixed window of `window_minutes`."""

    name: str
    max_count: int
    window_minutes: int


SIGN_INS_BY_NAME_AND_ADDRESS = RateLimit("pair", 5, 15)
SIGN_INS_BY_NAME = RateLimit("name", 50, 15)
ATTEMPTS_BY_ADDRESS = RateLimit("address", 200, 15)  # sign-ins and invitations together
WRITES = RateLimit("writes", 1_000, 60)  # of a farmer or a camera
STAFF_WRITES = RateLimit("staff", 10_000, 60)
UPLOADED_BYTES = RateLimit("bytes", 5_000_000_000, 24 * 60)
