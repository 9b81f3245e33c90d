"""What depends on the HTTPS proxy. These tests run under `scripts/with-nginx`."""

import pytest
import requests

from leafscout.service import limits
from leafscout.service.domain import quotas, tokens
from leafscout.service.models import Photo
from tests.service.nginx import CERTIFICATE_DIRECTORY

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CERTIFICATE_DIRECTORY, reason="no proxy")]


def test_a_farmer_joins_uploads_and_is_limited_by_address(cooperative, service):
    link = f"/join/{tokens.create_invitation(cooperative.farmer)}?pages"
    service.start("--workers", "0")
    session = requests.Session()
    page = session.get(service.url + link)
    assert page.headers["Server"].startswith("nginx")
    assert page.headers["Strict-Transport-Security"]

    def get_headers():
        return {"Origin": service.url, "X-CSRFToken": session.cookies["leafscout_csrf"]}

    assert session.post(service.url + link, headers=get_headers()).url == f"{service.url}/"
    assert [cookie.secure for cookie in session.cookies] == [True] * 3
    response = session.post(
        f"{service.url}/api/reports",
        {"key": "k", "plot": cooperative.plot.pk, "kind": "problem"},
        files={"photos": bytes(limits.MAX_PHOTO_BYTES)},
        headers=get_headers(),
    )
    assert response.status_code == 201
    assert Photo.objects.count() == 1

    rate_limit = limits.ATTEMPTS_BY_ADDRESS
    quotas.consume_quota(rate_limit, "127.0.0.1", rate_limit.max_count - 1)
    response = requests.post(
        f"{service.url}/api/join",
        json={"code": "spent", "key": "k"},
        headers={"X-Forwarded-For": "127.0.0.2"},  # which nginx replaces
    )
    assert response.json()["code"] == "rate_limited"
