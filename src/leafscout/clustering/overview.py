"""The overview of a clustering: each photo's typicality, a t-SNE map and a silhouette plot."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex
from sklearn.manifold import TSNE

from leafscout.arrays import FloatArray
from leafscout.clustering.labels import GroupedPhoto
from leafscout.clustering.projection import sample_indices
from leafscout.clustering.results import COLUMN_DTYPES, GroupResults
from leafscout.reporting.plots import GRAY, create_plot, encode_plot_url

_HUE_COUNT = 10  # of the tab20 colour map, which alternates dark and light shades

_MIN_MAP_PHOTO_COUNT = 5
_MAX_MAP_PHOTO_COUNT = 700
_MAP_COLUMN_COUNT = 26
_MAP_ROW_COUNT = 17
_MAX_PERPLEXITY = 30

_PLOT_SIZE = (3.8, 5.2)  # inches
_PLOT_QUANTILE_COUNT = 200  # for each group
_PHOTOS_PER_GAP_UNIT = 60  # the gap between groups is 1/60 of the photo count


def describe_groups(
    table: pd.DataFrame, points: FloatArray, identity: str, options: Mapping[str, object]
) -> GroupResults:
    """Return all that the outputs are written from. `points` has a row for each row of `table`."""
    is_readable = (table["status"] == "ok").to_numpy()
    photos = table[is_readable].reset_index(drop=True)
    points = points[is_readable]
    centroids = pd.DataFrame(points).groupby(photos["group"]).transform("mean").to_numpy()
    photos["typicality"] = (points * centroids).sum(axis=1).astype(float).round(3)
    groups = sorted(map(int, photos["group"].unique()))
    return GroupResults(
        rows=_convert_to_json(table[[*COLUMN_DTYPES, "digest"]]),
        photos=_convert_to_json(photos[list(GroupedPhoto.__annotations__)]),
        colors={str(group): _get_group_color(group) for group in groups},
        map_cells=_convert_to_json(_compute_map_cells(photos, points)),
        map_size=[_MAP_COLUMN_COUNT, _MAP_ROW_COUNT],
        mean_silhouette=float(photos["silhouette"].mean()) if len(groups) > 1 else None,
        silhouette_plot=_draw_silhouette_plot(photos) if len(groups) > 1 else None,
        identity=identity,
        options=dict(options),
    )


def _convert_to_json(table: pd.DataFrame) -> list[Any]:
    """Return the rows of `table` as dictionaries, with None for missing values."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _get_group_color(group_number: int) -> str:
    """Return a hex colour: ten dark hues, then their light shades, repeating."""
    shade_index, hue_index = divmod((group_number - 1) % (2 * _HUE_COUNT), _HUE_COUNT)
    return to_hex(colormaps["tab20"](2 * hue_index + shade_index))


def _compute_map_cells(photos: pd.DataFrame, points: FloatArray) -> pd.DataFrame:
    """Return a t-SNE embedding of a sample of `photos` on a grid, with one photo per cell."""
    _, distinct_indices = np.unique(photos["digest"].to_numpy(str), return_index=True)
    sample = distinct_indices[sample_indices(len(distinct_indices), _MAX_MAP_PHOTO_COUNT, 0)]
    if len(sample) < _MIN_MAP_PHOTO_COUNT:
        return pd.DataFrame()
    tsne = TSNE(perplexity=min(_MAX_PERPLEXITY, len(sample) / 4), max_iter=500, random_state=0)
    positions = tsne.fit_transform(points[sample])
    positions = (positions - positions.min(axis=0)) / (np.ptp(positions, axis=0) + 1e-9)
    columns, rows = np.rint(positions * [_MAP_COLUMN_COUNT - 1, _MAP_ROW_COUNT - 1]).astype(int).T
    cells = photos.iloc[sample][["file", "digest", "group"]].assign(
        column=columns + 1, row=rows + 1
    )
    return cells.drop_duplicates(["column", "row"])


def _draw_silhouette_plot(photos: pd.DataFrame) -> str:
    """Return the plot of each group's sorted silhouettes as a data URL."""
    figure, axes = create_plot(*_PLOT_SIZE)
    fractions = np.linspace(0, 1, _PLOT_QUANTILE_COUNT)
    gap = len(photos) / _PHOTOS_PER_GAP_UNIT
    offset = 0.0
    tick_positions = {}
    for group in sorted(photos["group"].unique()):
        silhouettes = photos.loc[photos["group"] == group, "silhouette"]
        axes.fill_betweenx(
            offset + fractions * len(silhouettes),
            np.quantile(silhouettes, 1 - fractions),
            color=_get_group_color(group),
            linewidth=0,
        )
        tick_positions[str(group)] = offset + len(silhouettes) / 2
        offset += len(silhouettes) + gap
    axes.axvline(photos["silhouette"].mean(), color=GRAY, linestyle="--", linewidth=1)
    axes.set_yticks(list(tick_positions.values()), list(tick_positions))
    axes.set(xlabel="Silhouette (dashed: the mean)", ylabel="Group", ylim=(offset, -gap))
    return encode_plot_url(figure)
