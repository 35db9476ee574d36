"""The contrast that a main effect, a trend or an interaction stands for.

A contrast is first taken within each replicate, over the factors that vary there, and then
between replicates, over the others. So a donor's own response counts as noise, and wells within a
donor are averaged.
"""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg

from cellnb.stats.contrasts import Question, indicators
from cellnb.stats.experiment import Experiment
from cellnb.stats.wells import Correlation, means_by, summarise

Term = tuple[str, ...]


@dataclass(frozen=True)
class Responses:
    """A row for each replicate in each combination of levels that it has."""

    levels: pd.DataFrame  # a column of categories per factor
    units: NDArray  # the replicate
    blocks: NDArray | None  # its plate or batch
    values: NDArray  # (rows, 2, metrics): on the scale of the test; logarithms of the plain means
    noise: NDArray
    correlation: Correlation | None


def responses_of(study: Experiment) -> Responses:
    """Reduce a study to the means of its replicates."""
    codes = study.codes()
    condition = study.factors.index.get_indexer(study.cells["condition"])
    wells = summarise(study.values.copy(), codes["well"], condition)
    first = np.unique(codes["well"], return_index=True)[1]
    levels = study.factors.iloc[condition[first]].reset_index(drop=True)
    units = codes["replicate"][first]
    row = np.unique(np.c_[units, _combinations(levels)], axis=0, return_inverse=True)[1]
    one = np.unique(row, return_index=True)[1]
    plain = means_by(means_by(study.values, codes["well"]), row)
    logs = np.log(np.where((plain > 0) & (study.values.min(axis=0) >= 0), plain, np.nan))
    return Responses(
        levels.iloc[one].reset_index(drop=True),
        units[one],
        codes["block"][first][one] if "block" in codes else None,
        np.stack([means_by(wells.means, row), logs], axis=1),
        means_by(wells.noise, row) / np.bincount(row),
        wells.correlation,
    )


@dataclass(frozen=True)
class Asked:
    """A term as a question, and the replicates that answer it."""

    question: Question  # with both scales of `Responses.values` on an axis before the metrics
    replicates: int
    paired: bool


def by_replicate(responses: Responses, term: Term) -> Asked | None:
    """Take the term's contrast within each replicate that allows it, and then between them."""
    levels, units = responses.levels, responses.units
    within = [name for name in levels if levels[name].groupby(units).nunique().max() > 1]
    inner = tuple(name for name in term if name in within)
    outer = tuple(name for name in term if name not in within)
    combination = _combinations(levels[within])
    existing = levels[within].iloc[np.unique(combination, return_index=True)[1]]
    counts = np.bincount(combination)
    # A plain mean is taken over what all replicates have, or it would mix in the other factors.
    common = counts[combination] == len(np.unique(units))
    coding = term_coding(existing, inner)
    first, values, noise, known = [], [], [], {}
    for rows in pd.Series(units).groupby(units).indices.values():
        if not inner and common.any():
            rows = rows[common[rows]]
        if (own := tuple(combination[rows])) not in known:
            known[own] = _estimator(existing.iloc[[*own]], inner, coding[[*own]], existing)
        if (weights := known[own]) is not None:
            first.append(rows[0])
            values.append(np.tensordot(weights, responses.values[rows], 1))
            noise.append(np.mean(weights**2 @ responses.noise[rows]))
    if len(first) < 2:
        return None

    between = levels.drop(columns=within).iloc[first]
    groups = _combinations(between)
    existing = between.iloc[np.unique(groups, return_index=True)[1]]
    contrast = _estimator(existing, outer, term_coding(existing, outer), existing)
    if contrast is None:
        return None
    model = indicators(groups)
    if len(groups) == len(existing):  # no combination is repeated: the scatter about the trends
        terms = [t for size in range(between.shape[1] + 1) for t in combinations(between, size)]
        trends = np.column_stack([_columns(existing, each) for each in terms])
        model, contrast, groups = trends[groups], contrast @ trends, np.zeros_like(groups)
    blocks = responses.blocks
    if blocks is not None and (not inner or pd.Series(blocks).groupby(units).nunique().max() == 1):
        model, contrast = _with_blocks(model, contrast, blocks[first], average=not outer)
    question = Question(np.stack(values), np.array(noise), groups, model, contrast)
    if outer:
        question = replace(question, values=question.values - question.values.mean(axis=0))
    return Asked(question, len(first), bool(inner)) if _answerable(question) else None


