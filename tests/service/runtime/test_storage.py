"""Photo storage in a bucket."""

import boto3
import pytest
from django.test import override_settings
from moto import mock_aws

from leafscout.service.domain import privacy
from tests.service.cooperative import draw_leaf_jpeg, run_pending_jobs


@pytest.mark.slow
def test_photos_can_be_stored_in_a_bucket(cooperative, service):
    bucket = {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": {"bucket_name": "farm"}}
    with mock_aws(), override_settings(STORAGES={"default": bucket}):
        objects = boto3.resource("s3", "us-east-1").create_bucket(Bucket="farm").objects
        photo = cooperative.submit_report(draw_leaf_jpeg()).photos.get()
        run_pending_jobs()
        assert (
            cooperative.phone_client.get(f"/api/photos/{photo.pk}/overlay.jpg").getvalue()[:2]
            == b"\xff\xd8"
        )
        assert len(list(objects.all())) == 4
        privacy.erase_farmer(cooperative.farmer)
        assert not list(objects.all())
    assert not (service.data_directory / "files").exists()
