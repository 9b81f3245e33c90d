"""Consistency of the migrations."""

from django.core.management import call_command

from leafscout.service.models import Report


def test_the_migrations_match_the_models(service):
    call_command("makemigrations", "service", check=True, dry_run=True)


def test_stored_reports_are_revised_by_the_third_migration(cooperative):
    healthy_report = cooperative.create_case(label="healthy")
    first_report = cooperative.create_case(suggested_label="rust", confidence=0.9)
    repeat = cooperative.create_case(label="rust", twin=first_report.photos.get(), duplicate=True)
    Report.objects.update(severity=7)
    call_command("migrate", "service", "0002", verbosity=0)
    call_command("migrate", verbosity=0)
    assert list(Report.objects.filter(severity=None)) == [healthy_report]
    assert list(Report.objects.exclude(week=None)) == [repeat]
    assert Report.objects.get(pk=repeat.pk).original == first_report