def by_block(responses: Responses, term: Term) -> Asked | None:
    """Fit replicates as fixed blocks, for designs in which none has all of a factor's levels."""
    levels, units = responses.levels, responses.units
    own = _combinations(levels[list(term)])
    if pd.Series(units).groupby(own).nunique().min() < 2:
        return None
    groups = _combinations(levels)
    existing = levels.iloc[np.unique(groups, return_index=True)[1]]
    contrast = _estimator(existing, term, term_coding(existing, term), existing)
    if contrast is None:
        return None
    model, contrast = _with_blocks(indicators(groups), contrast, units, average=False)
    values = (responses.values - responses.values.mean(axis=0))[:, None]
    question = Question(values, responses.noise, groups, model, contrast)
    return Asked(question, len(np.unique(units)), True) if _answerable(question) else None


def _with_blocks(
    model: NDArray, contrast: NDArray, blocks: NDArray, *, average: bool
) -> tuple[NDArray, NDArray]:
    """Give each block a level of its own. A contrast that is an average is one over blocks too."""
    columns = indicators(blocks)
    shares = np.full((len(contrast), columns.shape[1]), 1 / columns.shape[1] if average else 0)
    return np.column_stack([model, columns]), np.column_stack([contrast, shares])


def _answerable(question: Question) -> bool:
    estimable = np.allclose(question.weights @ question.model, question.contrast, atol=1e-6)
    return estimable and question.freedom >= 1


def _combinations(levels: pd.DataFrame) -> NDArray:
    """Number the different rows from 0."""
    codes = np.zeros(len(levels), np.int64)
    for _, column in levels.items():
        codes = codes * len(column.dtype.categories) + column.array.codes
    return np.unique(codes, return_inverse=True)[1]


def _columns(levels: pd.DataFrame, term: Term) -> NDArray:
    """Code a term. One column rises by 1 from the first level to the last.

    Ordered levels are evenly spaced, which suits a zero dose and doses that span decades.
    """
    parts = [np.ones((len(levels), 1))]
    for name in term:
        factor = levels[name].cat
        count = len(factor.categories)
        line = np.linspace(-0.5, 0.5, count)[:, None]
        code = line if factor.ordered or count == 2 else linalg.helmert(count).T
        parts.append(code[factor.codes.to_numpy()])
    return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), parts)


def _others(levels: pd.DataFrame, term: Term, existing: pd.DataFrame) -> NDArray:
    """Code everything that leaves out one of the term's factors, with no trend assumed."""
    parts = [np.zeros((len(levels), 0))]
    for name in term:
        rest = [other for other in levels if other != name]
        if len(term) == 1 and levels[name].cat.ordered:
            rest = [other for other in rest if not _marks_zero(existing, other, name)]
        parts.append(indicators(_combinations(levels[rest])))
    return np.column_stack(parts)


def _marks_zero(existing: pd.DataFrame, factor: str, dose: str) -> bool:
    """Tell whether a factor's level, such as a vehicle, is only another name for the zero dose."""
    zero = (existing[dose].cat.codes == 0).to_numpy()
    own = existing[factor].cat.codes.to_numpy()
    return len(set(own[zero])) == 1 and not np.isin(own[~zero], own[zero]).any()


def _beyond(columns: NDArray, others: NDArray) -> NDArray:
    return columns - others @ np.linalg.lstsq(others, columns)[0] if others.size else columns


def term_coding(existing: pd.DataFrame, term: Term) -> NDArray:
    """Code as much of a term as the existing combinations can tell from the others."""
    columns = _columns(existing, term)
    _, singular, axes = np.linalg.svd(_beyond(columns, _others(existing, term, existing)), False)
    kept = singular > 1e-8
    return columns if kept.sum() == columns.shape[1] else columns @ axes[kept].T


def _estimator(
    levels: pd.DataFrame, term: Term, coding: NDArray, existing: pd.DataFrame
) -> NDArray | None:
    """Return the weights on `levels` that estimate the term, or None if they cannot."""
    own = _beyond(coding, _others(levels, term, existing))
    enough = own.shape[1] and np.linalg.matrix_rank(own, tol=1e-8) == own.shape[1]
    return np.linalg.pinv(own) if enough else None
