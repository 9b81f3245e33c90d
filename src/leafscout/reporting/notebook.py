"""The HTML with which results display in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import pandas as pd

from leafscout.arrays import RgbImage
from leafscout.imaging.resizing import downscale_to_max_side
from leafscout.reporting.image_encoding import encode_jpeg_url
from leafscout.reporting.pages import render_page

_MAX_ROW_COUNT = 20
_THUMBNAIL_SIDE_PIXELS = 280
_DECIMALS = 3


class TabularResult(ABC):
    """A result that a notebook displays as its main table."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """Return a copy of the main table."""

    def _repr_html_(self) -> str:
        return render_summary(type(self).__name__, self.to_frame())


def render_summary(
    caption: str, table: pd.DataFrame, images: Mapping[str, RgbImage] | None = None
) -> str:
    """Return an HTML fragment with `table`, shortened, and a thumbnail of each named image."""
    cells = table.round(dict.fromkeys(table.select_dtypes("float"), _DECIMALS)).astype(object)
    return render_page(
        "reporting/templates/notebook.html",
        caption=caption,
        table=cells.fillna("").to_html(index=False, max_rows=_MAX_ROW_COUNT, border=0),
        thumbnails={
            name: encode_jpeg_url(downscale_to_max_side(image, _THUMBNAIL_SIDE_PIXELS))
            for name, image in (images or {}).items()
        },
    )
