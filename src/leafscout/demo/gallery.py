"""A contact sheet of the demo photos and their overlays, with true and measured severity."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from leafscout.imaging.resizing import downscale_to_max_side
from leafscout.io.photos.decoding import read_photo
from leafscout.reporting.image_encoding import write_jpeg

# Pixels.
_TILE_WIDTH = 264
_TILE_HEIGHT = 198
_CAPTION_HEIGHT = 34
_COLUMN_GAP = 6
_FONT_SIZE = 20


def write_gallery(path: Path, output_directory: Path, table: pd.DataFrame) -> None:
    """Write a JPEG with a column for each row of `table`: its preview above its overlay.

    `table` is that of `DemoResult`, and the images are read from `output_directory`.
    """
    column_width = _TILE_WIDTH + _COLUMN_GAP
    row_height = _TILE_HEIGHT + _CAPTION_HEIGHT
    sheet = Image.new("RGB", (len(table) * column_width - _COLUMN_GAP, 2 * row_height), "white")
    drawing_context = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(_FONT_SIZE)
    for column_index, leaf in enumerate(table.to_dict("records")):
        captions = {
            "previews": f"drawn {leaf['true_percent']:.1f}%",
            "overlays": f"measured {leaf['severity_percent']:.1f}%",
        }
        for row_index, (subdirectory, caption) in enumerate(captions.items()):
            x = column_index * column_width
            y = row_index * row_height
            rgb = read_photo(output_directory / subdirectory / f"{leaf['file']}.jpg").rgb
            sheet.paste(Image.fromarray(downscale_to_max_side(rgb, _TILE_WIDTH)), (x, y))
            caption_center = (x + _TILE_WIDTH / 2, y + _TILE_HEIGHT + _CAPTION_HEIGHT / 2)
            drawing_context.text(caption_center, caption, "black", font, "mm")
    write_jpeg(path, np.asarray(sheet))
