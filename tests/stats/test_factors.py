import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

import cellnb
from benchmarks import verdict as simulated
from cellnb.simulate.designs import simulate_factorial
from cellnb.supercell import wording

FACTORS = ["substrate", "dose"]


def terms(table, factors=FACTORS, *options, **named):
    result = cellnb.factor_effects(table, factors, *options, **named)
    assert all(wording.term_finding(row) for _, row in result.iterrows())
    return result.set_index("term")


def wells_of(shift=0.0, seed=0, **levels):
    """Return a well for each combination of levels, and cells that hardly differ from it."""
    wells = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    wells["offset"] = np.random.default_rng(seed).normal(size=len(wells))
    wells["offset"] += shift * pd.factorize(wells.iloc[:, 0])[0]
    return wells


def cells_of(wells):
    return pd.concat([wells.assign(offset=wells["offset"] + e) for e in np.arange(-3, 4) / 100])


def test_on_one_metric_independent_wells_give_the_anova():
    wells = wells_of(0.6, drug=list("abc"), line=["x", "y"], replicate=range(3))
    expected = anova_lm(ols("offset ~ drug * line", wells).fit())["PR(>F)"][:3]
    found = terms(cells_of(wells), ["drug", "line"])
    assert found["p_value"].to_numpy() == pytest.approx(expected.to_numpy(), rel=0.2)
    assert list(found.index) == ["drug", "line", "drug:line"]


def test_within_donors_a_trend_is_a_t_test_on_their_slopes():
    wells = wells_of(0.3, dose=[0, 0.1, 1, 100], donor=list("pqrst"), well=[1, 2])
    means = wells.groupby(["dose", "donor"])["offset"].mean().unstack()
    expected = stats.ttest_1samp(np.polyfit(range(4), means, 1)[0], 0).pvalue
    row = terms(cells_of(wells), ["dose"]).loc["dose"]
    assert row["p_value"] == pytest.approx(expected, rel=0.2)
    assert (row["kind"], row["replicates"], row["paired"]) == ("trend", 5, True)


def test_with_one_well_per_dose_a_trend_is_a_regression():
    wells = wells_of(0.3, dose=range(8), well=["a"])
    expected = stats.linregress(wells["dose"], wells["offset"]).pvalue
    assert terms(cells_of(wells), ["dose"])["p_value"].item() == pytest.approx(expected, rel=0.2)


def test_a_factor_between_donors_is_tested_on_donors_and_one_within_them_within():
    wells = wells_of(1, genotype=["ko", "wt"], donor=range(4), drug=["no", "yes"])
    wells["donor"] = wells["genotype"] + wells["donor"].astype(str)
    found = terms(cells_of(wells), ["genotype", "drug"])["p_value"]
    values = wells["offset"].to_numpy().reshape(2, 4, 2)
    expected = [stats.ttest_ind(*values @ weights).pvalue for weights in ([1, 1], [1, -1])]
    assert list(found[["genotype", "genotype:drug"]]) == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("paired", [True, False])
def test_a_well_followed_over_time_is_one_replicate(paired):
    wells = wells_of(1, drug=["no", "yes"], well=range(3), day=[1, 2, 3, 4])
    found = terms(cells_of(wells), ["drug", "day"], paired=paired)
    assert set(found["replicates"]) == {3 if paired else 6}


def test_batches_that_each_hold_some_of_the_drugs_are_blocks():
    wells = wells_of(1, drug=list("abc"), batch=range(6))
    wells = wells[pd.factorize(wells["drug"])[0] != wells["batch"] % 3]
    wells["offset"] += 5 * wells["batch"]
    expected = anova_lm(ols("offset ~ C(batch) + drug", wells).fit()).at["drug", "PR(>F)"]
    assert terms(cells_of(wells), ["drug"])["p_value"].item() == pytest.approx(expected, rel=0.25)


