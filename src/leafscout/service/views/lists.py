"""The lists that experts maintain: templates, rules and products."""

from itertools import chain

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db.models import Model, ProtectedError
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import get_language_info, gettext_lazy, ngettext
from django.utils.translation import gettext as _

from leafscout.service.access import get_visible_records
from leafscout.service.domain.certification import count_longer_entries, find_unlisted_products
from leafscout.service.exceptions import RequestError
from leafscout.service.models import (
    Diagnosis,
    InputRecord,
    LocalName,
    Plot,
    Product,
    Rule,
    Template,
    User,
)
from leafscout.service.views.forms import AutocompleteInput, create_crop_input
from leafscout.service.views.shortcuts import (
    AuthenticatedRequest,
    get_form_data,
    process_form,
    redirect_with_message,
)
from leafscout.service.views.submissions import check_revision, deduplicate_submissions

_EDITABLE_LISTS: dict[str, tuple[type[Model], object]] = {
    "templates": (Template, gettext_lazy("Template")),
    "rules": (Rule, gettext_lazy("Rule")),
    "products": (Product, gettext_lazy("Product")),
    "names": (LocalName, gettext_lazy("Local name")),
}


def show_lists(request: AuthenticatedRequest) -> HttpResponse:
    """Show all lists, and the products that were applied but are not listed."""
    context = {
        name: model._default_manager.all() for name, (model, _title) in _EDITABLE_LISTS.items()
    }
    context["rules"] = Rule.objects.select_related("template")
    unlisted_products = find_unlisted_products(get_visible_records(request.user, InputRecord))
    return render(request, "lists.html", {**context, "unlisted": unlisted_products})


@deduplicate_submissions
def edit_item(request: AuthenticatedRequest, name: str, pk: int | None = None) -> HttpResponse:
    """Create, edit or delete the item `pk` of the list `name`."""
    if name not in _EDITABLE_LISTS:
        raise Http404
    model, title = _EDITABLE_LISTS[name]
    item = None if pk is None else get_object_or_404(model, pk=pk)
    if item and "delete" in request.POST:
        try:
            item.delete()
        except ProtectedError:
            raise RequestError(
                _("A rule uses this template. Change or delete the rule first."), 409
            ) from None
        return redirect_with_message(request, _("Deleted."), "lists")

    def save(form: forms.ModelForm[Model]) -> HttpResponse:
        saved_item = form.save()
        if isinstance(saved_item, Product) and (count := count_longer_entries(saved_item)):
            message = ngettext(
                "%d entry still has the longer interval listed when it was made. "
                "If that was a mistake, correct the entry in the record of its plot.",
                "%d entries still have the longer interval listed when they were made. "
                "If that was a mistake, correct each entry in the record of its plot.",
                count,
            )
            messages.warning(request, message % count)
        return redirect_with_message(request, _("Saved."), "lists")

    form = forms.modelform_factory(model, fields="__all__")(
        *get_form_data(request), instance=item, initial=request.GET.dict()
    )
    problem_input = AutocompleteInput(Diagnosis.objects.values_list("label", flat=True))
    for field, widget in {
        "crop": create_crop_input(request.user),
        "problem": problem_input,
    }.items():
        if field in form.fields:
            form.fields[field].widget = widget
    if model is LocalName:
        form.fields["term"].widget = AutocompleteInput(_list_terms(request.user))
        languages = [(code, _get_language_name(code)) for code, _name in settings.LANGUAGES]
        form.fields["language"] = forms.ChoiceField(label=_("Language"), choices=languages)
    revision = check_revision(request, form)
    return process_form(request, form, save, title=title, deletable=item, revision=revision)


def _list_terms(user: User) -> list[str]:
    crops = get_visible_records(user, Plot).order_by().values_list("crop", flat=True).distinct()
    return [*crops, *chain.from_iterable(Diagnosis.objects.values_list("category", "label"))]


def _get_language_name(code: str) -> str:
    try:
        return get_language_info(code)["name_local"]
    except KeyError:  # a language that was added in the data directory
        return code
