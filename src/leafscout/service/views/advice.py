"""Writing, reading and replying to advisories."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext
from django.views.decorators.http import require_POST

from leafscout.service.access import get_visible_record_or_404, get_visible_records
from leafscout.service.domain import advisories
from leafscout.service.exceptions import RequestError
from leafscout.service.limits import MAX_TEXT_LENGTH
from leafscout.service.models import Advisory, Plot, Report, Template
from leafscout.service.views.forms import IdempotentForm, create_textarea
from leafscout.service.views.shortcuts import (
    AuthenticatedRequest,
    build_page_context,
    get_form_data,
    get_page_slice,
    parse_integers,
    process_form,
    redirect_with_message,
)

_PAGE_SIZE = 30


class ReplyForm(IdempotentForm):
    """A reply to an advisory."""

    text = forms.CharField(
        label=gettext_lazy("Your reply"), max_length=MAX_TEXT_LENGTH, widget=create_textarea(3)
    )


class AdviceForm(IdempotentForm):
    """A new advisory."""

    text = forms.CharField(
        label=gettext_lazy("Advice"),
        max_length=MAX_TEXT_LENGTH,
        widget=create_textarea(6, **{"data-key": "w"}),
    )

    @property
    def templates(self) -> list[Template]:
        """The templates that the text may start from."""
        return list(Template.objects.all())


def list_advisories(request: AuthenticatedRequest) -> HttpResponse:
    """List the user's advisories. Staff see those that await an answer first."""
    page_slice = get_page_slice(request, _PAGE_SIZE)
    rows = get_visible_records(request.user, Advisory).prefetch_related(
        "author", "plot__farm__farmer", "replies"
    )
    if not request.user.is_farmer:
        rows = rows.order_by("-awaiting", "-updated", "-pk")
    return render(request, "advisories.html", build_page_context(rows[page_slice], page_slice))


def show_advisory(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show an advisory's thread, mark it as read, and accept a reply."""
    advisory = get_visible_record_or_404(request.user, Advisory, pk)

    def save(form: ReplyForm) -> HttpResponse:
        advisories.add_reply(request.user, advisory, **form.cleaned_data)
        return redirect_with_message(request, _("Your reply is sent."), advisory)

    advisories.mark_advisory_read(request.user, advisory)
    thread = [advisory, *advisory.replies.select_related("author")]
    return process_form(
        request,
        ReplyForm(*get_form_data(request)),
        save,
        "advisory.html",
        advisory=advisory,
        thread=thread,
    )


@require_POST
def resolve_advisory(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Record that the farmer's last reply needs no answer."""
    Advisory.objects.filter(pk=get_visible_record_or_404(request.user, Advisory, pk).pk).update(
        awaiting=False
    )
    return redirect_with_message(request, _("It no longer waits for an answer."), "advisories")


def write_plot_advisory(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show or send an advisory about a plot."""
    return _write_advisory(request, get_visible_record_or_404(request.user, Plot, pk), None)


def write_report_advisory(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show or send an advisory that answers a report."""
    report = get_visible_record_or_404(request.user, Report, pk)
    if report.plot is None:
        raise RequestError(_("This old photo belongs to no farmer."))
    return _write_advisory(request, report.plot, report)


def _write_advisory(
    request: AuthenticatedRequest, plot: Plot, report: Report | None
) -> HttpResponse:
    def save(form: AdviceForm) -> HttpResponse:
        advisories.send_advisory(request.user, recipients=[(plot, report)], **form.cleaned_data)
        return redirect_with_message(
            request, _("Sent to %s.") % plot.farm.farmer, "queue" if report else plot
        )

    return process_form(
        request, AdviceForm(*get_form_data(request)), save, "advise.html", plot=plot
    )


def broadcast_advisory(request: AuthenticatedRequest) -> HttpResponse:
    """Send one advisory to the selected cases. Confirmed, unadvised ones are preselected."""
    crop = request.GET.get("crop", "")
    problem = request.GET.get("problem", "")
    cases = advisories.list_recent_cases(request.user, crop, problem) if problem else []
    advice_times = advisories.find_advice_times(cases, crop, problem)
    preselected_ids = [case.pk for case in cases if case.confirmed and case not in advice_times]
    selected_ids = (
        parse_integers(request.POST.getlist("report"))
        if request.method == "POST"
        else preselected_ids
    )

    def save(form: AdviceForm) -> HttpResponse:
        selected_cases = (
            get_visible_records(request.user, Report)
            .filter(pk__in=selected_ids)
            .select_related("plot__farm__farmer")
        )
        if not (recipients := [(case.plot, case) for case in selected_cases if case.plot]):
            raise RequestError(_("Tick at least one farmer."))
        advisories.send_advisory(request.user, recipients=recipients, **form.cleaned_data)
        message = ngettext("Sent %d advisory.", "Sent %d advisories.", len(recipients))
        return redirect_with_message(request, message % len(recipients), "advisories")

    return process_form(
        request, AdviceForm(*get_form_data(request)), save, "advise.html",
        crop=crop, problem=problem, selected_ids=set(selected_ids),
        cases=[(case, advice_times.get(case)) for case in cases],
    )  # fmt: skip