def test_real_effects_are_found_and_multiplying_ones_are_no_interaction():
    shares = simulated.term_shares(40, substrate=3, dose=3)
    assert shares["substrate"] == shares["dose"] == 1
    assert shares["substrate:dose"] <= 0.125
    assert simulated.term_shares(30, "substrate:dose", interaction=2).item() >= 0.8


def test_a_missing_combination_does_not_turn_a_dose_into_a_substrate():
    table = simulate_factorial(1, dose=8, donors=4)
    found = terms(table[(table["substrate"] == "glass") | (table["dose"] < 10)])
    assert list(found["different"]) == [False, True, False]


def test_a_trends_ratio_is_from_the_lowest_dose_to_the_highest():
    table = simulate_factorial(0, donors=6, doses=(0, 1, 10, 100), n_metrics=5)
    table["metric_03"] *= 2 ** (pd.factorize(table["dose"])[0] / 3)
    names = {0: "vehicle", 1: "100 nM", 10: "1 µM", 100: "10uM"}
    row = terms(table.assign(dose=table["dose"].map(names))).loc["dose"]
    assert (row["metrics"][0], row["change"]) == ("metric_03", "10uM over vehicle")
    assert row["ratio_low"] < 2 < row["ratio_high"] < 2.4


def test_a_vehicle_is_the_zero_dose_of_every_drug():
    table = simulate_factorial(0, doses=(0, 1), dose=3, donors=4)
    table["drug"] = table.pop("substrate").where(table["dose"] > 0, "vehicle")
    found = terms(table, ["drug", "dose"])
    assert list(found["different"][:2]) == [False, True]
    assert "combinations that exist" in found.at["drug:dose", "not_tested"]


@pytest.mark.parametrize("donors", [True, False])
@pytest.mark.parametrize("column", ["batch", "plate"])
def test_a_factor_that_is_confounded_with_the_batch_is_named(column, donors):
    table = simulate_factorial(0, substrate=3, dose=3)
    table[column] = table["substrate"].map({"glass": "B1", "fibres": "B2"})
    result = cellnb.factor_effects(table if donors else table.drop(columns="donor"), FACTORS)
    assert list(result["confounded_with"]) == [column, "", ""]
    assert pd.isna(result["different"][0]) and result["different"][1]
    assert f"'substrate' is confounded with '{column}'" in " ".join(result.attrs["notes"])


@pytest.mark.parametrize("slip", [np.nan, "about 5"])
def test_one_blank_or_mistyped_dose_costs_only_its_row(slip):
    table = simulate_factorial(0, dose=3, n_metrics=4).astype({"dose": object})
    expected = terms(table.drop(7))["p_value"]
    table.loc[7, "dose"] = slip
    found = terms(table)
    assert list(found["p_value"]) == list(expected)
    assert "1 row whose dose is" in found.at["dose", "caveats"]


def test_without_replicates_no_term_is_tested():
    found = terms(simulate_factorial(0, dose=3).drop(columns=["donor", "well"]))
    assert found["p_value"].isna().all()
    assert set(found["not_tested"]) == {"it has too few replicates"}


def test_an_effect_in_a_metric_that_one_donor_lacks_is_found():
    table = simulate_factorial(0, donors=5, n_metrics=5)
    table["metric_01"] *= np.where(table["substrate"] == "glass", 2, 1)
    table.loc[table["donor"] == "donor 2", "metric_01"] = np.nan
    row = terms(table).loc["substrate"]
    assert row["different"] and row["metrics"] == ("metric_01",)


@pytest.mark.parametrize(
    ("factors", "replicate", "message"),
    [
        ([], None, "at least one factor"),
        (["dosage"], None, "Did you mean 'dose'"),
        (["dose", "flat"], None, "'flat' has 1 different"),
        (["dose", "metric_01"], None, "'metric_01' has 1,440 different"),
        (["dose", "donor"], "donor", "both a factor and the replicates"),
    ],
)
def test_bad_factors_are_named(factors, replicate, message):
    with pytest.raises(cellnb.InputError, match=message):
        cellnb.factor_effects(simulate_factorial(0).assign(flat="x"), factors, replicate)
