"""The queue of notifications to experts. `jobs.notification_delivery` sends it."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from leafscout.service.access import ADVISE, get_users_with_permission
from leafscout.service.domain.people import filter_unattended_farmers
from leafscout.service.models import (
    Notification,
    NotificationAddress,
    Outbreak,
    Report,
    Role,
    User,
)
from leafscout.service.tasks import Job, request_job


def notify_experts(
    farmer_ids: Collection[int], *, report: Report | None = None, outbreak: Outbreak | None = None
) -> None:
    """Queue `report` or `outbreak`, once, for each address of the experts of `farmer_ids`.

    Administrators who are also experts are notified for a farmer who has no expert.
    """
    if not NotificationAddress.objects.exists():
        return
    is_responsible = Q(farmers__in=farmer_ids)
    if filter_unattended_farmers(User.objects.filter(pk__in=farmer_ids)).exists():
        is_responsible |= Q(role=Role.LEAD)
    experts = get_users_with_permission(ADVISE).filter(is_responsible)
    notifications = [
        Notification(address=address, report=report, outbreak=outbreak)
        for address in NotificationAddress.objects.filter(user__in=experts)
    ]
    if Notification.objects.bulk_create(notifications, ignore_conflicts=True):
        request_job(Job.NOTIFY)


@transaction.atomic
def send_test_message(address: NotificationAddress) -> None:
    """Queue a test message for `address`, and end its wait after earlier failures."""
    address.notifications.create()
    failing_address = NotificationAddress.objects.filter(pk=address.pk, failure_count__gt=0)
    failing_address.update(next_attempt=timezone.now())
    request_job(Job.NOTIFY, delay_seconds=0)
