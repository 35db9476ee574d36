"""One comparison: two groups of cells, and what is asked of their units."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from cellnb.stats.cautions import FEW_CELLS
from cellnb.stats.contrasts import Question, indicators
from cellnb.stats.wells import Correlation, Wells, means_by, summarise

Chances = tuple[NDArray | None, NDArray | None]  # to draw each cell, per side; None: equal
Level = Literal["replicate", "image", "cell"]

MOST_CELL_UNITS = 200  # more cells than this, if each is a unit, are tested in random handfuls


def title_of(a: str, b: str) -> str:
    """Return the words for a comparison of two groups, by which results are also looked up."""
    return f"{a} against {b}"


def titles_in(table: pd.DataFrame) -> pd.Index:
    """Return the title of each row of a table that has `condition_a` and `condition_b`."""
    return pd.Index(map(title_of, table["condition_a"], table["condition_b"]))


@dataclass(frozen=True)
class Group:
    """The cells on one side of a comparison."""

    name: str
    rows: NDArray  # in the study
    values: NDArray  # (cells, metrics)
    units: NDArray  # each cell's replicate, image or own number
    wells: NDArray  # the part of its unit that a cell is in; a unit's parts count equally

    def take(self, keep: NDArray) -> "Group":
        """Keep some cells."""
        if keep.all():
            return self
        return Group(
            self.name, *(x[keep] for x in (self.rows, self.values, self.units, self.wells))
        )

    @property
    def unit_sizes(self) -> NDArray:
        """The number of cells in each unit."""
        return np.unique(self.units, return_counts=True)[1]

    def shares(self) -> tuple[NDArray, NDArray]:
        """Return each cell's unit, counted from 0, and its weight in that unit's mean."""
        unit = np.unique(self.units, return_inverse=True)[1]
        _, first, well, sizes = np.unique(
            self.wells, return_index=True, return_inverse=True, return_counts=True
        )
        return unit, 1 / (sizes[well] * np.bincount(unit[first])[unit])

    def unit_means(self, values: NDArray | None = None) -> NDArray:
        """Average the metrics, or other per-cell values, over each well and then each unit."""
        unit, share = self.shares()
        averaging = sparse.csr_array((share, (unit, np.arange(len(unit)))))
        return averaging @ (self.values if values is None else values)


@dataclass(frozen=True)
class Pair:
    """Two groups to compare. If `paired`, both have the same units."""

    a: Group
    b: Group
    metrics: list[str]
    level: Level
    paired: bool
    pooled: bool = False  # whether each group is several conditions
    unmatched: int = 0  # donors left out for being on one side only
    blocks: NDArray | None = None  # the plate or batch of each unit of a and then b, if unpaired
    against_control: bool = False  # whether b is the control, which figures show first
    length_unit: str | None = None
    wild: tuple[tuple[int, str], ...] = ()  # the row and metric of each wild value
    caveats: tuple[str, ...] = ()  # what must be said beside the verdict
    with_gappy: "Pair | None" = None  # the cells that also have the metrics with gaps

    @property
    def names(self) -> dict[str, str]:
        """The columns that say which comparison a row is about."""
        return {"condition_a": self.a.name, "condition_b": self.b.name}

    @property
    def title(self) -> str:
        """The comparison in words."""
        return title_of(self.a.name, self.b.name)

    @property
    def sides(self) -> tuple[Group, Group]:
        """Both groups, in the order for figures."""
        return (self.b, self.a) if self.against_control else (self.a, self.b)

    def chances(self) -> Chances:
        """Give every replicate the same chance to be in a supercell, however many cells it has.

        A replicate of very few cells counts less, in proportion.
        """
        if self.level != "replicate":
            return None, None
        chances = []
        for group in (self.a, self.b):
            unit, share = group.shares()
            weight = share * np.minimum(group.unit_sizes, FEW_CELLS)[unit]
            chances.append(None if np.allclose(weight, weight[0]) else weight / weight.sum())
        return chances[0], chances[1]

    def only(self, metrics: Sequence[str]) -> "Pair":
        """Keep some metrics."""
        places = {name: k for k, name in enumerate(self.metrics)}
        kept = slice(None) if list(metrics) == self.metrics else [places[name] for name in metrics]
        a, b = (replace(group, values=group.values[:, kept]) for group in (self.a, self.b))
        return replace(self, a=a, b=b, metrics=list(metrics), with_gappy=None)

    def correlation_within_sides(self) -> Correlation:
        """Return how the metrics vary together, where the units are too small to show it."""
        sides = np.repeat([0, 1], [len(self.a.rows), len(self.b.rows)])
        found = summarise(np.concatenate([self.a.values, self.b.values]), sides, sides).correlation
        assert found is not None  # each side has at least two cells
        return found

    def metrics_with_spread(self) -> list[str]:
        """List the metrics whose spread is a question of its own, unlike that of a 0/1 column."""
        if self.level == "replicate" and min(g.unit_sizes.min() for g in (self.a, self.b)) < 2:
            return []
        sides = (self.a.values, self.b.values)
        least = np.minimum(*(values.min(axis=0) for values in sides))
        most = np.maximum(*(values.max(axis=0) for values in sides))
        between = np.logical_or(*(((x > least) & (x < most)).any(axis=0) for x in sides))
        return [name for name, kept in zip(self.metrics, between, strict=True) if kept]

    def question(
        self, reduce: Callable[[NDArray, NDArray, NDArray], Wells] = summarise
    ) -> tuple[Question, Wells]:
        """Reduce the cells to wells, and ask whether a less b is zero."""
        wells, units = [], []
        for group in (self.a, self.b):
            _, first, well = np.unique(group.wells, return_index=True, return_inverse=True)
            unit = np.unique(group.units[first], return_inverse=True)[1]
            if self.level == "cell" and len(well) > MOST_CELL_UNITS:
                well = np.random.default_rng(0).permutation(len(well)) % MOST_CELL_UNITS
                unit = np.arange(MOST_CELL_UNITS)
            wells.append(well)
            units.append(unit)
        found = reduce(
            np.concatenate([self.a.values, self.b.values]),
            np.concatenate([wells[0], wells[1] + len(units[0])]),
            np.repeat([0, 1], [len(wells[0]), len(wells[1])]),
        )
        count = units[0].max() + 1
        unit = np.concatenate([units[0], units[1] + count])
        means, noise = means_by(found.means, unit), means_by(found.noise, unit) / np.bincount(unit)
        return self.contrast(means[:count], means[count:], noise), found

    def contrast(self, a: NDArray, b: NDArray, noise: NDArray | None = None) -> Question:
        """Ask whether (units, metrics) values differ: within each donor, or allowing for plates."""
        noise = np.zeros(len(a) + len(b)) if noise is None else noise
        if self.paired:
            noise, one = noise[: len(a)] + noise[len(a) :], np.ones((len(a), 1))
            return Question((a - b)[:, None], noise, np.zeros(len(a), int), one, one[:1])
        sides = np.repeat([0, 1], [len(a), len(b)])
        model = indicators(sides)
        if self.blocks is not None:
            model = np.column_stack([model, indicators(self.blocks)])
        contrast = np.zeros((1, model.shape[1]))
        contrast[0, :2] = 1, -1
        values = np.concatenate([a, b])
        return Question((values - values.mean(axis=0))[:, None], noise, sides, model, contrast)

    def within_samples(self, values: Sequence[NDArray] | None = None) -> list[NDArray]:
        """Return each side's cells less the mean of their replicate, or else of their side."""
        centred = []
        for group, x in zip(
            (self.a, self.b), values or (self.a.values, self.b.values), strict=True
        ):
            if self.level == "replicate" and group.unit_sizes.mean() >= 2:
                unit, sizes = group.shares()[0], group.unit_sizes
                correction = np.sqrt(len(x) / (len(x) - len(sizes)))
                centred.append((x - group.unit_means(x)[unit]) * correction)
            else:
                centred.append((x - x.mean(axis=0)) * np.sqrt(len(x) / max(len(x) - 1, 1)))
        return centred

    def cell_sd(self, values: Sequence[NDArray] | None = None) -> NDArray:
        """The SD from cell to cell within a replicate, with both sides counting equally."""
        variances = [
            np.einsum("i...,i...->...", x, x) / len(x) for x in self.within_samples(values)
        ]
        sd = np.sqrt((variances[0] + variances[1]) / 2)
        return np.where(sd > 0, sd, 1.0)


def stacked(pairs: Sequence[Pair], tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Stack one table for each pair, with `condition_a` and `condition_b` in front.

    Parameters
    ----------
    pairs, tables
        As many of each.
    """
    keys = [(pair.a.name, pair.b.name) for pair in pairs]
    table = pd.concat(list(tables), keys=keys, names=["condition_a", "condition_b"])
    return table.reset_index(level=[0, 1]).reset_index(drop=True)
