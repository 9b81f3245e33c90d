"""Drafting, sending and answering advisories."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Max
from django.utils import timezone
from django.utils.translation import gettext as _

from leafscout.service.access import ADVISE, get_visible_records
from leafscout.service.domain.local_names import load_names
from leafscout.service.domain.triage import get_week_start
from leafscout.service.exceptions import ErrorCode, RequestError
from leafscout.service.models import Advisory, Plot, Reply, Report, Rule, State, Template, User
from leafscout.tagging.options import is_healthy

RECENT_CASE_PERIOD = timedelta(weeks=4)


def list_rules() -> list[Rule]:
    """Return all rules, by descending number of conditions and then by minimum severity."""
    return sorted(Rule.objects.select_related("template"), key=_get_specificity, reverse=True)


def _get_specificity(rule: Rule) -> tuple[int, float]:
    has_severity_range = rule.least is not None or rule.most is not None
    conditions = list(filter(None, (rule.crop, rule.stage, rule.problem, has_severity_range)))
    return len(conditions), rule.least or 0


def select_template(report: Report, rules: Iterable[Rule]) -> Template | None:
    """Return the template of the first of `rules` that `report` satisfies."""
    return next((rule.template for rule in rules if _is_rule_satisfied(report, rule)), None)


def _is_rule_satisfied(report: Report, rule: Rule) -> bool:
    conditions = [
        (rule.crop, report.crop),
        (rule.stage, report.stage),
        (rule.problem, report.problem),
    ]
    if any(expected not in ("", actual) for expected, actual in conditions):
        return False
    if is_healthy(report.problem) and not rule.problem:
        return False
    if report.severity is None:
        return rule.least is None and rule.most is None
    return (rule.least or 0) <= report.severity <= (100 if rule.most is None else rule.most)


def fill_placeholders(text: str, plot: Plot, report: Report | None, problem: str = "") -> str:
    """Return `text` with its placeholders replaced; raise `RequestError` if one has no value.

    `problem` applies without a `report`. ``{problem:sw}`` gives the local name in that language.
    """
    severity = report.severity if report else None
    values = {
        "farmer": plot.farm.farmer.name,
        "plot": plot.full_name,
        "crop": report.crop if report else plot.crop,
        "problem": report.problem if report else problem,
        "severity": "" if severity is None else f"{severity:.0f}%",
    }

    def get_value(match: re.Match[str]) -> str:
        if not values.get(match[1].lower()):
            message = _("%(name)s has no value for %(farmer)s. Write the text without it.")
            raise RequestError(message % {"name": match[0], "farmer": values["farmer"]})
        value = values[match[1].lower()]
        return load_names(match[2].lower()).get(value, value) if match[2] else value

    return re.sub(r"\{(\w+)(?::([A-Za-z-]+))?\}", get_value, text)


@transaction.atomic
def send_advisory(
    expert: User,
    text: str,
    key: str,
    recipients: Sequence[tuple[Plot, Report | None]],
    problem: str = "",
) -> None:
    """Create an advisory for each plot in `recipients`, and mark its report as answered.

    Nothing else creates advisories. A repeated call with the same `key` adds none.
    """
    _require_expert(expert)
    for plot, report in recipients:
        filled_text = fill_placeholders(text, plot, report, problem)
        defaults = {"report": report, "author": expert, "text": filled_text}
        advisory, _is_new = Advisory.objects.get_or_create(defaults, plot=plot, key=key)
        if advisory.text != filled_text:
            raise RequestError(
                _("This form has already been sent. Reload the page to write more."), 409
            )
    report_ids = [report.pk for _plot, report in recipients if report]
    Report.objects.filter(pk__in=report_ids).update(state=State.ANSWERED, closed=None)


def list_recent_cases(expert: User, crop: str, problem: str) -> list[Report]:
    """Return each plot's latest recent case of `problem`, preferring a confirmed one."""
    first_week = get_week_start(timezone.localdate() - RECENT_CASE_PERIOD)
    cases = get_visible_records(expert, Report).filter(
        week__gte=first_week, crop=crop, problem=problem
    )
    sorted_cases = cases.select_related("plot__farm__farmer", "farmer").order_by(
        "confirmed", "taken"
    )
    return sorted(
        {case.plot_id: case for case in sorted_cases}.values(), key=lambda case: str(case.farmer)
    )


def find_advice_times(cases: Sequence[Report], crop: str, problem: str) -> dict[Report, datetime]:
    """Return when the farmer was last advised on `problem`, for the `cases` that preceded that."""
    sent_advisories = Advisory.objects.filter(
        report__farmer__in={case.farmer_id for case in cases},
        report__crop=crop,
        report__problem=problem,
    )
    times = dict(sent_advisories.order_by().values_list("report__farmer").annotate(Max("sent")))
    return {
        case: times[case.farmer_id]
        for case in cases
        if case.farmer_id in times and times[case.farmer_id] >= case.received
    }


@transaction.atomic
def add_reply(author: User, advisory: Advisory, text: str, key: str) -> Reply:
    """Append a reply to `advisory` and flag it for the other party. Idempotent in `key`."""
    if not author.is_farmer:
        _require_expert(author)
    reply, is_new = advisory.replies.get_or_create(author=author, key=key, defaults={"text": text})
    if reply.text != text:
        raise RequestError(
            _("Another reply was sent with this key. Send this one with a new key."),
            409,
            ErrorCode.KEY_REUSED,
        )
    if is_new:
        # A farmer's reply may have been written offline, so it does not mark anything as read.
        read_reset = {} if author.is_farmer else {"read": None}
        advisory_row = Advisory.objects.filter(pk=advisory.pk)
        advisory_row.update(updated=reply.sent, awaiting=author.is_farmer, **read_reset)
    return reply


def mark_advisory_read(reader: User, advisory: Advisory) -> None:
    """Record that `advisory` was read, if `reader` is a farmer."""
    if reader.is_farmer:
        Advisory.objects.filter(pk=advisory.pk, read=None).update(read=timezone.now())


def _require_expert(user: User) -> None:
    if not user.has_perm(ADVISE):
        raise RequestError(_("Only an expert can write to farmers."), 403, ErrorCode.FORBIDDEN)
