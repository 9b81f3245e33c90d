"""The curves and events that the tracker gives for drawn and real series."""

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.stats import spearmanr

from leafscout import measure_severity, monitor_series, teach_profile
from leafscout.demo.synthetic_leaves import draw_leaf
from tests.support.camera import (
    BACKDROP,
    BROWN,
    YELLOW,
    draw_frame,
    draw_healthy_leaf,
    perturb_frames,
    save_frames,
    transform_frame,
)
from tests.support.environment import STORED_DIRECTORY


def monitor_frames(tmp_path, frames, names=None, **options):
    return monitor_series(save_frames(tmp_path / "frames", frames, names), **options)


@pytest.mark.parametrize(
    ("color", "kind"), [(YELLOW, "yellowing"), (BROWN, "browning"), (BACKDROP, "damage")]
)
def test_one_change_is_one_event_within_three_frames(tmp_path, color, kind):
    result = monitor_frames(
        tmp_path, perturb_frames([draw_frame()] * 3 + [draw_frame(4, color)] * 8)
    )
    (event,) = result.events.itertuples()
    assert event.kind == kind
    assert event.leaf == 1
    assert event.first_file == "f3.png"
    assert event.file == "f5.png"
    assert event.area_percent == pytest.approx(4, abs=1)
    assert list(result.frames["severity_percent"][[2, 10]]) == pytest.approx([0, 4], abs=1)


@pytest.mark.slow
def test_a_patch_is_reported_again_when_it_triples_but_not_when_it_turns_brown(tmp_path):
    frames = [
        draw_frame(0),
        *[draw_frame(3)] * 3,
        *[draw_frame(6)] * 3,
        *[draw_frame(6, BROWN)] * 4,
    ]
    events = monitor_frames(tmp_path, [*frames, *[draw_frame(12, BROWN)] * 4]).events
    assert list(events["kind"]) == ["yellowing", "browning"]
    assert list(events["area_percent"]) == pytest.approx([3, 12], rel=0.15)


@pytest.mark.slow
def test_a_leaf_that_withers_at_once_is_not_fog(tmp_path):
    result = monitor_frames(
        tmp_path, perturb_frames([draw_frame()] * 2 + [draw_frame(100, (190, 155, 120))] * 3)
    )
    assert list(result.frames["status"]) == ["ok"] * 5
    assert list(result.events["kind"]) == ["browning"]
    assert result.frames["severity_percent"][4] > 90


@pytest.mark.slow
def test_a_gradual_change_is_detected(tmp_path):
    result = monitor_frames(
        tmp_path, perturb_frames([draw_frame(8, opacity=index / 39) for index in range(40)])
    )
    assert result.events["kind"][0] == "yellowing"
    assert result.frames["yellowing_depth"].iloc[-1] == pytest.approx(8, abs=2.5)


@pytest.mark.slow
def test_lighting_fog_occlusion_and_a_camera_shift_raise_no_event(tmp_path):
    spotted_leaf = draw_leaf(6, width=320).rgb
    hands = [
        cv2.line(spotted_leaf.copy(), (x, 260), (x - 20, 110), (200, 150, 120), 50)
        for x in (120, 150, 180, 185)
    ]
    fog = [
        (spotted_leaf * (1 - density) + 210 * density).astype(np.uint8)
        for density in (0.2, 0.7, 0.7, 0.7)
    ]
    infrared = np.repeat(spotted_leaf[..., 1:2], 3, axis=2)
    frames = [
        spotted_leaf,
        *hands,
        spotted_leaf,
        *fog,
        spotted_leaf // 20,
        *[transform_frame(spotted_leaf, 25, -14, 4)] * 5,
    ]
    result = monitor_frames(tmp_path, [*perturb_frames(frames), infrared])
    assert result.events.empty
    statuses = result.frames["status"]
    assert list(statuses[[2, 8, 10, 16]]) == ["obscured", "fog", "too_dark", "greyscale"]
    assert result.frames["severity_percent"][statuses != "ok"].isna().all()
    assert result.frames["severity_percent"][15] == pytest.approx(6, abs=1.5)


@pytest.mark.slow
def test_healthy_growth_increases_the_area_and_raises_no_event(tmp_path):
    scales = np.linspace(0.5, 1, 12)
    result = monitor_frames(
        tmp_path, [transform_frame(draw_healthy_leaf().rgb, scale=scale) for scale in scales]
    )
    assert result.events.empty
    expected_areas = scales**2 * (draw_healthy_leaf().tissue > 0).sum()
    assert list(result.frames["organ_pixels"]) == pytest.approx(list(expected_areas), rel=0.08)


