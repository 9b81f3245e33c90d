"""Fitting of a grid to organ positions."""

import numpy as np
import pytest

from leafscout import LeafscoutError
from leafscout.severity.calibration.quadrilaterals import UNIT_SQUARE, transform_points
from leafscout.severity.grid.lattice import GridError, fit_grid
from leafscout.severity.grid.shape import GridShape, parse_grid

PITCH = 100


def locate_cells(picture, shape=None, *, margin=0, rotation=0, slope=0, seed=0):
    """Return the found and the true cell number of each ``o`` in the rows of `picture`."""
    is_occupied = np.array([list(row) for row in picture.split()]) == "o"
    size = PITCH * np.array(is_occupied.shape[::-1])
    centers = PITCH * (np.argwhere(is_occupied)[:, ::-1] + 0.5) - size / 2
    centers += np.random.default_rng(seed).uniform(-8, 8, centers.shape)
    cosine = np.cos(np.radians(rotation))
    sine = np.sin(np.radians(rotation))
    homography = np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, slope / size[1], 1]])
    corners = transform_points((UNIT_SQUARE - 0.5) * size, homography)
    frame = (*(corners.min(axis=0) - margin), *(np.ptp(corners, axis=0) + 2 * margin))
    centers = transform_points(centers, homography)
    extents = np.full(centers.shape, 0.6 * PITCH)
    grid_shape = GridShape(*(shape or is_occupied.shape))
    grid = fit_grid(centers, extents, np.ones(len(centers)), grid_shape, frame)
    return grid.locate_points(centers).tolist(), (np.flatnonzero(is_occupied) + 1).tolist()


@pytest.mark.parametrize(("rotation", "slope"), [(0, 0), (20, 0), (-12, 0.3)])
@pytest.mark.parametrize(
    "picture",
    [
        "ooooo ooooo ooooo ooooo",
        ".oo.o oooo. o.ooo .oooo",
        "oooo .... oooo ooo.",
        "oo.ooo",
        "oo oo o. o. o.",
    ],
)
def test_empty_cells_shift_no_others(picture, rotation, slope):
    numbers, expected_numbers = locate_cells(picture, rotation=rotation, slope=slope, margin=150)
    assert numbers == expected_numbers


@pytest.mark.parametrize("picture", [".... oooo oooo oooo", "ooo. ooo. ooo."])
def test_an_empty_outer_line_is_placed_only_if_the_frame_decides(picture):
    numbers, expected_numbers = locate_cells(picture)
    assert numbers == expected_numbers
    with pytest.raises(GridError, match="does not show which"):
        locate_cells(picture, margin=PITCH)


@pytest.mark.parametrize("shape", [(3, 4), (5, 4), (4, 6), (2, 4), (1, 4)])
def test_a_wrong_shape_is_refused(shape):
    with pytest.raises(GridError):
        locate_cells("oooo oooo oooo oooo oooo oooo", shape)


def test_a_stray_organ_is_outside_the_grid():
    numbers, _ = locate_cells("oooo oooo oooo ..o.", (3, 4))
    assert numbers == [*range(1, 13), 0]


@pytest.mark.parametrize("seed", range(30))
def test_a_sparse_grid_is_right_or_refused(seed):
    rng = np.random.default_rng(seed)
    picture = " ".join("".join(row) for row in rng.choice(list("oo."), (3, 4)))
    try:
        numbers, expected_numbers = locate_cells(picture, rotation=rng.uniform(-15, 15), margin=80)
    except GridError:
        assert "..." in picture or picture.count("o") < 8
    else:
        assert numbers == expected_numbers


def test_the_option_is_parsed():
    assert {parse_grid(value) for value in ("4x6", "4 X 6", "4×6", (4, 6), [4, 6])} == {(4, 6)}
    for value in ("4", "0x3", "4x6x2", "101x2"):
        with pytest.raises(LeafscoutError, match="ROWSxCOLUMNS"):
            parse_grid(value)
