"""Rate limits, counted in the database so that all web processes share them."""

import hashlib
from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from leafscout.service import limits
from leafscout.service.exceptions import ErrorCode, RequestError
from leafscout.service.limits import RateLimit
from leafscout.service.models import Camera, Tally, User


def consume_quota(rate_limit: RateLimit, client_key: object, amount: int = 1) -> None:
    """Add `amount` to the counter of `client_key`; raise `RequestError` (429) above the limit."""
    now = timezone.now()
    counter_key = _get_counter_key(rate_limit, client_key)
    new_window = {"count": 0, "ends": now + timedelta(minutes=rate_limit.window_minutes)}
    with transaction.atomic():
        counter, _is_new = Tally.objects.select_for_update().get_or_create(
            new_window, name=counter_key
        )
        if counter.ends <= now:
            counter = Tally(name=counter_key, **new_window)
        counter.count += amount
        if counter.count > rate_limit.max_count:
            retry_seconds = int((counter.ends - now).total_seconds()) + 1
            raise RequestError(
                _("Too many requests. Try again in %(minutes)d minutes."),
                429,
                ErrorCode.RATE_LIMITED,
                values={"minutes": retry_seconds // 60 + 1},
                retry_after=retry_seconds,
            )
        counter.save()


def consume_write_quota(sender: User | Camera) -> None:
    """Count one state-changing request by `sender`."""
    is_staff = isinstance(sender, User) and not sender.is_farmer
    consume_quota(
        limits.STAFF_WRITES if is_staff else limits.WRITES, (type(sender).__name__, sender.pk)
    )


def reset_quota(rate_limit: RateLimit, client_key: object) -> None:
    """Delete the counter of `client_key`."""
    Tally.objects.filter(name=_get_counter_key(rate_limit, client_key)).delete()


def _get_counter_key(rate_limit: RateLimit, client_key: object) -> str:
    return hashlib.sha256(ascii((rate_limit.name, client_key)).encode()).hexdigest()
