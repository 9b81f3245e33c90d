"""The outbreaks that await an expert, and the advisory to the plots nearby."""

from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.db.models import Count, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from leafscout.service.access import get_visible_records
from leafscout.service.domain import advisories
from leafscout.service.exceptions import RequestError
from leafscout.service.models import Outbreak, OutbreakPlot, Report, User

_PENDING_PERIOD = timedelta(weeks=4)  # after an outbreak's latest case


def get_members(user: User, outbreak: Outbreak) -> QuerySet[OutbreakPlot]:
    """Return the plots of `outbreak` that `user` may see."""
    return get_visible_records(user, OutbreakPlot).filter(outbreak=outbreak)


def list_outbreaks(user: User, *, only_pending: bool) -> QuerySet[Outbreak]:
    """Return the recent outbreaks near the plots of `user`, newest first, with `case_count`."""
    members = get_visible_records(user, OutbreakPlot)
    recent_cases = OutbreakPlot.objects.filter(report__taken__gt=timezone.now() - _PENDING_PERIOD)
    outbreaks = Outbreak.objects.filter(pk__in=recent_cases.values("outbreak")).filter(
        pk__in=(members.filter(is_pending=True) if only_pending else members).values("outbreak")
    )
    return outbreaks.annotate(case_count=Count("members__report")).order_by("-pk")


def draft_advisory(outbreak: Outbreak) -> str:
    """Return a warning for the plots nearby, with the text of a rule that names the problem."""
    warning = _(
        "{farmer}, {problem} has been reported on {crop} near you. Look over {plot} today, "
        "and send a photo if you see anything unusual."
    )
    rules = [rule for rule in advisories.list_rules() if rule.problem]
    template = advisories.select_template(
        Report(crop=outbreak.crop, problem=outbreak.problem), rules
    )
    if template is None or "{severity}" in template.text.lower():
        return warning
    heading = _("If you find it:")
    return f"{warning}\n\n{heading}\n{template.text}"


@transaction.atomic
def warn_plots(
    expert: User, outbreak: Outbreak, member_ids: Collection[int], text: str, key: str
) -> int:
    """Send `text` to the members `member_ids`, and dismiss the rest; return the number sent to."""
    members = get_members(expert, outbreak).filter(pk__in=member_ids)
    recipients = [(member.plot, None) for member in members.select_related("plot__farm__farmer")]
    if not recipients:
        raise RequestError(_("Tick at least one farmer."))
    advisories.send_advisory(expert, text, key, recipients, outbreak.problem)
    members.update(is_advised=True)
    dismiss_outbreak(expert, outbreak)
    return len(recipients)


def dismiss_outbreak(expert: User, outbreak: Outbreak) -> None:
    """Take `outbreak` out of the queue of `expert`, until it reaches more of their plots."""
    get_members(expert, outbreak).update(is_pending=False)
