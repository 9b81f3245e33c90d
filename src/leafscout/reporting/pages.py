"""Rendering of the offline HTML reports, which share one base template and style sheet."""

import os
from functools import cache
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

import jinja2

from leafscout.io.files import write_text


def write_page(path: Path, template: str, **context: object) -> None:
    """Write the result of `render_page` to `path` atomically."""
    write_text(path, render_page(template, **context))


def render_page(template: str, **context: object) -> str:
    """Render `template`, a path relative to the package. All values in `context` are escaped."""
    return _get_environment().get_template(template).render(version=version("leafscout"), **context)


def quote_relative_path(relative_path: str) -> str:
    """Return the URL of a file relative to the page, for any characters in its name."""
    return quote(os.fsencode(relative_path))


@cache
def _get_environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
