"""Submission and display of a report in a browser."""

from typing import Any, cast

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from leafscout.service.access import REVIEW, get_visible_record_or_404, get_visible_records
from leafscout.service.domain import (
    certification,
    corrections,
    held_photos,
    intake,
    labeling,
    triage,
)
from leafscout.service.domain.advisories import list_rules, select_template
from leafscout.service.exceptions import RequestError
from leafscout.service.limits import MAX_NAME_LENGTH, MAX_TEXT_LENGTH
from leafscout.service.models import Diagnosis, HeldPhoto, Kind, Photo, Plot, Report, Stage, User
from leafscout.service.views.advice import AdviceForm
from leafscout.service.views.forms import IdempotentForm, PhotosField, create_textarea
from leafscout.service.views.plots import InputForm, load_timeline_page
from leafscout.service.views.shortcuts import (
    AuthenticatedRequest,
    get_form_data,
    parse_integers,
    redirect_with_message,
)
from leafscout.service.views.uploads import get_uploads

_MAX_HISTORY_EVENTS = 7
_SIMILAR_CASE_COUNT = 4


class ProblemForm(IdempotentForm):
    """A report of a pest or disease."""

    held = forms.ModelMultipleChoiceField(
        HeldPhoto.objects.none(),
        label=gettext_lazy("Photos that you already chose"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        error_messages={
            "invalid_choice": gettext_lazy("These photos are no longer kept. Choose them again.")
        },
    )
    photos = PhotosField()
    note = forms.CharField(
        label=gettext_lazy("Note"),
        max_length=MAX_TEXT_LENGTH,
        required=False,
        widget=create_textarea(3),
    )
    latitude = forms.FloatField(
        min_value=-90, max_value=90, required=False, widget=forms.HiddenInput
    )
    longitude = forms.FloatField(
        min_value=-180, max_value=180, required=False, widget=forms.HiddenInput
    )
    here = forms.BooleanField(
        label=gettext_lazy("Add the place where I am now"),
        required=False,
        widget=forms.CheckboxInput({"data-locate": ""}),
    )
    taken = forms.DateTimeField(
        label=gettext_lazy("When, if not now"), required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}),
    )  # fmt: skip

    def offer_held_photos(self, sender: User, plot: Plot, photo_ids: list[int]) -> None:
        """Offer, and select, those of `photo_ids` that `sender` uploaded for `plot`."""
        if not photo_ids:
            del self.fields["held"]
            return
        photos = HeldPhoto.objects.filter(pk__in=photo_ids, sender=sender, plot=plot)
        cast(Any, self.fields["held"]).queryset = photos


class GrowthForm(ProblemForm):
    """A report of growth, with its stage."""

    stage = forms.ChoiceField(
        label=gettext_lazy("Growth stage"), choices=[("", ""), *Stage.choices], required=False
    )
    field_order = ["held", "photos", "stage"]


class InputReportForm(InputForm, ProblemForm):
    """A report of an applied input, whose date replaces the time field."""

    taken = None  # type: ignore[assignment]
    opened = forms.DateField(required=False, widget=forms.HiddenInput)

    def clean(self) -> None:
        """Ask once about a date that was filled in automatically on an earlier day."""
        super().clean()
        opened = self.cleaned_data.get("opened")
        if opened and opened == self.cleaned_data.get("date") != timezone.localdate():
            message = _("This form was opened on %s. Check the date, and send it again.")
            self.add_error("date", message % date_format(opened, "j M Y"))


class SeverityForm(forms.Form):
    """An expert's severity. An empty one clears the measured value."""

    severity = forms.FloatField(min_value=0, max_value=100, required=False)


class DiagnosisForm(forms.Form):
    """The diagnosis of a report with no photo."""

    category = forms.CharField(max_length=MAX_NAME_LENGTH, required=False)
    label = forms.CharField(max_length=MAX_NAME_LENGTH, required=False)


_REPORT_FIELDS = ("key", "note", "stage", "latitude", "longitude")
_FORMS_BY_KIND: dict[str, type[ProblemForm]] = {
    Kind.PROBLEM: ProblemForm,
    Kind.GROWTH: GrowthForm,
    Kind.INPUT: InputReportForm,
}


def create_report(request: AuthenticatedRequest, pk: int, kind: str) -> HttpResponse:
    """Show or submit a report, by a farmer or by an expert on the farmer's behalf."""
    plot = get_visible_record_or_404(request.user, Plot, pk)
    if kind not in _FORMS_BY_KIND:
        raise Http404
    form = _create_report_form(request, plot, kind, parse_integers(request.POST.getlist("held")))
    status = 200
    if form.is_bound:
        try:
            if form.is_valid():
                report = _submit_report(request, form, plot, kind)
                return redirect_with_message(request, _("The report is safely stored."), report)
        except RequestError as error:
            form.add_error(None, str(error))
        form = _keep_refused_photos(request, form, plot, kind)
        status = 422
    context = {"form": form, "title": Kind(kind).label, "plot": plot, "button": _("Send")}
    return render(request, "form.html", context, status=status)


