"""Which pairs a study compares, and the unit of evidence in each."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from natsort import natsorted
from numpy.typing import NDArray

from cellnb.errors import InputError
from cellnb.stats import layout
from cellnb.stats.cautions import confounding, wild_caveat
from cellnb.stats.experiment import Experiment
from cellnb.stats.levels import in_order
from cellnb.stats.pairs import Group, Level, Pair

MAX_PAIRS = 1000


def make_pairs(
    study: Experiment,
    *,
    control: str | None = None,
    pool_by: Sequence[str] = (),
    compare_within: str | None = None,
) -> list[Pair]:
    """List every pair of conditions, or each against `control`, and then the pooled pairs.

    Parameters
    ----------
    study
        The result of `prepare`.
    control
        A condition. Where a dose or time splits it, each condition meets the control of its level.
    pool_by
        Columns whose levels are compared too.
    compare_within
        A column such as the cell line. Only cells that share its level are compared.
    """
    cells = study.cells
    codes = study.codes([compare_within] if compare_within else [])
    controls = _controls(study, control) if control is not None else None
    strata = _rows_by(cells[compare_within]) if compare_within else {"": cells.index}
    sides: list[tuple[Group, Group, bool]] = []
    for factor in ["condition", *pool_by]:
        for stratum in natsorted(strata):
            rows = np.asarray(strata[stratum])
            found, groups = _rows_by(cells[factor].iloc[rows]), {}
            for level in in_order(list(found), factor, _order_of(study, factor)):
                name = level if factor == "condition" else f"all {level}"
                if factor != "condition" and _in_other_factor(cells, level, factor, pool_by):
                    name = f"all {factor} {level}"
                name += f" ({stratum})" if stratum else ""
                if level and len(chosen := rows[found[level]]) >= 2:
                    groups[level] = Group(name, chosen, study.values[chosen], chosen, chosen)
            if factor == "condition" and controls is not None:
                wanted = [(a, b) for a, b in controls if a in groups and b in groups]
            else:
                wanted = list(combinations(groups, 2))
            sides += [(groups[a], groups[b], factor != "condition") for a, b in wanted]
    if not 0 < len(sides) <= MAX_PAIRS:
        raise InputError(
            f"This makes {len(sides):,} comparisons, and 1 to {MAX_PAIRS:,} are allowed. "
            "Check control, pool_by and compare_within."
        )
    pairs = [_with_units(a, b, pooled, study, codes) for a, b, pooled in sides]
    pairs = [_with_context(pair, study, codes.get("block")) for pair in pairs]
    pairs = [replace(pair, against_control=bool(controls) and not pair.pooled) for pair in pairs]
    if study.with_gappy:
        fuller = make_pairs(
            study.with_gappy, control=control, pool_by=pool_by, compare_within=compare_within
        )
        same = {(pair.title, pair.level): pair for pair in fuller}
        pairs = [replace(pair, with_gappy=same.get((pair.title, pair.level))) for pair in pairs]
    return pairs


def among(pair: Pair, study: Experiment, keep_a: NDArray, keep_b: NDArray) -> Pair:
    """Return the same comparison on some of each side's cells, with the units that remain."""
    codes = study.codes()
    fewer = _with_units(pair.a.take(keep_a), pair.b.take(keep_b), pair.pooled, study, codes)
    return _with_context(fewer, study, codes.get("block"))


def _order_of(study: Experiment, column: str) -> list[str]:
    if column == "condition":
        return study.conditions
    return list(study.factors[column].cat.categories) if column in study.factors else []


def _controls(study: Experiment, control: str) -> list[tuple[str, str]]:
    """Pair each condition with its control."""
    factors = study.factors
    name = layout.find_level(control, layout.names_in(factors), "The control")
    if name in factors.index:
        return [(other, name) for other in factors.index if other != name]
    column = next(column for column in factors if (factors[column] == name).any())
    controls, others = factors[factors[column] == name], factors[factors[column] != name]
    telling = controls.columns[controls.nunique() > 1]
    return [
        (other, control)
        for other, levels in others[telling].iterrows()
        for control in controls.index[(controls[telling] == levels).all(axis=1)]
    ]


def _in_other_factor(cells: pd.DataFrame, level: str, factor: str, factors: Sequence[str]) -> bool:
    return any((cells[other] == level).any() for other in factors if other != factor)


def _rows_by(levels: pd.Series) -> dict[str, NDArray]:
    """Return each level's positions. `groupby.indices` takes seconds on a million texts."""
    codes, names = pd.factorize(levels)
    return {names[code]: rows for code, rows in levels.groupby(codes).indices.items()}


def _with_units(
    a: Group, b: Group, pooled: bool, study: Experiment, codes: dict[str, NDArray]
) -> Pair:
    """Take the highest level at which each side has at least two units."""
    levels: list[Level] = ["replicate", "image"]
    for level in (level for level in levels if level in codes):
        units, wells = codes[level], codes["well" if level == "replicate" else level]
        sides = [replace(side, units=units[side.rows], wells=wells[side.rows]) for side in (a, b)]
        found = [np.unique(side.units) for side in sides]
        shared = np.intersect1d(found[0], found[1])
        # Pooling by a factor that varies within wells puts the same units on both sides too.
        paired = len(shared) >= 2
        unmatched = sum(map(len, found)) - 2 * len(shared) if paired else 0
        if min(map(len, found)) >= 2:
            first, second = (s.take(np.isin(s.units, shared)) if paired else s for s in sides)
            return Pair(first, second, study.metrics, level, paired, pooled, unmatched)
    return Pair(a, b, study.metrics, "cell", False, pooled)


def _with_context(pair: Pair, study: Experiment, blocks: NDArray | None) -> Pair:
    """Add the pair's blocks, and what must be said beside its verdict."""
    rows = np.concatenate([pair.a.rows, pair.b.rows])
    sides = pd.Series(np.repeat([0, 1], [len(pair.a.rows), len(pair.b.rows)]))
    confounded = layout.confounders(study.blocks.iloc[rows], sides)
    wild = study.wild[study.wild["row"].isin(rows)]
    caveats = [confounding("This comparison", column) for column in confounded]
    return replace(
        pair,
        blocks=None if blocks is None else _blocks_of_units(pair, blocks),
        length_unit=study.unit,
        wild=tuple(zip(wild["row"], wild["metric"], strict=True)),
        caveats=(*caveats, *study.caveats, *wild_caveat(wild)),
    )


def _blocks_of_units(pair: Pair, blocks: NDArray) -> NDArray | None:
    """Return each unit's block, if the sides share a block and leave room to measure the noise."""
    if pair.paired or pair.level != "replicate":
        return None
    a, b = (blocks[g.rows][np.unique(g.units, return_index=True)[1]] for g in (pair.a, pair.b))
    both = np.concatenate([a, b])
    room = len(both) - len(np.unique(both)) - 1
    return both if np.isin(a, b).any() and room >= 2 else None
