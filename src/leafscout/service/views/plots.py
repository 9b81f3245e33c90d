"""Plots: the farmer's home, the timeline, the record of inputs, and cameras."""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import Any

from django import forms
from django.db.models import Count, prefetch_related_objects
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from leafscout.service.access import get_visible_record_or_404, get_visible_records
from leafscout.service.domain import certification, tokens
from leafscout.service.domain.timeline import TimelineEvent, build_timeline
from leafscout.service.exceptions import RequestError
from leafscout.service.limits import MAX_NAME_LENGTH, MAX_TEXT_LENGTH
from leafscout.service.models import (
    Advisory,
    Camera,
    Frame,
    InputRecord,
    Plot,
    Product,
    Report,
    Status,
    User,
)
from leafscout.service.models.fields import normalize_term
from leafscout.service.views.forms import (
    AutocompleteInput,
    DatePicker,
    create_crop_input,
    create_textarea,
)
from leafscout.service.views.people import build_public_url
from leafscout.service.views.shortcuts import (
    AuthenticatedRequest,
    build_page_context,
    get_form_data,
    get_page_slice,
    process_form,
    redirect_with_message,
)
from leafscout.service.views.submissions import check_revision, deduplicate_submissions

_CLOSURE_NOTICE_PERIOD = timedelta(weeks=2)
_PAGE_SIZE = 20  # timeline events
_MAX_SHOWN_ADVISORIES = 20


class PlotForm(forms.ModelForm):  # type: ignore[type-arg]
    """A plot's details, and the name of its farm."""

    farm_name = forms.CharField(
        label=gettext_lazy("Farm"), max_length=MAX_NAME_LENGTH, required=False
    )

    class Meta:
        model = Plot
        fields = [
            "name",
            "farm_name",
            "crop",
            "stage",
            "season_start",
            "hectares",
            "latitude",
            "longitude",
        ]
        widgets = {"season_start": DatePicker}
        help_texts = {
            "season_start": gettext_lazy(
                "Unknown products used before this day no longer hold back the harvest date."
            )
        }

    def clean_season_start(self) -> date | None:
        """Reject a date in the future."""
        season_start: date | None = self.cleaned_data["season_start"]
        if season_start and season_start > timezone.localdate():
            raise forms.ValidationError(_("This day has not come yet. Set it once it has."))
        return season_start


class InputForm(forms.ModelForm):  # type: ignore[type-arg]
    """One application of an input."""

    class Meta:
        model = InputRecord
        fields = ["date", "product", "ingredient", "dose", "operator"]
        widgets = {"date": DatePicker}
        help_texts = {
            "ingredient": gettext_lazy("Needed only for a product that is not on the list."),
            "dose": gettext_lazy("With its unit, such as 2 kg/ha."),
        }

    def offer_products(self, crop: str) -> None:
        """Make the product field suggest the products listed for `crop`."""
        product_names = Product.objects.filter(crop=crop).values_list("name", flat=True)
        self.fields["product"].widget = AutocompleteInput(product_names)


class CorrectionForm(InputForm):
    """The correction or withdrawal of an input log entry."""

    reason = forms.CharField(
        label=gettext_lazy("Reason for the correction"),
        max_length=MAX_TEXT_LENGTH,
        widget=create_textarea(2),
    )

    same_ingredient = forms.BooleanField(
        label=gettext_lazy("If I change the product, its active ingredient is still this one"),
        required=False,
    )
    field_order = ["date", "product", "ingredient", "same_ingredient"]

    class Meta(InputForm.Meta):
        fields = [*InputForm.Meta.fields, "crop", "withdrawn", "reason"]


class PeriodForm(forms.Form):
    """The period of a season's record."""

    start = forms.DateField(label=gettext_lazy("From"), required=False, widget=DatePicker)
    end = forms.DateField(label=gettext_lazy("To"), required=False, widget=DatePicker)


class CameraForm(forms.ModelForm):  # type: ignore[type-arg]
    """A camera's name."""

    class Meta:
        model = Camera
        fields = ["name"]


def show_home(request: AuthenticatedRequest) -> HttpResponse:
    """Show a farmer's plots and unread advisories. Staff are redirected to the queue."""
    if not request.user.is_farmer:
        return redirect("queue")
    request.session.modified = True  # which renews it, as a farmer has no password
    plots = [
        (plot, certification.compute_harvest_date(plot))
        for plot in get_visible_records(request.user, Plot).select_related("farm")
    ]
    unread = (
        get_visible_records(request.user, Advisory)
        .filter(read=None)
        .select_related("author", "plot__farm")
        .prefetch_related("replies")
    )
    closed_reports = (
        get_visible_records(request.user, Report)
        .filter(closed__gt=timezone.now() - _CLOSURE_NOTICE_PERIOD)
        .select_related("plot__farm")
        .order_by("-closed")
    )
    context = {
        "plots": plots,
        "unread": unread[:_MAX_SHOWN_ADVISORIES],
        "closed_reports": closed_reports[:_MAX_SHOWN_ADVISORIES],
        "stranded_count": tokens.count_stranded_items(request.user),
    }
    return render(request, "home.html", context)


