"""The addresses at which an expert is notified."""

from django import forms
from django.http import Http404, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from leafscout.errors import LeafscoutError
from leafscout.io.notifications import create_recipients, redact_address
from leafscout.service.access import ADVISE, get_visible_record_or_404
from leafscout.service.domain.notifications import send_test_message
from leafscout.service.limits import MAX_TEXT_LENGTH
from leafscout.service.models import User
from leafscout.service.views.shortcuts import (
    AuthenticatedRequest,
    get_form_data,
    parse_integers,
    process_form,
    redirect_with_message,
)
from leafscout.service.views.submissions import deduplicate_submissions


class AddressForm(forms.Form):
    """An Apprise URL."""

    url = forms.CharField(
        label=gettext_lazy("Address"),
        max_length=MAX_TEXT_LENGTH,
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),
        help_text="mailtos://user:password@example.org, jsons://example.org/hook",
    )

    def clean_url(self) -> str:
        """Reject text that Apprise cannot parse. Nothing is sent."""
        url: str = self.cleaned_data["url"]
        try:
            create_recipients(url)
        except LeafscoutError:
            raise forms.ValidationError(_("This is not a valid Apprise address.")) from None
        return url


@deduplicate_submissions
def edit_addresses(request: AuthenticatedRequest, pk: int) -> HttpResponse:
    """List an expert's addresses, add one or, with `test` or `delete`, act on one."""
    expert = get_visible_record_or_404(request.user, User, pk)
    if not expert.has_perm(ADVISE):
        raise Http404
    test_message = _("A test message is on its way. Reload this page to see the result.")
    if address_ids := parse_integers(request.POST.getlist("delete")):
        expert.addresses.filter(pk__in=address_ids).delete()
        return redirect_with_message(request, _("Deleted."), request.path)
    if address_ids := parse_integers(request.POST.getlist("test")):
        for address in expert.addresses.filter(pk__in=address_ids):
            send_test_message(address)
        return redirect_with_message(request, test_message, request.path)

    def save(form: AddressForm) -> HttpResponse:
        send_test_message(expert.addresses.get_or_create(url=form.cleaned_data["url"])[0])
        return redirect_with_message(request, test_message, request.path)

    rows = [
        (
            address,
            redact_address(address.url),
            address.notifications.exclude(sent=None).order_by("sent").last(),
        )
        for address in expert.addresses.all()
    ]
    form = AddressForm(*get_form_data(request))
    return process_form(request, form, save, "notifications.html", expert=expert, addresses=rows)
