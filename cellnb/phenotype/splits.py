"""Split cells so that no image or culture lies on both sides."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from natsort import natsorted
from sklearn.model_selection import StratifiedGroupKFold

from cellnb.errors import InputError, suggest
from cellnb.io.headers import REPLICATES, role_name
from cellnb.phenotype.cells import LEAST_CELLS, MOST_CELLS, LabelledCells, require_enough
from cellnb.phenotype.model import ALL_DAYS, PhenotypeModel

_TEST_PARTS = 4


def _stratified_folds(classes: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    # Groups are renumbered at random, as the splitter's own shuffle can unbalance the classes.
    codes, names = pd.factorize(groups, sort=True)
    renumbered = np.random.default_rng(seed).permutation(len(names))[codes]
    fold = np.zeros(len(classes), int)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # sizes are checked later
        parts = StratifiedGroupKFold(folds).split(classes, classes, renumbered)
        for number, (_, held_out) in enumerate(parts):
            fold[held_out] = number
    return fold


def assign_folds(cells: LabelledCells, *, folds: int, seed: int) -> np.ndarray:
    """Give each cell a fold, keeping groups whole and the classes as even as groups allow.

    There are fewer folds when a class lies in fewer groups.
    """
    folds = max(2, min(folds, *cells.groups_per_class()))
    fold = _stratified_folds(cells.codes, cells.groups, folds, seed)
    for code, name in enumerate(cells.classes):
        if len(set(fold[cells.codes == code])) < 2:
            raise InputError(
                f"The {np.sum(cells.codes == code)} cells of the class '{name}' all fall into one "
                "fold, and 2 folds are needed. Label cells of this class in more images."
            )
    return fold


def _can_train(table: pd.DataFrame, is_test: pd.Series, folds: int) -> bool:
    """Whether every class is tested, and keeps enough cells and groups to train on."""
    classes = table["phenotype"].unique()
    drawn = table["drawn"] == "random"
    left = table[drawn & ~is_test].groupby("phenotype")["field_group"].agg(["size", "nunique"])
    left = left.reindex(classes, fill_value=0)
    return bool(
        table.loc[drawn & is_test, "phenotype"].nunique() == len(classes)
        and (left["size"] >= LEAST_CELLS).all()
        and (left["nunique"] >= folds).all()
    )


def hold_out(
    table: pd.DataFrame, *, culture: str | None = None, folds: int = 5, seed: int = 0
) -> tuple[pd.Series, str]:
    """Set cells aside for the final test. Returns which ones, and a phrase that names them.

    `table` has `phenotype`, `drawn`, `field_group` and perhaps `culture`. The test is the named
    `culture`; else the last culture that can be spared; else the last culture of each class; else
    a quarter of the groups; else nothing. A group that reaches into the test goes there whole.
    """

    def of_cultures(names: list[str]) -> tuple[pd.Series, str]:
        is_test = table["field_group"].isin(table.loc[table["culture"].isin(names), "field_group"])
        named = [
            name if name.lower().startswith("culture") else f"culture {name}" for name in names
        ]
        return is_test, " and ".join(named)

    cultures = natsorted(set(table["culture"].dropna()) - {""}) if "culture" in table else []
    if culture is not None:
        if culture not in cultures:
            hint = suggest(culture, cultures) if cultures else "No image names its culture."
            raise InputError(f"test_culture is '{culture}', which has no labelled cells. {hint}")
        return of_cultures([culture])

    options = [[name] for name in reversed(cultures)]
    if cultures:
        known = table[table["culture"].isin(cultures)].groupby("phenotype")["culture"]
        options.append(natsorted({natsorted(names)[-1] for names in known.unique()}))
    for is_test, phrase in map(of_cultures, options):
        if _can_train(table, is_test, folds):
            return is_test, phrase

    if (
        table["field_group"].nunique() > folds
        and table["phenotype"].value_counts().max() >= _TEST_PARTS
    ):
        parts = _stratified_folds(
            table["phenotype"].to_numpy(str), table["field_group"].to_numpy(str), _TEST_PARTS, seed
        )
        for part in range(_TEST_PARTS):
            is_test = pd.Series(parts == part, table.index)
            if _can_train(table, is_test, folds):
                return is_test, f"{table.loc[is_test, 'image'].nunique()} images"
    return pd.Series(False, table.index), ""


def fold_groups(table: pd.DataFrame, *, folds: int = 5) -> tuple[pd.Series, str]:
    """Return what folds keep whole, and its name: cultures if each class has one for every fold."""
    if "culture" not in table or table["culture"].fillna("").eq("").any():
        return table["field_group"], "images"
    # A group that spans cultures, such as one photo under two names, counts for the first.
    cultures = table.groupby("field_group")["culture"].transform("first")
    drawn = table["drawn"] == "random"
    if cultures[drawn].groupby(table.loc[drawn, "phenotype"]).nunique().min() >= folds:
        return cultures, "cultures"
    return table["field_group"], "images"


@dataclass(frozen=True)
class Split:
    """Labelled cells with all their features, as tables and as arrays. `test` may be empty."""

    training_table: pd.DataFrame
    test_table: pd.DataFrame
    training: LabelledCells
    test: LabelledCells
    test_name: str
    kept_whole: str  # by the folds: images or cultures
    is_cut: bool  # whether a class had more than `MOST_CELLS`

    def held_out_calls(self, model: PhenotypeModel, folded: pd.DataFrame) -> pd.DataFrame:
        """Return the labelled cells with calls that were made without them, and their `role`."""
        training = self.training_table.join(folded.set_axis(self.training_table.index))
        test = self.test_table.join(model.classify(self.test_table)[folded.columns])
        both = pd.concat([training.assign(role="training"), test.assign(role="test")])
        return both.drop(columns=[name for name in self.training.columns if name != "area"])

    def judged(self, called: pd.DataFrame, model: PhenotypeModel) -> dict[str, pd.DataFrame]:
        """Return the cells that the final figures rest on: all, and those of each day's classifier.

        They are the test cells or, if there are none, the randomly drawn cells of the folds.
        """
        cells = called[called["role"] == "test" if len(self.test) else called["drawn"] == "random"]
        names = model.classifier_names(cells)
        by_day = {name: cells[names == name] for name in model.classifiers if name != ALL_DAYS}
        return {"all cells": cells} | {name: own for name, own in by_day.items() if len(own)}


def _independent_unit(table: pd.DataFrame, named: str | None) -> str | None:
    """Return the column to hold out by: that of the `named` culture, or the most independent."""
    roles = {role_name(name): name for name in table}
    columns = [roles[role] for role in REPLICATES if role in roles]
    varied = [name for name in columns if table[name].nunique() > 1]
    if "condition" in table and not columns and {"day", "passage"} & roles.keys():
        columns = ["condition"]  # as in a sheet that was drafted for culture/day
    chosen = [name for name in columns if (table[name] == named).any()]
    return next(iter(chosen + varied + columns), None)


def split_cells(
    table: pd.DataFrame,
    classes: list[str],
    with_features: Callable[[pd.DataFrame], pd.DataFrame],
    columns: list[str],
    *,
    culture: str | None,
    folds: int,
    seed: int,
) -> Split:
    """Split labelled cells as `hold_out` does. `with_features` adds `columns` to some of them."""
    if unit := _independent_unit(table, culture):
        table = table.assign(culture=table[unit])
    is_test, test_name = hold_out(table, culture=culture, folds=folds, seed=seed)
    training, test = table[~is_test], table[is_test & (table["drawn"] == "random")]
    groups, kept_whole = fold_groups(training, folds=folds)
    parts = [
        with_features(
            part.sample(frac=1, random_state=seed)
            .groupby("phenotype")
            .head(MOST_CELLS)
            .sort_index()
        )
        for part in (training.assign(fold_group=groups), test)
    ]
    cells = [LabelledCells.from_table(part, columns, classes) for part in parts]
    require_enough(cells[0], folds=folds)
    is_cut = sum(map(len, parts)) < len(training) + len(test)
    return Split(
        parts[0], parts[1], cells[0], cells[1], test_name if len(test) else "", kept_whole, is_cut
    )
