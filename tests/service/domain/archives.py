"""Helpers for the tests of backups and exports."""

from zipfile import ZipFile


def read_archive(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def ignore_progress(*_):
    pass
