"""The offline overview of a farmer."""

import gzip
import json

from leafscout.service.domain import advisories

GZIP_HEADERS = {"Accept-Encoding": "gzip"}


def test_an_unchanged_overview_returns_304(cooperative):
    cooperative.submit_input("soap", 1)
    first = cooperative.phone_client.get("/api/overview", headers=GZIP_HEADERS)
    [plot] = json.loads(gzip.decompress(first.content))["plots"]
    assert plot["harvest"] == {"earliest": None, "unknown": ["soap"], "basis": None}
    conditional_headers = {**GZIP_HEADERS, "If-None-Match": first["ETag"]}
    assert (
        cooperative.phone_client.get("/api/overview", headers=conditional_headers).status_code
        == 304
    )
    advisories.send_advisory(cooperative.expert, "Advice", "k", [(cooperative.plot, None)])
    assert (
        cooperative.phone_client.get("/api/overview", headers=conditional_headers).status_code
        == 200
    )