def show_plot(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show a plot's timeline, harvest date and cameras."""
    plot = get_visible_record_or_404(request.user, Plot, pk)
    page_slice = get_page_slice(request, _PAGE_SIZE)
    cameras = plot.cameras.defer("state").annotate(connected=Count("tokens"))
    processed_frames = Frame.objects.exclude(status=Status.WAITING).order_by("-pk")
    context = {
        "plot": plot,
        "harvest": certification.compute_harvest_date(plot),
        "cameras": [(camera, processed_frames.filter(camera=camera).first()) for camera in cameras],
        **build_page_context(load_timeline_page(plot, page_slice), page_slice),
    }
    return render(request, "plot.html", context)


def load_timeline_page(plot: Plot, page_slice: slice) -> list[TimelineEvent]:
    """Return the events of `plot` within `page_slice`, with their photos prefetched."""
    events = build_timeline(plot, page_slice.stop - page_slice.start, page_slice.start)
    prefetch_related_objects([event.report for event in events if event.report], "photos")
    return events


def show_season_record(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show the printable record of a plot's inputs."""
    plot = get_visible_record_or_404(request.user, Plot, pk)
    form = PeriodForm(request.GET or {"start": plot.current_season_start})
    period = form.cleaned_data if form.is_valid() else {"start": None, "end": None}
    context = {
        "plot": plot, "form": form, "period": period, "today": timezone.localdate(),
        "audit_entries": certification.build_season_record(plot, **period),
        "harvest": certification.compute_harvest_date(plot),
    }  # fmt: skip
    return render(request, "record.html", context)


def correct_input(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show or append the correction of an input log entry."""
    original = get_visible_record_or_404(request.user, InputRecord, pk)

    def save(form: CorrectionForm) -> HttpResponse:
        certification.correct_entry(
            original,
            form.instance,
            request.user,
            same_ingredient=form.cleaned_data.get("same_ingredient", False),
        )
        return redirect_with_message(
            request, _("The correction is recorded."), reverse("record", args=[original.plot_id])
        )

    form = CorrectionForm(
        *get_form_data(request), initial=forms.model_to_dict(original, exclude=["reason"])
    )
    form.offer_products(original.crop)
    if not original.ingredient:
        del form.fields["same_ingredient"]
    form.fields["crop"].disabled = request.user.is_farmer  # which decides the interval
    hint = _("The entry stays in the record, struck through, with this correction below it.")
    return process_form(request, form, save, title=_("Correct an entry"), hint=hint)


@deduplicate_submissions
def create_plot(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show or save a new plot for the farmer `pk`."""
    farmer = get_visible_record_or_404(request.user, User, pk)
    if not farmer.is_farmer:
        raise RequestError(_("Only farmers have plots."))
    return _edit_plot(request, Plot(), farmer, _("Add a plot for %s") % farmer)


@deduplicate_submissions
def edit_plot(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show or save a plot's details."""
    plot = get_visible_record_or_404(request.user, Plot, pk)
    return _edit_plot(request, plot, plot.farm.farmer, plot.name, farm_name=plot.farm.name)


def _edit_plot(
    request: AuthenticatedRequest, plot: Plot, farmer: User, title: str, **initial: str
) -> HttpResponse:
    def save(form: PlotForm) -> HttpResponse:
        plot.farm = farmer.farms.get_or_create(name=form.cleaned_data["farm_name"])[0]
        return redirect_with_message(request, _("Saved."), form.save())

    form = PlotForm(*get_form_data(request), instance=plot, initial=initial)
    form.fields["crop"].widget = create_crop_input(request.user)
    other_plots = Plot.objects.filter(farm__farmer=farmer).exclude(pk=plot.pk)
    _reject_used_name(form, other_plots.values_list("name", "farm__name"), "name", "farm_name")
    return process_form(
        request,
        form,
        save,
        title=title,
        revision=check_revision(request, form),
        delete_url=reverse("delete-plot", args=[plot.pk]) if plot.pk else "",
    )


def _reject_used_name(
    form: forms.ModelForm[Any], used_names: Iterable[tuple[str, ...]], *field_names: str
) -> None:
    """Add an error to `form` if its `field_names` were changed to one of `used_names`."""
    if form.is_valid() and not set(field_names).isdisjoint(form.changed_data):
        key = [normalize_term(form.cleaned_data[name]) for name in field_names]
        if any(key == list(map(normalize_term, names)) for names in used_names):
            form.add_error("name", _("This name is in use here. Give another."))


@deduplicate_submissions
def create_camera(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show or save a new camera for the plot `pk`, and then show its token."""
    plot = get_visible_record_or_404(request.user, Plot, pk)
    form = CameraForm(*get_form_data(request), instance=Camera(plot=plot))
    _reject_used_name(form, plot.cameras.values_list("name"), "name")
    return process_form(
        request, form, lambda valid_form: _issue_token(valid_form.save()), title=_("Add a camera")
    )


@deduplicate_submissions
def update_camera_token(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """Show a camera's new token. A POST replaces it or, with `revoke`, deletes it."""
    camera = get_visible_record_or_404(request.user, Camera, pk)
    if request.method != "POST":
        context = {
            "camera": camera,
            "token": tokens.recover_camera_secret(camera),
            "upload_url": build_public_url(request, "api:send_frame"),
        }
        return render(request, "camera.html", context)
    if "revoke" not in request.POST:
        return _issue_token(camera)
    camera.tokens.all().delete()
    return redirect_with_message(request, _("The camera's token is revoked."), camera.plot)


def _issue_token(camera: Camera) -> HttpResponse:
    tokens.issue_camera_token(camera)
    return redirect("camera-token", camera.pk)