@pytest.mark.slow
def test_hand_held_photos_days_apart_give_the_curve_and_the_rate(tmp_path):
    frames = [
        transform_frame(draw_frame(0)),
        transform_frame(draw_frame(1), 30, 9, 70, 0.7),
        np.rot90(draw_frame(15)),
        transform_frame(draw_frame(20), -20, 0, 140, 0.8),
    ]
    names = [f"IMG_202406{day}_120000.png" for day in (10, 13, 16, 19)]
    result = monitor_frames(tmp_path, frames, names)
    assert list(result.frames["severity_percent"]) == pytest.approx([0, 1, 15, 20], abs=2)
    (event,) = result.events.itertuples()
    assert event.kind == "yellowing"
    assert event.file == names[2]
    assert event.rate_per == "day"
    assert event.rate == pytest.approx(14 / 3, abs=1)


@pytest.mark.slow
def test_leaf_numbers_survive_a_covered_lens():
    tray = [np.hstack([draw_frame(), draw_frame(percent)]) for percent in (0, 6)]
    cloth = np.random.default_rng(0).integers((40, 40, 120), 200, tray[0].shape, np.uint8)
    result = monitor_series([tray[0], *[cloth] * 4, *[tray[1]] * 3])
    assert list(result.events["leaf"]) == [2]


@pytest.mark.slow
def test_each_leaf_of_a_tray_has_its_own_curve_and_events(tmp_path):
    def draw_tray(percent):
        return np.vstack(
            [
                np.hstack([draw_frame(), draw_frame()]),
                np.hstack([draw_frame(percent), draw_frame()]),
            ]
        )

    result = monitor_frames(tmp_path, [draw_tray(0), *[draw_tray(6)] * 3])
    assert list(result.events["leaf"]) == [3]
    last_rows = result.leaves[result.leaves["frame"] == 3]
    assert list(last_rows["severity_percent"]) == pytest.approx([0, 0, 6, 0], abs=1.2)


@pytest.mark.slow
def test_a_profile_that_labels_yellow_as_healthy_is_applied(tmp_path):
    leaves = [draw_leaf(25, width=320, seed=seed) for seed in (1, 2)]
    save_frames(tmp_path / "photos", [leaf.rgb for leaf in leaves])
    save_frames(
        tmp_path / "masks", [np.array([0, 1, 2, 1], np.uint8)[leaf.tissue] for leaf in leaves]
    )
    profile = teach_profile(
        tmp_path / "photos", tmp_path / "p.json", masks=tmp_path / "masks"
    ).profile
    yellow_result = monitor_series([draw_frame(), *[draw_frame(8)] * 4], profile=profile)
    brown_result = monitor_series([draw_frame(), *[draw_frame(8, BROWN)] * 4], profile=profile)
    assert yellow_result.events.empty
    assert yellow_result.frames["severity_percent"].max() < 1
    assert list(brown_result.events["kind"]) == ["browning"]


@pytest.mark.slow
def test_an_empty_view_has_no_figures_until_a_plant_appears():
    backdrop = np.full_like(draw_frame(), BACKDROP)
    result = monitor_series(
        [backdrop, backdrop, draw_frame(5), draw_frame(5), draw_frame(5), draw_frame(5)]
    )
    assert list(result.frames["status"]) == ["no_plant"] * 2 + ["ok"] * 4
    assert result.events.empty


@pytest.mark.parametrize(
    "options", [{"setting": "plain"}, {"profile": STORED_DIRECTORY / "profile-1.json"}]
)
@pytest.mark.slow
def test_figures_agree_with_severity(options):
    frames = [draw_frame(percent, BROWN) for percent in (0, 8, 10)]
    expected = measure_severity(frames, workers=1, **options).to_frame()["severity_percent"]
    severities = monitor_series(frames, **options).frames["severity_percent"]
    assert list(severities) == pytest.approx(list(expected), abs=1)


def test_real_lesions_grow_with_time_and_the_inoculation_plug_raises_no_event(data):
    result = monitor_series(sorted(data.glob("series/arabidopsis-lesions/images/*leaf2*")))
    assert spearmanr(result.frames["frame"], result.frames["severity_percent"])[0] > 0.95
    assert 9 <= result.events["frame"][0] <= 16


def test_leaves_on_a_real_tray_stay_leaves_as_they_die(data):
    paths = sorted(data.glob("series/arabidopsis-lesions/images/*tray*"))[::2]
    frames = monitor_series(paths).frames
    assert frames["organ_pixels"].min() > 0.8 * frames["organ_pixels"][0]
    assert frames["severity_percent"].iloc[-1] > 80


def test_a_real_seedling_grows_with_no_event(data):
    paths = sorted(data.glob("series/komatsuna-growth/images/01_*"))
    result = monitor_series(paths, masks=True)
    expected_mask = (
        np.asarray(Image.open(paths[-1].parents[1] / "masks" / f"{paths[-1].stem}.png")) > 0
    )
    mask = result.mask(paths[-1].name) > 0
    assert (mask & expected_mask).sum() / (mask | expected_mask).sum() > 0.9
    assert result.events.empty
