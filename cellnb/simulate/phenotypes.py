"""Simulated raters, and tables of features for which the best possible AUC is known."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cellnb.simulate.phase import CLASSES

TABLE_FEATURES = [f"feature_{number}" for number in range(8)]


def simulate_raters(
    cells: pd.DataFrame, *, raters: int = 7, seed: int | Sequence[int] = 0
) -> pd.DataFrame:
    """Let raters of falling skill, each with a leaning, judge each cell's `spindle_score`.

    Returns the rows of `cells` once per rater, with `rater` and that rater's `phenotype`.
    """
    rng = np.random.default_rng(seed)
    leanings, noises = np.resize([0, 0.3, -0.3], raters), np.linspace(0.5, 1.3, raters)
    return pd.concat(
        cells.assign(
            rater=f"simulated rater {number}",
            phenotype=np.where(rng.normal(cells["spindle_score"] + leaning, noise) > 0, *CLASSES),
        )
        for number, (leaning, noise) in enumerate(zip(leanings, noises, strict=True), start=1)
    )


def simulate_table(
    counts: dict[str, int],
    *,
    auc: float = 0.93,
    images: int = 10,
    image_spread: float = 0.0,
    seed: int | Sequence[int] = 0,
) -> pd.DataFrame:
    """Return `counts` cells of each class, with `image`, `phenotype` and `TABLE_FEATURES`.

    Features are normal. The best possible AUC between any two of up to four classes is `auc`,
    before each image shifts all its cells by an offset whose SD is `image_spread`.
    """
    rng = np.random.default_rng(seed)
    codes = np.repeat(np.arange(len(counts)), list(counts.values()))
    image = rng.permutation(len(codes)) % images
    values = rng.normal(size=(len(codes), len(TABLE_FEATURES)))
    values[np.arange(len(codes)), codes] += ndtri(auc)
    values += rng.normal(0, image_spread, (images, len(TABLE_FEATURES)))[image]
    table = pd.DataFrame(values, columns=TABLE_FEATURES)
    return table.assign(image=[f"image{n}" for n in image], phenotype=np.array(list(counts))[codes])
