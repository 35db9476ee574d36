"""Simulated tables of correlated shape metrics, with wells that differ."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

FACTORS = 6
SHIFT_DIRECTION = np.array([1, 1 / 2, 0, 0, 1 / 3, 0])


def simulate_table(
    shifts: Mapping[str, float],
    *,
    replicates: int = 3,
    cells: int | tuple[int, int] = 40,
    spread: float = 0.25,
    donor_spread: float | None = None,
    n_metrics: int = 22,
    seed: int = 0,
    loadings_seed: int | None = None,
) -> pd.DataFrame:
    """Simulate an experiment: a row per cell, with `condition`, `replicate` and the metrics.

    Metrics are exp(0.25·(Lz/2.4 + 0.5ε)), where L, the six hidden factors z and ε are standard
    normal. A condition's shift s adds (s, s/2, 0, 0, s/3, 0) to z, and each well adds a normal
    offset with SD `spread`. `cells` is the count per well, or a range to draw it from. With
    `donor_spread`, replicates are donors who add an offset of that SD to every condition.
    The same `loadings_seed` with another `seed` gives fresh wells of the same experiment.
    """
    loadings = np.random.default_rng([seed if loadings_seed is None else loadings_seed, 0])
    mixing = loadings.standard_normal((FACTORS, n_metrics)) / 2.4
    rng = np.random.default_rng([seed, 1])
    fewest, most = (cells, cells) if isinstance(cells, int) else cells
    wells = pd.MultiIndex.from_product([shifts, range(replicates)], names=["condition", "number"])
    conditions, numbers = (wells.get_level_values(level) for level in range(2))
    offsets = (
        np.outer(conditions.map(dict(shifts)), SHIFT_DIRECTION)
        + rng.normal(0, spread, (len(wells), FACTORS))
        + rng.normal(0, donor_spread or 0, (replicates, FACTORS))[numbers]
    )
    if donor_spread is None:
        names = pd.Index([f"well {number + 1}" for number in range(len(wells))])
    else:
        names = pd.Index([f"donor {number + 1}" for number in numbers])
    well = np.repeat(np.arange(len(wells)), rng.integers(fewest, most + 1, len(wells)))
    factors = offsets[well] + rng.standard_normal((len(well), FACTORS))
    values = np.exp(0.25 * (factors @ mixing + 0.5 * rng.standard_normal((len(well), n_metrics))))
    table = pd.DataFrame(values, columns=[f"metric_{k + 1:02}" for k in range(n_metrics)])
    table.insert(0, "condition", conditions[well])
    table.insert(1, "replicate", names[well])
    return table
