"""Delivery of queued notifications. Messages pass through other services, so they name nobody."""

from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone, translation
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from leafscout.errors import LeafscoutError
from leafscout.io.notifications import create_recipients
from leafscout.service.access import ADVISE, get_users_with_permission
from leafscout.service.domain.tokens import get_base_url
from leafscout.service.models import Notification, NotificationAddress, Report, State, Status
from leafscout.service.tasks import Job, request_job

_TIMEOUT_SECONDS = 20
_RETRY_SECONDS = 30  # doubles with each consecutive failure of an address
_MAX_DOUBLING_COUNT = 5
_LEASE_DURATION = timedelta(minutes=5)
_EXPIRY_PERIOD = timedelta(days=3)
_MAX_LISTED_NOTIFICATIONS = 20


def run_job() -> None:
    """Send one message to each recipient that is due, and run again while any is unsent."""
    unsent_notifications = Notification.objects.filter(sent=None)
    is_resolved = Q(report__isnull=False) & ~Q(report__state=State.OPEN)
    is_expired = Q(created__lt=timezone.now() - _EXPIRY_PERIOD)
    is_shut_out = ~Q(address__user__in=get_users_with_permission(ADVISE))
    unsent_notifications.filter(is_resolved | is_expired | is_shut_out).delete()
    for address in NotificationAddress.objects.filter(
        pk__in=unsent_notifications.values("address")
    ):
        row = NotificationAddress.objects.filter(pk=address.pk)
        now = timezone.now()
        if row.filter(next_attempt__lte=now).update(next_attempt=now + _LEASE_DURATION):
            if _deliver_notifications(address):
                row.update(failure_count=0, next_attempt=timezone.now())
            else:
                delay_seconds = _RETRY_SECONDS * 2 ** min(
                    address.failure_count, _MAX_DOUBLING_COUNT
                )
                next_attempt = timezone.now() + timedelta(seconds=delay_seconds)
                row.update(failure_count=address.failure_count + 1, next_attempt=next_attempt)
    if unsent_notifications.exists():
        request_job(Job.NOTIFY, _RETRY_SECONDS)


def _deliver_notifications(address: NotificationAddress) -> bool:
    """Send each recipient of `address` what it lacks; return whether all have everything."""
    notifications = list(
        address.notifications.filter(sent=None).select_related("report", "outbreak")
    )
    try:
        recipients = create_recipients(address.url)
    except LeafscoutError:  # a later version of Apprise may drop a service
        return False
    for recipient in recipients:
        missing = [item for item in notifications if recipient.key not in item.recipient_keys]
        if missing and recipient.send_message(
            *_format_message(missing), timeout_seconds=_TIMEOUT_SECONDS
        ):
            for notification in missing:
                notification.recipient_keys.append(recipient.key)
            Notification.objects.bulk_update(missing, ["recipient_keys"])
    keys = {recipient.key for recipient in recipients}
    delivered_ids = [item.pk for item in notifications if keys.issubset(item.recipient_keys)]
    Notification.objects.filter(pk__in=delivered_ids).update(sent=timezone.now())
    return len(delivered_ids) == len(notifications)


def _format_message(notifications: Sequence[Notification]) -> tuple[str, str]:
    """Return a title and a body, in the service's default language."""
    with translation.override(settings.LANGUAGE_CODE):
        subjects = [_get_subject(notification) for notification in notifications]
        outbreaks_first = sorted(notifications, key=lambda item: item.outbreak is None)
        lines = list(map(_format_line, outbreaks_first[:_MAX_LISTED_NOTIFICATIONS]))
        if omitted_count := len(notifications) - len(lines):
            lines.append(_("And %d more, in the queue.") % omitted_count)
    return f"leafscout: {', '.join(dict.fromkeys(subjects))}", "\n".join(lines)


def _get_subject(notification: Notification) -> str:
    if notification.outbreak:
        return _("Possible outbreak")
    return _("Urgent report") if notification.report else _("Test message")


def _format_line(notification: Notification) -> str:
    if outbreak := notification.outbreak:
        details = [outbreak.problem, outbreak.crop]
        path = outbreak.get_absolute_url()
    elif report := notification.report:
        details = [_describe_report(report), report.crop]
        if report.severity is not None:
            details.append(f"{report.severity:.0f}%")
        path = report.get_absolute_url()
    else:
        return _("Urgent reports and possible outbreaks will be announced here.")
    return f"{_get_subject(notification)}: {', '.join(details)}. {get_base_url()}{path}"


def _describe_report(report: Report) -> str:
    if report.status == Status.FAILED:
        return str(report.get_status_display())
    if report.problem and not report.confirmed:
        return f"{capfirst(report.problem)}?"
    return str(capfirst(report.problem) or report.get_kind_display())
