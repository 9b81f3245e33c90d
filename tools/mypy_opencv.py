"""A mypy plugin that leaves the dtype of OpenCV's arrays unspecified.

OpenCV's stubs declare every array as `MatLike`, whose dtype is ``integer | floating``. Without this
plugin, each result needs a cast before it is assigned to an alias of `leafscout.arrays`.
"""

from collections.abc import Callable

from mypy.plugin import AnalyzeTypeContext, Plugin
from mypy.types import Type


class OpenCVPlugin(Plugin):
    """Reads `cv2.typing.MatLike` as `numpy.ndarray`."""

    def get_type_analyze_hook(self, fullname: str) -> Callable[[AnalyzeTypeContext], Type] | None:
        """Return the hook that replaces the type `fullname`, or None to keep it."""
        if fullname == "cv2.typing.MatLike":
            return lambda context: context.api.named_type("numpy.ndarray", [])
        return None


def plugin(version: str) -> type[Plugin]:
    """Return the plugin class. mypy requires this function name."""
    return OpenCVPlugin
