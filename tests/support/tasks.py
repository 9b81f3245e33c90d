"""Tasks for worker processes, in a module that is quick to import."""

import os


def crash_on_photo(photo, *, name):
    if photo.name == name:
        os._exit(1)
    return {"status": "ok"}
