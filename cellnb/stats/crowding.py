"""Whether a difference remains among equally crowded cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cellnb.io.columns import as_text
from cellnb.stats.comparisons import among
from cellnb.stats.design import Experiment
from cellnb.stats.effects import effect_sizes
from cellnb.stats.pairs import Pair
from cellnb.stats.rotation import p_value

CROWDING = ["contact", "local_density"]
LEAST_GAP_SD = 0.5  # conditions differ in crowding from this gap on, if it is also
LEAST_CONTACT_GAP = 0.05  # this much of the outline, or
LEAST_DENSITY_RATIO = 1.25
CONTACT_BIN = 0.1
DENSITY_BIN_SD = 0.5
FEWEST_MATCHED = 10


def crowding_checks(
    table: pd.DataFrame, study: Experiment, pairs: Sequence[Pair], seed: int
) -> pd.DataFrame:
    """Test again, among equally crowded cells, each pair whose conditions differ in crowding.

    Parameters
    ----------
    table
        The cells as they were read, with `image`, `label`, `contact` and `local_density`.
    study, pairs
        What `prepare` and `make_pairs` made of them.
    seed
        Of the draw of cells, and of the test.

    Returns
    -------
    DataFrame
        A row for each such pair: both sides' mean crowding; the counts of matched cells and their
        `p_value`, which is missing if too few match; and the `metric` that differs most among all
        cells, with its effect among all and among the matched ones.
    """
    keys = ["image", "label"]
    if not {*keys, *CROWDING} <= {*table} or not {*keys} <= {*study.cells}:
        return pd.DataFrame()
    known = table[CROWDING].set_axis(pd.MultiIndex.from_arrays([as_text(table[k]) for k in keys]))
    known = known[~known.index.duplicated(keep=False)].apply(pd.to_numeric, errors="coerce")
    crowding = known.reindex(pd.MultiIndex.from_frame(study.cells[keys])).to_numpy(float)
    sides = [(pair, crowding[pair.a.rows], crowding[pair.b.rows]) for pair in pairs]
    return pd.DataFrame([_check(pair, a, b, study, seed) for pair, a, b in sides if _differ(a, b)])


def _differ(a: NDArray, b: NDArray) -> bool:
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        return False
    low, high = np.sort([a.mean(axis=0), b.mean(axis=0)], axis=0)
    clear = high - low > LEAST_GAP_SD * np.sqrt((a.var(axis=0) + b.var(axis=0)) / 2)
    large = [high[0] - low[0] > LEAST_CONTACT_GAP, high[1] > LEAST_DENSITY_RATIO * low[1]]
    return bool((clear & large).any())


def _check(pair: Pair, a: NDArray, b: NDArray, study: Experiment, seed: int) -> dict[str, Any]:
    effects = effect_sizes(pair.only(pair.metrics)).set_index("metric")["effect_sd"]
    metric, (keep_a, keep_b) = effects.abs().idxmax(), matched(a, b, seed)
    row: dict[str, Any] = {**pair.names}
    for name, mean_a, mean_b in zip(CROWDING, a.mean(axis=0), b.mean(axis=0), strict=True):
        row |= {f"{name}_a": mean_a, f"{name}_b": mean_b}
    row |= {"cells_a": keep_a.sum(), "cells_b": keep_b.sum()}
    row |= {"unit_of_evidence": "", "p_value": np.nan, "metric": metric}
    row |= {"effect_sd_all": effects[metric], "effect_sd_matched": np.nan}
    if min(keep_a.sum(), keep_b.sum()) >= FEWEST_MATCHED:
        alike = among(pair, study, keep_a, keep_b)
        remaining = effect_sizes(alike).set_index("metric")["effect_sd"]
        row |= {"unit_of_evidence": alike.level, "p_value": p_value(alike, seed)}
        row["effect_sd_matched"] = remaining[metric]
    return row


def matched(a: NDArray, b: NDArray, seed: int) -> list[NDArray]:
    """Mark cells of two sides, given as (cells, contact and density), that are spread alike.

    Cells are sorted into bins of both measures. From each bin both sides give the same share of
    their cells, as much as the poorer side has (coarsened exact matching).
    """
    rng, both = np.random.default_rng(seed), np.concatenate([a, b])
    spread = np.sqrt((np.sqrt(a[:, 1]).var() + np.sqrt(b[:, 1]).var()) / 2) or 1e-9
    coarse = np.ceil([both[:, 0] / CONTACT_BIN, np.sqrt(both[:, 1]) / (DENSITY_BIN_SD * spread)])
    bins = np.unique(coarse.T, axis=0, return_inverse=True)[1]
    sides = bins[: len(a)], bins[len(a) :]
    shares = np.min([np.bincount(own, minlength=bins.max() + 1) / len(own) for own in sides], 0)
    return [
        pd.Series(rng.random(len(own))).groupby(own).rank().to_numpy()
        <= np.round(shares[own] * len(own))
        for own in sides
    ]
