"""ONNX graphs, stored as text beside this module.

What the phone app must reproduce is written as a graph, so that both run the same arithmetic.
"""

from importlib.resources import files
from string import Template

import onnx


def parse_graph(*names: str, **substitutions: object) -> onnx.ModelProto:
    """Parse the files ``<name>.onnxtxt`` as one model, substituting each ``$placeholder``."""
    directory = files(__package__)
    text = "".join(directory.joinpath(f"{name}.onnxtxt").read_text("utf-8") for name in names)
    return onnx.parser.parse_model(Template(text).substitute(substitutions))
