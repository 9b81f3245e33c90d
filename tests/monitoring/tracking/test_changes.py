"""Kinds, change numbers and network passes, with a colour lookup in place of the network."""

import numpy as np
import pytest

from leafscout import monitor_series
from leafscout.monitoring.tracking import series_tracker
from leafscout.severity.tissue.classes import Tissue
from tests.support.camera import BROWN, YELLOW, draw_frame, perturb_frames, save_frames
from tests.support.color_measurer import COLOR_BY_TISSUE

PEST_COLOR = COLOR_BY_TISSUE[Tissue.PEST]


def paint_square(rgb, x, color, side=20):
    painted_rgb = rgb.copy()
    painted_rgb[110 : 110 + side, x : x + side] = color
    return painted_rgb


@pytest.mark.parametrize("tissue", [Tissue.MILDEW, Tissue.FRUIT, Tissue.FLOWER, Tissue.PEST])
def test_an_event_is_named_by_its_tissue(measurer, tissue):
    result = monitor_series([draw_frame(), *[draw_frame(6, COLOR_BY_TISSUE[tissue])] * 4])
    assert list(result.events["kind"]) == [tissue.name.lower()]
    expected_percent = 6 if tissue == Tissue.MILDEW else 0
    last_frame = result.frames.iloc[-1]
    assert last_frame["mildew_percent"] == pytest.approx(expected_percent, abs=0.5)
    assert last_frame["severity_percent"] == pytest.approx(expected_percent, abs=0.5)


@pytest.mark.parametrize(("first_count", "expected_kinds"), [(0, ["pest"]), (1, [])])
def test_a_moving_pest_raises_an_event_only_if_it_is_new(measurer, first_count, expected_kinds):
    frames = [paint_square(draw_frame(), x, PEST_COLOR, 10) for x in range(110, 200, 20)]
    result = monitor_series([frames[-1] if first_count else draw_frame(), *frames])
    assert list(result.events["kind"]) == expected_kinds


def test_a_patch_keeps_its_change_number_and_a_separate_one_gets_the_next(measurer, tmp_path):
    grown_frame = draw_frame(12, BROWN)
    frames = [draw_frame(), *[draw_frame(3)] * 2, *[grown_frame] * 2]
    frames += [paint_square(grown_frame, 85, COLOR_BY_TISSUE[Tissue.MILDEW])] * 2
    names = [f"2024-06-0{day}_120000.png" for day in range(1, 8)]
    events = monitor_series(save_frames(tmp_path, frames, names)).events
    assert list(events["kind"]) == ["yellowing", "browning", "mildew"]
    assert list(events["change"]) == [1, 1, 2]
    assert events["summary"][0] == (
        "Yellowing appeared on leaf 1 on 2024-06-02 at 12:00 and covers 3.0% of it, "
        "spreading by 1.5 points a day."
    )


def test_a_brown_lesion_with_a_yellow_halo_is_one_browning(measurer):
    is_core = (draw_frame(7, BROWN) != draw_frame()).any(axis=2, keepdims=True)
    lesion_frame = np.where(is_core, draw_frame(7, BROWN), draw_frame(10, YELLOW))
    assert list(monitor_series([draw_frame(), *[lesion_frame] * 3]).events["kind"]) == ["browning"]


def test_a_patch_that_is_a_fruit_in_a_crop_is_not_a_symptom(measurer):
    measurer.close_up_tissue = Tissue.FRUIT
    result = monitor_series([draw_frame(percent, BROWN) for percent in (0, 3, 4, 4, 6, 6)])
    assert list(result.events["kind"]) == ["fruit"]
    assert result.frames["severity_percent"].max() < 0.5


def test_a_new_lesion_is_reported_although_an_old_one_is_no_longer_detected(measurer):
    def forget_chlorosis(*_):
        measurer.missed_tissue = Tissue.CHLOROTIC

    frames = [draw_frame(10), *[paint_square(draw_frame(10), 85, BROWN)] * 3]
    assert list(monitor_series(frames, on_frame=forget_chlorosis).events["kind"]) == ["browning"]


def test_an_unchanged_frame_is_not_measured(measurer):
    monitor_series(perturb_frames([draw_frame(4)] * 5))
    assert len(measurer.calls) == 1


def test_only_a_changed_leaf_is_measured_and_slight_growth_reuses_the_features(measurer):
    monitor_series([np.hstack([draw_frame(), draw_frame(percent)]) for percent in (0, 3, 5)])
    _, onset_call, growth_call = measurer.calls
    assert onset_call.patch_features is None
    assert growth_call.patch_features is not None
    left_region, right_region = np.hsplit(growth_call.region, 2)
    assert left_region.mean() < 0.1
    assert right_region.mean() > 0.9


def test_a_new_segment_in_a_canopy_is_an_event(measurer):
    texture = np.random.default_rng(0).uniform(0.5, 1, (60, 80, 1)).repeat(4, 0).repeat(4, 1)
    canopy = np.full((240, 320, 3), (60, 140, 50))
    measurer.detects_leaves = False
    frames = [canopy, *[paint_square(canopy, 100, YELLOW, 60)] * 3]
    result = monitor_series([(frame * texture).astype(np.uint8) for frame in frames])
    assert list(result.events["kind"]) == ["yellowing"]
    assert result.frames["severity_percent"][3] == pytest.approx(100 * 60**2 / 240 / 320, abs=1)


@pytest.mark.parametrize("is_hand_held", [False, True])
def test_a_symptom_that_only_a_new_algorithm_detects_is_no_event(
    measurer, tmp_path, monkeypatch, is_hand_held
):
    def run_monitor(day, rgb):
        rotated_rgb = np.rot90(rgb, day) if is_hand_held else rgb
        save_frames(tmp_path / "in", [rotated_rgb], [f"2024-06-{2 * day + 1:02}.png"])
        result = monitor_series(tmp_path / "in", tmp_path / "out")
        next((tmp_path / "in").iterdir()).unlink()
        return result

    measurer.missed_tissue = Tissue.CHLOROTIC
    run_monitor(0, draw_frame())
    run_monitor(1, draw_frame(10))
    measurer.missed_tissue = None
    monkeypatch.setattr(series_tracker, "ALGORITHM_VERSION", series_tracker.ALGORITHM_VERSION + 1)
    run_monitor(2, draw_frame(10))
    result = run_monitor(3, draw_frame(10))
    assert result.events.empty
    assert list(result.frames["severity_percent"]) == pytest.approx([0, 0, 10, 10], abs=0.5)
    assert list(result.frames["flags"].str.contains("new_method")) == [False, False, True, False]
    assert result.frames["severity_rate"].abs().max() < 0.2
    assert list(run_monitor(4, draw_frame(30)).events["kind"]) == ["yellowing"]
