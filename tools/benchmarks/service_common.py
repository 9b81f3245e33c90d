"""A temporary service and its clients. It uses PostgreSQL under `scripts/with-postgres`.

Django's models can be imported only after `create_service` has configured the settings.
"""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import requests

from leafscout.service.runtime.startup import open_service
from tests.service.live import POSTGRES_URL, Service, create_database

DATABASE_NAME = "PostgreSQL" if POSTGRES_URL else "SQLite"
UPLOAD_TIMEOUT_SECONDS = 60
_CROPS = ("tea", "coffee", "bean")
_CSRF_SECRET = "c" * 32


@contextmanager
def create_service():
    """Yield an empty `Service`, not yet started, whose models this process can use."""
    with tempfile.TemporaryDirectory() as directory, create_database(POSTGRES_URL) as database_url:
        os.environ["LEAFSCOUT_DATABASE_URL"] = database_url
        data_directory = Path(directory, "service")
        open_service(data_directory, create=True)
        with Service(data_directory, database_url) as service:
            yield service


def create_farmers(farmer_count, expert_count=1):
    """Create farmers with one plot each, assigned to experts in turn; return plots and experts."""
    from leafscout.service.models import Farm, Plot, User

    experts = [
        User.objects.create(name=f"Expert {index}", role="expert") for index in range(expert_count)
    ]
    plots = []
    for index in range(farmer_count):
        farmer = User.objects.create(name=f"Farmer {index}")
        farmer.experts.add(experts[index % expert_count])
        farm = Farm.objects.create(farmer=farmer)
        crop = _CROPS[index % len(_CROPS)]
        plots.append(Plot.objects.create(farm=farm, name=f"Plot {index}", crop=crop))
    return plots, experts


class PhoneClient:
    """An API client that is authenticated as the farmer of `plot`."""

    def __init__(self, service, plot):
        from leafscout.service.domain import tokens

        secret = tokens.redeem_invitation(tokens.create_invitation(plot.farm.farmer), "key")[1]
        self.plot_id = plot.pk
        self._url = f"{service.url}/api/reports"
        self._headers = {"Authorization": f"Bearer {secret}"}

    def upload_report(self, key, photo_bytes):
        """Post a problem report with one photo; raise `requests.HTTPError` if it is refused."""
        response = requests.post(
            self._url,
            {"key": key, "plot": self.plot_id, "kind": "problem"},
            files={"photos": photo_bytes},
            headers=self._headers,
            timeout=UPLOAD_TIMEOUT_SECONDS,
        )
        response.raise_for_status()
        return response


def create_browser_session(user):
    """Return an HTTP session that is signed in as `user`."""
    from django.conf import settings
    from django.test import Client

    client = Client()
    client.force_login(user)
    session = requests.Session()
    session.cookies.update({name: cookie.value for name, cookie in client.cookies.items()})
    session.cookies[settings.CSRF_COOKIE_NAME] = _CSRF_SECRET
    session.headers["X-CSRFToken"] = _CSRF_SECRET
    return session
