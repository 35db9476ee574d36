"""The share of each class in a culture, corrected for wrong calls and for the frame."""

from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cellnb.phenotype.intervals import Spread, clustered_spread
from cellnb.phenotype.model import Reference

_DRAWS = 2000


def _mean_scores(
    scores: np.ndarray, weights: np.ndarray, images: ArrayLike
) -> tuple[np.ndarray, Spread]:
    shares = weights / weights.sum()
    mean = shares @ scores
    return mean, clustered_spread(shares[:, None] * (scores - mean), images)


def _unmix(signatures: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Solve shares @ signatures = observed, for stacks of both; shares may leave 0–1."""
    return np.einsum("...k,...kc->...c", observed, np.linalg.pinv(signatures))


def _nearest_mixture(signatures: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Return the shares, each in 0–1 and summing to 1, that come nearest to `observed`."""
    classes = range(len(signatures))
    best, least = np.zeros(len(signatures)), np.inf
    for size in reversed(classes):
        for first, *others in combinations(classes, size + 1):
            shares = np.zeros(len(signatures))
            directions = (signatures[others] - signatures[first]).T
            shares[others] = np.linalg.lstsq(directions, observed - signatures[first])[0]
            shares[first] = 1 - shares.sum()
            misfit = np.linalg.norm(shares @ signatures - observed)
            if shares.min() >= 0 and misfit < least - 1e-12:
                best, least = shares, misfit
        if least < 1e-9:
            break
    return best


def corrected_shares(
    scores: np.ndarray,
    images: ArrayLike,
    reference: Reference,
    *,
    weights: np.ndarray | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Estimate a culture's class shares from its cells' `scores` (cells, classes).

    Counting calls pulls every share towards the middle, as errors flow from the common class to
    the rare one. The mean score of a culture is instead a mixture of the mean scores that each
    class gets in `reference`, and the shares are the weights of that mixture (Bella et al. 2010,
    doi 10.1109/ICDM.2010.75). `weights` count each cell for those like it that the frame cut.

    Returns a row per class: `share`, `share_low` and `share_high`. The 95 % interval includes the
    sampling of cells and images, both in the culture and in the reference.
    """
    rng = np.random.default_rng(seed)
    weights = np.ones(len(scores)) if weights is None else weights
    observed, spread = _mean_scores(scores, weights, images)
    by_class = [
        _mean_scores(reference.scores[own], reference.weights[own], reference.images[own])
        for own in (reference.codes == code for code in range(scores.shape[1]))
    ]
    signatures = np.array([mean for mean, _ in by_class])
    shares = _nearest_mixture(signatures, observed)

    # A few cells that happen to agree show no spread, so two doubtful cells are imagined.
    doubt = (np.diag(signatures.mean(axis=0)) - np.outer(*[signatures.mean(axis=0)] * 2)) * 4
    spread = Spread(spread.covariance + doubt / (len(scores) + 2) ** 2, spread.freedom, 1.0)
    errors = np.stack([own.draw(_DRAWS, rng) for _, own in by_class], axis=1)
    draws = _unmix(signatures + errors, shares @ signatures + spread.draw(_DRAWS, rng))
    low, high = np.clip(np.quantile(draws, [0.025, 0.975], axis=0), 0, 1)
    if np.linalg.matrix_rank(signatures, tol=1e-6) < len(signatures):  # the scores tell nothing
        low, high = np.zeros_like(low), np.ones_like(high)
    return pd.DataFrame(
        {
            "share": shares,
            "share_low": np.minimum(low, shares),
            "share_high": np.maximum(high, shares),
        }
    )
