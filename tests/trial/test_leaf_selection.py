"""Design rows that name one leaf or grid cell of a photo."""

import pandas as pd
import pytest

from leafscout import LeafscoutError, analyse_trial


def write_results(directory, severities, column_count=None):
    """Write the tables of photos whose leaves have `severities`. None is an empty cell."""
    leaves = pd.DataFrame(
        [
            (file, number, "empty" if value is None else "ok", value, value and 10 * value)
            for file, values in severities.items()
            for number, value in enumerate(values, 1)
        ],
        columns=["file", "leaf", "status", "severity_percent", "length_mm"],
    )
    if column_count:
        leaves["row"] = (leaves["leaf"] - 1) // column_count + 1
        leaves["column"] = (leaves["leaf"] - 1) % column_count + 1
    photos = leaves.groupby("file")["severity_percent"].agg(
        severity_percent="mean", organ_count="count"
    )
    photos.to_csv(directory / "severity.csv")
    leaves.to_csv(directory / "leaves.csv", index=False)
    return directory


def build_design(files, **positions):
    """Return a design in which each photo is a block, with the treatments A, B and so on."""
    block = pd.DataFrame(positions)
    block["treatment"] = list("ABCD")[: len(block)]
    return pd.concat([block.assign(file=file, block=file) for file in files])


@pytest.mark.parametrize(
    "positions",
    [
        {"row": [1, 1, 2, 2], "column": [2, 1, 1, 2]},
        {"row": list("AABB"), "column": [2, 1, 1, 2]},
        {"well": ["A2", "a01", "B1", "B2"]},
        {"leaf": [2, 1, 3, 4]},
    ],
)
def test_cells_are_plots_and_an_empty_cell_is_missing(tmp_path, positions):
    results = write_results(tmp_path, {"a.jpg": [1, 2, 3, 4], "b.jpg": [None, 6, 8, 9]}, 2)
    trial = analyse_trial(results, build_design(["a.jpg", "b.jpg"], **positions), tmp_path / "out")
    assert trial.plots["severity_percent"].fillna(-1).tolist() == [2, 1, 3, 4, 6, -1, 8, 9]
    assert "Leaves left out: 1 empty." in trial.notes
    assert "b.jpg, leaf 1" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_a_cell_outside_the_grid_is_refused(tmp_path):
    results = write_results(tmp_path, {"a.jpg": [1, 2, 3, 4]}, 2)
    with pytest.raises(LeafscoutError, match=r"line 3.*no cell of the 2x2 grid"):
        analyse_trial(results, build_design(["a.jpg"], row=[1, 1], column=[1, 3]))


def test_a_photo_with_a_missed_or_extra_leaf_is_left_out(tmp_path):
    severities = {"a.jpg": [1, 2], "b.jpg": [3, 5], "missed.jpg": [7], "extra.jpg": [1, 2, 3]}
    trial = analyse_trial(
        write_results(tmp_path, severities), build_design(severities, leaf=[1, 2])
    )
    assert trial.treatments["severity_percent"].tolist() == pytest.approx([2, 3.5])
    assert trial.photos["status"].tolist().count("leaf_count") == 4


def test_a_leaf_column_that_may_be_a_position_on_the_plant_is_refused(tmp_path):
    results = write_results(tmp_path, {"a.jpg": [1, 3], "b.jpg": [5, 9]})
    design = pd.DataFrame({"file": ["a", "b"], "plot": [1, 2], "treatment": ["A", "B"], "leaf": 2})
    with pytest.raises(LeafscoutError, match="photo_leaf"):
        analyse_trial(results, design)
    for heading, expected_values in {"photo_leaf": [3, 9], "leaf_position": [2, 7]}.items():
        trial = analyse_trial(results, design.rename(columns={"leaf": heading}))
        assert trial.plots["severity_percent"].tolist() == expected_values


def test_a_trait_of_leaves_is_read_from_their_table(tmp_path):
    results = write_results(tmp_path, {"a.jpg": [1, 3], "b.jpg": [5, 9]})
    by_photo = pd.DataFrame({"file": ["a", "b"], "plot": [1, 2], "treatment": ["A", "B"]})
    by_leaf = build_design(["a.jpg", "b.jpg"], leaf=[1, 2])
    for table in (results, results / "leaves.csv"):
        for design, expected_values in [(by_photo, [20, 70]), (by_leaf, [10, 30, 50, 90])]:
            trial = analyse_trial(table, design, trait="length_mm")
            assert trial.plots["length_mm"].tolist() == expected_values


def test_each_labelled_leaf_of_a_photo_joins_its_own_plot(tmp_path):
    write_results(tmp_path, {"a.jpg": [1, 3], "b.jpg": [5, 9]})
    for name, labels in {"severity.csv": ["x;y", "w;z"], "leaves.csv": list("yxzw")}.items():
        pd.read_csv(tmp_path / name).assign(qr_text=labels).to_csv(tmp_path / name, index=False)
    design = pd.DataFrame({"qr_text": list("wxyz"), "plot": range(4), "treatment": list("ABAB")})
    trial = analyse_trial(tmp_path, design)
    assert trial.plots["severity_percent"].tolist() == [9, 3, 1, 5]
    assert [label.get_text() for label in trial.plot().axes[0].get_yticklabels()] == ["B", "A"]