def _create_report_form(
    request: AuthenticatedRequest, plot: Plot, kind: str, held_ids: list[int]
) -> ProblemForm:
    today = timezone.localdate()
    initial = {"date": today, "opened": today, "operator": plot.farm.farmer.name}
    form = _FORMS_BY_KIND[kind](*get_form_data(request), initial=initial)
    form.offer_held_photos(request.user, plot, held_ids)
    if isinstance(form, InputReportForm):
        form.offer_products(plot.crop)
    return form


def _submit_report(
    request: AuthenticatedRequest, form: ProblemForm, plot: Plot, kind: str
) -> Report:
    values = form.cleaned_data
    report_values = {name: values[name] for name in _REPORT_FIELDS if name in values}
    report = Report(plot=plot, kind=kind, author=request.user, **report_values)
    entry = form.instance if isinstance(form, InputReportForm) else None
    with held_photos.open_held_photos(values.get("held", [])) as photos:
        photos += get_uploads(request, "photos")
        return intake.submit_report(report, photos, values.get("taken"), entry)[0]


def _keep_refused_photos(
    request: AuthenticatedRequest, refused_form: ProblemForm, plot: Plot, kind: str
) -> ProblemForm:
    """Return a form with the values and errors of `refused_form`, which also holds its uploads."""
    held_ids = parse_integers(request.POST.getlist("held"))
    try:
        uploads = get_uploads(request, "photos")
        held_ids += [photo.pk for photo in held_photos.hold_photos(request.user, plot, uploads)]
    except RequestError:
        refused_form.add_error("photos", _("Choose the photos again."))
    form = _create_report_form(request, plot, kind, held_ids)
    form.errors.clear()
    form.errors.update(refused_form.errors)
    values = request.POST.copy()
    values.setlist("held", list(map(str, held_ids)))
    values["opened"] = timezone.localdate().isoformat()
    form.data = values
    return form


@require_POST
def correct_severity(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Replace or clear a report's severity or, with `restore`, return to the measured one."""
    report = get_visible_record_or_404(request.user, Report, pk)
    revision = request.POST.get("revision")
    form = SeverityForm({} if "clear" in request.POST else request.POST)
    try:
        if "restore" in request.POST:
            corrections.restore_severity(report, revision)
        elif form.is_valid():
            corrections.correct_severity(report, form.cleaned_data["severity"], revision)
        else:
            raise RequestError(_("Give a severity from 0 to 100."))
    except RequestError as error:
        return redirect_with_message(request, str(error), report, messages.ERROR)
    return redirect_with_message(request, _("Saved."), report)


@require_POST
def diagnose_report(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Set or clear the diagnosis of a report with no photo."""
    report = get_visible_record_or_404(request.user, Report, pk)
    form = DiagnosisForm(request.POST)
    try:
        if not form.is_valid() or not (form.cleaned_data["label"] or report.confirmed):
            raise RequestError(_("Give a diagnosis."))
        category = form.cleaned_data["category"]
        problem = form.cleaned_data["label"]
        corrections.diagnose_report(report, category, problem, request.POST.get("revision"))
    except RequestError as error:
        return redirect_with_message(request, str(error), report, messages.ERROR)
    return redirect_with_message(request, _("Saved."), report)


def show_report(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show a report. Staff also get the forms to label and answer it."""
    report = get_visible_record_or_404(request.user, Report, pk)
    photos = list(report.photos.all())
    entry = report.inputs.order_by("pk").last()
    context: dict[str, object] = {
        "report": report,
        "photos": photos,
        "advisories": report.advisories.select_related("author").prefetch_related("replies"),
        "entry": entry,
        "evidence_flags": certification.list_evidence_flags(entry) if entry else [],
    }
    if request.user.has_perm(REVIEW):
        context |= _build_review_context(request.user, report, photos)
    return render(request, "report.html", context)


def _build_review_context(user: User, report: Report, photos: list[Photo]) -> dict[str, object]:
    draft = select_template(report, list_rules()) if not report.advisories.exists() else None
    is_later = Q(priority__lt=report.priority) | Q(priority=report.priority, pk__gt=report.pk)
    history = load_timeline_page(report.plot, slice(0, _MAX_HISTORY_EVENTS)) if report.plot else []
    agreeing_photos = [
        photo
        for photo in photos
        if photo.best_label in ("", report.problem) and not photo.off_topic
    ]
    return {
        "selected_photos": agreeing_photos or photos,
        "revision": corrections.get_revision(report),
        "measured_severity": triage.compute_measured_severity(photos),
        "is_symptomless": report.is_confirmed_healthy
        or (photos and all(photo.off_topic for photo in photos)),
        "case_reports": triage.get_case_reports(user, report),
        "draft": draft,
        "form": AdviceForm(initial={"text": draft.text if draft else ""}),
        "diagnoses": Diagnosis.objects.all(),
        "similar": _find_similar_cases(user, report, photos),
        "history": [event for event in history if event.report != report],
        "next_report": triage.get_review_queue(user).filter(is_later).first(),
    }


def _find_similar_cases(user: User, report: Report, photos: list[Photo]) -> list[Photo]:
    """Return similar confirmed photos, among those that `user` may see."""
    signature = next((photo.signature for photo in photos if photo.signature), None)
    if signature is None or report.kind == Kind.INPUT:
        return []
    confirmed_photos = get_visible_records(user, Photo).exclude(label="").exclude(report=report)
    return labeling.find_similar_photos(bytes(signature), confirmed_photos, _SIMILAR_CASE_COUNT)
