"""Sphinx configuration. Build the manual with: uv run scripts/dev.py docs."""

import inspect
from importlib.metadata import version as get_version

from sphinx.application import Sphinx

import leafscout

project = "leafscout"
release = get_version("leafscout")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
default_role = "literal"  # docstrings put names in single backticks
myst_heading_anchors = 3  # links to headings are checked, and work on a git host too
autodoc_default_options = {
    "members": True,
    "member-order": "bysource",
    # scikit-learn generates these methods, with links into its own manual.
    "exclude-members": "set_fit_request, set_predict_request, set_score_request",
}
autodoc_typehints = "none"  # the docstrings give types, shapes and units
napoleon_google_docstring = False
napoleon_use_ivar = True


def append_public_names(app: Sphinx, document_name: str, source: list[str]) -> None:
    """Append a section to ``api.rst`` for each name in ``leafscout/__init__.pyi``."""
    if document_name != "api":
        return
    for name in sorted(leafscout.__all__, key=lambda name: (name[0].isupper(), name)):
        directive = "autoclass" if inspect.isclass(getattr(leafscout, name)) else "autofunction"
        source[0] += f"\n.. {directive}:: leafscout.{name}\n"


def setup(app: Sphinx) -> None:
    """Register the hook that generates the API reference."""
    app.connect("source-read", append_public_names)
