"""Conformance of the API to its OpenAPI schema."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from leafscout.service.domain import advisories, tokens
from leafscout.service.models import Camera, Product
from tests.service.cooperative import draw_leaf_jpeg, run_pending_jobs


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_or_schema_violation(cooperative, service, tmp_path):
    report = cooperative.submit_report(draw_leaf_jpeg())
    run_pending_jobs()
    Product.objects.create(name="copper", crop="coffee", ingredient="copper", interval_days=7)
    entry = cooperative.submit_input("copper", 1)
    advisories.send_advisory(cooperative.expert, "Advice", "k", [(cooperative.plot, report)])
    camera = tokens.issue_camera_token(Camera.objects.create(plot=cooperative.plot, name="Camera"))
    records = {
        "plots": cooperative.plot,
        "reports": report,
        "inputs": entry,
        "photos": report.photos.get(),
        "advisories": report.advisories.get(),
    }
    known_values = {name: record.pk for name, record in records.items()}
    known_values |= {
        "farmer": cooperative.phone_client.defaults["HTTP_AUTHORIZATION"],
        "camera": f"Bearer {camera}",
    }
    environment = {
        **os.environ,
        "KNOWN_VALUES": json.dumps(known_values),
        "SCHEMATHESIS_HOOKS": str(Path(__file__).parents[1] / "fuzzing.py"),
    }
    service.start("--workers", "0")
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/api/openapi.json"]
    options = [
        "--checks",
        checks,
        "--phases",
        "coverage,fuzzing",
        "--max-examples",
        "10",
        "--seed",
        "1",
    ]
    result = subprocess.run(
        [*command, *options], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr + service.log_path.read_text()
    assert "Tested: 20" in result.stdout
    assert cooperative.farmer.reports.count() > 10, result.stdout
