"""Every public name documents its parameters and has an example that runs."""

import doctest
import inspect
import re
from annotationlib import Format

import pytest

import leafscout

pytestmark = pytest.mark.parametrize("name", leafscout.__all__)

SECTION_HEADER_PATTERN = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
ENTRY_NAMES_PATTERN = re.compile(r"^(\w+(?:, \w+)*)(?: :.*)?\n +\S", re.MULTILINE)


def parse_sections(documented_object):
    """Return the text of each section of a NumPy-style docstring, by title."""
    _, *parts = SECTION_HEADER_PATTERN.split(inspect.cleandoc(documented_object.__doc__ or ""))
    return dict(zip(parts[::2], parts[1::2], strict=True))


def list_documented_names(documented_object):
    sections = parse_sections(documented_object)
    text = sections.get("Parameters", "") + sections.get("Attributes", "")
    return {name for names in ENTRY_NAMES_PATTERN.findall(text) for name in names.split(", ")}


def list_undocumented_parameters(function, documented_object):
    if not inspect.isfunction(function):  # such as the inherited constructor of an exception
        return []
    names = inspect.signature(function, annotation_format=Format.STRING).parameters
    public_names = {name for name in names if name != "self" and not name.startswith("_")}
    return sorted(public_names - list_documented_names(documented_object))


def test_every_parameter_is_documented(name):
    public_object = getattr(leafscout, name)
    function = public_object.__init__ if inspect.isclass(public_object) else public_object
    assert list_undocumented_parameters(function, public_object) == []


def test_every_parameter_of_a_public_method_is_documented(name):
    undocumented = {
        method_name: parameters
        for method_name, method in vars(getattr(leafscout, name)).items()
        if inspect.isfunction(method)
        and not method_name.startswith("_")
        and (parameters := list_undocumented_parameters(method, method))
    }
    assert undocumented == {}


def test_there_is_an_example(name):
    assert ">>> " in parse_sections(getattr(leafscout, name)).get("Examples", "")


@pytest.mark.slow
def test_the_examples_run(name, tmp_path_factory, monkeypatch):
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    report = []
    for test in doctest.DocTestFinder().find(getattr(leafscout, name), globs={}):
        monkeypatch.chdir(tmp_path_factory.mktemp("example"))
        runner.run(test, out=report.append)
    assert runner.tries > 0
    assert runner.failures == 0, "".join(report)
