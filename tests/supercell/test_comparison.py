import numpy as np
import pandas as pd
import pytest

import cellnb
from cellnb.simulate.tables import simulate_table
from cellnb.stats.comparisons import make_pairs
from cellnb.stats.design import prepare
from cellnb.supercell.assessment import assess_samples, score_cells
from cellnb.supercell.classifier import Classifier, canonical_cells
from cellnb.supercell.settings import Settings


def experiment(shift=2.5, **design):
    return simulate_table({"a": 0, "b": shift}, **{"n_metrics": 8, **design})


def compare(table, **options):
    return cellnb.compare(table, repeats=10, **options)


@pytest.fixture(scope="module")
def classifier():
    return Classifier(**compare(experiment().assign(unit="um")).attrs["classifiers"][0])


def test_a_clear_effect_is_worded_in_ratios():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        rng.normal(10, 1, (240, 3)),
        columns=["minor_axis_length", "mean_negative_curvature", "area"],
    )
    table[:120] += [-2, 1.5, 1]
    table = table.assign(Treatment=np.repeat(["fibres", "film"], 120), MouseID=np.arange(240) // 40)
    row = compare(table, max_theta_deg=20).iloc[0]
    assert row["different"]
    assert "In 'fibres', compared with 'film': minor_axis_length 0.8" in row["finding"]
    assert row["finding"].index("; area 1.1") < row["finding"].index("The classifier of Chen")
    assert list(np.sign(row["normal"])) == [-1, 1, 1]
    assert row["held_out_low"] < 0.95 < row["held_out_accuracy"]


def test_no_effect_is_inconclusive_with_the_detectable_effect():
    row = compare(experiment(0, spread=0)).iloc[0]
    assert not row["different"]
    assert (row["outcome"], row["metrics"], row["fallback_folds"]) == (
        "too few metrics pass",
        (),
        3,
    )
    assert "inconclusive" in row["finding"]
    assert f"{row['detectable_effect_sd']:.2g} SDs between cells" in row["finding"]


@pytest.mark.parametrize("level", ["image", "cell"])
def test_without_replicates_there_is_no_verdict(level):
    table = experiment(replicates=1, cells=60)
    row = compare(table.assign(image=table.index % 6) if level == "image" else table).iloc[0]
    assert pd.isna(row[["p_value", "p_adjusted", "different"]]).all()
    assert row["p_within_sample"] < 0.01
    assert row["unit_of_evidence"] == level
    assert row["units_a"] == {"image": 6, "cell": 60}[level]
    assert "not the conditions" in row["finding"]


def test_threads_change_nothing_and_the_table_is_untouched():
    table = simulate_table({"a": 0, "b": 1, "c": 2}, n_metrics=5)
    before = table.copy()
    pd.testing.assert_frame_equal(compare(table, n_jobs=1), compare(table, n_jobs=2))
    pd.testing.assert_frame_equal(table, before)


def test_a_wide_table_is_narrowed_inside_the_folds():
    noise = pd.DataFrame(np.random.default_rng(0).random((240, 2000))).add_prefix("AreaShape_")
    table = pd.concat([experiment(0)[["condition", "replicate"]], noise], axis=1)
    row = compare(table, max_metrics=8).iloc[0]
    assert row["metrics_passing"] > 8
    assert row["held_out_accuracy"] < 0.65


def test_repeated_replicate_names_are_pointed_out_unless_paired():
    table = experiment(donor_spread=0.5)
    assert "set paired" in prepare(table).cautions[0]
    assert not prepare(table, paired=True).cautions
    with pytest.raises(cellnb.InputError, match="no replicate is in more than one"):
        prepare(experiment(), paired=True)


def test_a_donor_on_one_side_only_is_left_out_and_counted():
    table = experiment(donor_spread=0.5, replicates=4).iloc[:-40]
    (pair,) = make_pairs(prepare(table, paired=True))
    assert (pair.unmatched, len(pair.a.rows), len(pair.b.rows)) == (1, 120, 120)


def test_controls_pools_and_strata():
    table = simulate_table({"007": 0, "x": 0, "y": 0, "z": 0}, replicates=4, cells=5)
    table["substrate"] = table["condition"].isin(["x", "y"]).map({True: "x", False: "film"})
    table["line"] = np.where(table.index // 10 % 2, "L2", "L1")
    study = prepare(table, groupings=["substrate", "line"])
    titles = [pair.title for pair in make_pairs(study, control="7", pool_by=["substrate"])]
    assert titles == ["x against 007", "y against 007", "z against 007", "all film against all x"]
    within = make_pairs(study, control="X", compare_within="line")
    assert [len(within), within[0].title, len(within[0].a.rows)] == [
        6,
        "007 (L1) against x (L1)",
        10,
    ]
    with pytest.raises(cellnb.InputError, match="'ctrl' is not a condition"):
        make_pairs(study, control="ctrl")


def test_untidy_tables_are_cleaned_by_rule_and_each_change_is_told():
    table = experiment().assign(ObjectNumber=np.arange(240), flat=1.0, excluded="")
    table["copy"], table["laser_power"] = table["metric_01"], np.arange(240) // 40 * 1.5
    table.loc[:9, "condition"] = "a "
    table.loc[[20, 130], "metric_02"] = [np.nan, np.inf]
    table.loc[40:69, "metric_03"] = np.nan
    table.loc[200, "excluded"] = "at the frame"
    study = prepare(table)
    assert (study.conditions, len(study.cells)) == (["a", "b"], 237)
    assert study.metrics == [f"metric_0{k}" for k in (1, 2, 4, 5, 6, 7, 8)]
    assert {"ObjectNumber", "flat", "copy", "laser_power", "metric_03"} <= set(study.left_out)
    assert len(study.notes) == 3


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t[t["condition"] == "a"], {}, "only one condition: 'a' 120"),
        (lambda t: t.iloc[:123], {}, "at least 5 usable cells, and 'b' has 3"),
        (lambda t: t, {"condition_column": "conditon"}, "Did you mean 'condition'"),
        (lambda t: t, {"replicate_column": "mouse"}, "no column 'mouse'"),
        (lambda t: t[["condition", "replicate"]], {}, "no column that measures"),
        (lambda t: t.assign(unit=["um", "px"] * 120), {}, "different units"),
        (lambda t: t, {"supercell_size": 0}, "supercell_size must be"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(cellnb.InputError, match=message):
        cellnb.compare(change(experiment()), **options)


def test_canonical_cells_are_the_clear_ones():
    (pair,) = make_pairs(prepare(experiment(n_metrics=3)))
    found = canonical_cells(pair, Settings(repeats=20))
    towards_a = pair.a.values.mean(axis=0) - pair.b.values.mean(axis=0)
    scores = np.concatenate([pair.a.values, pair.b.values]) @ towards_a
    a, b = (found.loc[found["side"] == side, "row"] for side in "ab")
    assert 0 < len(a) < 120 and a.max() < 120 <= b.min()
    assert scores[a].mean() > scores[:120].mean() > scores[120:].mean() > scores[b].mean()


def test_fresh_wells_are_called_right_and_seldom_flagged(classifier):
    fresh = experiment(replicates=50, seed=1, loadings_seed=0).assign(unit="µm")
    samples = assess_samples(classifier, score_cells(classifier, fresh.iloc[:, ::-1]))
    assert (samples["call"] == samples["sample"].str[0]).mean() >= 0.98
    assert samples["resembles_neither"].mean() <= 0.03
    assert samples["clear"].mean() >= 0.9


def test_a_sample_like_neither_class_is_flagged(classifier):
    strange = simulate_table({"new": 8}, n_metrics=8, seed=1, loadings_seed=0).assign(unit="um")
    samples = assess_samples(classifier, score_cells(classifier, strange))
    assert samples["resembles_neither"].all()
    assert not samples["clear"].any()


def test_other_units_are_refused(classifier):
    with pytest.raises(cellnb.InputError, match=r"trained on lengths in um.*in px"):
        score_cells(classifier, experiment().assign(unit="px"))
